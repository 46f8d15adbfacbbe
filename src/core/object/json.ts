import { randomUUID } from 'node:crypto'
import { unicodeEscape } from './text.js'

/** A JSON value. Integers that a `number` cannot hold exactly are `bigint`s. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject

export interface JsonObject {
  [key: string]: Json | undefined
}

// Long integers cross the native parser and serializer as strings with a prefix that no input can guess.
const MARK = `int-${randomUUID()}:`
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g')
// Spelt out, since V8 can then skip through the text, which it cannot for \d{16}.
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16))
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** `JSON.parse`, keeping integers above 2^53 exact. */
export function parseJson(text: string): Json {
  const plain = JSON.parse(text) as Json
  if (!SIXTEEN_DIGITS.test(text)) return plain
  let found = false
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (!/^-?\d{16,}$/.test(token) || Number.isSafeInteger(Number(token))) return token
    found = true
    return `"${MARK}${token}"`
  })
  if (!found) return plain
  return JSON.parse(marked, (_key, value: Json) =>
    typeof value === 'string' && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  ) as Json
}

/** `JSON.stringify`, writing `bigint`s as plain integers. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent)
  } catch {
    const mark = (_key: string, item: unknown): unknown => (typeof item === 'bigint' ? MARK + item : item)
    return JSON.stringify(value, mark, indent).replace(MARKED, '$1')
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Reads a key that came from outside, so that `constructor` or `__proto__` is a key like any other. */
export function own<T>(object: Record<string, T> | undefined, key: string): T | undefined {
  const value = object?.[key]
  // All else that a plain object inherits is a function. Asking about every key would slow each conversion.
  const mayBeInherited = typeof value === 'function' || key === '__proto__'
  return object && mayBeInherited && !Object.hasOwn(object, key) ? undefined : value
}

/** The entries that JSON would write. */
export function entries(object: JsonObject): [string, Json][] {
  const defined: [string, Json][] = []
  for (const key in object) if (object[key] !== undefined) defined.push([key, object[key]])
  return defined
}

/** Deep equality, whatever the key order. */
export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]))
  if (isObject(a) && isObject(b)) {
    // Counting shows whether `b` has more, at much less cost than asking about each of its keys.
    let surplus = 0
    for (const key in a) {
      if (!equal(a[key], own(b, key))) return false
      if (a[key] !== undefined) surplus--
    }
    for (const key in b) if (b[key] !== undefined) surplus++
    return surplus === 0
  }
  if (typeof a === 'number' && typeof b === 'bigint') return Number.isInteger(a) && BigInt(a) === b
  return typeof a === 'bigint' && typeof b === 'number' && equal(b, a)
}

export function holdsNull(value: Json | undefined): boolean {
  if (typeof value !== 'object' || value === null) return value === null
  if (Array.isArray(value)) return value.some(holdsNull)
  for (const key in value) if (holdsNull(value[key])) return true
  return false
}

/** True for `null`, `""`, `[]`, and objects that hold nothing else. */
export function isEmpty(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0
  if (isObject(value)) return Object.values(value).every(isEmpty)
  return value === undefined || value === null || value === ''
}

/**
 * JSON with the escapes that Go writes. A field that the server compares by its bytes, such as a ControllerRevision's
 * `data`, would refuse every later patch if it arrived without them.
 */
export function asGoJson(value: unknown): string {
  return stringifyJson(value).replace(/[<>&\u2028\u2029]/g, unicodeEscape)
}
