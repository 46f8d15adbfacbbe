import type { CrdVersion } from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { equal, isObject, own, type Json, type JsonObject } from '../../core/object/json.js'
import type { KubeObject, ManagedFieldsEntry } from '../../core/object/types.js'

/** What a write is meant to do. With nothing in it, the server only stores the object again. */
export interface Change {
  edits?: Edit[]
  /** Sent along wherever the route accepts them. */
  managedFields?: ManagedFieldsEntry[]
  /** The field manager that is to own the edited fields. Default: ours. */
  manager?: string
}

export interface Edit {
  /** Keys only: a list is replaced whole. */
  path: string[]
  from: Json | undefined
  to: Json | undefined
}

/** One way to send a change: a version, and perhaps its status subresource. */
export interface Route extends Change {
  version: CrdVersion
  subresource?: 'status'
  /** The server refuses the write unless the copy that it patches has the content of each of these. */
  expected?: KubeObject[]
}

/** A value to set at a path of keys. */
export type Value = [path: string[], value: Json | undefined]

/** The edits that give an object these values. */
export function editsFor(object: JsonObject, values: readonly Value[]): Edit[] {
  return values
    .map(([path, to]): Edit => ({ path, from: getIn(object, path), to }))
    .filter(({ from, to }) => !equal(from, to))
}

/** The values to set in order to get from one object to the other. A list is one value. */
export function valuesBetween(from: JsonObject, to: JsonObject, path: string[] = []): Value[] {
  return Object.keys({ ...from, ...to }).flatMap((key): Value[] => {
    const before = own(from, key)
    const after = own(to, key)
    if (isObject(before) && isObject(after)) return valuesBetween(before, after, [...path, key])
    return equal(before, after) ? [] : [[[...path, key], after]]
  })
}
