import type { Value } from '../../cluster/write/change.js'
import { fieldsOwnedBy, OUR_MANAGER, uniteTwins } from '../../cluster/write/managed-fields.js'
import { uniteFieldSets } from '../../core/conversion/field-sets.js'
import { entries, isObject, own, type Json, type JsonObject } from '../../core/object/json.js'
import type { LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'

/**
 * The value that takes our entries out of `managedFields`, and leaves the others as they were `before` our write. A field that
 * would then have no owner goes to the manager that had applied it, so that its next apply can remove it again.
 */
export function entriesWithoutOurs(
  object: LiveObject,
  appliers: ManagedFieldsEntry[],
  before: LiveObject = object,
): Value[] {
  const present = object.metadata.managedFields ?? []
  const isOurs = ({ manager }: ManagedFieldsEntry): boolean => manager === OUR_MANAGER
  const earlier = (before.metadata.managedFields ?? []).filter((entry) => !isOurs(entry))
  const removed = without(fieldsOwnedBy(earlier), fieldsOwnedBy(present))
  const others = earlier.map((entry) => ({ ...entry, fieldsV1: without(entry.fieldsV1 ?? {}, removed) }))
  const unowned = without(fieldsOwnedBy(present.filter(isOurs)), fieldsOwnedBy(others))
  const returned = appliers.flatMap((saved) => returnedTo(saved, others, unowned))
  // The server would ignore an empty list.
  return others.length > 0 ? [[['metadata', 'managedFields'], uniteTwins([...others, ...returned])]] : []
}

function returnedTo(
  saved: ManagedFieldsEntry,
  others: ManagedFieldsEntry[],
  unowned: JsonObject,
): ManagedFieldsEntry[] {
  const now = others.find(
    ({ operation, manager, subresource }) =>
      operation === 'Apply' && manager === saved.manager && subresource === saved.subresource,
  )
  // The server keeps one entry for each manager's applies, whatever their version.
  if (now && now.apiVersion !== saved.apiVersion) return []
  const applied = inItemsOf(saved.fieldsV1 ?? {}, uniteFieldSets(now?.fieldsV1 ?? {}, unowned))
  const fieldsV1 = without(applied, without(applied, unowned))
  return isLeaf(fieldsV1) ? [] : [{ ...saved, fieldsV1 }]
}

/** Without the items that `held` does not own. A manager that has handed an item over must not come to own a part of it. */
function inItemsOf(set: JsonObject, held: JsonObject): JsonObject {
  return narrowed(set, held, (owned, twin) => {
    if (isLeaf(owned) || isLeaf(twin)) return owned
    return owned['.'] && !twin['.'] ? undefined : unlessEmpty(inItemsOf(owned, twin))
  })
}

/** The part of a field set that another does not hold. */
function without(set: JsonObject, other: JsonObject): JsonObject {
  return narrowed(set, other, (owned, twin) => {
    if (isLeaf(twin)) return undefined
    if (isLeaf(owned)) return twin['.'] ? undefined : owned
    return unlessEmpty(without(owned, twin))
  })
}

/** Changes or drops each node of a field set that another has too. */
function narrowed(
  set: JsonObject,
  other: JsonObject,
  change: (owned: JsonObject, twin: JsonObject) => JsonObject | undefined,
): JsonObject {
  const kept = entries(set).flatMap(([name, owned]): [string, Json][] => {
    const twin = own(other, name)
    const left = isObject(owned) && isObject(twin) ? change(owned, twin) : owned
    return left === undefined ? [] : [[name, left]]
  })
  return Object.fromEntries(kept)
}

function isLeaf(set: JsonObject): boolean {
  return Object.keys(set).length === 0
}

/** An empty node would own the field itself. */
function unlessEmpty(set: JsonObject): JsonObject | undefined {
  return isLeaf(set) ? undefined : set
}
