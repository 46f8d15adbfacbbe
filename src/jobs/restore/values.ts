import pMap from 'p-map'
import { DEFAULT_CONCURRENCY } from '../../cluster/rewriting/pacer.js'
import { untilServed } from '../../cluster/rewriting/probe.js'
import type { Value } from '../../cluster/write/change.js'
import { Editor } from '../../cluster/write/editor.js'
import type { Consent } from '../../core/findings/consent.js'
import { equal } from '../../core/object/json.js'
import { formatPaths } from '../../core/object/path.js'
import { byName, formatRef, type LiveObject, type ObjectRef } from '../../core/object/types.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import type { Client } from '../../kube/client.js'
import { pagesAcross } from '../../kube/list-across.js'
import { typeOf } from '../../kube/resource.js'
import { compare } from './compare.js'
import { stepsOf, type Original } from './originals.js'
import { entriesWithoutOurs } from './ownership.js'
import { putBack } from './put-back.js'
import type { SavedObjects } from './read-originals.js'
import { restoredVersion, type Find } from './round-trip.js'
import type { UpgradedCrd } from './upgraded.js'

/** What became of the values in one CRD's objects. */
export interface RestoredValues {
  crd: string
  /** The objects that were patched. A list counts as one value. */
  restored: (ObjectRef & { paths: string[] })[]
  /** The values that are not back, each with its place in a backup as `file:line`. */
  left: (ObjectRef & {
    cause: 'conflict' | 'no-place' | 'refused'
    paths: string[]
    message: string
    location: string
  })[]
  /** The objects of the backup that have been deleted since. */
  deleted: ObjectRef[]
  /** Those that were deleted with their CRD, and have been created again. */
  created: ObjectRef[]
}

export interface ValueSources extends SavedObjects {
  client: Client
  crd: UpgradedCrd
  packs: PackSet
  find: Find
  /** The values that need not come back. */
  givenUp: Consent
  signal: AbortSignal | undefined
}

const MESSAGES = {
  conflict: 'its place has been edited or removed since',
  'no-place': 'the restored storage version has no known place for it',
  refused: 'it was put back, but did not stay',
}

/** Patches into each object what the upgrade took from it. Then it reads them all afresh, to say what is still missing. */
export async function restoreValues(sources: ValueSources): Promise<RestoredValues> {
  const { client, crd, packs, signal } = sources
  const { name, hasStatus } = restoredVersion(crd)
  const editor = new Editor(client, { packs, signal })
  const type = typeOf(crd.old, name)
  const restored: RestoredValues['restored'] = []
  const refusals: Map<string, string> = new Map()
  await forEachOriginal(sources, async (object, original) => {
    const valuesFor = (current: LiveObject): Value[] => compare(sources, original, current).values
    const paths = pathsOf(valuesFor(object))
    if (paths.length === 0) {
      if (isStillOurs(original, object))
        await editor.edit(type, object, (current) => entriesWithoutOurs(current, original.appliers))
      return
    }
    const reason = await putBack(editor, { type, hasStatus }, object, valuesFor, original.appliers)
    if (reason) refusals.set(formatRef(original.ref), reason)
    else restored.push({ ...original.ref, paths })
  })

  const audit = await surveyValues(sources)
  const refused = audit.pending.flatMap(({ ref, location, ...pending }) => {
    const paths = pending.paths.filter((path) => !sources.givenUp.covers(crd.name, path))
    const message = refusals.get(formatRef(ref)) ?? MESSAGES.refused
    return paths.length > 0 ? [{ ...ref, cause: 'refused' as const, paths, message, location }] : []
  })
  return { ...audit.values, restored: restored.sort(byName), left: [...audit.values.left, ...refused].sort(byName) }
}

interface Survey {
  values: RestoredValues
  /** What a patch could still put back. */
  pending: { ref: ObjectRef; paths: string[]; location: string }[]
  hasWork: boolean
}

/** Compares the objects with their backups, and writes nothing. The cluster must have the old CRD. */
export async function surveyValues(sources: ValueSources): Promise<Survey> {
  const { crd, originals, givenUp } = sources
  const left: RestoredValues['left'] = []
  const pending: Survey['pending'] = []
  const absent = new Set(originals.keys())
  let hasWork = false
  await forEachOriginal(sources, (object, original) => {
    const { ref, steps } = original
    for (const key of [object.metadata.uid, formatRef(ref)]) absent.delete(key)
    const { values, conflicts } = compare(sources, original, object)
    if (values.length > 0) pending.push({ ref, paths: pathsOf(values), location: stepsOf(original)[0]?.location ?? '' })
    hasWork ||= values.length > 0 || isStillOurs(original, object)
    const named = new Set<string>()
    for (const [index, { location, unplaced }] of steps.entries()) {
      const conflicting = conflicts.filter(({ state }) => state === index).map(({ path }) => path)
      for (const [cause, found] of [['conflict', conflicting] as const, ['no-place', unplaced] as const]) {
        const paths = formatPaths(found).filter((path) => !named.has(path) && !(path && givenUp.covers(crd.name, path)))
        for (const path of paths) named.add(path)
        if (paths.length > 0)
          left.push({ ...ref, cause, paths: paths.filter(Boolean), message: MESSAGES[cause], location })
      }
    }
  })
  const refs = [...absent].flatMap((key) => originals.get(key)?.ref ?? [])
  const deleted = [...new Map(refs.map((ref) => [formatRef(ref), ref])).values()].sort(byName)
  return { values: { crd: crd.name, restored: [], left, deleted, created: [] }, pending, hasWork }
}

async function forEachOriginal(
  { client, crd, originals, signal }: ValueSources,
  visit: (object: LiveObject, original: Original) => Promise<void> | void,
): Promise<void> {
  const [some] = originals.keys()
  if (some === undefined) return
  const resource = client.resource(typeOf(crd.old, restoredVersion(crd).name), { signal })
  await untilServed(resource, signal)
  for await (const { objects } of pagesAcross([resource])) {
    const each = async (object: LiveObject): Promise<void> => {
      const original = originals.of(object)
      if (original) await visit(object, original)
    }
    await pMap(objects, each, { concurrency: DEFAULT_CONCURRENCY })
  }
}

/** A run that was killed just after it had put values back still owns them. */
function isStillOurs(original: Original, object: LiveObject): boolean {
  return (
    stepsOf(original).some(({ isAffected }) => isAffected) &&
    entriesWithoutOurs(object, []).some(([, entries]) => !equal(entries, object.metadata.managedFields))
  )
}

function pathsOf(values: Value[]): string[] {
  return formatPaths(values.map(([path]) => path))
}
