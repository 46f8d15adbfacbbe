import type { Json } from '../object/json.js'
import type { KubeObject } from '../object/types.js'

export type ScalarType = 'string' | 'integer' | 'number' | 'boolean'

export interface Steps {
  move: { from: string; to: string }
  mapValues: { path: string; values: Record<string, string | number | boolean> }
  wrap: { from: string; to: string }
  add: { path: string; default?: Json }
  remove: { path: string; default?: Json }
  each: { path: string; steps: Step[] }
  listToMap: { path: string; key: string; value?: string }
  mapToList: { path: string; key: string; value?: string }
  changeType: { path: string; from: ScalarType; to: ScalarType }
}

/** One change between two versions, described forwards. The way back is derived. */
export type Step = { [Name in keyof Steps]: Pick<Steps, Name> }[keyof Steps] | FunctionStep

/**
 * A change that no other step describes. Each function gets a copy of the object (inside `each`, of the item), and
 * changes it or returns another. It may simply drop values: the engine notices, and keeps them in the remainder.
 * Server-side apply sends partial objects, so any field may be missing.
 *
 * @example
 * const seconds: FunctionStep<{ spec?: { timeout?: number; timeoutMs?: number } }> = {
 *   forward({ spec }) {
 *     if (spec?.timeout !== undefined) spec.timeoutMs = spec.timeout * 1000
 *     delete spec?.timeout
 *   },
 *   backward({ spec }) {
 *     if (spec?.timeoutMs !== undefined) spec.timeout = Math.round(spec.timeoutMs / 1000)
 *     delete spec?.timeoutMs
 *   },
 *   renames: { 'spec.timeout': 'spec.timeoutMs' },
 * }
 */
export interface FunctionStep<T extends object = object> {
  forward(object: T, context: StepContext): T | void
  backward(object: T, context: StepContext): T | void
  /** Where `forward` puts fields, so that their ownership and their comments can follow. */
  renames?: Record<string, string>
}

export interface StepContext {
  /** What the conversion's `lookup` found: null if it named nothing or there is no such object, undefined offline. */
  lookedUp?: KubeObject | null
  /** Present when the object is a manifest in a file. Paths are in the object as the file has it. */
  file?: {
    /** Holds the file back until a person has decided. */
    ask(path: string, message: string): void
    /** This value will not come back as it was, but what it says is kept, so it is no loss. */
    implied(path: string): void
  }
}

/** How one kind changes from version to version. */
export interface Conversion {
  group: string
  kind: string
  hops: { from: string; to: string; steps: Step[] }[]
  /** Annotations that the converter derives or discards. Their loss is no loss. */
  bookkeeping?: string[]
  /** Places where one version refuses values that another accepts, and no converter can help. `verify` only notes them. */
  stricter?: { path: string; reason: string }[]
  /** Another object that function steps need, as `lookedUp`. Its own conversion must not look anything up. */
  lookup?(
    object: KubeObject,
    toVersion: string,
  ): { apiVersion: string; plural: string; namespace?: string; name: string } | undefined
  /** In files: a field that belongs on another kind in a later version. It moves if all that refer to that object agree. */
  handOver?: {
    version: string
    path: string
    to: { group: string; kind: string; path: string; name(object: KubeObject): string | undefined }
  }
}
