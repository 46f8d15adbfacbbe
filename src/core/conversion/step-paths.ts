import type { Schema } from '../object/crd.js'
import { own } from '../object/json.js'
import { anyItem, startsWith, type Path } from '../object/path.js'
import { nearest } from '../object/text.js'
import { fieldSchema, isEnvelope, keepsUnknown, mapValueSchema } from '../schema/walk.js'
import type { Hop, Schemas } from './hop.js'
import { callsFunctions, trace, type Operation } from './operation.js'
import { originOf } from './origin.js'

/** A path of a step that does not fit a version's schema, so that the step would do nothing, or write in vain. */
export interface PathFault {
  version: string
  path: Path
  reason: string
  /** The field that the path probably means. */
  guess?: Path
  /** The step changes a value where it stands, so nothing else shows that it has missed one. */
  isInPlace?: boolean
  /** The fields, of either version, that go unconverted because of it. */
  affected: Path[]
}

/** How the paths of a list of steps, which may be inside `each` or `at`, relate to those of the two versions. */
interface Scope {
  prefix: Path
  origin(path: Path): ReturnType<typeof originOf>
  /** Undefined if the value is dropped or taken apart, or a function may move it. */
  destination(path: Path): Path | undefined
}

/** Checks each step's paths against those of the hop's two schemas that are known. */
export function findPathFaults(hop: Hop, schemas: Schemas): PathFault[] {
  const source = schemas.get(hop.from)
  const target = schemas.get(hop.to)

  function* check(operation: Operation, scope: Scope): Generator<PathFault> {
    const affected = operation.paths.flatMap((path) => [scope.origin(path), scope.destination(path)]).filter(isPath)
    const isInPlace = operation.rewrites && new Set(operation.paths.map(String)).size === 1
    const missing = (version: string, schema: Schema, path: Path): PathFault => {
      const guess = nearestField(schema, path)
      const reason = `${version} has no such field${guess ? `. Did you mean ${anyItem(guess)}?` : ''}`
      return { version, path, reason, guess, isInPlace, affected: guess ? [...affected, guess] : affected }
    }
    for (const { path, misfit } of operation.inputs) {
      const origin = scope.origin(path)
      const version = hop.from
      if (origin === 'gone')
        return yield {
          version,
          path: [...scope.prefix, ...path],
          reason: 'an earlier step has taken it away',
          affected,
        }
      if (origin === 'made' || !source) continue
      const found = schemasAt(source, origin)
      if (found.length === 0) return yield missing(version, source, origin)
      const reasons = found.map((schema) => misfit?.(schema))
      if (reasons.every(Boolean))
        return yield { version, path: origin, reason: `in ${version}, ${reasons[0]}`, affected }
    }
    if (operation.inner) return yield* checkAll(operation.inner.operations, within(scope, operation.inner.path))
    for (const path of outputsOf(operation)) {
      const isInput = operation.inputs.some((input) => String(input.path) === String(path))
      const destination = isInput ? undefined : scope.destination(path)
      if (destination && target && schemasAt(target, destination).length === 0)
        yield missing(hop.to, target, destination)
    }
  }

  function* checkAll(operations: Operation[], scope: Scope): Generator<PathFault> {
    for (const [index, operation] of operations.entries())
      yield* check(operation, between(scope, operations.slice(0, index), operations.slice(index + 1)))
  }

  return [...checkAll(hop.way().operations, { prefix: [], origin: (path) => path, destination: (path) => path })]
}

function between(scope: Scope, earlier: Operation[], later: Operation[]): Scope {
  const isBelow = (path: Path) => (other: Path) => other.length > path.length && startsWith(other, path)
  return {
    prefix: scope.prefix,
    origin(path) {
      // A step that writes below a path creates it.
      if (earlier.some((operation) => !operation.inner && outputsOf(operation).some(isBelow(path)))) return 'made'
      const origin = originOf(earlier, path)
      return typeof origin === 'string' ? origin : scope.origin(origin)
    },
    destination(path) {
      const isTakenApart = later.some(({ inputs }) => inputs.map((input) => input.path).some(isBelow(path)))
      const traced = isTakenApart || callsFunctions(later) ? undefined : trace(later, path)
      return traced && scope.destination(traced)
    },
  }
}

function within(scope: Scope, parent: Path): Scope {
  return {
    prefix: [...scope.prefix, ...parent],
    origin: (path) => scope.origin([...parent, ...path]),
    destination: (path) => scope.destination([...parent, ...path]),
  }
}

function outputsOf(operation: Operation): Path[] {
  return operation.reverse().inputs.map(({ path }) => path)
}

function isPath(place: Path | string | undefined): place is Path {
  return Array.isArray(place)
}

const ANYTHING: Schema = { 'x-kubernetes-preserve-unknown-fields': true }

/** The schemas that a path can lead to. `each` also runs on the fields of an object, so there may be several. */
function schemasAt(root: Schema, path: Path): Schema[] {
  const childrenOf = (schema: Schema, step: string | number): Schema[] => {
    if (typeof step === 'string' && isEnvelope(step) && (schema === root || schema['x-kubernetes-embedded-resource']))
      return [ANYTHING]
    const child = typeof step === 'number' ? (schema.items ?? mapValueSchema(schema)) : fieldSchema(schema, step)
    if (child) return [child]
    if (keepsUnknown(schema)) return [ANYTHING]
    return typeof step === 'number' ? Object.values(schema.properties ?? {}) : []
  }
  return path.reduce((found, step) => found.flatMap((schema) => childrenOf(schema, step)), [root])
}

/** The path with its misspelt keys corrected, or else the nearest field that has its last key. */
function nearestField(root: Schema, path: Path): Path | undefined {
  let corrected: Path | undefined = []
  for (const step of path) {
    const keys: string[] = schemasAt(root, corrected).flatMap(({ properties = {} }) => Object.keys(properties))
    const key: string | number | undefined =
      schemasAt(root, [...corrected, step]).length > 0 ? step : nearest(String(step), keys)
    if (key === undefined) return shallowestNamed(root, String(path.at(-1)))
    corrected = [...corrected, key]
  }
  return corrected
}

function shallowestNamed(root: Schema, name: string): Path | undefined {
  const queue: [Path, Schema][] = [[[], root]]
  for (const [path, schema] of queue) {
    if (own(schema.properties, name)) return [...path, name]
    if (schema.items) queue.push([[...path, 0], schema.items])
    for (const [key, child] of Object.entries(schema.properties ?? {})) queue.push([[...path, key], child])
  }
  return undefined
}
