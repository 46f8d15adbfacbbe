import { getIn, setIn } from '../object/edit.js'
import { entries, equal, isObject, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'

/** A field that a step takes away. Its parents below the depth of `shared` exist only in the version being left. */
export interface Vacated {
  path: Path
  shared: number
}

/** The part of an operation that matters here. */
interface Vacating {
  vacates?: Vacated[]
  trace(path: Path): Path | undefined
}

interface Parent {
  /** Where it is after the last operation. */
  path: Path
  /** For a top-level field such as `spec`, which stays unless this value was really moved out of it. */
  onlyAfter?: Path
}

const parentsByList = new WeakMap<readonly Vacating[], Parent[]>()

/** The parents that a list of operations may leave empty. Without `followsMoves`, each is where it was first. */
export function emptiedParents(operations: readonly Vacating[], followsMoves: boolean): Parent[] {
  if (!followsMoves) return operations.flatMap((operation) => parentsIn([operation]))
  let parents = parentsByList.get(operations)
  if (!parents) parentsByList.set(operations, (parents = parentsIn(operations)))
  return parents
}

/** Removes those that were left empty in turning `input` into `output`. */
export function withoutEmptyParents(
  parents: readonly Parent[],
  output: JsonObject,
  input: JsonObject,
  isRoot: boolean,
): JsonObject {
  let object = output
  for (const { path, onlyAfter } of parents) {
    if (onlyAfter && isRoot && getIn(input, onlyAfter) === undefined) continue
    const parent = getIn(object, path)
    if (isObject(parent) && entries(parent).length === 0) object = setIn(object, path, undefined)
  }
  return object
}

function parentsIn(operations: readonly Vacating[]): Parent[] {
  return operations.flatMap(({ vacates = [] }, index) =>
    vacates.flatMap(({ path, shared }) => {
      const own: Parent[] = []
      for (let length = path.length - 1; length > shared; length--) {
        const place = operations.slice(index + 1).reduce(follow, path.slice(0, length))
        own.push({ path: place, onlyAfter: length === 1 ? path : undefined })
      }
      return own
    }),
  )
}

/** A parent goes along when a later operation moves an object that holds it. */
function follow(path: Path, operation: Vacating): Path {
  const moved = operation.trace(path)
  const holder = operation.trace(path.slice(0, -1))
  // Which item of a list it becomes depends on the object.
  if (!moved || !holder || moved.some((key) => typeof key === 'number')) return path
  return equal([...moved], [...holder, ...path.slice(-1)]) ? moved : path
}
