import type { Schema } from '../object/crd.js'
import type { Json } from '../object/json.js'

export const INT64 = { least: -(2n ** 63n), most: 2n ** 63n - 1n }

/** Whether a value has the type that a schema asks for. */
export function hasType(value: Json, schema: Schema): boolean {
  const type = jsonType(value)
  if (type === 'null' && schema.nullable) return true
  if (schema['x-kubernetes-int-or-string']) return type === 'integer' || type === 'string'
  return !schema.type || schema.type === type || (schema.type === 'number' && type === 'integer')
}

export function jsonType(value: Json): string {
  if (value === null) return 'null'
  if (Number.isSafeInteger(value)) return 'integer'
  // The server reads a longer integer as a float.
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isInteger(value)))
    return value >= INT64.least && value <= INT64.most ? 'integer' : 'number'
  return Array.isArray(value) ? 'array' : typeof value
}
