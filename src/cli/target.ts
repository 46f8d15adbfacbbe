import { Option, type Command, type OptionValues } from '@commander-js/extra-typings'
import { readOverrides, shownChart, type ChartOptions } from '../cluster/installers/helm/values.js'
import { crdshift, type Command as Printed } from '../core/findings/command.js'
import { CrdshiftError } from '../core/object/errors.js'
import { sourceWords } from '../core/object/sources.js'
import { chartCommand } from '../core/record/chart.js'
import type { KubeObject } from '../core/object/types.js'
import { readCrds, readDefinitions } from '../files/read.js'
import type { CheckOptions } from '../jobs/check/check.js'
import { filenameFlag, kustomizeFlag, nonEmpty, repeated, sourcesOf } from './flags.js'
import { log } from './output.js'

type TargetFlags = {
  filename?: string[]
  kustomize?: string[]
  release?: string
  chart?: string
  releaseNamespace?: string
  chartVersion?: string
  values?: string[]
  set?: string[]
  from?: string[]
}

export type Target = Pick<CheckOptions, 'crds' | 'chart'> & { files?: readonly string[] }

/** Adds the flags that say where the new CRDs are. */
export function withTargetFlags<Args extends unknown[], Flags extends OptionValues>(
  command: Command<Args, Flags>,
): Command<Args, Flags & TargetFlags> {
  const options = [
    new Option('--release <name>', 'in place of -f: the Helm release that is to be upgraded').argParser(nonEmpty),
    new Option('--chart <chart>', 'its new chart: a folder, an archive, REPO/NAME or an OCI reference').argParser(
      nonEmpty,
    ),
    new Option('--release-namespace <name>', "the release's namespace (default: the context's)").argParser(nonEmpty),
    new Option('--chart-version <version>', "the chart's version (default: the latest)").argParser(nonEmpty),
    new Option('--values <file>', "values on top of the release's own (repeatable)").argParser(repeated),
    new Option('--set <key=value>', 'a value on top of those (repeatable)').argParser(repeated),
  ]
  command.addOption(filenameFlag).addOption(kustomizeFlag)
  for (const option of options)
    command.addOption(option.conflicts(['filename', 'kustomize', 'from']).helpGroup('Helm:'))
  return command as Command<Args, Flags & TargetFlags>
}

/** Reads the files now, since a fleet needs them for each cluster. */
export async function targetOf(flags: TargetFlags, signal: AbortSignal): Promise<Target> {
  const { release, chart, releaseNamespace: namespace, chartVersion: version, values, set } = flags
  if (!(release ?? chart ?? namespace ?? version ?? values ?? set)) {
    const files = sourcesOf(flags)
    return { crds: await (flags.from ? readDefinitions(files, signal) : readCrds(files, signal, passOver)), files }
  }
  if (!release || !chart) throw new CrdshiftError('to render a chart, give both --release and --chart')
  const options: ChartOptions = { release, chart, namespace, version, values, set }
  return { chart: { ...options, overrides: await readOverrides(options, signal) } }
}

function passOver({ kind, metadata }: KubeObject): void {
  log(
    `The ${kind} ${metadata.name} is not judged, since Crossplane writes its CRDs. "crdshift check --from" judges it.`,
  )
}

/** The command for the same target. `version` is that of the chart which was checked. */
export function commandFor(job: 'check' | 'upgrade', { files = [], chart }: Target, version?: string | null): Printed {
  if (!chart) return crdshift(job, ...sourceWords(files))
  return chartCommand(job, shownChart({ ...chart, version: version ?? chart.version }))
}
