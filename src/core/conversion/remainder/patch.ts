import type { Schema } from '../../object/crd.js'
import { getIn, setIn } from '../../object/edit.js'
import { entries, equal, isObject, own, type Json, type JsonObject } from '../../object/json.js'
import type { Path } from '../../object/path.js'
import { holdsNoValue } from '../../schema/loss.js'
import { fieldSchema, isEnvelope } from '../../schema/walk.js'
import { align, alignPlaces, fieldsOf, fingerprint, identityKeys, sharesTrait, traitsOf } from './align.js'

/** How to get from what a version could hold back to the original. This is a stored format. */
export type Patch = { set: Json } | { unset: true } | FieldsPatch | ListPatch

export type FieldsPatch = { fields: Record<string, Patch> }

export type ListPatch = {
  /** A fingerprint of each item, by which it is found again after the list has been edited. */
  items: string[]
  keys?: string[]
  /** By index into `items`. */
  edits?: Record<string, Patch>
  /** For an edited item with no identity: hashes of its values, where its fingerprint does not give exactly those. */
  traits?: Record<string, string>
  /** The original list, if it differs in more than its items' content: indexes into `items`, and `[value]`s. */
  layout?: (number | [Json])[]
}

/** The patch from `base` to `original`, two resources. Their `apiVersion`, `kind` and `metadata` are left out. */
export function diffResource(
  base: JsonObject,
  original: JsonObject,
  schema: Schema | undefined,
): FieldsPatch | undefined {
  return diffFields(base, original, schema, isEnvelope)
}

function diff(base: Json | undefined, original: Json | undefined, schema: Schema | undefined): Patch | undefined {
  if (base === original) return undefined
  if (original === undefined) return { unset: true }
  if (isObject(base) && isObject(original)) return diffFields(base, original, schema)
  if (equal(base, original)) return undefined
  return Array.isArray(base) && Array.isArray(original) ? diffList(base, original, schema) : { set: original }
}

function diffFields(
  base: JsonObject,
  original: JsonObject,
  schema: Schema | undefined,
  skip?: (key: string) => boolean,
): FieldsPatch | undefined {
  const fields: [string, Patch][] = []
  for (const key in original) {
    const patch = skip?.(key) ? undefined : diff(own(base, key), original[key], fieldSchema(schema, key))
    if (patch) fields.push([key, patch])
  }
  for (const key in base) {
    if (base[key] !== undefined && !skip?.(key) && !Object.hasOwn(original, key)) fields.push([key, { unset: true }])
  }
  return fields.length > 0 ? { fields: Object.fromEntries(fields) } : undefined
}

function diffList(base: Json[], original: Json[], schema: Schema | undefined): ListPatch {
  const keys = identityKeys(base, schema)
  const items = base.map((item) => fingerprint(item, keys))
  // Items that only gained fields are surely in place, even where several look alike.
  const inPlace = base.length === original.length && base.every((item, index) => isPartOf(item, original[index]))
  const sources = inPlace
    ? new Map(base.map((_, index) => [index, index]))
    : alignPlaces(
        original.map((item) => fingerprint(item, keys)),
        items,
      )
  const edits: Record<string, Patch> = {}
  let traits: Record<string, string> | undefined
  const layout = original.map((item, index): number | [Json] => {
    const source = sources.get(index)
    if (source === undefined) return [item]
    const edit = diff(base[source], item, schema?.items)
    if (!edit) return source
    edits[source] = edit
    const hashes =
      keys || 'set' in edit ? undefined : traitsOf(withoutOverwritten(base[source] ?? null, edit), schema?.items)
    if (hashes !== undefined && hashes !== fieldsOf(items[source] ?? '')) (traits ??= {})[source] = hashes
    return source
  })
  const keepsLayout = layout.length === base.length && layout.every((source, index) => source === index)
  const hasEdits = Object.keys(edits).length > 0
  return { items, keys, edits: hasEdits ? edits : undefined, traits, layout: keepsLayout ? undefined : layout }
}

/** What a patch overwrites was made up by a step, which gives it to every item, so it says nothing about this one. */
function withoutOverwritten(value: Json, patch: Patch | undefined): Json {
  if (!patch || !('fields' in patch) || !isObject(value)) return withoutOverwrittenItems(value, patch)
  return Object.fromEntries(
    entries(value).flatMap(([key, child]) => {
      const edit = own(patch.fields, key)
      return edit && ('set' in edit || 'unset' in edit) ? [] : [[key, withoutOverwritten(child, edit)]]
    }),
  )
}

function withoutOverwrittenItems(value: Json, patch: Patch | undefined): Json {
  if (!patch || !('items' in patch) || !Array.isArray(value)) return value
  return value.map((item, index) => withoutOverwritten(item, own(patch.edits, String(index))))
}

/** Whether anything is left, in `item`, of the item that was at `index`. */
function sharesValue({ items, edits, traits }: ListPatch, index: number, item: Json): boolean {
  const edit = own(edits, String(index))
  const saved = own(traits, String(index))
  if (!edit) return false
  if (saved !== undefined) return sharesTrait(saved, item)
  // A remainder may lack `traits`. Its fingerprints then cannot show what is left inside a nested value.
  const isNested = (patch: Patch): boolean => 'fields' in patch || 'items' in patch
  if ('fields' in edit ? Object.values(edit.fields).some(isNested) : isNested(edit)) return true
  return sharesTrait(fieldsOf(items[index] ?? ''), withoutOverwritten(item, edit))
}

