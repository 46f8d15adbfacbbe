import type { FunctionStep, Json, JsonObject } from '../../index.js'

// Karpenter's own webhook reads and writes these too, so either can replace the other in a running cluster.
export const KUBELET = 'compatibility.karpenter.sh/v1beta1-kubelet-conversion'
export const REFERENCE = 'compatibility.karpenter.sh/v1beta1-nodeclass-reference'
export const UBUNTU = 'compatibility.karpenter.k8s.aws/v1beta1-ubuntu'
export const ALIAS_VERSION = 'compatibility.karpenter.k8s.aws/v1-alias-version'
export const MIGRATED = 'karpenter.sh/stored-version-migrated'

export interface Annotated {
  metadata: { annotations?: Record<string, string> }
}

export function annotate({ metadata }: Annotated, key: string, value: string): void {
  metadata.annotations ??= {}
  metadata.annotations[key] = value
}

/** Removes an annotation and returns its value. */
export function take({ metadata }: Annotated, key: string): string | undefined {
  const value = metadata.annotations?.[key]
  delete metadata.annotations?.[key]
  return value
}

/** Karpenter's migrator skips objects with this annotation, so it is removed from any that return to v1beta1. */
export const dropMigrated: FunctionStep<Annotated> = {
  forward: () => undefined,
  backward: (object) => void take(object, MIGRATED),
}

/** JSON as Go writes a struct: the given fields in their order, maps sorted, and HTML's characters escaped. */
export function writeStruct(struct: JsonObject, fields: readonly string[]): string {
  const members: JsonObject = {}
  for (const field of fields) {
    const value = struct[field] ?? ''
    if (typeof value === 'object' ? Object.keys(value).length > 0 : value !== '') members[field] = asGoHoldsIt(value)
  }
  return JSON.stringify(members).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

function asGoHoldsIt(value: Json | undefined): Json | undefined {
  // Go's fields are 32 bits wide. A longer integer is left to the remainder.
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? undefined : value
  if (Array.isArray(value)) return value.map((item) => asGoHoldsIt(item) ?? null)
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, asGoHoldsIt(value[key])]),
  )
}

/** JSON as Go reads it into a struct: keys in any case, unknown keys and nulls ignored. Undefined where Go would fail. */
export function readStruct(text: string, fields: readonly string[]): JsonObject | undefined {
  let parsed: Json
  try {
    parsed = JSON.parse(text) as Json
  } catch {
    return undefined
  }
  if (typeof parsed !== 'object' || Array.isArray(parsed)) return undefined
  const struct: JsonObject = {}
  for (const [key, value] of Object.entries(parsed ?? {})) {
    const field = fields.includes(key) ? key : fields.find((name) => name.toLowerCase() === key.toLowerCase())
    if (field && value !== null) struct[field] = value
  }
  return struct
}
