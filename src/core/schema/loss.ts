import type { Schema } from '../object/crd.js'
import { entries, equal, isEmpty, isObject, own, type Json } from '../object/json.js'
import { isSpeltOut } from '../object/ownership.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { parseDuration, parseQuantity } from '../object/units.js'
import { fieldSchema, keepsUnknown } from './walk.js'

/** A value that is missing or changed. */
export interface Loss {
  path: Path
  /** The value was the schema's own default, and no manifest spelt it out, so probably nobody chose it. */
  wasDefault: boolean
  /** Nothing is at the path any more, as opposed to another value. */
  isMissing: boolean
  /** Another field that is set too, and that becomes the same one. */
  rival?: Path
}

export const REMAINDER_ANNOTATION = 'crdshift.dev/remainder'

/** What `before` holds and `after` does not. Both are at the version that `schema` describes. */
export function findLosses(
  before: KubeObject,
  after: KubeObject,
  schema: Schema,
  bookkeeping: readonly string[] = [],
): Loss[] {
  if (equal(before, after)) return []
  const ignored = [REMAINDER_ANNOTATION, ...bookkeeping]
  const losses = [...compare(content(before, ignored), content(after, ignored), { schema, path: [] })]
  return losses.map((loss) =>
    loss.wasDefault && isSpeltOut(before, loss.path) ? { ...loss, wasDefault: false } : loss,
  )
}

/** An object without the metadata that changes with every write. */
function content(object: KubeObject, ignoredAnnotations: string[]): Json {
  const annotations = Object.entries(object.metadata.annotations ?? {})
  return {
    ...object,
    metadata: {
      ...object.metadata,
      labels: { ...object.metadata.labels },
      annotations: Object.fromEntries(annotations.filter(([key]) => !ignoredAnnotations.includes(key))),
      managedFields: undefined,
      resourceVersion: undefined,
      generation: undefined,
    },
  }
}

/** Where a value is, and what its schema says of it. */
interface Place {
  schema: Schema | undefined
  path: Path
  /** It is under a map's key, which says something by being there. */
  isKeyed?: boolean
  /** It is inside something that keeps unknown fields, where any key may be a map's. */
  isUnknown?: boolean
}

function* compare(before: Json, after: Json | undefined, place: Place): Generator<Loss> {
  if (equal(before, after)) return
  const { schema, path } = place
  const isMissing = after === undefined
  if (isObject(before) && isObject(after) && !(isEmpty(before) && equal(after, schema?.default))) {
    for (const [key, value] of entries(before)) yield* compare(value, own(after, key), placeOfKey(place, key, value))
  } else if (saysNothing(before, place)) {
    if (emptinessMatters(after, place)) yield { path, isMissing, wasDefault: equal(before, schema?.default) }
  } else if (Array.isArray(before) && Array.isArray(after)) {
    const isUnknown = !schema?.items && (place.isUnknown || keepsUnknown(schema))
    for (const [index, item] of before.entries())
      yield* compare(item, counterpart(item, index, after, schema), {
        schema: schema?.items,
        path: [...path, index],
        isUnknown,
      })
  } else if (!isRespelt(before, after, schema)) {
    // A default that turns into another value changes what the object means, whoever chose it.
    yield { path, isMissing, wasDefault: (isMissing || isEmpty(after)) && isDefault(before, schema) }
  }
}

function placeOfKey({ schema, path, isUnknown: inUnknown }: Place, key: string, value: Json): Place {
  // Labels and annotations are maps, whatever the schema says of `metadata`.
  const isMetadata = key === 'metadata' && (path.length === 0 || schema?.['x-kubernetes-embedded-resource'] === true)
  const child = isMetadata ? undefined : fieldSchema(schema, key)
  const isUnknown = !child && (isMetadata || inUnknown === true || keepsUnknown(schema))
  const isField = isMetadata || own(schema?.properties, key) !== undefined || (path.at(-1) === 'metadata' && inUnknown)
  // With no schema at all, only its spelling can show that a key is no field's name.
  const isKeyed = !isField && (child !== undefined || (value !== null && (isUnknown || /\W/.test(key))))
  return { schema: child, path: [...path, key], isKeyed, isUnknown }
}

/** Whether a value is empty, and holds no map with a key. */
function saysNothing(value: Json, place: Place): boolean {
  if (!isObject(value)) return isEmpty(value)
  return entries(value).every(([key, child]) => {
    const inner = placeOfKey(place, key, child)
    return !inner.isKeyed && saysNothing(child, inner)
  })
}

/** The same for a value whose schema is not known. */
export function holdsNoValue(value: Json): boolean {
  return saysNothing(value, { schema: undefined, path: [0], isUnknown: true })
}

/** Empty and absent mean the same, until something takes the empty value's place. */
function emptinessMatters(after: Json | undefined, { schema, path, isKeyed = false }: Place): boolean {
  if (after !== undefined) return !isEmpty(after)
  // A list item holds a position.
  return isKeyed || typeof path.at(-1) === 'number' || !isEmpty(schema?.default)
}

/** Order means nothing in a set or in a list with keys. */
function counterpart(item: Json, index: number, list: Json[], schema: Schema | undefined): Json | undefined {
  if (schema?.['x-kubernetes-list-type'] === 'set') return list.find((other) => equal(item, other))
  const keys = schema?.['x-kubernetes-list-map-keys']
  if (!keys || !isObject(item)) return list[index]
  const sameKeys = (other: Json | undefined): boolean =>
    isObject(other) && keys.every((key) => equal(own(item, key), own(other, key)))
  return sameKeys(list[index]) ? list[index] : list.find(sameKeys)
}

function isDefault(value: Json, schema: Schema | undefined): boolean {
  if (equal(value, schema?.default)) return true
  return isObject(value) && entries(value).every(([key, child]) => isDefault(child, fieldSchema(schema, key)))
}

function isRespelt(before: Json, after: Json | undefined, schema: Schema | undefined): boolean {
  if (typeof before === 'object' || typeof after === 'object' || after === undefined) return false
  const left = String(before)
  const right = String(after)
  const same = (parse: (text: string) => bigint | undefined): boolean =>
    parse(left) !== undefined && parse(left) === parse(right)
  // "1.10" and "1.1" are equal quantities, but different releases. Only a unit or the schema says which is meant.
  const mayBeQuantity =
    schema?.['x-kubernetes-int-or-string'] || left === right || /[a-z]$/i.test(left) || /[a-z]$/i.test(right)
  return same(parseDuration) || (mayBeQuantity && same(parseQuantity))
}
