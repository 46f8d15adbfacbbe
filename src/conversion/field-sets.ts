import type { Schema } from '../object/crd.js'
import { getIn, setIn, sorted } from '../object/edit.js'
import { entries, isObject, own, parseJson, stringifyJson, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import { fieldSchema } from '../schema/walk.js'
import type { Operation } from './operations.js'
import { run } from './run.js'

// A field set is the `fieldsV1` of a managedFields entry. `f:name` is a field, `k:{…}` a list item by its keys, and
// `v:…` an item of a set. `{}` owns a node itself, and so does `"."` beside the node's children.

/** The set that owns, after these operations, what `fields` owned before them. */
export function convertFieldSet(operations: readonly Operation[], fields: JsonObject): JsonObject {
  return operations.reduce((set, operation) => convertOne(operation, set), fields)
}

function convertOne(operation: Operation, set: JsonObject): JsonObject {
  switch (operation.op) {
    case 'move':
      // An annotation or a label has no parts to own.
      return relocate(set, operation, (owned) => (operation.to[0] === 'metadata' ? {} : owned))
    case 'wrap':
    case 'unwrap':
      return relocate(set, operation, () => ({}))
    case 'remove':
      return without(set, operation.path)
    case 'call':
      return convertFieldSet(
        operation.renames.map((rename) => ({ op: 'move', ...rename })),
        set,
      )
    case 'each':
      return mapItems(set, operation.path, (name, owned) => [
        name.startsWith('k:')
          ? itemName(
              run(operation.operations, itemKeys(name), { onStepError: () => undefined }, false),
              operation,
              name,
            )
          : name,
        convertFieldSet(operation.operations, owned),
      ])
    case 'listToMap':
      return mapItems(set, operation.path, (name, owned) => {
        const key = own(itemKeys(name), operation.key)
        if (typeof key !== 'string') return [name, owned]
        return [
          `f:${key}`,
          operation.value === undefined ? without(owned, [operation.key]) : (at(owned, [operation.value]) ?? {}),
        ]
      })
    case 'mapToList':
      return mapItems(set, operation.path, (name, owned) => [
        `k:${stringifyJson({ [operation.key]: name.slice(2) })}`,
        {
          '.': {},
          [`f:${operation.key}`]: {},
          ...(operation.value === undefined ? owned : { [`f:${operation.value}`]: owned }),
        },
      ])
    default:
      return set
  }
}

const asFields = (path: Path): string[] => path.map((key) => `f:${key}`)

function at(set: JsonObject, path: Path): JsonObject | undefined {
  const owned = getIn(set, asFields(path))
  return isObject(owned) ? owned : undefined
}

/** A parent that is left with no children goes too, since `{}` would claim it. */
function without(set: JsonObject, path: Path): JsonObject {
  if (!at(set, path)) return set
  const rest = setIn(set, asFields(path), undefined)
  const parent = path.slice(0, -1)
  return parent.length > 0 && Object.keys(at(rest, parent) ?? {}).length === 0 ? without(rest, parent) : rest
}

function relocate(
  set: JsonObject,
  { from, to }: { from: Path; to: Path },
  change: (owned: JsonObject) => JsonObject,
): JsonObject {
  const owned = at(set, from)
  return owned ? uniteFieldSets(without(set, from), setIn<JsonObject>({}, asFields(to), change(owned))) : set
}

function mapItems(
  set: JsonObject,
  path: Path,
  change: (name: string, owned: JsonObject) => [string, JsonObject],
): JsonObject {
  const items = at(set, path)
  if (!items) return set
  const changed = entries(items).map(([name, owned]) =>
    name === '.' || !isObject(owned) ? [name, owned] : change(name, owned),
  )
  return setIn(set, asFields(path), Object.fromEntries(changed) as JsonObject)
}

function itemKeys(name: string): JsonObject {
  const keys = name.startsWith('k:') ? parseJson(name.slice(2)) : {}
  return isObject(keys) ? keys : {}
}

/** The converted keys, without defaults that the steps filled in. */
function itemName(keys: JsonObject, { operations }: { operations: Operation[] }, original: string): string {
  const added = run(operations, {}, { onStepError: () => undefined }, false)
  const kept = entries(keys).filter(
    ([key]) => own(added, key) === undefined || own(itemKeys(original), key) !== undefined,
  )
  return `k:${stringifyJson(sorted(Object.fromEntries(kept)))}`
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

/** Whoever owned a part of what the schema makes an atomic list owns the list, which has no parts. */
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
