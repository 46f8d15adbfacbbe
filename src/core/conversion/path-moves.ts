import { versionOf, type Schema } from '../object/crd.js'
import { getIn } from '../object/edit.js'
import type { Json, JsonObject } from '../object/json.js'
import { startsWith, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { differences, type Difference } from '../schema/compare.js'
import { prune } from '../schema/prune.js'
import { isEnvelope, schemaAt } from '../schema/walk.js'
import { planSteps } from './files.js'
import { callsFunctions, trace, type Operation } from './operation.js'
import type { Route } from './successor.js'

// In the paths of this file, the index 0 stands for any item of a list.

/** An object that holds nothing but this value at this path. */
export function nest(path: Path, value: Json): Json {
  return path.reduceRight<Json>((inner, step) => (typeof step === 'number' ? [inner] : { [step]: inner }), value)
}

/** Where a route takes the field at a path, whatever becomes of its value. Undefined if it has no one place. */
export function movedPath(route: Route, path: Path): Path | undefined {
  const operations = operationsOf(route)
  const moved = operations && trace(operations, path)
  if (!moved) return undefined
  const [source, target] = schemasOf(route)
  const probe = (at: Path): JsonObject => nest(at, 'probe') as JsonObject
  const holds = (schema: Schema | undefined, at: Path): boolean =>
    !schema || getIn(prune(probe(at), schema), at) !== undefined
  if (!holds(source, path)) return path
  // A function need not declare what it moves.
  const isDeclared =
    !callsFunctions(operations) ||
    getIn(planSteps({ ...probe(path), ...route.from } as KubeObject, route).after, moved) !== undefined
  return isDeclared && holds(target, moved) ? moved : undefined
}

/** Whether the declared steps give the value at a path another form, or move or drop parts of it. */
export function changesValue(route: Route, path: Path): boolean {
  const operations = operationsOf(route)
  return !operations || changes(operations, path)
}

/** Whether any value at a path is known to convert as it is, and in its place. */
export function keepsAnyValue(route: Route, path: Path): boolean {
  const operations = operationsOf(route)
  if (!operations || changes(operations, path)) return false
  if (isEnvelope(String(path[0]))) return true
  if (callsFunctions(operations) || String(movedPath(route, path)) !== String(path)) return false
  const [source, target] = schemasOf(route).map((root) => schemaAt(root, path))
  // With no schema of the old version, only a pack can vouch for fields that are out of sight.
  if (!source) return operations.length > 0 || !(target?.items ?? target)?.properties
  return !target || [...differences(source, target, path)].every(isHarmless)
}

/** A field that is left out must not come to mean another value. */
function isHarmless({ change, from }: Difference): boolean {
  return change === 'added' || (change === 'default' && from?.default === undefined)
}

/** Whether a step works inside the value at a path, or a part of it has another type, default or no place in the new version. */
export function changesParts(route: Route, path: Path): boolean {
  if (changes(operationsOf(route) ?? [], path, true)) return true
  const [source, target] = schemasOf(route)
  const before = schemaAt(source, path)
  const moved = before && ['object', 'array'].includes(before.type ?? '') && movedPath(route, path)
  const after = moved && schemaAt(target, moved)
  return before && after ? ![...differences(before, after, path)].every(isHarmless) : false
}

export function schemasOf({ from, version, schemas }: Route): [Schema | undefined, Schema | undefined] {
  return [schemas.get(versionOf(from.apiVersion)), schemas.get(version)]
}

/** Undefined if the pack has no hop for the version. */
function operationsOf({ from, converter, version, schemas }: Route): Operation[] | undefined {
  const source = versionOf(from.apiVersion)
  try {
    return converter.route(source, version).flatMap((hop) => hop.way(schemas).operations)
  } catch {
    return undefined
  }
}

/** With `onlyInside`, a step that works on the value as a whole does not count. */
function changes(operations: Operation[], start: Path, onlyInside = false): boolean {
  let path: Path | undefined = start
  for (const operation of operations) {
    if (path && changedBy(operation, path, onlyInside)) return true
    path &&= operation.trace(path)
  }
  return !path && !onlyInside
}

function changedBy({ inner, inputs, rewrites }: Operation, path: Path, onlyInside: boolean): boolean {
  // `each` also runs on the values of a map.
  const overlaps = (other: Path): boolean =>
    other.slice(0, path.length).every((step, index) => typeof step === 'number' || step === path[index])
  if (inner) return overlaps(inner.path) && changes(inner.operations, path.slice(inner.path.length), onlyInside)
  return inputs.some((input) =>
    rewrites && !onlyInside ? overlaps(input.path) : input.path.length > path.length && startsWith(input.path, path),
  )
}
