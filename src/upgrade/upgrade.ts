import { join } from 'node:path'
import { checkCrds, type CheckOptions, type CheckProgress } from '../check/check.js'
import { reportOf, type CheckReport } from '../check/report.js'
import type { Client } from '../kube/client.js'
import { shellWord } from '../object/text.js'
import type { WithPackSet } from '../pack/pack-set.js'
import { carryOut, type Proposal } from '../plan/carry-out.js'
import type { PlanEvent, PlanOptions, PlanResult } from '../plan/types.js'
import { workInProgress } from '../record/record.js'
import { todoFor } from '../report/todo.js'
import { tryCrds } from './dry-run.js'
import { planUpgrade } from './plan.js'

export interface UpgradeOptions extends PlanOptions, Pick<CheckOptions, 'crds'> {}

/** Later releases may add types. */
export type UpgradeEvent =
  | CheckProgress
  | { type: 'checked'; report: CheckReport; isBlocked: boolean }
  | PlanEvent
  | { type: 'finished'; result: UpgradeResult }

export interface UpgradeResult extends PlanResult {
  check: CheckReport
}

export async function* runUpgrade(
  client: Client,
  options: WithPackSet<UpgradeOptions>,
): AsyncGenerator<UpgradeEvent, void> {
  const checked = yield* checkCrds(client, options)
  const upToDate =
    reportOf(checked).upgrade === 'blocked' ? new Set<string>() : await tryCrds(client, checked, options.signal)
  const report = reportOf(checked)
  const isBlocked = report.upgrade === 'blocked' || (report.upgrade === 'needs-allow-loss' && !options.allowLoss)
  yield { type: 'checked', report, isBlocked }

  const isResumed = checked.some(({ route }) => route && workInProgress(route.live))
  const proposal: Proposal = {
    plans: isBlocked ? [] : [planUpgrade(checked, upToDate, options.settleMs)],
    ifStopped: (backup) => [
      'Every object is still readable. To go on, deal with the cause and run the same command.',
      `To go back: crdshift upgrade -f ${isResumed || !backup ? 'OLD_CRDS' : shellWord(join(backup, 'crds.yaml'))}`,
    ],
  }
  const result = yield* carryOut(client, proposal, options)
  if (result.ok && result.plan.length > 0 && !result.dryRun) {
    const todo = checked.flatMap(({ name, findings }) => findings.list().flatMap((group) => todoFor(name, group)))
    result.todo.unshift(...new Set(todo))
  }
  yield { type: 'finished', result: { ...result, ok: result.ok && !isBlocked, check: report } }
}
