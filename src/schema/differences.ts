import type { Schema } from '../object/crd.js'
import { equal } from '../object/json.js'
import type { Path } from '../object/path.js'
import { fieldSchema, isEnvelope, keepsUnknown, mapValueSchema } from './walk.js'

export interface Difference {
  /** A list's items and a map's values are at index 0. */
  path: Path
  change: 'removed' | 'added' | 'type' | 'default'
  from?: Schema
  to?: Schema
}

/** How two schemas differ in their fields, their types and their defaults. */
export function* differences(from: Schema, to: Schema, path: Path = []): Generator<Difference> {
  if (from.type && to.type && from.type !== to.type) return yield { path, change: 'type', from, to }
  if (!equal(from.default, to.default)) yield { path, change: 'default', from, to }
  const [items, nextItems] = [from.items ?? mapValueSchema(from), to.items ?? mapValueSchema(to)]
  if (items && nextItems) yield* differences(items, nextItems, [...path, 0])
  for (const key of Object.keys({ ...from.properties, ...to.properties })) {
    if (path.length === 0 && isEnvelope(key)) continue
    const [before, after] = [fieldSchema(from, key), fieldSchema(to, key)]
    if (before && after) yield* differences(before, after, [...path, key])
    else if (!keepsUnknown(before ? to : from))
      yield { path: [...path, key], change: before ? 'removed' : 'added', from: before, to: after }
  }
}
