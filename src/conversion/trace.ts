import { startsWith, type Path } from '../object/path.js'
import type { Operation } from './operations.js'

/** Where operations put what is at a path. Undefined if they drop it, or if only the value could tell. */
export function trace(operations: readonly Operation[], start: Path): Path | undefined {
  return operations.reduce<Path | undefined>((path, operation) => path && traceOne(operation, path), start)
}

function traceOne(operation: Operation, path: Path): Path | undefined {
  const below = (prefix: Path): Path | undefined => (startsWith(path, prefix) ? path.slice(prefix.length) : undefined)
  switch (operation.op) {
    case 'move':
    case 'wrap':
    case 'unwrap': {
      const rest = below(operation.from)
      if (!rest) return path
      if (operation.op === 'move' || rest.length === 0) return [...operation.to, ...rest]
      if (operation.op === 'wrap') return [...operation.to, 0, ...rest]
      return rest[0] === 0 ? [...operation.to, ...rest.slice(1)] : undefined
    }
    case 'remove':
      return below(operation.path) ? undefined : path
    case 'each': {
      const [item, ...rest] = below(operation.path) ?? []
      if (item === undefined) return path
      const inner = trace(operation.operations, rest)
      return inner && [...operation.path, item, ...inner]
    }
    case 'listToMap':
    case 'mapToList':
      return below(operation.path)?.length ? undefined : path
    case 'call':
      return trace(
        operation.renames.map((rename) => ({ op: 'move', ...rename })),
        path,
      )
    default:
      return path
  }
}

export function hasCalls(operations: readonly Operation[]): boolean {
  return operations.some(
    (operation) => operation.op === 'call' || (operation.op === 'each' && hasCalls(operation.operations)),
  )
}
