import { equal, isObject, own, type Json, type JsonObject } from '../../object/json.js'
import { changesFor, type Change, type FieldsPatch } from './patch.js'

/** Each trial costs a conversion. Real edits need a few; this bounds what a crafted annotation can cost. */
const MOST_TRIALS = 400

/** Puts back what a schema had no place for, wherever the gap is still open. */
export function unprune<T extends JsonObject>(resource: T, patch: FieldsPatch | undefined): T {
  return patch ? (applyAll(changesFor(patch, resource, true), resource) as T) : resource
}

/**
 * Puts back into `converted` what the steps could not derive from `source`.
 *
 * One rule makes edits win: a value is restored only if converting back shows that `source` cannot tell. If it could
 * tell, then `source` has been edited to say otherwise. The rule holds for hand-written steps as for any other.
 */
export function restore<T extends JsonObject>(
  converted: T,
  patch: FieldsPatch,
  source: T,
  { there, back }: Record<'there' | 'back', (object: T) => T>,
): T {
  let plain: T | undefined
  let trials = 0
  function isUnseen(candidate: T): boolean {
    const seen = back(candidate)
    if (equal(seen, source)) return true
    // `source` has a remainder of its own. That must not stand in the way, and must itself be restorable later.
    return agrees(seen, source, (plain ??= back(converted))) && agrees(there(source), candidate, there(seen))
  }
  // Changes may depend on each other, so they are tried together first, and halved only when that fails.
  function accept(changes: Change[], base: T): T {
    if (changes.length === 0 || ++trials > MOST_TRIALS) return base
    const candidate = applyAll(changes, base) as T
    if (isUnseen(candidate)) return candidate
    const half = changes.length >> 1
    return half === 0 ? base : accept(changes.slice(half), accept(changes.slice(0, half), base))
  }
  return accept(changesFor(patch, converted, false), converted)
}

function applyAll(changes: Change[], resource: JsonObject): JsonObject {
  return changes.reduce((result, change) => change(result), resource)
}

/** Whether each part of `seen` is as in `source`, or as in `plain`: what a round trip makes of `source` anyway. */
function agrees(seen: Json | undefined, source: Json | undefined, plain: Json | undefined): boolean {
  if (equal(seen, source) || equal(seen, plain)) return true
  if (isObject(seen) && isObject(source) && isObject(plain)) {
    return Object.keys({ ...seen, ...source }).every((key) => agrees(own(seen, key), own(source, key), own(plain, key)))
  }
  if (!Array.isArray(seen) || !Array.isArray(source) || !Array.isArray(plain)) return false
  return (
    seen.length === source.length &&
    seen.length === plain.length &&
    seen.every((item, index) => agrees(item, source[index], plain[index]))
  )
}
