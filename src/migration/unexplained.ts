import { getIn } from '../object/edit.js'
import { entries, equal, isObject, own, parseJson, type Json } from '../object/json.js'
import type { Path } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import type { Loss } from '../schema/loss.js'
import type { Snapshot } from './baseline.js'

/**
 * Whether a value that an object has lost since a snapshot cannot be put down to another client's edit. Their writes can
 * also destroy a value by the way, as a status update does to a field that the storage version prunes.
 */
export function isUnexplained(
  { path, isMissing }: Loss,
  snapshot: Snapshot,
  before: KubeObject,
  now: LiveObject,
): boolean {
  const { resourceVersion, generation, managedFields = [] } = now.metadata
  if (resourceVersion === snapshot.resourceVersion) return true
  // Every edit outside `metadata` and `status` raises the generation.
  if (path[0] !== 'metadata' && path[0] !== 'status' && generation === snapshot.generation) return true
  // A client that removes a field takes it out of `managedFields`. Pruning and conversion leave it there.
  return isMissing && managedFields.some(({ fieldsV1 }) => owns(fieldsV1, before, path))
}

function owns(fields: Json | undefined, value: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isObject(fields)) return false
  if (step === undefined) return true
  const child = getIn(value, [step])
  if (typeof step === 'string') return owns(own(fields, `f:${step}`), child, rest)
  return entries(fields).some(([name, owned]) => namesItem(name, child) && owns(owned, child, rest))
}

/** `k:{…}` names a list's item by its keys, and `v:…` a set's by its value. */
function namesItem(name: string, item: Json | undefined): boolean {
  if (!/^[kv]:/.test(name)) return false
  const identity = parseJson(name.slice(2))
  if (name.startsWith('v:') || !isObject(identity)) return equal(identity, item)
  return entries(identity).every(([key, value]) => equal(getIn(item, [key]), value))
}
