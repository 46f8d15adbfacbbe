import fc, { type Arbitrary } from 'fast-check'
import type { Schema } from '../object/crd.js'
import type { KubeObject } from '../object/types.js'
import { finding, type Finding } from '../report/finding.js'
import { resources } from '../schema/arbitrary.js'
import { applyDefaults } from '../schema/defaults.js'
import { prune } from '../schema/prune.js'
import { validate } from '../schema/validate.js'
import type { Unchecked } from '../schema/verdict.js'
import { findUncovered, newLiterals } from './coverage.js'
import type { Direction } from './direction.js'
import { causeOf, examine } from './examine.js'
import { isAtOrUnder, placeOf } from './place.js'
import type { DirectionReport, VerifyCheck, VerifyFailure } from './report.js'

export interface Trial {
  runs: number
  seed: number
  /** Of any kind and version: those of the source version are used. */
  samples: readonly KubeObject[]
  namespaced: boolean
  /** Awaited between objects, where a caller can let other work run, or throw to stop. */
  pause?: () => Promise<void>
}

// A message that quotes the object in a way that we do not recognise would otherwise make each object a cause.
const MOST_CAUSES_PER_PLACE = 5
const MOST_SHRINK_TRIES = 1000

/** Converts samples and generated objects in one direction, and reports each distinct cause of failure once. */
export async function verifyDirection(direction: Direction, trial: Trial): Promise<DirectionReport> {
  const { converter, from, to, source, target } = direction
  const { group, kind, stricter = [] } = converter.conversion
  const apiVersion = `${group}/${from}`
  const unchecked = new Map<string, DirectionReport['unchecked'][number]>()
  const noteUnchecked = (version: string, schema: Schema, rules: Unchecked[]): void => {
    for (const { path, rule, reason } of rules) {
      const entry = { version, path: placeOf(path, schema), rule, reason }
      unchecked.set(`${version} ${entry.path} ${rule}`, entry)
    }
  }
  const isValid = (object: KubeObject): boolean => {
    const verdict = validate(object, source)
    noteUnchecked(from, source, verdict.unchecked)
    return verdict.errors.length === 0
  }

  const given = trial.samples.filter((sample) => sample.apiVersion === apiVersion && sample.kind === kind)
  const samples = given.map((sample) => applyDefaults(prune(sample, source), source)).filter(isValid)
  const namespace = trial.namespaced ? 'default' : undefined
  const arbitrary = resources({ apiVersion, kind, schema: source, namespace, samples, words: newLiterals(direction) })

  const causes = new Map<string, { first: Finding; object: KubeObject }>()
  const excused = new Map<string, number>()
  let valid = 0
  for (const object of candidates(samples, arbitrary, trial)) {
    await trial.pause?.()
    if (!isValid(object)) continue
    valid++
    const examination = examine(object, direction)
    noteUnchecked(to, target, examination.unchecked)
    for (const path of examination.excused) excused.set(path, (excused.get(path) ?? 0) + 1)
    for (const found of examination.findings) {
      const alike = [...causes.values()].filter(({ first }) => first.code === found.code && first.path === found.path)
      if (!causes.has(causeOf(found)) && alike.length < MOST_CAUSES_PER_PLACE)
        causes.set(causeOf(found), { first: found, object })
    }
  }

  const uncovered = findUncovered(direction)
  const failures = uncovered.map((path) =>
    asFailure(finding('uncovered', { version: to }, { path: placeOf(path, source) })),
  )
  const explained = uncovered.map((path) => placeOf(converter.tracePath(path, from, to) ?? path, target))
  for (const { first, object } of causes.values()) {
    if (first.code === 'pruned' && explained.some((place) => isAtOrUnder(place, first.path ?? ''))) continue
    await trial.pause?.()
    const failure = shrink(first, object, arbitrary, direction)
    // Causes that looked different can shrink to the same case.
    if (!failures.some(({ path, message }) => path === failure.path && message === failure.message))
      failures.push(failure)
  }
  if (valid === 0) failures.push(asFailure(finding('no-objects', { version: from })))

  return {
    group,
    kind,
    from,
    to,
    objects: { generated: trial.runs, samples: samples.length, invalidSamples: given.length - samples.length, valid },
    failures,
    notes: stricter
      .map(({ path, reason }) => ({ path, reason, objects: excused.get(path) ?? 0 }))
      .filter(({ objects }) => objects > 0),
    unchecked: [...unchecked.values()],
  }
}

/** Objects are made in batches, so that a long run holds few at a time. */
function* candidates(
  samples: KubeObject[],
  arbitrary: Arbitrary<KubeObject>,
  { runs, seed }: Trial,
): Generator<KubeObject> {
  yield* samples
  const BATCH = 50
  const seeds = fc.sample(fc.noBias(fc.integer()), { seed, numRuns: Math.ceil(runs / BATCH) })
  for (const [index, batchSeed] of seeds.entries())
    yield* fc.sample(arbitrary, { seed: batchSeed, numRuns: Math.min(BATCH, runs - index * BATCH) })
}

/** `fc.check` would shrink one failure, and might slide to another on the way. This holds on to the cause. */
function shrink(
  first: Finding,
  start: KubeObject,
  arbitrary: Arbitrary<KubeObject>,
  direction: Direction,
): VerifyFailure {
  let [latest, object] = [first, start]
  let smaller = arbitrary.shrink(object, undefined)
  for (let tries = 0; tries < MOST_SHRINK_TRIES; tries++) {
    const next = smaller.next()
    if (next.done) break
    const again = examine(next.value.value, direction).findings.find((each) => causeOf(each) === causeOf(first))
    if (!again) continue
    latest = again
    object = next.value.value
    smaller = arbitrary.shrink(object, undefined)
  }
  return { ...asFailure(latest), object }
}

function asFailure({ reportedAs, path, message }: Finding): VerifyFailure {
  return { check: reportedAs as VerifyCheck, path: path ?? '', message }
}
