import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import { uniteTwins } from '../../cluster/write/managed-fields.js'
import { Consent } from '../../core/findings/consent.js'
import { hasVersion, usesWebhook, versionOf } from '../../core/object/crd.js'
import { equal, type JsonObject } from '../../core/object/json.js'
import { anyItem } from '../../core/object/path.js'
import { formatRef, LAST_APPLIED, refOf, type ManagedFieldsEntry } from '../../core/object/types.js'
import { objectFilesIn, statesIn, type SavedRun, type SavedState } from '../../run/backup/read.js'
import { mergeBack } from './merge.js'
import { Originals, stepsOf, type Doubt, type Original, type Step } from './originals.js'
import {
  contentOf,
  outcomeOf,
  predict,
  restoredVersion,
  withNewDefaults,
  type Find,
  type Outcome,
} from './round-trip.js'
import type { UpgradedCrd } from './upgraded.js'

/** What the backups have of one CRD's objects. */
export interface SavedObjects {
  originals: Originals
  /** How many objects the upgrade has changed, and whether it has changed a status. */
  affected: number
  changesStatus: boolean
  /** The paths at which a pack has derived values. */
  derivedPaths: ReadonlySet<string>
  /** The paths at which values went. Only a summary of format 1 lists them. */
  lostPaths: Consent | undefined
}

interface Reading {
  crd: UpgradedCrd
  find: Find
  /** This run's backup shows all that it did. */
  isAccounted: boolean
  listsLostPaths: boolean
}

/** Reads a CRD's objects from every run's backup, a document at a time. It throws if a backup is damaged. */
export async function readOriginals(crd: UpgradedCrd, find: Find): Promise<SavedObjects> {
  const originals = new Originals()
  const lostPaths = crd.restored ? undefined : lostPathsOf(crd.runs)
  for (const [index, run] of crd.isReplaced ? [] : crd.runs.entries()) {
    const isAccounted = crd.isAccounted && run.summary?.run !== undefined
    for (const file of filesOf(crd, run, index)) {
      const savedAt = (await stat(join(run.folder, file.name))).mtimeMs
      for await (const state of statesIn(run, crd.name, [file])) {
        const ref = refOf({ name: '', ...state.object.metadata })
        // The first release saved no uid, and an object that was created again has another.
        const uid = crd.recreatedAt ? undefined : state.object.metadata.uid
        const knownAt = uid ? undefined : (crd.recreatedAt ?? savedAt)
        const original = originals.get(uid ?? formatRef(ref)) ?? { ref, steps: [], derived: [], appliers: [] }
        original.applied ??= state.object.metadata.annotations?.[LAST_APPLIED]
        original.appliers = uniteTwins([...original.appliers, ...appliersOf(crd, state)])
        await addState(original, state, { crd, find, isAccounted, listsLostPaths: lostPaths !== undefined })
        originals.set(uid ?? formatRef(ref), { ...original, knownAt })
      }
    }
  }
  return { originals, lostPaths, ...summarize(originals) }
}

/** The earliest first. A later run also saved objects in the new version, from which nothing goes back. */
function filesOf(crd: UpgradedCrd, run: SavedRun, index: number): ReturnType<typeof objectFilesIn> {
  const home = restoredVersion(crd).name
  return objectFilesIn(run, crd.name)
    .filter(({ version }) => hasVersion(crd.old, version))
    .filter(({ part }) => (isAsFound(part) ? index >= crd.start : index >= crd.intactRuns && !crd.recreatedAt))
    .sort((a, b) => Number(a.version === home) - Number(b.version === home))
}

function appliersOf(crd: UpgradedCrd, { object }: SavedState): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter(
    ({ operation, apiVersion = '' }) => operation === 'Apply' && versionOf(apiVersion) === restoredVersion(crd).name,
  )
}

function isAsFound(part: SavedState['part']): boolean {
  return part === '' || part === 'later'
}

