import type { Schema } from '../object/crd.js'
import { equal } from '../object/json.js'
import { fieldSchema, isEnvelope, keepsUnknown, mapValueSchema } from './walk.js'

/**
 * True when every resource that `from` can hold keeps all its values, in the same shape, under `to`.
 * False means only that the schemas do not prove it.
 */
export function holdsEverything(from: Schema, to: Schema): boolean {
  return holds(from, to, true)
}

function holds(from: Schema, to: Schema, isRoot: boolean): boolean {
  if (!sameShape(from, to)) return false
  if (from.items && !(to.items ? holds(from.items, to.items, false) : keepsUnknown(to))) return false

  const fits = (source: Schema | undefined, target: Schema | undefined): boolean => {
    if (!source) return !keepsUnknown(from) || (!target && keepsUnknown(to))
    return target ? holds(source, target, false) : keepsUnknown(to)
  }
  const isResource = isRoot || to['x-kubernetes-embedded-resource']
  const named = Object.keys({ ...from.properties, ...to.properties }).filter((key) => !(isResource && isEnvelope(key)))
  return (
    named.every((key) => fits(fieldSchema(from, key), fieldSchema(to, key))) &&
    fits(mapValueSchema(from), mapValueSchema(to))
  )
}

/** Beside pruning, a value of the wrong type or a list with other keys makes the server erase `managedFields`. */
function sameShape(from: Schema, to: Schema): boolean {
  const same = (key: keyof Schema): boolean => equal(from[key] ?? false, to[key] ?? false)
  return (
    same('type') &&
    same('x-kubernetes-int-or-string') &&
    same('x-kubernetes-embedded-resource') &&
    (!from.nullable || to.nullable === true) &&
    ((to['x-kubernetes-list-type'] ?? 'atomic') === 'atomic' ||
      (same('x-kubernetes-list-type') && same('x-kubernetes-list-map-keys')))
  )
}
