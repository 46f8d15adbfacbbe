import { isObject, own, type Json, type JsonObject } from './json.js'
import type { Path } from './path.js'

export function getIn(root: Json | undefined, path: Path): Json | undefined {
  let value = root
  for (const step of path) {
    if (typeof step === 'number') value = Array.isArray(value) ? value[step] : undefined
    else value = isObject(value) ? own(value, step) : undefined
  }
  return value
}

/**
 * A copy with the value at `path` set, or removed if it is undefined. Missing objects on the way are created, and all
 * that is off the path is shared. Where something other than an object is in the way, `root` itself comes back.
 */
export function setIn<T extends Json | undefined>(root: T, path: Path, value: Json | undefined, depth: number = 0): T {
  const step = path[depth]
  if (step === undefined) return value as T
  const current = getIn(root, [step])
  const child = setIn(current, path, value, depth + 1)
  if (child === current) return root
  if (typeof step === 'number') {
    if (!Array.isArray(root) || current === undefined) return root
    return (child === undefined ? root.toSpliced(step, 1) : root.with(step, child)) as T
  }
  if (root !== undefined && !isObject(root)) return root
  if (child !== undefined) return { ...(root as JsonObject), [step]: child } as T
  const { [step]: _removed, ...rest } = root as JsonObject
  return rest as T
}

/** A deep copy. `structuredClone` takes several times as long. */
export function copy<T extends Json | undefined>(value: T): T {
  if (Array.isArray(value)) return value.map(copy) as T
  if (!isObject(value)) return value
  // Spreading defines own keys, so that assigning to one named `__proto__` is safe afterwards.
  const result: JsonObject = { ...value }
  for (const key in result) if (typeof result[key] === 'object') result[key] = copy(result[key])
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
  return limit === 0 || Object.values(value).some((child) => nestsDeeperThan(child, limit - 1))
}
