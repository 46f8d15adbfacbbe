import { describePause } from '../core/findings/sentences/pause.js'
import type { Phase } from '../core/record/record.js'
import type { Batch, Change } from './goal.js'
import { narrows } from './route.js'
import type { PlanStep } from './types.js'

/** One phase, for the CRDs that need it. */
export interface Step extends PlanStep {
  action: Phase
}

/** A modest control plane, for the estimate of a pause. Each object takes two writes. */
const OBJECTS_PER_SECOND = 75
const FIXED_SECONDS = 3

/**
 * The steps of all batches, in their order. Those that make objects readable come before any version goes, since only then can
 * those objects' `ownerReferences` be moved off it.
 */
export function turnsOf(batches: readonly Batch[]): { batch: Batch; step: PlanStep }[] {
  const turns = batches.flatMap((batch) => {
    const own = (batch.first ?? []).map(({ action, summary, stage, changes, crds }) => ({
      action,
      summary,
      ...(stage && { stage }),
      crds: crds ?? changes.map(({ name }) => name),
    }))
    return [...own, ...planBatch(batch)].map((step, index) => {
      return { batch, step, isEarly: batch.keepsPrepared && (index < own.length || step.action === 'prepare') }
    })
  })
  return [...turns.filter(({ isEarly }) => isEarly), ...turns.filter(({ isEarly }) => !isEarly)]
}

/** The phases that a batch takes. Each does what is still missing, so a plan made after a crash needs no list of what was done. */
export function planBatch({ changes, fresh, settleMs }: Batch): Step[] {
  const namesOf = (some: Change[]): string[] => some.map(({ name }) => name)
  const created = fresh.map(({ metadata }) => metadata.name ?? '')
  const rewriting = changes.filter(({ rewrites }) => rewrites)
  const switching = rewriting.filter(({ writesCrd }) => writesCrd)
  const writing = changes.filter(({ writesCrd }) => writesCrd)
  const retiring = changes.filter(
    ({ rewrites, movesOwners, writesCrd, route }) => rewrites || movesOwners || (writesCrd && narrows(route)),
  )
  const steps: Step[] = [
    {
      action: 'prepare',
      stage: 'back up and prove',
      summary: 'back up the CRDs and their objects, and prove that the target holds every object',
      crds: namesOf(changes.filter(({ writesCrd, rewrites }) => writesCrd || rewrites)),
    },
    { action: 'switch', ...describeSwitch(switching, settleMs), crds: namesOf(switching) },
    {
      action: 'rewrite',
      stage: 'migrate the objects',
      summary: 'rewrite the objects, move their managedFields, and trim storedVersions',
      crds: namesOf(rewriting),
    },
    {
      action: 'retire',
      stage: 'apply the new CRDs',
      summary: 'move references off the versions that go, stop serving those, and look at every object again',
      crds: namesOf(retiring),
    },
    {
      action: 'apply',
      stage: 'apply the new CRDs',
      summary: 'save the values that are given up, and write the target',
      crds: [...namesOf(writing), ...created],
    },
    {
      action: 'audit',
      stage: 'audit and finish',
      summary: changes.some(({ convertsCopies, writesCrd }) => convertsCopies && !writesCrd)
        ? 'convert the copies that Helm and kubectl keep, and audit the result'
        : 'audit the result',
      crds: [...namesOf(changes), ...created],
    },
  ]
  return steps.filter(({ crds }) => crds.length > 0)
}

/** A pause is a stage of its own, in its own words, since it stops clients. */
function describeSwitch(changes: Change[], settleMs: number): Pick<Step, 'summary' | 'stage'> {
  const pausing = changes.filter(({ converter, route }) => converter.specs.pause?.(route.live, ''))
  if (pausing.length === 0)
    return {
      summary: 'make a bridge that has the old and the new versions, and stores the new',
      stage: 'migrate the objects',
    }
  const objects = pausing.reduce((sum, { listed }) => sum + (listed?.size ?? Number.NaN), 0)
  const seconds = settleMs / 1000 + FIXED_SECONDS + objects / OBJECTS_PER_SECOND
  const kinds = changes.length > 1 ? pausing.map(({ route }) => route.live.spec.names.kind).join(', ') : 'the kind'
  return { summary: describePause(kinds, seconds || undefined) }
}
