import type { Schema } from '../object/crd.js'
import { getIn, setIn } from '../object/edit.js'
import { entries, isObject, own, parseJson, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import { fieldSchema } from '../schema/walk.js'

// A field set is the `fieldsV1` of a managedFields entry. `f:name` is a field, `k:{…}` a list item by its keys, and
// `v:…` an item of a set. `{}` owns a node itself, and so does `"."` beside the node's children.

const asFields = (path: Path): string[] => path.map((key) => `f:${key}`)

export function ownedAt(set: JsonObject, path: Path): JsonObject | undefined {
  const owned = getIn(set, asFields(path))
  return isObject(owned) ? owned : undefined
}

/** A parent that is left with no children is removed too, since `{}` would own it. */
export function withoutOwned(set: JsonObject, path: Path): JsonObject {
  if (!ownedAt(set, path)) return set
  const rest = setIn(set, asFields(path), undefined)
  const parent = path.slice(0, -1)
  return parent.length > 0 && Object.keys(ownedAt(rest, parent) ?? {}).length === 0 ? withoutOwned(rest, parent) : rest
}

export function moveOwned(
  set: JsonObject,
  from: Path,
  to: Path,
  change: (owned: JsonObject) => JsonObject,
): JsonObject {
  const owned = ownedAt(set, from)
  return owned ? uniteFieldSets(withoutOwned(set, from), setIn<JsonObject>({}, asFields(to), change(owned))) : set
}

type ItemChange = (name: string, owned: JsonObject) => [string, JsonObject]

export function mapOwnedItems(set: JsonObject, path: Path, change: ItemChange): JsonObject {
  const items = ownedAt(set, path)
  if (!items) return set
  const changed = entries(items).map(([name, owned]) =>
    name === '.' || !isObject(owned) ? [name, owned] : change(name, owned),
  )
  return setIn(set, asFields(path), Object.fromEntries(changed) as JsonObject)
}

export function itemKeys(name: string): JsonObject {
  const keys = name.startsWith('k:') ? parseJson(name.slice(2)) : {}
  return isObject(keys) ? keys : {}
}

export function uniteFieldSets(a: JsonObject, b: JsonObject): JsonObject {
  const united = { ...a, ...b }
  for (const [key, left] of entries(a)) {
    const right = own(b, key)
    if (!isObject(left) || !isObject(right)) continue
    const oneIsLeaf = (Object.keys(left).length === 0) !== (Object.keys(right).length === 0)
    united[key] = { ...(oneIsLeaf && { '.': {} }), ...uniteFieldSets(left, right) }
  }
  return united
}

/** An atomic list is owned as a whole, so a manager that owned any part of one owns the list. */
export function collapseAtomic(set: JsonObject, schema: Schema | undefined): JsonObject {
  if (!schema) return set
  if (schema.type === 'array' && (schema['x-kubernetes-list-type'] ?? 'atomic') === 'atomic') return {}
  return Object.fromEntries(
    entries(set).map(([name, owned]) => {
      const child = name.startsWith('f:') ? fieldSchema(schema, name.slice(2)) : schema.items
      return [name, isObject(owned) ? collapseAtomic(owned, child) : owned]
    }),
  )
}
