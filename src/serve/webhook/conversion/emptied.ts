import type { Converter, Schemas } from '../../../core/conversion/converter.js'
import { remainderText } from '../../../core/conversion/remainder/annotation.js'
import { versionOf, type Schema } from '../../../core/object/crd.js'
import { setIn } from '../../../core/object/edit.js'
import type { Json, JsonObject } from '../../../core/object/json.js'
import { ownership } from '../../../core/object/ownership.js'
import type { Path } from '../../../core/object/path.js'
import type { KubeObject } from '../../../core/object/types.js'
import { fieldSchema } from '../../../core/schema/walk.js'

/**
 * Server-side apply writes `null` for a parent that it has emptied, as when it asks what is left without the fields that nobody
 * owns. If the answer lacked that parent, the server would remove it whole, with its hidden values. No client's null reaches a
 * webhook unless the schema allows it.
 */
export function withEmptiedParents<T extends KubeObject>(object: T, converter: Converter, schemas?: Schemas): T {
  const valuesOf = (candidate: T): number =>
    converter.versions
      .map((to) => countValues(converter.applySteps(candidate, to, { schemas, onStepError: () => undefined })))
      .reduce((sum, each) => sum + each)
  let result = object
  for (const { path, isAllowed } of nullParents(object, schemas?.get(versionOf(object.apiVersion)), [], [])) {
    if (isAllowed && (remainderText(object) === undefined || isWrittenByClient(object, path))) continue
    const filled = setIn(result, path, {})
    if (!isAllowed || valuesOf(filled) > valuesOf(result)) result = filled
  }
  return result
}

type NullParent = { path: Path; isAllowed: boolean }

/** It runs on every conversion, so it allocates only for what it finds. */
function nullParents(value: Json, schema: Schema | undefined, at: Path[number][], found: NullParent[]): NullParent[] {
  if (value === null && schema?.type === 'object') found.push({ path: [...at], isAllowed: schema.nullable === true })
  if (!schema || typeof value !== 'object' || value === null) return found
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const child = (value as JsonObject)[key]
    if (typeof child !== 'object') continue
    at.push(key)
    nullParents(child, typeof key === 'number' ? schema.items : fieldSchema(schema, key), at, found)
    at.pop()
  }
  return found
}

/** Whoever writes a null comes to own it, whereas nobody owns the null that an apply leaves behind. */
function isWrittenByClient(object: KubeObject, path: Path): boolean {
  const writers = (object.metadata.managedFields ?? []).filter(
    ({ apiVersion, subresource }) => apiVersion === object.apiVersion && (!subresource || path[0] === subresource),
  )
  const last = writers.filter(({ time = '' }) => writers.every((other) => (other.time ?? '') <= time))
  return last.length > 0 && last.every(({ fieldsV1 }) => ownership(fieldsV1, object, path))
}

function countValues(value: Json | undefined): number {
  if (typeof value !== 'object') return value === undefined ? 0 : 1
  return Object.values(value ?? {}).reduce((sum: number, child) => sum + countValues(child), 0)
}
