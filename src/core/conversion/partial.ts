import type { Schema } from '../object/crd.js'
import { getIn, leavesOf } from '../object/edit.js'
import { entries, equal, isObject, own, type Json, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { planSteps, validated, type FilePlan } from './files.js'
import type { Route } from './successor.js'

/**
 * Plans a part of an object, as a patch is. What the steps fill into `frame` too, which has the part's maps and none of its
 * values, is left out, since in a patch a default would overwrite the object's own value. `filled` still has it.
 */
export function planPartial(
  part: JsonObject,
  route: Route,
  frame: JsonObject = mapsOf(part),
): FilePlan & { filled: KubeObject } {
  const asObject = (fields: JsonObject): KubeObject => ({ ...fields, ...route.from }) as KubeObject
  const plan = planSteps(asObject(part), route, keepingDirectives)
  const invented = planSteps(asObject(frame), route, keepingDirectives).after
  const written = new Set(leavesOf(part).map(({ path }) => String(plan.trace(path))))

  function withoutInvented(value: Json, filledIn: Json | undefined, path: Path): Json | undefined {
    if (filledIn === undefined || written.has(String(path))) return value
    if (Array.isArray(value) && Array.isArray(filledIn) && !equal(value, filledIn))
      return value.map((item, index) => withoutInvented(item, filledIn[index], [...path, index]) ?? item)
    if (!isObject(value) || !isObject(filledIn)) return equal(value, filledIn) ? undefined : value
    const kept = entries(value).flatMap(([key, child]) => {
      const rest = withoutInvented(child, own(filledIn, key), [...path, key])
      return rest === undefined ? [] : [[key, rest] as const]
    })
    return kept.length > 0 || getIn(part, path) !== undefined ? Object.fromEntries(kept) : undefined
  }

  const fields = withoutInvented(plan.after, { ...invented, apiVersion: undefined, kind: undefined }, [])
  return {
    ...validated(asObject(part), { ...plan, after: fields as KubeObject, keptDefaults: [] }, true),
    filled: plan.after,
  }
}

/** Where an object, or a part of one, has values that its own schema would prune. SOPS takes its field out before that. */
export function unplacedIn(part: JsonObject, schema: Schema): Path[] {
  const object = { ...part, metadata: {}, sops: undefined } as JsonObject as KubeObject
  return findLosses(object, keepingDirectives(object, schema), schema).map(({ path }) => path)
}

function mapsOf(object: JsonObject): JsonObject {
  return Object.fromEntries(entries(object).flatMap(([key, value]) => (isObject(value) ? [[key, mapsOf(value)]] : [])))
}

/** No schema knows a patch's `$patch: delete`, or the `null` that deletes a field. */
function keepingDirectives(object: KubeObject, schema: Schema): KubeObject {
  const restore = (whole: Json, pruned: Json | undefined): Json | undefined => {
    if (Array.isArray(whole) && Array.isArray(pruned)) return whole.map((item, i) => restore(item, pruned[i]) ?? item)
    if (!isObject(whole) || !isObject(pruned)) return pruned
    const fields = entries(whole).map(([key, child]) => {
      return [key, child === null || key.startsWith('$') ? child : restore(child, own(pruned, key))] as const
    })
    return Object.fromEntries(fields.filter(([, child]) => child !== undefined))
  }
  return restore(object, prune(object, schema)) as KubeObject
}
