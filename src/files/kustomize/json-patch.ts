import { applyPatch, type Operation } from 'rfc6902'
import { planPartial } from '../../core/conversion/partial.js'
import { changesValue, movedPath, nest } from '../../core/conversion/path-moves.js'
import type { Route } from '../../core/conversion/routes.js'
import { copy, getIn } from '../../core/object/edit.js'
import { equal, isObject, type Json, type JsonObject } from '../../core/object/json.js'
import { startsWith, type Path } from '../../core/object/path.js'
import type { Context } from '../context.js'
import { convertValue } from '../nested.js'
import { lossFindings, reportUnplaced, weigh } from '../objects.js'
import type { Site } from '../site.js'
import { formatPointer, movesPointer, parsePointer, takesPointer } from './pointers.js'
import { bind, refuse, reportIfForOldFields, stayingTypes, type Selection } from './selector.js'
import { findMisfit, firstDifference } from './try-patch.js'

interface Converted {
  operation: JsonObject
  /** Where the parts of its value went. */
  trace?: (path: Path) => Path | undefined
}

/** Takes the paths and values of a JSON patch through the conversion of the objects that it selects. */
export function convertJsonPatch(list: Site, selection: Selection, context: Context): void {
  for (const item of list.items()) convertValue(item.at('value'), item, context)
  for (const item of list.items())
    reportIfForOldFields(item, selection, (route) => {
      const { value: operation } = item
      if (!isObject(operation)) return false
      const converted = convertOperation(operation, route)?.operation
      if (converted) return !equal(converted, operation)
      const part = partSetBy(item)
      return movesPointer(operation.path, route) || (part !== undefined && planPartial(part, route).lost.length > 0)
    })
  for (const item of selection.isOfAnyType ? list.items() : []) {
    const possible = context.routes.types.flatMap((type) => context.routes.of(type) ?? [])
    reportIfForOldFields(item, { ...selection, possible }, (route) => takesPointer(item.at('path').value, route))
  }
  for (const item of list.items()) reportLosses(item, selection, context)
  if (!selection.routes.some(Boolean)) return
  const before = list.value as JsonObject[]
  const converted: Converted[] = []
  for (const item of list.items()) {
    const operation = item.value
    if (!isObject(operation)) return
    const results = selection.routes.map((route) => (route ? convertOperation(operation, route) : { operation }))
    const [first] = results
    if (!first || !results.every((result) => equal(result?.operation, first.operation))) {
      const reason = results.includes(undefined)
        ? 'this operation has no equal in the new version. Convert it and its object by hand'
        : 'this operation is for objects that are converted in different ways. Give each its own patch'
      return void refuse(item.at('path'), selection, reason)
    }
    converted.push(first)
  }

  const misfitOf = (after: Converted[]): string | undefined =>
    findMisfit(selection, context, (object, route) =>
      patched(object, route ? after.map(({ operation }) => operation) : before),
    )
  const misfit = misfitOf(converted)
  const fitting =
    misfit === undefined ? converted : [addingParents(converted, selection, context)].find((each) => !misfitOf(each))
  if (!fitting) return void refuse(list, selection, misfit ?? '')
  for (const [index, { operation, trace }] of fitting.entries()) {
    if (!list.at(index).setReference(operation)) continue
    if (operation.value !== undefined) list.at(index, 'value').set(operation.value, { trace })
    bind(list, selection)
  }
}

/** What an operation says of an object. */
function partSetBy(item: Site): JsonObject | undefined {
  const { value } = item.at('value')
  const path = parsePointer(item.at('path').value)?.path
  const part = path && value !== undefined && item.at('op').text !== 'test' ? nest(path, value) : undefined
  return isObject(part) ? part : undefined
}

/** The values that an operation sets, and that its objects would not hold. */
function reportLosses(item: Site, selection: Selection, context: Context): void {
  const part = partSetBy(item)
  if (!part) return
  for (const type of stayingTypes(selection, context)) reportUnplaced(item, part, type, context)
  for (const route of selection.routes.flatMap((each) => each ?? []))
    weigh(item, lossFindings(item, part, planPartial(part, route).lost, route), route.from, context)
}

function convertOperation(operation: JsonObject, route: Route): Converted | undefined {
  const { op, value } = operation
  const pointer = parsePointer(operation.path)
  if (!pointer || ['apiVersion', 'kind'].includes(String(pointer.path[0]))) return { operation }
  if (value === undefined) {
    const moved = (key: string): Json | undefined => {
      const { path = [], indexes = [] } = parsePointer(operation[key]) ?? {}
      if (path.length === 0) return operation[key]
      return op !== 'remove' && changesValue(route, path) ? undefined : formatPointer(movedPath(route, path), indexes)
    }
    const path = moved('path')
    const from = moved('from')
    const isMoved = path !== undefined && (from !== undefined || operation.from === undefined)
    return isMoved ? { operation: { ...operation, path, ...(from && { from }) } } : undefined
  }

  const { path, indexes } = pointer
  const part = nest(path, value)
  if (!isObject(part)) return { operation }
  const frame = nest(path.slice(0, -1), typeof path.at(-1) === 'number' ? [] : {}) as JsonObject
  const plan = planPartial(part, route, frame)
  const moved = plan.trace(path)
  const newPath = formatPointer(moved, indexes)
  const newValue = moved && getIn(plan.after, moved)
  if (plan.error !== undefined || plan.lost.length + plan.decisions.length > 0) return undefined
  if (!moved || newPath === undefined || newValue === undefined) return undefined
  // A part of the value may have moved out of it.
  if (firstDifference(plan.after, { ...(nest(moved, newValue) as JsonObject), ...route.to })) return undefined
  const trace = (inner: Path): Path | undefined => {
    const to = plan.trace([...path, ...inner])
    return to && startsWith(to, moved) ? to.slice(moved.length) : undefined
  }
  return { operation: { ...operation, path: newPath, value: newValue }, trace }
}

/** `add` does not make the map that a field has moved into, so the first operation that needs the map adds it. */
function addingParents(operations: Converted[], { objects }: Selection, { routes }: Context): Converted[] {
  const sample = objects.find(({ object }) => routes.of(object))?.whole()
  let object: JsonObject | undefined = sample && planPartial(sample, routes.of(sample) as Route).filled
  return operations.map((converted) => {
    const { op, path: text, value } = converted.operation
    const { path = [], indexes = [] } = parsePointer(text) ?? {}
    const depth = path.findIndex((_, index) => getIn(object, path.slice(0, index + 1)) === undefined) + 1
    const needsParent = op === 'add' && value !== undefined && indexes.length === 0 && depth > 0 && depth < path.length
    const operation = needsParent
      ? { ...converted.operation, path: formatPointer(path.slice(0, depth), []), value: nest(path.slice(depth), value) }
      : converted.operation
    object &&= patched(object, [operation])
    return needsParent ? { operation } : converted
  })
}

function patched(object: JsonObject, operations: JsonObject[]): JsonObject | undefined {
  const result = copy(object)
  try {
    for (const operation of copy(operations)) {
      // kustomize lets `replace` set a field that a map does not have yet.
      const isField = typeof parsePointer(operation.path)?.path.at(-1) === 'string'
      const op = operation.op === 'replace' && isField ? 'add' : operation.op
      if (applyPatch(result, [{ ...operation, op } as Operation]).some(Boolean)) return undefined
    }
  } catch {
    return undefined
  }
  return result
}
