import { howToSuspend } from '../cluster/installers/installers.js'
import { advice, crdshift, renderAdvice, type Advice } from '../core/findings/command.js'
import { finding } from '../core/findings/finding.js'
import { describeGaps } from '../core/findings/gaps.js'
import { Stopped } from '../core/findings/stopped.js'
import { judge, judgeAt } from '../core/findings/verdict.js'
import { isPaused } from '../core/record/pause.js'
import { workInProgress } from '../core/record/record.js'
import { ApiError } from '../kube/errors.js'
import { crdsOf } from '../kube/resource.js'
import type { Batch, Goal, Work } from './goal.js'
import { Overwritten, TakenOver } from './holder.js'
import { compareWithBackup, migrationOf } from './passes.js'
import { putBack } from './put-back.js'
import type { Run } from './run.js'
import type { PlanResult, Ran } from './types.js'
import { endWatches } from './watch.js'

/** Leaves the CRDs as well as it can, and says what the user should do. */
export async function stop(
  run: Run,
  goal: Goal,
  batch: Batch,
  works: Work[],
  error: unknown,
): Promise<{ message: string; next: string[] }> {
  run.signal?.throwIfAborted()
  await endWatches(run)
  const isOurs = !(error instanceof TakenOver)
  const isUntouched = works.every(({ name, found }) => run.holder.lastKnown(name) === found)
  const isPausing = works.some(({ name, found }) => isPaused(run.holder.lastKnown(name) ?? found))
  // What a job's own step has done stays, unless a pause has followed.
  const mayUndo = batch.first ? isPausing : isUntouched || !batch.keepsPrepared
  const isUndone = isOurs && run.isUndoable && mayUndo && (await putBack(run, works))
  if (!(error instanceof Stopped || error instanceof ApiError)) throw error

  const next: Advice[] = error instanceof Stopped ? [...error.next] : []
  if (error instanceof Overwritten) next.push(await howToSuspend(run.client, error.crd.metadata, run.signal))
  for (const work of isUndone ? [] : works) {
    const { name, converter, rewrites } = work
    const crd = await crdsOf(run.client, { signal: run.signal })
      .get({ name })
      .catch(() => undefined)
    if (!crd) continue
    // Other clients' writes may have destroyed values since the switch. The user may not run this again, so say so now.
    if (isOurs && rewrites && !run.isUndoable && !converter.convert)
      await compareWithBackup(run, work, crd).catch(() => undefined)
    if (isOurs || !workInProgress(crd)) next.push(...(converter.describeStop?.(run, crd) ?? []))
  }
  const undone = goal.batches.length > 1 || run.manner.repairsAll ? works.map(({ name }) => name).join() : 'Every CRD'
  const backup = run.backup.isUsed ? run.backup.folder : works.flatMap(({ name }) => run.recordOf(name).backups).at(-1)
  const state = isUndone ? [`${undone} is as it was, and no object was changed.`] : await goal.ifStopped(backup)
  return {
    message: error.message,
    next: [...next, ...(isOurs ? state : [advice`"${crdshift('status')}" shows what is left to do.`])].map((each) =>
      renderAdvice(each, run.client),
    ),
  }
}

/** Adds what a batch did and left to the result. */
export function report(result: Ran, run: Run, works: Work[], stopped: PlanResult['stopped']): void {
  const { todo, unsearched, gaps, copies } = run.leftovers
  const unrepaired = run.leftovers.unrepaired.filter(({ code }) => !run.manner.moot.includes(code))
  // The run searches those again once it has made them readable, or else says that it could not.
  const unseen = [...unsearched.values()]
    .flat()
    .filter(({ isStranded, place }) => !(isStranded && run.kinds.includes(place)))
  for (const work of works) {
    const migration = migrationOf(run, work)
    const { ok, acceptedLosses, deleted, droppedDefaults } = migration
    if (work.storedVersions || !ok || acceptedLosses.length + deleted.length + droppedDefaults.length > 0)
      result.migrations.push(migration)
    if (run.ledger.baseline.of(work.name).size > 0) result.ledger.push(run.ledger.balanceOf(work.name))
  }
  result.todo.push(
    ...todo,
    ...describeGaps([...unseen, ...gaps]),
    ...(stopped && result.stopped ? [`${stopped.message}.`, ...stopped.next] : []),
    ...new Set(unrepaired.map(({ next }) => renderAdvice(next, run.client))),
  )
  const left = [...unrepaired, ...copies]
  // A rescue is there to repair them, so for it even a warning means that the job is not done.
  result.open.push(...(run.manner.repairsAll ? judgeAt('warning', left) : judge(left, run.consent)).open)
  if (stopped) result.open.push(finding('stopped', { reason: stopped.message }))
  result.stopped ??= stopped
}
