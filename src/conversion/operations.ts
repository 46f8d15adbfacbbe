import { CrdshiftError } from '../object/errors.js'
import type { Json } from '../object/json.js'
import { parsePath, type Path } from '../object/path.js'
import type { FunctionStep, ScalarType, Step } from './steps.js'

type Transform = FunctionStep['forward']

/** A step in one direction, with its paths parsed. Objects, paths and field sets each have an interpreter for these. */
export type Operation =
  | { op: 'move' | 'wrap' | 'unwrap'; from: Path; to: Path }
  | { op: 'mapValues'; path: Path; values: ReadonlyMap<Json, Json> }
  | { op: 'add' | 'remove'; path: Path; fallback: Json | undefined }
  | { op: 'each'; path: Path; operations: Operation[] }
  | { op: 'listToMap' | 'mapToList'; path: Path; key: string; value: string | undefined }
  | { op: 'changeType'; path: Path; from: ScalarType; to: ScalarType }
  | { op: 'call'; run: Transform; undo: Transform; renames: { from: Path; to: Path }[] }

/** Throws if the step could not be reversed. */
export function compileStep(step: Step): Operation {
  if ('forward' in step) {
    const renames = Object.entries(step.renames ?? {}).map(([from, to]) => ({
      from: parsePath(from),
      to: parsePath(to),
    }))
    return { op: 'call', run: step.forward.bind(step), undo: step.backward.bind(step), renames }
  }
  if ('move' in step) {
    if (step.move.from === step.move.to) throw new CrdshiftError(`it moves ${step.move.from} onto itself`)
    return { op: 'move', from: parsePath(step.move.from), to: parsePath(step.move.to) }
  }
  if ('wrap' in step) return { op: 'wrap', from: parsePath(step.wrap.from), to: parsePath(step.wrap.to) }
  if ('add' in step) return { op: 'add', path: parsePath(step.add.path), fallback: step.add.default }
  if ('remove' in step) return { op: 'remove', path: parsePath(step.remove.path), fallback: step.remove.default }
  if ('each' in step)
    return { op: 'each', path: parsePath(step.each.path), operations: step.each.steps.map(compileStep) }
  if ('mapValues' in step) {
    const values = new Map(Object.entries(step.mapValues.values))
    const twice = [...values.values()].find((value, index, all) => all.indexOf(value) !== index)
    if (twice !== undefined) {
      throw new CrdshiftError(
        `two values become ${JSON.stringify(twice)}, so the way back is ambiguous. Use a function step`,
      )
    }
    return { op: 'mapValues', path: parsePath(step.mapValues.path), values }
  }
  if ('changeType' in step) {
    const { path, from, to } = step.changeType
    if (from === to) throw new CrdshiftError(`it changes ${from} to ${to}`)
    return { op: 'changeType', path: parsePath(path), from, to }
  }
  const { path, key, value } = 'listToMap' in step ? step.listToMap : step.mapToList
  if (key === value) throw new CrdshiftError('"key" and "value" name the same field')
  return { op: 'listToMap' in step ? 'listToMap' : 'mapToList', path: parsePath(path), key, value }
}

const OPPOSITE = {
  move: 'move',
  wrap: 'unwrap',
  unwrap: 'wrap',
  add: 'remove',
  remove: 'add',
  listToMap: 'mapToList',
  mapToList: 'listToMap',
} as const

/** The way back. */
export function reverse(operations: readonly Operation[]): Operation[] {
  return operations.toReversed().map((operation): Operation => {
    switch (operation.op) {
      case 'move':
      case 'wrap':
      case 'unwrap':
        return { op: OPPOSITE[operation.op], from: operation.to, to: operation.from }
      case 'add':
      case 'remove':
        return { ...operation, op: OPPOSITE[operation.op] }
      case 'listToMap':
      case 'mapToList':
        return { ...operation, op: OPPOSITE[operation.op] }
      case 'mapValues':
        return { ...operation, values: new Map([...operation.values].map(([from, to]) => [to, from])) }
      case 'changeType':
        return { ...operation, from: operation.to, to: operation.from }
      case 'each':
        return { ...operation, operations: reverse(operation.operations) }
      case 'call':
        return {
          op: 'call',
          run: operation.undo,
          undo: operation.run,
          renames: operation.renames.map(({ from, to }) => ({ from: to, to: from })),
        }
    }
  })
}
