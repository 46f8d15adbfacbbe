import type { Schema } from '../object/crd.js'
import { own } from '../object/json.js'

/** The schema that `schema` declares for one of its keys, by name or as a map value. */
export function fieldSchema(schema: Schema | undefined, key: string): Schema | undefined {
  return own(schema?.properties, key) ?? mapValueSchema(schema)
}

/** The schema of a map's values. `additionalProperties: true` keeps the keys, but declares nothing inside them. */
export function mapValueSchema(schema: Schema | undefined): Schema | undefined {
  const values = schema?.additionalProperties
  return typeof values === 'boolean' ? { nullable: true } : values
}

export function keepsUnknown(schema: Schema | undefined): boolean {
  return schema?.['x-kubernetes-preserve-unknown-fields'] === true
}

/** The fields of a resource that belong to Kubernetes, whatever the schema says. */
export function isEnvelope(key: string): boolean {
  return key === 'apiVersion' || key === 'kind' || key === 'metadata'
}
