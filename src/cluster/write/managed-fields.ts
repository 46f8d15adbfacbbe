import { schemasOf } from '../../core/conversion/converter.js'
import { collapseAtomic, uniteFieldSets } from '../../core/conversion/field-sets.js'
import {
  hasVersion,
  isOldVersion,
  schemaOf,
  storageVersion,
  usesWebhook,
  versionOf,
  type Crd,
  type Schema,
} from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { entries, equal, isObject, type Json, type JsonObject } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'
import type { LiveObject, ManagedFieldsEntry } from '../../core/object/types.js'
import { workInProgress } from '../../core/record/record.js'
import { fieldSchema, isEnvelope, keepsUnknown } from '../../core/schema/walk.js'
import type { Kind } from './kind.js'

/** The field manager of our writes. */
export const OUR_MANAGER = 'crdshift'

/** The entries that name an old version. Once that version is removed, they break server-side apply. */
export function oldEntries(object: LiveObject, crd: Crd): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter(({ apiVersion = '' }) => isOldVersion(crd, versionOf(apiVersion)))
}

/** The entries that name a version which the CRD no longer has. */
export function removedEntries({ metadata }: LiveObject, crd: Crd): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter(({ apiVersion = '' }) => !hasVersion(crd, versionOf(apiVersion)))
}

type Mover = Pick<Kind, 'crd' | 'converter'>

/** The object's `managedFields` with old entries moved to the storage version. Undefined if none is old. */
export function moveEntries(object: LiveObject, mover: Mover): ManagedFieldsEntry[] | undefined {
  return oldEntries(object, mover.crd).length > 0 ? entriesInStorageVersion(object, mover) : undefined
}

/** The same, whether or not any is old. */
export function entriesInStorageVersion(object: LiveObject, { crd, converter }: Mover): ManagedFieldsEntry[] {
  const old = oldEntries(object, crd)
  const all = object.metadata.managedFields ?? []
  return uniteTwins(all.map((entry) => (old.includes(entry) ? moveEntry(entry, { crd, converter }) : entry)))
}

/** Of two entries with one identity, the server would silently keep only one. */
export function uniteTwins(all: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const moved = new Map<string, ManagedFieldsEntry>()
  for (const entry of all) {
    const identity = JSON.stringify([entry.manager, entry.operation, entry.subresource, entry.apiVersion])
    const twin = moved.get(identity)
    moved.set(identity, twin ? uniteEntries(twin, entry) : entry)
  }
  return [...moved.values()]
}

export function fieldsOwnedBy(all: readonly ManagedFieldsEntry[]): JsonObject {
  return all.reduce<JsonObject>((set, { fieldsV1 = {} }) => uniteFieldSets(set, fieldsV1), {})
}

function moveEntry(entry: ManagedFieldsEntry, { crd, converter }: Mover): ManagedFieldsEntry {
  const from = versionOf(entry.apiVersion ?? '')
  const storage = storageVersion(crd)
  const moved = { ...entry, apiVersion: `${crd.spec.group}/${storage.name}` }
  // Under strategy None no field moves, whatever a pack says, unless a rescue has run the pack itself.
  const hasMoved = usesWebhook(crd) || workInProgress(crd) === 'rescue' || !hasVersion(crd, from)
  if (!hasMoved || !entry.fieldsV1 || !converter?.versions.includes(from) || !converter.versions.includes(storage.name))
    return moved
  return {
    ...moved,
    fieldsV1: collapseAtomic(
      converter.convertFieldSet(entry.fieldsV1, from, storage.name, schemasOf(crd)),
      schemaOf(crd, storage),
    ),
  }
}

function uniteEntries(a: ManagedFieldsEntry, b: ManagedFieldsEntry): ManagedFieldsEntry {
  const newer = (a.time ?? '') > (b.time ?? '') ? a : b
  return { ...newer, fieldsV1: uniteFieldSets(a.fieldsV1 ?? {}, b.fieldsV1 ?? {}) }
}

/**
 * A JSON patch from one list of entries to the other. It tests only what it relies on, not the resourceVersion,
 * so it also lands on an object that is written faster than we can read it.
 */
export function entriesPatch(object: LiveObject, moved: ManagedFieldsEntry[]): Json[] {
  const current = object.metadata.managedFields ?? []
  const list = '/metadata/managedFields'
  const test = (path: string, value: Json | undefined): Json[] =>
    value === undefined ? [] : [{ op: 'test', path, value }]
  const identity = test('/metadata/uid', object.metadata.uid)
  if (moved.length !== current.length) {
    return [...identity, ...test(list, current), { op: 'replace', path: list, value: moved }]
  }
  const edits = current.flatMap((entry, index) => {
    const path = `${list}/${index}`
    const target = moved[index] ?? entry
    if (equal(entry, target)) return []
    if (!equal(entry.fieldsV1, target.fieldsV1)) return [...test(path, entry), { op: 'replace', path, value: target }]
    return [
      ...(['manager', 'operation', 'apiVersion'] as const).flatMap((key) => test(`${path}/${key}`, entry[key])),
      { op: 'replace', path: `${path}/apiVersion`, value: target.apiVersion },
    ]
  })
  return [...identity, ...edits]
}

/** The fields that an entry owns and that `schema` has no place for. List items are passed through without an index. */
export function ownedOutside({ fieldsV1 = {} }: ManagedFieldsEntry, schema: Schema): Path[] {
  const visit = (fields: JsonObject, node: Schema | undefined, path: Path): Path[] =>
    entries(fields).flatMap(([key, children]) => {
      if (!isObject(children) || key === '.') return []
      if (!key.startsWith('f:')) return node?.items ? visit(children, node.items, path) : []
      const name = key.slice(2)
      if ((path.length === 0 || node?.['x-kubernetes-embedded-resource']) && isEnvelope(name)) return []
      const child = fieldSchema(node, name)
      if (child) return visit(children, child, [...path, name])
      return keepsUnknown(node) ? [] : [[...path, name]]
    })
  return visit(fieldsV1, schema, [])
}

/** Whether there is a value at such a path, in any item of the lists on the way. */
export function holdsField(value: Json | undefined, path: Path): boolean {
  if (Array.isArray(value) && path.length > 0) return value.some((item) => holdsField(item, path))
  return path.length > 0 ? holdsField(getIn(value, path.slice(0, 1)), path.slice(1)) : value !== undefined
}
