import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { check } from '../../library/clusters.js'
import { loadPacks } from '../../library/load-packs.js'
import { resultOf } from '../../library/result.js'
import { readCrds } from '../../manifests/read.js'
import { EXIT } from '../exit.js'
import { clusterOf, outputFlag, repeated, withClient, withClusterFlags } from '../flags.js'
import { print, printJson } from '../output.js'
import { renderFindings, renderVerdict } from '../render/check.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('check')
    .description(
      "Show what applying these CRDs would do to the cluster's objects, and whether upgrade can do it safely. Stores nothing.",
    )
    .requiredOption('-f, --filename <path>', 'the new CRDs: a file, a folder or - (repeatable)', repeated)
    .option('--pack <name|file>', 'a pack to predict conversions through (repeatable)', repeated)
    .addOption(outputFlag)

  return withClusterFlags(command).action(async (flags) => {
    const options = {
      crds: await readCrds(flags.filename),
      files: flags.filename,
      packs: await loadPacks(flags.pack ?? []),
      signal,
    }
    await withClient(flags, async (client) => {
      const report = await resultOf(check(client, options))
      if (flags.output === 'json') printJson({ cluster: clusterOf(client), ...report })
      else print(...renderFindings(report), ...renderVerdict(report))
      process.exitCode = report.safeToApply ? EXIT.done : EXIT.needsAttention
    })
  })
}
