import type { Schema } from '../../core/object/crd.js'
import { entries, isObject, type Json } from '../../core/object/json.js'
import { anyItem, type Path } from '../../core/object/path.js'
import type { KubeObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import { prune } from '../../core/schema/prune.js'
import { isEnvelope } from '../../core/schema/walk.js'

/** Tells from objects whose own schema is gone whether they may have another shape than this one. */
export class ShapeSurvey {
  readonly #lost = new Set<string>()
  readonly #used = new Set<string>()

  constructor(private readonly schema: Schema) {}

  note(object: KubeObject): void {
    // Controllers write a status anew, and do not act on it.
    const content = { ...object, status: undefined }
    for (const { path } of findLosses(content, prune(content, this.schema), {})) this.#lost.add(anyItem(path))
    for (const path of fieldsIn(content, [])) this.#used.add(path)
  }

  /** The values that have no place, unless the schema has no unused field that they could have moved to. */
  mayHaveMoved(): string[] {
    const hasRoom = [...declaredIn(this.schema, [])].some((path) => !this.#used.has(path))
    return hasRoom ? [...this.#lost].sort() : []
  }
}

function* fieldsIn(value: Json, path: Path): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* fieldsIn(item, [...path, 0])
  for (const [key, child] of isObject(value) ? entries(value) : []) {
    yield anyItem([...path, key])
    yield* fieldsIn(child, [...path, key])
  }
}

function* declaredIn({ properties = {}, items }: Schema, path: Path): Generator<string> {
  if (items) yield* declaredIn(items, [...path, 0])
  for (const [key, child] of Object.entries(properties)) {
    if (path.length === 0 && (isEnvelope(key) || key === 'status')) continue
    yield anyItem([...path, key])
    yield* declaredIn(child, [...path, key])
  }
}
