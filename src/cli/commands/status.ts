import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { loadPacks } from '../../library/load-packs.js'
import { packStatus } from '../../status/packs.js'
import { status } from '../../status/status.js'
import { clusterOf, outputFlag, repeated, withClient, withClusterFlags } from '../flags.js'
import { print, printJson } from '../output.js'
import { renderPackStatus, renderStatus } from '../render/status.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('status')
    .description(
      "Show CRDs' versions, whether each can be read, who still writes an old one, and what to run next. Only reads.",
    )
    .argument('[crds...]', 'names or globs (default: the CRDs that need attention)')
    .option('--pack <name|file>', 'also report on what a pack describes, such as revisions (repeatable)', repeated)
    .addOption(outputFlag)

  return withClusterFlags(command).action(async (crds, flags) => {
    const packs = await loadPacks(flags.pack ?? [])
    await withClient(flags, async (client) => {
      const [report, ofPacks] = [await status(client, { crds, packs, signal }), await packStatus(client, packs, signal)]
      if (flags.output === 'json') printJson({ cluster: clusterOf(client), ...report, ...ofPacks })
      else print(...renderStatus(report, crds.length > 0), ...renderPackStatus(ofPacks))
    })
  })
}
