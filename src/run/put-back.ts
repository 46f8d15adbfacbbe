import { renderAdvice } from '../core/findings/command.js'
import { Stopped } from '../core/findings/stopped.js'
import type { Crd } from '../core/object/crd.js'
import { CrdshiftError } from '../core/object/errors.js'
import { isExposed, isInPause, isPaused } from '../core/record/pause.js'
import { RECORD_ANNOTATIONS, recordOf, workInProgress, type Before } from '../core/record/record.js'
import { declared } from './bridge.js'
import type { Change } from './goal.js'
import { othersEntries } from './holder.js'
import type { Run } from './run.js'

/**
 * Puts back every CRD that this job has prepared, in this run or an earlier one. False if one is past its switch, or
 * could not be put back.
 */
export async function putBack(run: Run, changes: readonly Change[]): Promise<boolean> {
  let isWhole = true
  for (const { name, found, isResumed, converter } of changes) {
    const { before, added } = recordOf(found, run.manner.job)
    // Objects may be stored in a version that an earlier run has put back, or that something else applied during its pause.
    const earlier = isResumed && before && added.length === 0 && !isExposed(found) ? asItWas(found, before) : undefined
    const now = run.holder.lastKnown(name)
    const isLeftOver = workInProgress(found) !== undefined && !earlier
    // What an earlier run has left stays, but a pause of our own must not outlast us.
    const hasPaused = now !== undefined && isPaused(now) && !isInPause(found)
    if (isLeftOver) isWhole = false
    if (now !== found && (!isLeftOver || hasPaused)) {
      try {
        await converter.beforePutBack?.(run, earlier ?? found)
        await run.holder.restore(earlier ?? found)
      } catch (error) {
        if (!(error instanceof CrdshiftError)) throw error
        run.leftovers.todo.add(
          `${name} could not be put back: ${error.message} ${error instanceof Stopped ? error.next.map((step) => renderAdvice(step, run.client)).join(' ') : ''}`.trim(),
        )
        isWhole = false
      }
    }
  }
  return isWhole
}

/** A CRD without what a run has changed of it, apart from its storage version. */
export function asItWas(crd: Crd, { served, conversion, annotations, labels }: Before): Crd {
  const restored = (now: Record<string, string> = {}, then: Record<string, string | null>): Record<string, string> =>
    Object.fromEntries(
      Object.entries({ ...now, ...then }).flatMap(([key, value]) => (value === null ? [] : [[key, value]])),
    )
  const versions = declared(crd).spec.versions.flatMap((each) =>
    each.name in served ? [{ ...each, served: served[each.name] === true }] : [],
  )
  const metadata = {
    ...crd.metadata,
    annotations: restored(crd.metadata.annotations, {
      ...annotations,
      [RECORD_ANNOTATIONS[workInProgress(crd) ?? 'upgrade']]: null,
    }),
    labels: restored(crd.metadata.labels, labels),
    managedFields: othersEntries(crd),
  }
  return { ...crd, metadata, spec: { ...crd.spec, versions, conversion } }
}
