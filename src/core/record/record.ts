import { z } from 'zod'
import { schemaOf, type Crd, type CrdSpec } from '../object/crd.js'
import { isEmpty, isObject, stringifyJson, type Json } from '../object/json.js'
import type { KubeObject } from '../object/types.js'
import { shownChartShape } from './chart.js'

/** The annotations on a CRD that record a run in progress. While one is there, `serve` does not migrate the CRD. */
export const RECORD_ANNOTATIONS = { upgrade: 'crdshift.dev/upgrade', rescue: 'crdshift.dev/rescue' } as const

export type Job = keyof typeof RECORD_ANNOTATIONS

/** Defaults come from the schema of the version that an object is stored in, so a default shows which version that is. */
export const STORED_AS = 'crdshiftStoredAs'

export const PHASES = ['prepare', 'switch', 'rewrite', 'retire', 'apply', 'audit'] as const

export type Phase = (typeof PHASES)[number]

const FORMAT = 3

const texts = z.array(z.string()).default([])
const conversion = z.custom<CrdSpec['conversion']>(isObject).optional()
const keys = z.record(z.string(), z.string().nullable())
const text = z.string().optional()
const flag = z.boolean().default(false)

/** The parts of a CRD that an upgrade changes before the switch. Null stands for a key that was absent. */
export const beforeShape = z.object({
  served: z.record(z.string(), z.boolean()),
  conversion,
  annotations: keys,
  labels: keys,
})

const pauseShape = z.object({
  /** What the CRD had before. */
  served: texts,
  hadWebhook: z.boolean(),
  /** The uids that `ownerReferences` named in vain even before. */
  absentOwners: z.array(z.string()).optional(),
  /** Something else has served the kind in between, with this storage version. */
  exposedAs: text,
})

/** What a run needs in order to go on. Format 1 had only `to`, `added` and `conversion`. Format 2 had no id and no digests. */
const recordShape = z.object({
  /** The run that holds the CRD. One with another id writes nothing more. */
  id: text,
  /** The phase of the last write. */
  phase: z.enum(PHASES).optional(),
  /** The CRD's generation after that write. A higher one shows that something else has changed its spec. */
  generation: z.number().optional(),
  converter: text,
  packs: z.array(z.object({ name: z.string(), source: z.string() })).default([]),
  /** Of the target's storage version, and of the pack's steps for this kind if the run itself applies them. */
  digests: z.object({ target: z.string(), pack: text }).optional(),
  allowLoss: flag,
  /** The accepted losses, as `--give-up` takes them. */
  giveUp: texts,
  /** The codes of the accepted errors. */
  accept: texts,
  /** The backup folders of the runs so far, the first run's first. */
  backups: texts,
  /** Other clients' writes can lose values under this spec, and only those backups would show it. */
  needsBackups: flag,
  /** Values that the target hides may still be in etcd. */
  hidesValues: flag,
  /** Objects change their shape, so their backups cannot be compared with the new version path by path. */
  converts: flag,
  /** The served versions that could not be listed even before the first run. */
  unlistable: texts,
  /** Upgrade: where the target is. */
  files: texts,
  chart: shownChartShape.optional(),
  /** The storage versions before and after. */
  from: text,
  to: text,
  /** Upgrade, as part of a restore: the backup that it goes back to. */
  restores: text,
  /** Until storage is switched: how to put the CRD back. */
  before: beforeShape.optional(),
  /** The same, kept until the target is written, so that a backup on another machine knows the CRD from before the run. */
  origin: beforeShape.optional(),
  /** Present if the run converts while the kind is not served. */
  paused: pauseShape.optional(),
  /** Upgrade: the old versions are to stay served. */
  keepsOld: flag,
  /** Rescue: the versions that it has put back, and the `spec.conversion` that it has set aside. */
  added: texts,
  conversion,
})

export type RunRecord = z.infer<typeof recordShape>
export type Pause = z.infer<typeof pauseShape>
export type Before = z.infer<typeof beforeShape>

const storedShape = recordShape.extend({ format: z.int().min(1).max(FORMAT) })

export function emptyRecord(): RunRecord {
  return recordShape.parse({})
}

const JOBS = ['rescue', 'upgrade'] as const

export function workInProgress({ metadata }: KubeObject): Job | undefined {
  return JOBS.find((job) => metadata.annotations?.[RECORD_ANNOTATIONS[job]] !== undefined)
}

/** The job whose record on a CRD is damaged, or is from a later release. No job may go on past that. */
export function unreadableRecordOn(crd: KubeObject): Job | undefined {
  return JOBS.find((job) => crd.metadata.annotations?.[RECORD_ANNOTATIONS[job]] !== undefined && !parseRecord(crd, job))
}

/** The id of the run that holds a CRD for a job. It needs only the CRD's metadata. */
export function holderOf(crd: KubeObject, job: Job): string | undefined {
  return parseRecord(crd, job)?.id
}

/** The record of a job on a CRD, by default of the job that is at work. One that is absent or unreadable is empty. */
export function recordOf(crd: Crd, job: Job = workInProgress(crd) ?? 'upgrade'): RunRecord {
  const record = parseRecord(crd, job) ?? emptyRecord()
  // Format 1 does not say that a rescue had a pack, but the versions that it put back do.
  return { ...record, converts: record.converts || hasMarked(crd, record.added) }
}

/** Whether one of these versions marks its objects for a pack to convert. */
export function hasMarked(crd: Crd, versions: string[]): boolean {
  return crd.spec.versions.some((each) => versions.includes(each.name) && schemaOf(crd, each).properties?.[STORED_AS])
}

function parseRecord({ metadata }: KubeObject, job: Job): RunRecord | undefined {
  try {
    const { format: _format, ...record } = storedShape.parse(
      JSON.parse(metadata.annotations?.[RECORD_ANNOTATIONS[job]] ?? ''),
    )
    return record
  } catch {
    return undefined
  }
}

export function recordAnnotation(job: Job, record: RunRecord): Record<string, string> {
  const given = Object.entries(record).filter(([, value]) => value !== false && !isEmpty(value as Json))
  return { [RECORD_ANNOTATIONS[job]]: stringifyJson({ format: FORMAT, ...Object.fromEntries(given) }) }
}
