import { finding } from '../../core/findings/finding.js'
import { entries, isObject, own, type Json, type JsonObject } from '../../core/object/json.js'
import type { KubeObject, LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'
import { editsFor, type Change, type Value } from './change.js'
import { fromHalfWritten, HALF_WRITTEN, halfWrittenNote, isHalfWritten } from './half-written.js'
import type { Kind } from './kind.js'
import { fieldsOwnedBy, OUR_MANAGER, uniteTwins } from './managed-fields.js'
import { failed, hasChanged, outcomeOf, written, type Outcome } from './outcome.js'
import { write, type WriteOptions } from './write.js'

const ATTEMPTS = 20

/**
 * Converts an object while other clients go on writing it. `converted` has the `managedFields` that it should end with.
 * The status goes first, since the write to the object is the one that marks it as converted.
 */
export async function convertInPlace(
  kind: Kind,
  object: LiveObject,
  { values, converted }: { values: Value[]; converted: KubeObject },
  options: WriteOptions,
): Promise<Outcome> {
  const isStatus = ([[field]]: Value): boolean => field === 'status' && Boolean(kind.main.subresources?.status)
  const { managedFields } = converted.metadata
  const note: Value[] = managedFields ? [[['metadata', 'annotations', HALF_WRITTEN], halfWrittenNote(converted)]] : []
  const changes: Change[] = [
    { edits: editsFor(object, values.filter(isStatus)) },
    { edits: editsFor(object, [...values.filter((value) => !isStatus(value)), ...note]), managedFields },
  ]
  let outcome: Outcome = { state: 'unchanged', object }
  for (const change of changes.filter(({ edits }) => edits?.length)) {
    outcome = await write(kind, outcome.object, change, options)
    if (outcome.state !== 'written' || outcome.finding) return outcome
  }
  return isHalfWritten(outcome.object) ? returnOwnership(kind, outcome.object, options) : outcome
}

/** A write makes us the owner of each field that it changes. This gives those to the managers that the object's note names. */
export async function returnOwnership(kind: Kind, halfWritten: LiveObject, options: WriteOptions): Promise<Outcome> {
  const api = kind.at(kind.main)
  let object = halfWritten
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      if (attempt > 0) object = await api.get(object.metadata, { metadataOnly: true })
      if (!isHalfWritten(object)) return { state: 'written', object }
      const { resourceVersion } = object.metadata
      const metadata = {
        resourceVersion,
        managedFields: entriesToReturn(object),
        annotations: { [HALF_WRITTEN]: null },
      }
      const after = await api.patch(object.metadata, { metadata }, { metadataOnly: true })
      options.onWritten?.(object, after)
      return written(object, after, false)
    } catch (error) {
      if (!hasChanged(error)) return outcomeOf(error, kind, object)
    }
  }
  return failed(object, finding('refused/keeps-changing', {}))
}

/** What another client has taken since stays with that client. */
function entriesToReturn(object: LiveObject): ManagedFieldsEntry[] {
  const { managedFields: present = [] } = object.metadata
  const ours = present.filter(({ manager }) => manager === OUR_MANAGER)
  const taken = fieldsOwnedBy(ours)
  const returned = (fromHalfWritten(object).metadata.managedFields ?? [])
    .map((entry) => ({ ...entry, fieldsV1: sharedFields(entry.fieldsV1 ?? {}, taken) }))
    .filter(({ fieldsV1 }) => Object.keys(fieldsV1).length > 0)
  return uniteTwins([...present.filter((entry) => !ours.includes(entry)), ...returned])
}

/** The part of a field set that another holds too. A node that one of them owns whole counts with all that is in it. */
function sharedFields(set: JsonObject, other: JsonObject): JsonObject {
  const shared = entries(set).flatMap(([name, owned]): [string, Json][] => {
    const twin = own(other, name)
    if (!isObject(owned) || !isObject(twin)) return []
    if (Object.keys(twin).length === 0) return [[name, owned]]
    if (Object.keys(owned).length === 0) return twin['.'] ? [[name, twin]] : []
    const inner = sharedFields(owned, twin)
    return Object.keys(inner).length > 0 ? [[name, inner]] : []
  })
  return Object.fromEntries(shared)
}
