import { versionOf, type CrdSpec } from '../../object/crd.js'
import { setIn } from '../../object/edit.js'
import { messageOf } from '../../object/errors.js'
import type { KubeObject } from '../../object/types.js'
import { applyDefaults } from '../../schema/defaults.js'
import { prune } from '../../schema/prune.js'
import { answering, schemasOf } from '../converter.js'
import type { Call } from './call.js'
import { WebhookConverter } from './converter.js'

interface Completed {
  /** As a read through the other version shows it, which is without that version's defaults. */
  shown: KubeObject
  converted: KubeObject
  returned: KubeObject
}

export type Trip<T> = { object: T } & (Completed | { failure: string })

/** What the API server would store of each object in this version, and then show of that in the object's own. */
export function tripsThrough<T extends KubeObject>(
  call: Call,
  crd: { spec: CrdSpec },
  objects: readonly T[],
  to: string,
): Promise<Trip<T>[]> {
  const converter = new WebhookConverter(crd, call)
  const schemas = schemasOf(crd)
  const converted = (object: KubeObject, version: string): KubeObject =>
    prune(converter.convert(object, version), schemas.get(version) ?? {})
  function trip(object: T): Trip<T> {
    try {
      const shown = converted(setIn(object, ['metadata', 'managedFields'], undefined), to)
      // The server applies the defaults of the version that it stores, and never those of the version that it shows.
      const stored = applyDefaults(shown, schemas.get(to) ?? {})
      return { object, shown, converted: stored, returned: converted(stored, versionOf(object.apiVersion)) }
    } catch (error) {
      return { object, failure: messageOf(error) }
    }
  }
  return answering([converter], () => objects.map(trip))
}
