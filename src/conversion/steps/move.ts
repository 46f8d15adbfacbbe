import { getIn, put, setIn } from '../../object/edit.js'
import { CrdshiftError } from '../../object/errors.js'
import { entries, isObject, own, type Json, type JsonObject } from '../../object/json.js'
import { parsePath, startsWith, type Path } from '../../object/path.js'
import { moveOwned } from '../field-sets.js'
import { pathShape, type Operation, type StepDefinition } from '../operation.js'

export const move: StepDefinition<{ from: string; to: string }> = {
  description: 'Moves or renames a field',
  shape: () => ({ from: pathShape, to: pathShape }),
  compile({ from, to }) {
    if (from === to) throw new CrdshiftError(`it moves ${from} onto itself`)
    return moveOperation(parsePath(from), parsePath(to))
  },
}

export function moveOperation(from: Path, to: Path): Operation {
  return {
    ...relocation(from, to, (value) => value),
    allowedInMetadata: true,
    reverse: () => moveOperation(to, from),
    trace: (path) => (startsWith(path, from) ? [...to, ...path.slice(from.length)] : path),
    // An annotation or a label has no parts to own.
    convertFieldSet: (set) => moveOwned(set, from, to, (owned) => (to[0] === 'metadata' ? {} : owned)),
  }
}

type Relocation = Pick<Operation, 'paths' | 'run' | 'cleanUp'>

/** The part of an operation that moves a value, changing it on the way. */
export function relocation(from: Path, to: Path, change: (value: Json) => Json | undefined): Relocation {
  let shared = 0
  while (shared < from.length && from[shared] === to[shared]) shared++
  // Both edits are made in one copy of the paths' common parent, which is then put back once.
  const depth = Math.min(shared, from.length - 1, to.length - 1)
  const [parentPath, key] = [from.slice(0, depth), String(to[depth])]
  return {
    paths: [from, to],
    run(object) {
      const value = getIn(object, from)
      if (value === undefined) return object
      const parent = setIn(getIn(object, parentPath) as JsonObject, from, undefined, depth)
      const moved = change(value)
      // Hoisting `a.b` to `a` replaces the parent.
      const placed = to.length === depth + 1 ? moved : setIn(own(parent, key), to, moved, depth + 1)
      if (placed === undefined) return setIn(object, parentPath, setIn(parent, [key], undefined))
      put(parent, key, placed)
      return setIn(object, parentPath, parent)
    },
    // A top-level field such as `spec` stays, unless a value was really moved out of it.
    cleanUp: (object, input, isRoot) =>
      withoutEmptyParents(object, from, shared || Number(isRoot && getIn(input, from) === undefined)),
  }
}

/** Removes the empty parents of a path, down to a depth. They exist only in the other version. */
function withoutEmptyParents(input: JsonObject, path: Path, keep: number): JsonObject {
  let object = input
  for (let length = path.length - 1; length > keep; length--) {
    const parent = getIn(object, path.slice(0, length))
    if (isObject(parent) && entries(parent).length === 0) object = setIn(object, path.slice(0, length), undefined)
  }
  return object
}
