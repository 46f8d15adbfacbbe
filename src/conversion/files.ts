import { groupOf, versionOf, type CrdSpec } from '../object/crd.js'
import { setIn } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { parsePath, startsWith, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import type { Loss } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { converterFor, schemasFor, type Converter, type Schemas } from './converter.js'
import { planHandOvers } from './hand-over.js'
import { declaredIn } from './origin.js'
import { findRefusals } from './refusals.js'
import { roundTrip } from './round-trip.js'

/** The field has no counterpart, or it has one that gets another value, or a step finds no form for this value. */
type LossCause = 'no-place' | 'other-value' | 'no-form'

/** The result of converting one manifest. Paths refer to the object as it is in the file. */
export interface FilePlan {
  after: KubeObject
  /** Values that the result does not hold. */
  lost: { path: Path; cause: LossCause }[]
  /** What a person must decide. */
  decisions: { path: Path; message: string }[]
  /** What the target's schema refuses in the result. */
  refusals: { path: Path; message: string }[]
  /** Why it cannot be converted at all. */
  error?: string
  trace(path: Path): Path | undefined
  /** Values that came here from other inputs, by their index. */
  imports: { object: number; from: Path; to: Path }[]
}

/**
 * Plans the conversion of manifests. They get no remainder and no schema defaults, because people read them.
 * `to` is a version or `group/version`. `files` names each object's file, to tell apart objects with the same name.
 */
export function planFiles(
  objects: readonly KubeObject[],
  converters: readonly Converter[],
  to: string,
  crds: readonly { spec: CrdSpec }[],
  files: readonly string[] = [],
): (FilePlan | undefined)[] {
  const version = versionOf(to)
  const chosen = objects.map(({ apiVersion, kind }) => {
    const converter = converterFor(converters, groupOf(apiVersion), kind)
    return [groupOf(apiVersion), ''].includes(groupOf(to)) && converter?.versions.includes(version)
      ? converter
      : undefined
  })
  const schemas = new Map(
    converters.map((each) => [each, schemasFor(crds, each.conversion.group, each.conversion.kind)]),
  )
  const { moves, questions } = planHandOvers(objects, chosen, version, files)

  const movedOut = new Map(moves.map((move) => [move.source, move.from]))
  const plans = objects.map((object, index) => {
    const converter = chosen[index]
    if (!converter || versionOf(object.apiVersion) === version) return undefined
    const from = movedOut.get(index)
    return planOne(from ? setIn(object, from, undefined) : object, converter, version, schemas.get(converter))
  })
  for (const { source, ...question } of questions) plans[source]?.decisions.push(question)
  for (const { source, from, target, to: path, value } of moves) {
    const plan = (plans[target] ??= unchanged(objects[target] as KubeObject))
    plan.after = setIn(plan.after, path, value)
    plan.imports.push({ object: source, from, to: path })
  }
  // Only now are the results whole: a required field may have come from another object.
  for (const [index, plan] of plans.entries()) {
    const [converter, before] = [chosen[index], objects[index]]
    if (plan && !plan.error && converter && before)
      plan.refusals = findRefusals(before, plan.after, converter, schemas.get(converter))
  }
  return plans
}

function unchanged(after: KubeObject): FilePlan {
  return { after, lost: [], decisions: [], refusals: [], imports: [], trace: (path) => path }
}

function planOne(given: KubeObject, converter: Converter, to: string, schemas: Schemas | undefined): FilePlan {
  const object = { ...given, metadata: (given.metadata as KubeObject['metadata'] | undefined) ?? {} }
  const decisions: FilePlan['decisions'] = []
  const implied: Path[] = []
  const file = {
    ask: (path: string, message: string): void => void decisions.push({ path: parsePath(path), message }),
    implied: (path: string): void => void implied.push(parsePath(path)),
  }
  try {
    // Types are not checked: in a file, `${REPLICAS}` is text where an integer will be.
    const { converted, losses, trace } = roundTrip(converter, object, to, { schemas, file, narrow: prune })
    const causeOf = ({ path, isMissing }: Loss): LossCause => {
      if (!isMissing) return 'other-value'
      // A function may drop a field without saying so.
      const place = converter.hasFunctions(versionOf(object.apiVersion), to) ? undefined : trace(path)
      const target = schemas?.get(to)
      return place && (!target || declaredIn(target)(place)) ? 'no-form' : 'no-place'
    }
    const lost = losses
      .filter(({ path }) => !implied.some((prefix) => startsWith(path, prefix)))
      .map((loss) => ({ path: loss.path, cause: causeOf(loss) }))
    const after = given.metadata ? converted : setIn(converted, ['metadata'], undefined)
    return { after, lost, decisions, refusals: [], imports: [], trace }
  } catch (error) {
    return { ...unchanged(given), error: messageOf(error) }
  }
}
