import { entries, isObject, own, type Json, type JsonObject } from './json.js'
import type { Path } from './path.js'

export function getIn(root: Json | undefined, path: Path): Json | undefined {
  let value = root
  for (const step of path) value = child(value, step)
  return value
}

/** Each value that holds no other, an empty list or map too, with its path. */
export function leavesOf(value: Json | undefined, path: Path = []): { path: Path; value: Json }[] {
  const children = Array.isArray(value) ? [...value.entries()] : isObject(value) ? entries(value) : []
  if (children.length > 0) return children.flatMap(([step, inner]) => leavesOf(inner, [...path, step]))
  return value === undefined ? [] : [{ path, value }]
}

function child(parent: Json | undefined, step: string | number): Json | undefined {
  if (typeof step === 'number') return Array.isArray(parent) ? parent[step] : undefined
  return isObject(parent) ? own(parent, step) : undefined
}

/**
 * A copy with the value at `path` set, or removed if it is undefined. Missing objects on the way are created, and all
 * that is off the path is shared. Where something other than an object is in the way, `root` itself comes back.
 * With `depth`, `root` is what lies that far along the path.
 */
export function setIn<T extends Json | undefined>(root: T, path: Path, value: Json | undefined, depth: number = 0): T {
  const step = path[depth]
  if (step === undefined) return value as T
  const current = child(root, step)
  const next = setIn(current, path, value, depth + 1)
  if (next === current) return root
  if (typeof step === 'number') {
    if (!Array.isArray(root) || current === undefined) return root
    return (next === undefined ? root.toSpliced(step, 1) : root.with(step, next)) as T
  }
  if (root !== undefined && !isObject(root)) return root
  // Every conversion runs through here, and a spread with a computed key is several times as slow.
  const fields = root as JsonObject
  const result: JsonObject = next === undefined ? {} : { ...fields }
  if (next !== undefined) put(result, step, next)
  else for (const key in fields) if (key !== step) put(result, key, fields[key] as Json)
  return result as T
}

/** Assigns, also to a key named `__proto__`. */
export function put(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true })
}

/** A deep copy. `structuredClone` takes several times as long. */
export function copy<T extends Json | undefined>(value: T): T {
  if (Array.isArray(value)) return value.map(copy) as T
  if (!isObject(value)) return value
  const fields: JsonObject = value
  const result: JsonObject = {}
  for (const key in fields) put(result, key, copy(fields[key] as Json))
  return result as T
}

/** The same value with every object's keys in order, so that equal values are written alike. */
export function sorted(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => sorted(item) ?? null)
  if (!isObject(value)) return value
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, sorted(value[key])]),
  )
}

/** Whether lists and objects nest more than `limit` deep. It never recurses further than that. */
export function nestsDeeperThan(value: Json | undefined, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (limit === 0) return true
  if (Array.isArray(value)) return value.some((item) => nestsDeeperThan(item, limit - 1))
  for (const key in value) if (nestsDeeperThan(value[key], limit - 1)) return true
  return false
}
