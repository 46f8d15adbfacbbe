import { parsePath, startsWith, type Path } from '../../object/path.js'
import { moveOwned } from '../field-sets.js'
import { pathShape, type Operation, type StepDefinition } from '../operation.js'
import { relocation } from './move.js'

export const wrap: StepDefinition<{ from: string; to: string }> = {
  description: 'One value becomes a list',
  shape: () => ({ from: pathShape, to: pathShape }),
  compile: ({ from, to }) => wrapOperation(parsePath(from), parsePath(to), true),
}

function wrapOperation(from: Path, to: Path, toList: boolean): Operation {
  return {
    ...relocation(from, to, (value) => (toList ? [value] : Array.isArray(value) ? value[0] : value)),
    reverse: () => wrapOperation(to, from, !toList),
    trace(path) {
      if (!startsWith(path, from)) return path
      const rest = path.slice(from.length)
      if (rest.length === 0) return to
      if (toList) return [...to, 0, ...rest]
      return rest[0] === 0 ? [...to, ...rest.slice(1)] : undefined
    },
    convertFieldSet: (set) => moveOwned(set, from, to, () => ({})),
  }
}
