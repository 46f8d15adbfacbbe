import { OUR_MANAGER, ownedOutside } from '../../cluster/write/managed-fields.js'
import { ownership } from '../../core/object/ownership.js'
import type { KubeObject, LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'
import type { Loss } from '../../core/schema/loss.js'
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
  if (isMissing && managedFields.some(({ fieldsV1 }) => ownership(fieldsV1, before, path) === 'field')) return true
  // A client that changes a value becomes its owner, though in another version the field may have another name.
  const quiet = managedFields.filter(({ time }) => time !== undefined && time <= snapshot.quietUntil)
  const active = managedFields.filter((entry) => !quiet.includes(entry))
  const mayHaveEdited = (entry: ManagedFieldsEntry): boolean =>
    ownership(entry.fieldsV1, before, path) !== undefined ||
    (entry.manager !== OUR_MANAGER && ownedOutside(entry, snapshot.schema).length > 0)
  return quiet.some(({ fieldsV1 }) => ownership(fieldsV1, before, path)) && !active.some(mayHaveEdited)
}

/**
 * Whether the server has erased an object's `managedFields`, and with them all evidence of who removed a value. It tracks
 * nothing more until someone applies the object.
 */
export function isUntracked({ metadata: { managedFields = [] } }: LiveObject): boolean {
  return managedFields.length === 0 || managedFields.some(({ manager }) => manager === 'before-first-apply')
}
