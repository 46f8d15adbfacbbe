import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { EXIT } from '../exit.js'
import { outputFlag, packsFrom, repeated, withClient, withClusterFlags } from '../flags.js'
import { print, printJson } from '../output.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('check')
    .description(
      "Show what applying these CRDs would do to the cluster's objects, and whether upgrade can do it safely. Only reads.",
    )
    .requiredOption('-f, --filename <path>', 'the new CRDs: a file, a folder or - (repeatable)', repeated)
    .option('--pack <name|file>', 'a pack to predict conversions through (repeatable)', repeated)
    .addOption(outputFlag)

  return withClusterFlags(command).action(async (flags) => {
    const [{ check }, { readCrds }, { renderFindings, renderVerdict }] = await Promise.all([
      import('../../check/check.js'),
      import('../../manifests/read.js'),
      import('../render/check.js'),
    ])
    const options = { crds: await readCrds(flags.filename), ...(await packsFrom(flags)), signal }
    await withClient(flags, async (client) => {
      const { report } = await check(client, options)
      if (flags.output === 'json') printJson({ cluster: { context: client.context, server: client.server }, ...report })
      else print(...renderFindings(report), ...renderVerdict(report))
      process.exitCode = report.safeToApply ? EXIT.done : EXIT.needsAttention
    })
  })
}
