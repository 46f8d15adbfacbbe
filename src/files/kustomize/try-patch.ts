import { planSteps } from '../../core/conversion/files.js'
import type { Route } from '../../core/conversion/routes.js'
import { entries, equal, isObject, own, type Json, type JsonObject } from '../../core/object/json.js'
import { formatPath, type Path } from '../../core/object/path.js'
import type { KubeObject } from '../../core/object/types.js'
import type { Context } from '../context.js'
import type { Selection } from './selector.js'

/**
 * Tries a patch on each selected object, and says how the converted patch misses, if it does. `patched` applies the
 * converted patch if it is given a route, and otherwise the old one. It returns undefined if the patch does not apply.
 */
export function findMisfit(
  { objects }: Selection,
  { routes }: Context,
  patched: (object: JsonObject, route?: Route) => JsonObject | undefined,
): string | undefined {
  for (const located of objects) {
    const route = routes.of(located.object)
    if (!route) continue
    const object = located.whole()
    // The old patch may rely on an earlier one, and then this trial shows nothing.
    const old = patched(object, undefined)
    if (!old) continue
    const expected = planSteps(old as KubeObject, route)
    const converted = planSteps(object, route)
    if (expected.error !== undefined || converted.error !== undefined) continue
    const actual = patched(converted.after, route)
    const path = actual && firstDifference(expected.after, actual)
    const subject = `the ${object.kind} ${object.metadata.name}`
    if (!actual) return `once converted, this patch would not apply to ${subject}. Convert both by hand`
    if (path)
      return `once converted, this patch would give ${subject} another ${formatPath(path)}. Convert both by hand`
  }
  return undefined
}

/** An empty map is the same as none, since a move takes away the maps that it empties. */
export function firstDifference(a: Json | undefined, b: Json | undefined, path: Path = []): Path | undefined {
  if (equal(a, b)) return undefined
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length)
    return a.map((item, index) => firstDifference(item, b[index], [...path, index])).find(Boolean)
  const left = a ?? {}
  const right = b ?? {}
  if (!isObject(left) || !isObject(right)) return path
  const keys = new Set([...entries(left), ...entries(right)].map(([key]) => key))
  return [...keys].map((key) => firstDifference(own(left, key), own(right, key), [...path, key])).find(Boolean)
}