export function isPartOf(part: Json, whole: Json | undefined): boolean {
  if (!isObject(part) || !isObject(whole)) return equal(part, whole)
  return entries(part).every(([key, value]) => isPartOf(value, own(whole, key)))
}

/** One part of a patch, placed in an object that may have been edited since. Each can be applied or left out alone. */
export type Change = (resource: JsonObject) => JsonObject

/** With `onlyMissing`, existing values are kept, and nothing is restored under a parent that has been removed. */
export function changesFor(patch: FieldsPatch, resource: JsonObject, onlyMissing: boolean): Change[] {
  return Object.entries(patch.fields)
    .filter(([key, child]) => !isEnvelope(key) && ('set' in child || own(resource, key) !== undefined))
    .flatMap(([key, child]) => place(child, own(resource, key), [key], onlyMissing))
}

function place(patch: Patch, current: Json | undefined, path: Path, onlyMissing: boolean): Change[] {
  const put = (value: Json | undefined): Change[] => [(resource) => setIn(resource, path, value)]
  if ('unset' in patch) return onlyMissing || current === undefined ? [] : put(undefined)
  if ('set' in patch) {
    if (!isObject(patch.set) || !isObject(current)) return onlyMissing && current !== undefined ? [] : put(patch.set)
    // The object that the remainder held has since been created by an edit, so the two are merged.
    return entries(patch.set).flatMap(([key, set]) => place({ set }, own(current, key), [...path, key], true))
  }
  if ('fields' in patch) {
    if (!isObject(current) && (onlyMissing || current !== undefined)) return []
    return Object.entries(patch.fields).flatMap(([key, child]) =>
      place(child, own(current, key), [...path, key], onlyMissing),
    )
  }
  if (!Array.isArray(current)) return []
  const { items, places } = align(
    patch.items,
    current.map((item) => fingerprint(item, patch.keys)),
    (from, to) => sharesValue(patch, from, current[to] ?? null),
  )
  const edits = Object.entries(patch.edits ?? {}).flatMap(([earlier, edit]) => {
    const index = items.get(Number(earlier))
    return index === undefined || 'unset' in edit ? [] : place(edit, current[index], [...path, index], onlyMissing)
  })
  const { layout } = patch
  if (!layout) return edits
  // The layout changes last, since the edits go by current indexes.
  return [...edits, (resource) => setIn(resource, path, arrange(getIn(resource, path) as Json[], layout, places))]
}

function arrange(list: Json[], layout: (number | [Json])[], now: Map<number, number>): Json[] {
  const indexes = [...now].sort(([a], [b]) => a - b).map(([, index]) => index)
  const wasReordered = indexes.some((index, at) => index < (indexes[at - 1] ?? -1))
  if (wasReordered) return [...list, ...layout.flatMap((slot) => (Array.isArray(slot) ? slot : []))]
  const known = new Set(indexes)
  const item = (index: number | undefined): Json[] => (index === undefined ? [] : list.slice(index, index + 1))
  return [
    ...layout.flatMap((slot) => (Array.isArray(slot) ? slot : item(now.get(slot)))),
    ...list.filter((_, index) => !known.has(index)),
  ]
}

/** The paths at which a patch holds values that are not empty. */
export function heldPaths(patch: Patch, path: Path = []): Path[] {
  if ('unset' in patch) return []
  if ('set' in patch) return holdsNoValue(patch.set) ? [] : [path]
  if ('fields' in patch) return Object.entries(patch.fields).flatMap(([key, child]) => heldPaths(child, [...path, key]))
  const edited = Object.entries(patch.edits ?? {}).flatMap(([index, child]) =>
    heldPaths(child, [...path, Number(index)]),
  )
  return patch.layout?.some((slot) => Array.isArray(slot)) ? [path, ...edited] : edited
}

/** Whether a value, which anyone may have written, has the shape of a patch. */
export function isPatch(value: Json | undefined): value is Patch {
  if (!isObject(value)) return false
  const allPatches = (patches: Json | undefined): boolean => isObject(patches) && Object.values(patches).every(isPatch)
  const allText = (list: Json | undefined): boolean =>
    Array.isArray(list) && list.every((item) => typeof item === 'string')
  if ('unset' in value || 'set' in value || 'fields' in value) {
    return Object.keys(value).length === 1 && (!('fields' in value) || allPatches(value.fields))
  }
  const { items, keys = [], edits = {}, traits = {}, layout = [] } = value
  if (!isObject(traits) || !allText(Object.values(traits) as Json[])) return false
  if (!allText(items) || !allText(keys) || !allPatches(edits) || !Array.isArray(layout)) return false
  const indexes = layout.filter((slot) => !Array.isArray(slot) || slot.length !== 1)
  return indexes.every(Number.isInteger) && new Set(indexes).size === indexes.length
}
