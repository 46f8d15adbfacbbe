import { copy, getIn, put, setIn } from '../object/edit.js'
import { entries, isObject, own, parseJson, type Json, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import type { Operation } from './operations.js'
import type { ScalarType, StepContext } from './steps.js'

export interface RunContext extends StepContext {
  /** If given, a function step that throws is reported here and passed over. */
  onStepError?: (error: unknown) => void
}

/** Runs operations on an object, which is left as it is. What they do not touch is shared with the result. */
export function run(
  operations: readonly Operation[],
  input: JsonObject,
  context: RunContext,
  isRoot: boolean = true,
): JsonObject {
  let object = input
  for (const operation of operations) object = runOne(operation, object, context)
  for (const operation of operations) {
    if (
      (operation.op === 'move' || operation.op === 'wrap' || operation.op === 'unwrap') &&
      operation.from.length > 1
    ) {
      // `spec` and its like stay, unless a value really left them.
      const keep =
        sharedLength(operation.from, operation.to) || Number(isRoot && getIn(input, operation.from) === undefined)
      object = withoutVacated(object, operation.from, keep)
    }
  }
  return object
}

function runOne(operation: Operation, object: JsonObject, context: RunContext): JsonObject {
  switch (operation.op) {
    case 'move':
      return relocate(object, operation, (value) => value)
    case 'wrap':
      return relocate(object, operation, (value) => [value])
    case 'unwrap':
      return relocate(object, operation, (value) => (Array.isArray(value) ? value[0] : value))
    case 'add': {
      const { path, fallback } = operation
      if (fallback === undefined) return object
      // Like a schema's default, it fills in a field and never invents the field's parent.
      const applies = getIn(object, path) === undefined && isObject(getIn(object, path.slice(0, -1)))
      return applies ? setIn(object, path, fallback) : object
    }
    case 'remove':
      return setIn(object, operation.path, undefined)
    case 'mapValues':
      return update(object, operation.path, (value) => operation.values.get(value) ?? value)
    case 'changeType':
      return update(object, operation.path, (value) =>
        context.file && isPlaceholder(value) ? value : changeType(value, operation.to),
      )
    case 'listToMap':
      return update(object, operation.path, (value) => (Array.isArray(value) ? listToMap(value, operation) : value))
    case 'mapToList':
      return update(object, operation.path, (value) =>
        isObject(value) ? mapToList(value, operation, !context.file) : value,
      )
    case 'each': {
      const convert = (item: Json): Json => (isObject(item) ? run(operation.operations, item, context, false) : item)
      return update(object, operation.path, (value) => {
        if (Array.isArray(value)) return value.map(convert)
        return isObject(value) ? Object.fromEntries(entries(value).map(([key, item]) => [key, convert(item)])) : value
      })
    }
    case 'call':
      return call(operation.run, object, context)
  }
}

function update(object: JsonObject, path: Path, change: (value: Json) => Json | undefined): JsonObject {
  const value = getIn(object, path)
  return value === undefined ? object : setIn(object, path, change(value))
}

function relocate(
  object: JsonObject,
  { from, to }: { from: Path; to: Path },
  change: (value: Json) => Json | undefined,
): JsonObject {
  const value = getIn(object, from)
  if (value === undefined) return object
  // Both edits are made in one copy of the paths' common parent, which is then put back once.
  const shared = sharedLength(from, to)
  const depth = Math.min(shared, from.length - 1, to.length - 1)
  const [parentPath, key] = [from.slice(0, depth), String(to[depth])]
  const parent = setIn(getIn(object, parentPath) as JsonObject, from, undefined, depth)
  const moved = change(value)
  // Hoisting `a.b` to `a` replaces the parent.
  const placed = to.length === depth + 1 ? moved : setIn(own(parent, key), to, moved, depth + 1)
  if (placed === undefined) return setIn(object, parentPath, setIn(parent, [key], undefined))
  put(parent, key, placed)
  return setIn(object, parentPath, parent)
}

/** Removes the empty parents of a path, down to a depth. They exist only in the other version. */
function withoutVacated(input: JsonObject, path: Path, keep: number): JsonObject {
  let object = input
  for (let length = path.length - 1; length > keep; length--) {
    const parent = getIn(object, path.slice(0, length))
    if (isObject(parent) && entries(parent).length === 0) object = setIn(object, path.slice(0, length), undefined)
  }
  return object
}

function sharedLength(a: Path, b: Path): number {
  let length = 0
  while (length < a.length && a[length] === b[length]) length++
  return length
}

function isPlaceholder(value: Json): boolean {
  return typeof value === 'string' && value.includes('${')
}

/** Undefined if the value has no form in that type. */
function changeType(value: Json, to: ScalarType): Json | undefined {
  if (typeof value === 'object') return value
  const text = String(value)
  if (to === 'string') return text
  if (to === 'boolean')
    return text === 'true' || text === '1' ? true : text === 'false' || text === '0' ? false : undefined
  if (typeof value === 'boolean') return Number(value)
  if (/^[+-]?\d{1,19}$/.test(text))
    return BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? parseJson(String(BigInt(text))) : undefined
  return to === 'number' && /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
    ? Number(text) + 0
    : undefined
}

interface Keyed {
  key: string
  value: string | undefined
}

function listToMap(list: Json[], { key, value }: Keyed): JsonObject {
  const map = new Map<string, Json>()
  for (const item of list.filter(isObject)) {
    const name = own(item, key)
    const content = value === undefined ? setIn(item, [key], undefined) : own(item, value)
    if (typeof name === 'string' && content !== undefined && !map.has(name)) map.set(name, content)
  }
  return Object.fromEntries(map)
}

/** A server keeps no order in a map, so there the list is sorted. In a file, the author's order stands. */
function mapToList(map: JsonObject, { key, value }: Keyed, sort: boolean): Json[] {
  const pairs = sort ? entries(map).sort(([a], [b]) => (a < b ? -1 : 1)) : entries(map)
  return pairs.flatMap(([name, content]): Json[] => {
    if (value !== undefined) return [{ [key]: name, [value]: content }]
    return isObject(content) ? [{ [key]: name, ...setIn(content, [key], undefined) }] : []
  })
}

function call(
  transform: (object: object, context: StepContext) => unknown,
  object: JsonObject,
  context: RunContext,
): JsonObject {
  const draft = copy(object)
  try {
    const result = transform(draft, context)
    if (result instanceof Promise) {
      result.catch(() => undefined)
      throw new Error('a function step must not be async')
    }
    return isObject(result) ? result : draft
  } catch (error) {
    if (!context.onStepError) throw error
    context.onStepError(error)
    return object
  }
}
