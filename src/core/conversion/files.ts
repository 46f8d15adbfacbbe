import { versionOf, type Schema } from '../object/crd.js'
import { setIn } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { parsePath, startsWith, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import type { Loss } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { planHandOvers } from './hand-over.js'
import { declaredIn } from './origin.js'
import { withOldDefaults } from './old-defaults.js'
import { findRefusals, lacksRequired } from './refusals.js'
import { roundTrip } from './round-trip.js'
import type { Route, Routes } from './routes.js'

/** The field has no counterpart, or it has one that gets another value, or a step finds no form for this value. */
type LossCause = 'no-place' | 'other-value' | 'no-form'

/** The result of converting one manifest. Paths refer to the object as it is in the file. */
export interface FilePlan {
  route: Route
  after: KubeObject
  /** Values that the result does not hold. */
  lost: { path: Path; cause: LossCause }[]
  /** What a person must decide. */
  decisions: { path: Path; message: string }[]
  /** What the target's schema refuses in the result. */
  refusals: { path: Path; message: string }[]
  /** Where the old version's default is written out, at the paths of the result. */
  keptDefaults: Path[]
  /** Why it cannot be converted at all. */
  error?: string
  trace: (path: Path) => Path | undefined
  /** Values that came here from other inputs, by their index. */
  imports: { object: number; from: Path; to: Path }[]
}

/**
 * Plans the conversion of manifests. They get no remainder, and only the defaults that would change, because people read them.
 * `files` names each object's file, to tell apart objects with the same name.
 */
export function planFiles(
  objects: readonly KubeObject[],
  routes: Routes,
  files: readonly string[] = [],
): (FilePlan | undefined)[] {
  const destinations = objects.map((object) => routes.destinationOf(object))
  const { moves, questions } = planHandOvers(objects, destinations, files)

  const movedOut = new Map(moves.map((move) => [move.source, move.from]))
  const plans = objects.map((object, index) => {
    const route = routes.of(object)
    const from = movedOut.get(index)
    return route && planWhole(from ? setIn(object, from, undefined) : object, route)
  })
  for (const { source, ...question } of questions) plans[source]?.decisions.push(question)
  for (const { source, from, target, to: path, value } of moves) {
    const route = destinations[target] ?? (destinations[source] as Route)
    const plan = (plans[target] ??= unchanged(objects[target] as KubeObject, route))
    plan.after = setIn(plan.after, path, value)
    plan.imports.push({ object: source, from, to: path })
  }
  // Only now are the results whole: a required field may have come from another object.
  return plans.map((plan, index) =>
    plan && destinations[index] ? validated(objects[index] as KubeObject, plan) : plan,
  )
}

/** Plans one manifest by itself, so that no value moves to or from another. */
export function planObject(object: KubeObject, route: Route): FilePlan {
  return validated(object, planWhole(object, route))
}

/** A default in a patch would overwrite the value of the object that it is for. */
function planWhole(object: KubeObject, route: Route): FilePlan {
  const plan = planSteps(object, route)
  const isPatch = plan.keptDefaults.length > 0 && lacksRequired(object, route)
  return isPatch ? planSteps(object, { ...route, keepsDefaults: false }) : plan
}

export function validated(before: KubeObject, plan: FilePlan, isPatch = false): FilePlan {
  return plan.error ? plan : { ...plan, refusals: findRefusals(before, plan.after, plan.route, isPatch) }
}

function unchanged(after: KubeObject, route: Route): FilePlan {
  return { route, after, lost: [], decisions: [], refusals: [], keptDefaults: [], imports: [], trace: (path) => path }
}

/** A plan whose result is not validated. `narrow` takes out what the target's schema cannot hold. */
export function planSteps(
  given: KubeObject,
  route: Route,
  narrow: (object: KubeObject, schema: Schema) => KubeObject = prune,
): FilePlan {
  const { converter, version, schemas } = route
  const object = { ...given, metadata: (given.metadata as KubeObject['metadata'] | undefined) ?? {} }
  const decisions: FilePlan['decisions'] = []
  const implied: Path[] = []
  const file = {
    ask: (path: string, message: string): void => void decisions.push({ path: parsePath(path), message }),
    implied: (path: string): void => void implied.push(parsePath(path)),
  }
  try {
    // Types are not checked: in a file, `${REPLICAS}` is text where an integer will be.
    const { converted, losses, trace } = roundTrip(converter, object, version, { schemas, file, narrow })
    const causeOf = ({ path, isMissing }: Loss): LossCause => {
      if (!isMissing) return 'other-value'
      // A function may drop a field without saying so.
      const place = converter.hasFunctions(versionOf(object.apiVersion), version) ? undefined : trace(path)
      const target = schemas.get(version)
      return place && (!target || declaredIn(target)(place)) ? 'no-form' : 'no-place'
    }
    const lost = losses
      .filter(({ path }) => !implied.some((prefix) => startsWith(path, prefix)))
      .map((loss) => ({ path: loss.path, cause: causeOf(loss) }))
    const kept = route.keepsDefaults ? withOldDefaults(object, converted, route) : { after: converted, paths: [] }
    const after = { ...(given.metadata ? kept.after : setIn(kept.after, ['metadata'], undefined)), ...route.to }
    return { route, after, lost, decisions, refusals: [], keptDefaults: kept.paths, imports: [], trace }
  } catch (error) {
    return { ...unchanged(given, route), error: messageOf(error) }
  }
}
