import type { Schema } from '../object/crd.js'
import { sorted } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { entries, equal, isObject, own, stringifyJson, type Json, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import { hasFormat } from './formats.js'
import { goRegex } from './regex.js'
import { hasType, jsonType } from './value-type.js'
import type { Verdict } from './verdict.js'

/** Checks the OpenAPI keywords that concern a value itself, and not its children. */
export function checkKeywords(value: Json, schema: Schema, path: Path, verdict: Verdict): void {
  if (!hasType(value, schema)) {
    const wanted = schema['x-kubernetes-int-or-string'] ? 'integer or string' : schema.type
    verdict.errors.push({ path, keyword: 'type', message: `must be of type ${wanted}, not ${jsonType(value)}` })
    return
  }
  // The API server refuses null for an enum, even if the field is nullable.
  if (schema.enum && (value === null || !schema.enum.some((allowed) => equal(allowed, value)))) {
    const message = `must be one of ${schema.enum.map((allowed) => stringifyJson(allowed)).join(', ')}`
    verdict.errors.push({ path, keyword: 'enum', message })
  }
  if (typeof value === 'string') checkString(value, schema, path, verdict)
  else if (typeof value === 'number' || typeof value === 'bigint') checkNumber(value, schema, path, verdict)
  else if (Array.isArray(value)) checkList(value, schema, path, verdict)
  else if (isObject(value)) checkObject(value, schema, path, verdict)
}

function checkString(value: string, schema: Schema, path: Path, verdict: Verdict): void {
  const { pattern, format } = schema
  if (schema.minLength !== undefined || schema.maxLength !== undefined)
    checkSize(Array.from(value).length, 'Length', schema, path, verdict)
  try {
    if (pattern !== undefined && !goRegex(pattern).test(value))
      verdict.errors.push({ path, keyword: 'pattern', message: `must match ${pattern}` })
  } catch (error) {
    verdict.unchecked.push({ path, rule: `pattern: ${pattern}`, reason: messageOf(error) })
  }
  const fits = format === undefined || hasFormat(value, format)
  if (fits === false) verdict.errors.push({ path, keyword: 'format', message: `must have the format ${format}` })
  if (fits === undefined)
    verdict.unchecked.push({ path, rule: `format: ${format}`, reason: 'this spelling is not one that crdshift knows' })
}

function checkNumber(value: number | bigint, schema: Schema, path: Path, { errors }: Verdict): void {
  const { exclusiveMinimum, exclusiveMaximum } = schema
  // Against a whole number, the server drops the fraction of a bound or a factor.
  const applied = (limit: Schema['minimum']): Schema['minimum'] =>
    typeof limit === 'number' && jsonType(value) === 'integer' ? Math.trunc(limit) : limit
  const minimum = applied(schema.minimum)
  const maximum = applied(schema.maximum)
  const multipleOf = applied(schema.multipleOf)
  const refuse = (keyword: 'minimum' | 'maximum' | 'multipleOf', relation: string): void =>
    void errors.push({ path, keyword, message: `must be ${relation} ${schema[keyword]}` })
  if (minimum !== undefined && (exclusiveMinimum ? value <= minimum : value < minimum))
    refuse('minimum', exclusiveMinimum ? 'above' : 'at least')
  if (maximum !== undefined && (exclusiveMaximum ? value >= maximum : value > maximum))
    refuse('maximum', exclusiveMaximum ? 'below' : 'at most')
  if (multipleOf !== undefined && !(multipleOf && isMultiple(value, multipleOf))) refuse('multipleOf', 'a multiple of')
}

/** Checks the range of an `int32` or a `float`, as servers do from Kubernetes 1.36. */
export function checkNumericFormat(value: Json, schema: Schema, path: Path, { errors }: Verdict): void {
  const { type, format } = schema
  if ((typeof value !== 'number' && typeof value !== 'bigint') || !hasType(value, schema)) return
  const fits = (number: number | bigint): boolean => {
    if (type === 'integer' && format === 'int32') return number >= -(2 ** 31) && number < 2 ** 31
    return type !== 'number' || format !== 'float' || Number.isFinite(Math.fround(Number(number)))
  }
  if (!fits(value)) errors.push({ path, keyword: 'format', message: `must have the format ${format}` })
  // The server holds the schema's own numbers to the format too, and then refuses every value.
  for (const keyword of ['minimum', 'maximum', 'multipleOf'] as const) {
    if (!fits(schema[keyword] ?? 0))
      errors.push({
        path,
        keyword,
        message: `is refused, because the schema's ${keyword} does not fit the format ${format}`,
      })
  }
}

function isMultiple(value: number | bigint, factor: number | bigint): boolean {
  if (jsonType(value) === 'integer' && jsonType(factor) === 'integer') return BigInt(value) % BigInt(factor) === 0n
  const quotient = Number(value) / Number(factor)
  return Math.abs(quotient - Math.round(quotient)) <= 1e-9 * Math.abs(quotient)
}

function checkList(list: Json[], schema: Schema, path: Path, verdict: Verdict): void {
  checkSize(list.length, 'Items', schema, path, verdict)
  if (!isUnordered(schema)) return
  const keys = schema['x-kubernetes-list-map-keys']
  const seen = new Set<string>()
  for (const [index, item] of list.entries()) {
    const identity = identityOf(item, schema)
    if (seen.has(identity)) {
      const message = keys ? `has the same ${keys.join(' and ')} as an earlier item` : 'repeats an earlier item'
      verdict.errors.push({ path: [...path, index], keyword: 'x-kubernetes-list-type', message })
    }
    seen.add(identity)
  }
}

export function isUnordered({ 'x-kubernetes-list-type': listType }: Schema): boolean {
  return listType === 'set' || listType === 'map'
}

/** The key that must be unique among the items of a list of type `set` or `map`. */
export function identityOf(item: Json, list: Schema): string {
  const keys = list['x-kubernetes-list-map-keys']
  return stringifyJson(keys && isObject(item) ? keys.map((key) => own(item, key)) : sorted(item))
}

function checkObject(object: JsonObject, schema: Schema, path: Path, verdict: Verdict): void {
  if (schema.minProperties !== undefined || schema.maxProperties !== undefined)
    checkSize(entries(object).length, 'Properties', schema, path, verdict)
  for (const key of schema.required ?? []) {
    if (own(object, key) === undefined)
      verdict.errors.push({ path: [...path, key], keyword: 'required', message: 'is required' })
  }
}

const UNITS = { Length: 'characters', Items: 'items', Properties: 'keys' }

function checkSize(size: number, of: keyof typeof UNITS, schema: Schema, path: Path, { errors }: Verdict): void {
  const least = schema[`min${of}`] ?? 0
  const most = schema[`max${of}`] ?? Infinity
  if (size < least) errors.push({ path, keyword: `min${of}`, message: `must have ${least} or more ${UNITS[of]}` })
  if (size > most) errors.push({ path, keyword: `max${of}`, message: `must have ${most} or fewer ${UNITS[of]}` })
}
