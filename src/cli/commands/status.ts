import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { outputFlag, withClient, withClusterFlags } from '../flags.js'
import { print, printJson } from '../output.js'

export function statusCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('status')
    .summary('show which CRDs need attention, and what to run next')
    .description(
      "Show CRDs' versions, whether each can be read, who still writes an old one, and what to run next. Only reads.",
    )
    .argument('[crds...]', 'names or globs (default: the CRDs that need attention)')
    .addOption(outputFlag)

  return withClusterFlags(command).action(async (crds, flags) => {
    const [{ status }, { renderStatus }] = await Promise.all([
      import('../../migration/status.js'),
      import('../render/status.js'),
    ])
    await withClient(flags, async (client) => {
      const report = await status(client, { crds, signal })
      if (flags.output === 'json') printJson({ cluster: { context: client.context, server: client.server }, ...report })
      else print(...renderStatus(report))
    })
  })
}
