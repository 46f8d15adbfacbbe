import { sorted } from '../../object/edit.js'
import { entries, isObject, own, stringifyJson, type Json, type JsonObject } from '../../object/json.js'
import { parsePath, startsWith, type Path } from '../../object/path.js'
import { itemKeys, mapOwnedItems } from '../field-sets.js'
import {
  callsFunctions,
  convertFieldSet,
  pathShape,
  reverse,
  run,
  trace,
  update,
  type Operation,
  type StepDefinition,
} from '../operation.js'
import type { Step } from '../steps.js'

export const each: StepDefinition<{ path: string; steps: Step[] }> = {
  description: 'Runs steps on each item of a list or map',
  shape: (steps) => ({ path: pathShape, steps }),
  compile: ({ path, steps }, compileStep) => eachOperation(parsePath(path), steps.map(compileStep)),
}

function eachOperation(field: Path, operations: Operation[]): Operation {
  return {
    paths: [field],
    callsFunctions: callsFunctions(operations),
    run(object, context) {
      const convert = (item: Json): Json => (isObject(item) ? run(operations, item, context, false) : item)
      return update(object, field, (value) => {
        if (Array.isArray(value)) return value.map(convert)
        return isObject(value) ? Object.fromEntries(entries(value).map(([key, item]) => [key, convert(item)])) : value
      })
    },
    reverse: () => eachOperation(field, reverse(operations)),
    trace(path) {
      const [item, ...rest] = startsWith(path, field) ? path.slice(field.length) : []
      if (item === undefined) return path
      const inner = trace(operations, rest)
      return inner && [...field, item, ...inner]
    },
    convertFieldSet: (set) =>
      mapOwnedItems(set, field, (name, owned) => [
        name.startsWith('k:') ? convertItemName(operations, itemKeys(name)) : name,
        convertFieldSet(operations, owned),
      ]),
  }
}

/** A list item's name in a field set: its converted keys, without the defaults that the steps filled in. */
function convertItemName(operations: Operation[], keys: JsonObject): string {
  const convert = (item: JsonObject): JsonObject => run(operations, item, { onStepError: () => undefined }, false)
  const [converted, defaults] = [convert(keys), convert({})]
  const kept = entries(converted).filter(([key]) => own(defaults, key) === undefined || own(keys, key) !== undefined)
  return `k:${stringifyJson(sorted(Object.fromEntries(kept)))}`
}