async function addState(original: Original, state: SavedState, reading: Reading): Promise<void> {
  const { crd, find, isAccounted } = reading
  const { object, after, part, version } = state
  const isWhole = version === restoredVersion(crd).name
  // Only the view through the restored version shows the whole object.
  const generation = isWhole && !crd.recreatedAt ? object.metadata.generation : undefined
  // An object that the pack cannot convert may be the very reason for going back.
  const becoming = (result: SavedState['after']): Promise<Outcome | undefined> =>
    outcomeOf(crd, { object, after: result }, find).catch(() => undefined)
  const predicted = async (): Promise<Outcome | undefined> =>
    becoming(await predict(crd, object, find).catch(() => undefined))

  if (crd.restored) {
    // Nothing of the upgrade is left to undo, so only the object itself can show that it has lost a value.
    const outcome = await becoming(undefined)
    const doubt = { generation: undefined, isOpaque: true, ...crd.restored }
    if (outcome) original.steps.unshift(stepOf({ ...state, part: '' }, outcome, doubt))
    return
  }
  if (isAccounted && isAsFound(part)) {
    // Under `serve`, the backup does not have what the pack derived.
    if (crd.converter && !crd.wasByPack) original.derived.push(...((await predicted())?.derived ?? []))
    const outcome = isWhole && !original.found && (await becoming(withNewDefaults(crd, object)))
    if (!outcome) return
    original.found = mended(crd, stepOf(state, outcome, { generation }), original.steps)
    return
  }
  const known = await (after ? becoming(after) : predicted())
  const content = isWhole ? contentOf(object) : {}
  const outcome = known ?? { original: content, returned: content, unplaced: isWhole ? [] : [[]], derived: [] }
  original.derived.push(...outcome.derived)
  const { found } = original
  // What a pack made of it holds the new version's defaults too. What was saved under the bridge has them already.
  if (found && known && crd.wasByPack) original.found = { ...found, returned: found.original, isAffected: false }
  else if (found && known) outcome.original = mergeBack([found], outcome.original, restoredVersion(crd).schema).merged
  const step = stepOf(state, outcome, after && known ? undefined : { generation, ...doubtAbout(part, known, reading) })
  if (step.isAffected || step.doubt) original.steps.unshift(step)
  if (original.found && part === 'lost') original.found = mended(crd, original.found, [step])
}

/** A run can find the old CRD again after an object has lost values, which must not count as absent. Any run may report those. */
function mended(crd: UpgradedCrd, found: Step, steps: Step[]): Step {
  const mend = (content: JsonObject): JsonObject => mergeBack(steps, content, restoredVersion(crd).schema).merged
  return { ...found, original: mend(found.original), returned: mend(found.returned) }
}

function doubtAbout(
  part: SavedState['part'],
  known: Outcome | undefined,
  { crd, listsLostPaths }: Reading,
): Omit<Doubt, 'generation'> {
  const { old, upgraded, converts, wasByPack, wasExposed } = crd
  const isOpaque = !known || !upgraded || (converts && !wasByPack && [old, upgraded].some(usesWebhook))
  const hasLost = isOpaque ? !listsLostPaths && !isAsFound(part) : part === 'lost'
  return { isOpaque, isPruned: wasExposed || hasLost, mayBePruned: !listsLostPaths && isAsFound(part) }
}

function stepOf(
  { location, part }: SavedState,
  { original, returned, unplaced }: Outcome,
  doubt: Doubt | undefined,
): Step {
  const hasLost = part === 'lost' || part === 'given-up'
  const isAffected = hasLost || !equal(original, returned)
  return { location, original, returned, doubt, isAffected, unplaced: hasLost ? unplaced : [] }
}

function summarize(originals: Originals): Pick<SavedObjects, 'affected' | 'changesStatus' | 'derivedPaths'> {
  const summary = { affected: 0, changesStatus: false, derivedPaths: new Set<string>() }
  for (const key of originals.keys()) {
    const original = originals.get(key)
    const steps = original ? stepsOf(original) : []
    summary.affected += Number(steps.some(({ isAffected }) => isAffected))
    summary.changesStatus ||= steps.some((step) => !equal(step.original.status, step.returned.status))
    for (const { path } of original?.derived ?? []) summary.derivedPaths.add(anyItem(path))
  }
  return summary
}

function lostPathsOf(runs: readonly SavedRun[]): Consent | undefined {
  const lists = runs.flatMap(({ summary }) => (summary?.lostPaths ? [summary.lostPaths] : []))
  return lists.length > 0 && runs.every(({ summary }) => summary) ? new Consent(lists.flat()) : undefined
}
