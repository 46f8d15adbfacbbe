import { z } from 'zod'
import { CrdshiftError } from '../../object/errors.js'
import { equal, isObject, type Json } from '../../object/json.js'
import { parsePath, startsWith, type Path } from '../../object/path.js'
import { moveOwned } from '../field-sets.js'
import { pathShape, type Operation, type StepDefinition } from '../operation.js'
import { moveOperation, REPLACE } from './move.js'
import { areApart, relocation, staying, type Arrival, type Ends } from './relocation.js'

export const merge: StepDefinition<{ from: string; to: string; mode: 'append' | 'prepend' | 'fill' }> = {
  description: 'Merges an old field into one that both versions have',
  shape: () => ({
    from: pathShape,
    to: pathShape,
    mode: z.enum(['append', 'prepend', 'fill']).describe('Add to either end of a list, or fill in what is absent'),
  }),
  compile({ from, to, mode }) {
    const ends = { from: parsePath(from), to: parsePath(to), step: Symbol() }
    if (!areApart(ends.from, ends.to)) throw new CrdshiftError(`it merges ${from} into itself`)
    const operation: Operation = {
      ...(mode === 'fill' ? filling(ends) : extending(ends, mode, (value) => !Array.isArray(value))),
      reverse: () => staying(ends, () => operation),
    }
    return operation
  },
}

function filling(ends: Ends): Operation {
  return {
    ...moveOperation(ends.from, ends.to),
    ...relocation(ends, { ...REPLACE, combine: filled }),
    allowedInMetadata: false,
    drops: (path) => startsWith(path, ends.from),
  }
}

function filled(value: Json, present: Json | undefined): Json {
  if (!isObject(value) || !isObject(present)) return present ?? value
  const missing = Object.entries(value).map(([key, child]) => [
    key,
    filled(child as Json, Object.hasOwn(present, key) ? present[key] : undefined),
  ])
  return { ...present, ...(Object.fromEntries(missing) as Record<string, Json>) }
}

/** Adds a list's items to another list, or else one value, unless the list already has it. */
export function extending(
  ends: Ends,
  mode: 'append' | 'prepend',
  isOneItem: (value: Json) => boolean,
): Omit<Operation, 'reverse'> {
  const { from, to, step } = ends

  /** The new items, and where in the result they and the list's own items begin. */
  function layout(value: Json, present: Json | undefined): { added: Json[]; list: Json[]; at: number; shift: number } {
    const list = Array.isArray(present) ? present : []
    const twin = isOneItem(value) ? list.findIndex((item) => equal(item, value)) : -1
    if (twin >= 0) return { added: [], list, at: twin, shift: 0 }
    const added = isOneItem(value) ? [value] : (value as Json[])
    return mode === 'append' ? { added, list, at: list.length, shift: 0 } : { added, list, at: 0, shift: added.length }
  }

  const arrival: Arrival = {
    makesItems: true,
    combine(value, present, { usesFormerRules }) {
      const { added, list, at } = layout(value, usesFormerRules ? undefined : present)
      return at === 0 ? [...added, ...list] : [...list, ...added]
    },
    separate(combined, value, present) {
      if (!Array.isArray(combined)) return [undefined, combined]
      const { added, at } = layout(value, present)
      const moved = isOneItem(value) ? combined[at] : combined.slice(at, at + added.length)
      return [moved, present === undefined ? undefined : combined.toSpliced(at, added.length)]
    },
    trace(path, value, present) {
      const { at, shift } = layout(value, present)
      const source = [from, to].find((field) => startsWith(path, field))
      if (!source) return path
      const [index, ...rest] = path.slice(source.length)
      if (source === to && present !== undefined)
        return typeof index === 'number' ? [...to, index + shift, ...rest] : path
      if (index === undefined && present === undefined) return to
      if (isOneItem(value)) return [...to, at, ...path.slice(from.length)]
      return typeof index === 'number' ? [...to, at + index, ...rest] : undefined
    },
  }

  function anyItem(path: Path): Path {
    if (!startsWith(path, from)) return path
    const rest = path.slice(from.length)
    const isItem = rest.length === 0 || (typeof rest[0] === 'number' && !isOneItem([]))
    return isItem ? [...to, ...rest] : [...to, 0, ...rest]
  }

  return {
    ...relocation(ends, arrival),
    trace: (path, trail) => (trail?.find(step)?.trace ?? anyItem)(path),
    // Items that are owned by their keys stay so. Anything else makes its owner an owner of the list.
    convertFieldSet: (set) =>
      moveOwned(set, from, to, (owned) =>
        !isOneItem([]) && Object.keys(owned).some((name) => /^[kv]:/.test(name)) ? owned : {},
      ),
  }
}
