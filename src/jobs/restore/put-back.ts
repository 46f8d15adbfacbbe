import type { Value } from '../../cluster/write/change.js'
import type { Editor } from '../../cluster/write/editor.js'
import type { LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'
import type { ResourceType } from '../../kube/resource.js'
import { entriesWithoutOurs } from './ownership.js'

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
