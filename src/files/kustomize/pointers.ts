import { Pointer } from 'rfc6902'
import { movedPath, schemasOf } from '../../core/conversion/path-moves.js'
import type { Route } from '../../core/conversion/routes.js'
import type { Json } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'

/** `path` has 0 for each of the `indexes`. */
export function parsePointer(text: Json | undefined): { path: Path; indexes: string[] } | undefined {
  if (typeof text !== 'string' || !/^(\/|$)/.test(text)) return undefined
  const tokens = Pointer.fromJSON(text).tokens.slice(1)
  const isIndex = (token: string): boolean => /^(-?\d+|-)$/.test(token)
  return { path: tokens.map((token) => (isIndex(token) ? 0 : token)), indexes: tokens.filter(isIndex) }
}

export function formatPointer(path: Path | undefined, indexes: string[]): string | undefined {
  if (path?.filter((step) => typeof step === 'number').length !== indexes.length) return undefined
  const left = [...indexes]
  return new Pointer(['', ...path.map((step) => (typeof step === 'number' ? (left.shift() ?? '') : step))]).toString()
}

/** Whether a route takes the field at a JSON pointer to another place. */
export function movesPointer(text: Json | undefined, route: Route): boolean {
  const { path = [] } = parsePointer(text) ?? {}
  return String(movedPath(route, path) ?? path) !== String(path)
}

/** Whether the old version is known to have the field at a JSON pointer, and a route moves or drops that. */
export function takesPointer(text: Json | undefined, route: Route): boolean {
  const { path = [] } = parsePointer(text) ?? {}
  const [source, target] = schemasOf(route)
  return path.length > 0 && (source !== undefined || !target) && String(movedPath(route, path)) !== String(path)
}
