import { getIn, put, setIn } from '../../object/edit.js'
import { isObject, own, type Json, type JsonObject } from '../../object/json.js'
import { startsWith, type Path } from '../../object/path.js'
import { withUndo, type Operation, type RunContext } from '../operation.js'
import { LEAVE_ALONE } from '../trail.js'

/** A step's two fields. Both of its directions have the same `step`. */
export interface Ends {
  from: Path
  to: Path
  step: symbol
}

/** How a value joins the one that is `present` at its target, if any is. */
export interface Arrival {
  combine(value: Json, present: Json | undefined, context: RunContext): Json | undefined
  /** What `combined` still holds of each of the two. */
  separate(combined: Json, value: Json, present: Json | undefined): [Json | undefined, Json | undefined]
  /** It would make an item of a `null`. */
  makesItems?: boolean
  /** Where a part of either one went. */
  trace?(path: Path, value: Json, present: Json | undefined): Path | undefined
}

type Relocation = Pick<Operation, 'paths' | 'inputs' | 'run' | 'vacates'>

/** The part of an operation that takes a value from one field to another. */
export function relocation({ from, to, step }: Ends, arrival: Arrival): Relocation {
  const shared = sharedLength(from, to)
  const apart = areApart(from, to)
  const isHoist = from.length > to.length && !apart
  // Both edits are made in one copy of the paths' common parent, which is then put back once.
  const depth = Math.min(shared, from.length - 1, to.length - 1)
  const parentPath = from.slice(0, depth)
  const source = from.slice(depth)
  const target = to.slice(depth)
  const key = String(target[0])

  function undo(object: JsonObject, value: Json, present: Json | undefined): JsonObject {
    const combined = getIn(object, to)
    if (combined === undefined) return object
    const [moved, stayed] = arrival.separate(combined, value, present)
    return setIn(setIn(object, to, stayed), from, moved)
  }

  return {
    paths: [from, to],
    inputs: [{ path: from }],
    run: withUndo(step, (object, context) => {
      const holder = getIn(object, parentPath) as JsonObject
      const value = getIn(holder, source)
      if (value === undefined) {
        if (context.trail && apart && getIn(object, to) !== undefined) context.trail.leave(step, LEAVE_ALONE)
        // The parent only held the value, and would pass for it if it stayed.
        const isStranded = isHoist && !context.usesFormerRules && isObject(getIn(object, to))
        return isStranded ? setIn(object, to, undefined) : object
      }
      const present = apart ? getIn(holder, target) : undefined
      // In a file, a key with nothing after it is no value, so it neither replaces one nor becomes an item.
      if (value === null && context.file && (present !== undefined || arrival.makesItems)) {
        context.trail?.leave(step, LEAVE_ALONE)
        return setIn(object, from, undefined)
      }
      context.trail?.leave(step, {
        run: (now) => undo(now, value, present),
        trace: arrival.trace && ((path) => arrival.trace?.(path, value, present)),
      })
      const parent = setIn(holder, source, undefined)
      const moved = arrival.combine(value, present, context)
      // Hoisting `a.b` to `a` replaces the parent.
      const placed = target.length === 1 ? moved : setIn(own(parent, key), target, moved, 1)
      if (placed === undefined) return setIn(object, parentPath, setIn(parent, [key], undefined))
      put(parent, key, placed)
      return setIn(object, parentPath, parent)
    }),
    vacates: [{ path: from, shared }],
  }
}

/** The way back from a field that both versions have: the value stays there, and the remainder knows the rest. */
export function staying({ from, to, step }: Ends, reverse: () => Operation): Operation {
  return {
    paths: [from, to],
    inputs: [{ path: to }],
    run: withUndo(step, (object, { trail }) => {
      trail?.leave(step, LEAVE_ALONE)
      return object
    }),
    reverse,
    trace: (path) => path,
    convertFieldSet: (set) => set,
  }
}

/** An operation's `given`: if the older version has the target too, the way back leaves the value there. */
export function stayingIfShared(ends: Ends, operation: Operation): Operation {
  const shared: Operation = { ...operation, reverse: () => staying(ends, () => shared) }
  const rewritesTarget = ({ rewrites, inputs }: Operation): boolean =>
    rewrites === true && inputs.some(({ path }) => startsWith(ends.to, path))
  return {
    ...operation,
    given: (schemaAt, later) =>
      areApart(ends.from, ends.to) && schemaAt(ends.to) && !later.some(rewritesTarget) ? shared : operation,
  }
}

export function areApart(a: Path, b: Path): boolean {
  return !startsWith(a, b) && !startsWith(b, a)
}

export function sharedLength(a: Path, b: Path): number {
  const differs = a.findIndex((step, index) => step !== b[index])
  return differs < 0 ? a.length : differs
}
