import { storageVersion, storedVersions, type Crd } from '../core/object/crd.js'
import type { JsonObject } from '../core/object/json.js'
import { holdsCode, PACK_FILES, sourceOf, type PackSet } from '../core/pack/pack-set.js'
import type { Pack } from '../core/pack/pack.js'
import { isExposed, isPaused } from '../core/record/pause.js'
import { recordOf, workInProgress, type RunRecord } from '../core/record/record.js'
import { recordedSource } from '../files/sources.js'
import { conversionBeforeServe } from '../kube/conversion-webhook.js'
import type { RunSummary, Unfinished } from './backup/summary.js'
import { changesOf, type Goal } from './goal.js'

/** The packs of a run, by paths that work from any folder. */
export function recordedPacks({ named }: PackSet): RunRecord['packs'] {
  return named.map((pack) => ({ name: pack.name, source: recordedPack(pack) }))
}

function recordedPack(pack: Pack): string {
  return PACK_FILES.has(pack) ? recordedSource(sourceOf(pack)) : pack.name
}

/** What a run's backup should know of it. */
export function summaryOf(
  { manner, batches, record }: Goal,
  packs: PackSet,
): Pick<RunSummary, 'job'> & Partial<RunSummary> {
  const changes = batches.flatMap((batch) => batch.changes).filter(({ writesCrd }) => writesCrd)
  const earlier = changes.filter(({ isResumed }) => isResumed).map(({ found }) => recordOf(found, manner.job).backups)
  const changed = changes.map(({ name, converter, record: own }) => ({
    name,
    spec: converter.final.spec,
    isNew: false,
    converts: own.converts === true,
    packDigest: own.digests?.pack,
  }))
  const created = batches
    .flatMap(({ fresh }) => fresh)
    .map(({ metadata: { name = '' }, spec }) => ({ name, spec, isNew: true, converts: false }))
  const found = batches.flatMap(changesOf).map(({ name, found: crd, isResumed }) => {
    return [name, { ...asFound(crd), unfinished: unfinishedOn(crd, isResumed) }] as const
  })
  return {
    job: manner.job,
    restores: record.restores,
    packs: [...new Set(packs.named.map(recordedPack))],
    declared: declaredPacks(packs),
    earlier: [...new Set(earlier.flat())],
    followsUnnamedRun: earlier.some((backups) => backups.length === 0),
    targets: [...changed, ...created],
    found: Object.fromEntries(found),
  }
}

/** What the record on a CRD shows of the run so far, if there is one. */
export function unfinishedOn(crd: Crd, isResumed = true): Unfinished | undefined {
  if (!workInProgress(crd)) return undefined
  const {
    id,
    generation = 0,
    needsBackups,
    from,
    before,
    origin,
    converts,
    hidesValues,
    giveUp,
    restores,
  } = recordOf(crd)
  const isDisturbed = !id || needsBackups || (crd.metadata.generation ?? 0) > generation || isExposed(crd)
  const isIntact = !isDisturbed && !hidesValues && (before !== undefined || !converts)
  const mayHaveTaken = !isIntact && (isDisturbed || giveUp.length > 0)
  const isBridge = from !== undefined && (from !== storageVersion(crd).name || isPaused(crd))
  const turnedBack = isBridge && !isResumed ? (restores ?? '') : undefined
  return {
    undisturbed: isDisturbed ? undefined : id,
    turnedBack,
    from,
    before: origin ?? before,
    isIntact,
    mayHaveTaken,
  }
}

/** A backup stands alone if it holds the steps, and `restore` need not run a file to get them. */
function declaredPacks({ named }: PackSet): Record<string, JsonObject> {
  const sources = named.map(recordedPack)
  return Object.fromEntries(
    named.flatMap(({ name, groups, conversions = [] }, index) => {
      const source = sources[index] ?? name
      const document = { apiVersion: 'crdshift.dev/v1', kind: 'Pack', metadata: { name }, groups, conversions }
      // One file can hold several packs, which are then loaded from there.
      const isAlone = sources.indexOf(source) === sources.lastIndexOf(source)
      return isAlone && conversions.length > 0 && !holdsCode(document)
        ? [[source, document as unknown as JsonObject]]
        : []
    }),
  )
}

export function asFound(crd: Crd): { storedVersions: string[]; hadServe?: true } {
  return { storedVersions: storedVersions(crd), ...(conversionBeforeServe(crd) && { hadServe: true }) }
}
