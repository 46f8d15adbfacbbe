import { Command, Option, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { flagWords, withFlags } from '../../core/findings/command.js'
import { judgeAt, LEVELS } from '../../core/findings/verdict.js'
import { weighedIn, type CheckReport } from '../../jobs/check/report.js'
import type { Client } from '../../kube/client.js'
import { check, checkFromFiles } from '../../api/clusters.js'
import { loadPacks } from '../../api/load-packs.js'
import { resultOf } from '../../api/result.js'
import { CrdshiftError } from '../../core/object/errors.js'
import { withoutCredentials } from '../../core/object/sources.js'
import { clusterFlagsOf } from '../../kube/connection.js'
import { exitWith } from '../exit.js'
import {
  clusterOf,
  connectOptionsOf,
  contextsFlag,
  repeated,
  verboseFlag,
  withClient,
  withClusterFlags,
} from '../flags.js'
import { asDocument, contextsFor, verdictsAcross, visitAll } from '../fleet.js'
import { showCheck, showFleetCheck } from '../show-check.js'
import { printJson } from '../output.js'
import type { NextCommand } from '../render/summary.js'
import { commandFor, targetOf, withTargetFlags } from '../target.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = withTargetFlags(new Command('check'))
    .description(
      "Show what applying these CRDs would do to the cluster's objects, and whether upgrade can do it safely. Stores nothing.",
    )
    .option('--pack <name|file>', 'a pack to predict conversions through (repeatable)', repeated)
    .addOption(
      new Option('--from <path>', 'judge from files, with no cluster: the old CRDs (repeatable)')
        .argParser(repeated)
        .conflicts(['context', 'contexts']),
    )
    .option('--objects <path>', 'with --from: the manifests to judge (repeatable)', repeated)
    .option('--pause-api', 'judge the upgrade that has this flag')
    .addOption(new Option('--keep-old', 'judge the upgrade that has this flag').conflicts('from'))
    .option('--diff', 'print a unified diff of each object that would change, with its values')
    .addOption(
      new Option('--fail-on <level>', 'what makes the exit status 1').choices(LEVELS).default('error' as const),
    )
    .addOption(
      new Option('-o, --output <format>', 'the format of the result')
        .choices(['text', 'json', 'markdown'])
        .default('text' as const),
    )
    .addOption(verboseFlag)

  return withClusterFlags(command.addOption(contextsFlag)).action(async (flags) => {
    const { from, objects, contexts, pack = [], output, pauseApi, keepOld, diff } = flags
    if (objects && !from) throw new CrdshiftError('--objects needs the old CRDs. Give them with --from.')
    if ([flags.filename, from, objects].filter((each) => each?.includes('-')).length > 1)
      throw new CrdshiftError('only one of -f, --from and --objects can read standard input')
    const target = await targetOf(flags, signal)
    const options = { ...target, packs: await loadPacks(pack), pauseApi, keepOld, diff, signal }
    const verdictOf = (report: CheckReport): { ok: boolean } => judgeAt(flags.failOn, weighedIn(report))
    const words = [
      ...flagWords('--pack', pack.map(withoutCredentials)),
      ...(pauseApi ? ['--pause-api'] : []),
      ...(keepOld ? ['--keep-old'] : []),
      ...flagWords('--contexts', contexts),
    ]
    const nextAfter = (report?: CheckReport): NextCommand => ({
      command: withFlags(commandFor(from ? 'check' : 'upgrade', target, report?.helm?.version), ...words),
      clusterFlags: clusterFlagsOf(connectOptionsOf(flags)),
    })
    const look = (client: Client): Promise<CheckReport> => resultOf(check(client, options))

    if (contexts) {
      const visits = await visitAll(await contextsFor(contexts, flags), flags, signal, look)
      if (output === 'json') printJson(asDocument(visits))
      else showFleetCheck(visits, nextAfter(), flags)
      exitWith(...verdictsAcross(visits, verdictOf))
      return
    }
    const [cluster, report] = from
      ? [null, await checkFromFiles({ ...options, crds: target.crds ?? [], from, objects })]
      : await withClient(flags, async (client) => [clusterOf(client), await look(client)] as const)
    if (output === 'json') printJson({ cluster, ...report })
    else showCheck(report, nextAfter(report), flags)
    exitWith(verdictOf(report))
  })
}
