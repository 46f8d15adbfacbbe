import type { Json, JsonObject, Step } from '../../index.js'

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
  metadata.annotations = { ...metadata.annotations, [key]: value }
}

/** Removes an annotation and returns its value. */
export function take({ metadata }: Annotated, key: string): string | undefined {
  const value = metadata.annotations?.[key]
  delete metadata.annotations?.[key]
  return value
}

/** Karpenter's migrator passes over any object with this marker, so one that is stored as v1beta1 again must lose it. */
export const stripMarker: Step = {
  forward: () => undefined,
  backward: (object: Annotated) => void take(object, MIGRATED),
}

/** JSON as Go writes a struct: the given fields in their order, maps sorted, and HTML's characters escaped. */
export function writeStruct(struct: JsonObject, fields: readonly string[]): string {
  const members = fields.flatMap((field): [string, Json][] => {
    const value = struct[field] ?? ''
    if (typeof value !== 'object') return value === '' ? [] : [[field, value]]
    const inOrder = Array.isArray(value)
      ? value
      : Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    return Object.keys(inOrder).length === 0 ? [] : [[field, inOrder]]
  })
  // Go's fields are 32 bits wide. A longer integer is left to the remainder.
  const text = JSON.stringify(Object.fromEntries(members), (_key, value: Json) =>
    typeof value === 'bigint' ? undefined : value,
  )
  return text.replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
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
    const field = fields.find((name) => name.toLowerCase() === key.toLowerCase())
    if (field && value !== null) struct[field] = value
  }
  return struct
}
