import type { Value } from '../../cluster/write/change.js'
import type { Editor } from '../../cluster/write/editor.js'
import { entriesWithin, fieldsOwnedBy, OUR_MANAGER, uniteTwins } from '../../cluster/write/managed-fields.js'
import { fieldsOutside } from '../../core/conversion/field-sets.js'
import type { LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'
import type { ResourceType } from '../../kube/resource.js'

/** Sets values in one object, its status included, through guarded writes. Returns why it could not, if so. */
export async function putBack(
  editor: Editor,
  { type, hasStatus }: { type: ResourceType; hasStatus: boolean },
  listed: LiveObject,
  valuesFor: (current: LiveObject) => Value[],
  appliers: ManagedFieldsEntry[],
): Promise<string | undefined> {
  const reasons: string[] = []
  for (const isStatus of hasStatus ? [false, true] : [false]) {
    let before = listed
    const { state, object, finding } = await editor.edit(type, listed, (current) => {
      before = current
      return valuesFor(current).filter(([[field]]) => !hasStatus || (field === 'status') === isStatus)
    })
    if (finding) reasons.push(finding.message)
    if (state !== 'written') continue
    // That write made us the owner of the values, and of each list around one. Their manager's next apply would conflict.
    const disowned = await editor.edit(type, object, (current) =>
      entriesWithoutOurs(
        current,
        appliers,
        current.metadata.resourceVersion === object.metadata.resourceVersion ? before : current,
      ),
    )
    if (disowned.finding) reasons.push(disowned.finding.message)
  }
  return reasons[0]
}

/**
 * The value that takes our entries out of `managedFields`, and leaves the others as they were `before` our write. A field that
 * would then have no owner goes to the manager that had applied it, so that its next apply can remove it again.
 */
export function entriesWithoutOurs(
  object: LiveObject,
  appliers: ManagedFieldsEntry[],
  before: LiveObject = object,
): Value[] {
  const ours = (object.metadata.managedFields ?? []).filter(({ manager }) => manager === OUR_MANAGER)
  const others = (before.metadata.managedFields ?? []).filter(({ manager }) => manager !== OUR_MANAGER)
  // The server keeps one entry for each manager's applies, whatever their version.
  const hasMovedOn = ({ manager, apiVersion }: ManagedFieldsEntry): boolean =>
    others.some((each) => each.operation === 'Apply' && each.manager === manager && each.apiVersion !== apiVersion)
  const unowned = fieldsOutside(fieldsOwnedBy(ours), fieldsOwnedBy(others))
  const returned = entriesWithin(appliers, unowned).filter((entry) => !hasMovedOn(entry))
  // It would ignore an empty list.
  return others.length > 0 ? [[['metadata', 'managedFields'], uniteTwins([...others, ...returned])]] : []
}
