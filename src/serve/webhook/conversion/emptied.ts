import type { Converter, Schemas } from '../../../core/conversion/converter.js'
import { remainderText } from '../../../core/conversion/remainder/annotation.js'
import { versionOf, type Schema } from '../../../core/object/crd.js'
import { setIn } from '../../../core/object/edit.js'
import { entries, holdsNull, type Json } from '../../../core/object/json.js'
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
  // Few objects have a null, and this look is much cheaper than one that follows the schema.
  if (!Object.keys(object).some((key) => key !== 'metadata' && holdsNull(object[key]))) return object
  const valuesOf = (candidate: T): number =>
    converter.versions
      .map((to) => countValues(converter.applySteps(candidate, to, { schemas, onStepError: () => undefined })))
      .reduce((sum, each) => sum + each)
  let result = object
  for (const { path, isAllowed } of nullParents(object, schemas?.get(versionOf(object.apiVersion)), [])) {
    if (isAllowed && (remainderText(object) === undefined || isWrittenByClient(object, path))) continue
    const filled = setIn(result, path, {})
    if (!isAllowed || valuesOf(filled) > valuesOf(result)) result = filled
  }
  return result
}

type NullParent = { path: Path; isAllowed: boolean }

function nullParents(value: Json | undefined, schema: Schema | undefined, path: Path): NullParent[] {
  if (value === null) return schema?.type === 'object' ? [{ path, isAllowed: schema.nullable === true }] : []
  if (!schema || typeof value !== 'object') return []
  if (Array.isArray(value)) return value.flatMap((item, index) => nullParents(item, schema.items, [...path, index]))
  return entries(value).flatMap(([key, child]) => nullParents(child, fieldSchema(schema, key), [...path, key]))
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
