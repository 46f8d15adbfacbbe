import { Command, Option, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { NEWEST } from '../../core/conversion/routes.js'
import { convert, type ConvertResult } from '../../api/convert.js'
import { builtInPacks, loadPacks } from '../../api/load-packs.js'
import { resultOf } from '../../api/result.js'
import { finding } from '../../core/findings/finding.js'
import { EXIT, judge } from '../../core/findings/verdict.js'
import { CrdshiftError } from '../../core/object/errors.js'
import type { Pack } from '../../core/pack/pack.js'
import { type Client } from '../../kube/client.js'
import { clusterFlagsOf } from '../../kube/connection.js'
import { exitWith } from '../exit.js'
import {
  acceptFlag,
  connectOptionsOf,
  giveUpFlag,
  outputFlag,
  repeated,
  withClient,
  withClusterFlags,
} from '../flags.js'
import { show } from '../render/convert.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('convert')
    .description('Convert manifests to another version, changing only the lines that must change.')
    .requiredOption('-f, --filename <path>', 'a file, a folder, or - for standard input (repeatable)', repeated)
    .option('--to <version>', "such as v1, karpenter.sh/v1 for one group, or newest for each kind's storage version")
    .option('--from <group>', 'a group that was renamed; --to may then name the new group, and is newest by default')
    .option('--pack <name|file>', 'the conversions to use (repeatable; default: the built-in packs)', repeated)
    .option(
      '--crds <path>',
      'CRDs to judge the results by, and to convert by where no pack does (repeatable)',
      repeated,
    )
    .addOption(
      new Option('--live', "use the cluster's CRDs and their conversion webhooks, and store nothing there").conflicts(
        'crds',
      ),
    )
    .addOption(new Option('--in-place', 'rewrite the files instead of printing them').conflicts(['diff', 'check']))
    .addOption(new Option('--diff', 'print the changes as a patch').conflicts('check'))
    .option('--check', 'change nothing, and exit 1 if a file needs converting')
    .option('--allow-loss', 'convert in spite of the reported losses')
    .addOption(giveUpFlag)
    .addOption(acceptFlag)
    .addOption(outputFlag)

  return withClusterFlags(command).action(async ({ filename: paths, from, allowLoss, live, ...flags }) => {
    if (!live && clusterFlagsOf(connectOptionsOf(flags)).length > 0)
      throw new CrdshiftError('a cluster is used only with --live')
    const to =
      flags.to ?? (from || live ? NEWEST : command.error("error: required option '--to <version>' not specified"))
    const packs = flags.pack && (await loadPacks(flags.pack))
    const { crds, inPlace, giveUp, accept } = flags
    const mode = inPlace ? 'in-place' : flags.diff ? 'diff' : flags.check ? 'check' : 'print'
    const keepsManifests = mode === 'print' && flags.output === 'json'
    const options = { paths, to, from, packs, crds, allowLoss, giveUp, accept, inPlace, keepsManifests, signal }
    const run = (client?: Client): Promise<ConvertResult> => resultOf(convert({ ...options, client }))
    const result = await (live ? withClient(flags, run) : run())

    const { ok, sources } = result
    const isChosen = packs !== undefined || crds !== undefined || live === true
    const groups = isChosen ? undefined : groupsOf(await builtInPacks())
    show(result, { mode, to, output: flags.output, allowLoss, accept, groups })
    const findings = sources.flatMap((source) => source.findings)
    // Without --pack or --crds, the user may not be interested in a group that has no such version.
    const isOld =
      sources.some(({ status }) => status === 'converted') ||
      findings.some(
        ({ code, severity }) => code === 'mention' || (isChosen && code === 'unconverted' && severity === 'warning'),
      )
    if (findings.some(({ code }) => code === 'unwritable')) process.exitCode = EXIT.couldNotRun
    else
      exitWith(
        { ok },
        judge(flags.check && isOld ? [finding('incomplete', { reason: 'a file needs converting' })] : []),
      )
  })
}

function groupsOf(packs: Pack[]): string[] {
  return [...new Set(packs.flatMap(({ conversions = [] }) => conversions.map(({ group }) => group)))]
}
