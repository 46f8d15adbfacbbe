import type { Client } from '../kube/client.js'
import { loadPacks } from '../library/load-packs.js'
import type { PlanOptions } from '../plan/types.js'
import type { RescueEvent } from '../rescue/rescue.js'
import type { RestoreEvent } from '../restore/restore.js'
import type { UpgradeEvent } from '../upgrade/upgrade.js'
import { confirm } from './confirm.js'
import { EXIT } from './exit.js'
import { clusterOf, describeCluster, type PlanFlags } from './flags.js'
import { log, print, printJson } from './output.js'
import { renderFindings, renderVerdict } from './render/check.js'
import { renderLateLosses, renderPlan, renderProblems, renderResult, renderUnchanged } from './render/plan.js'
import { withProgress } from './render/progress.js'
import { renderBackups, renderValues, renderWayBack } from './render/restore.js'

/** The options of `upgrade` and `rescue` that come from flags. */
export async function planOptions(flags: PlanFlags, signal: AbortSignal): Promise<PlanOptions> {
  const { dryRun, allowLoss, giveUp, backupDir, settle: settleMs } = flags
  const packs = await loadPacks(flags.pack ?? [])
  // `--yes` answers for the plan, and not for what the plan did not show.
  const confirmLoss: PlanOptions['confirmLoss'] = (losses) => {
    log('', ...renderLateLosses(losses))
    return confirm(false, signal)
  }
  const asks = { confirm: () => confirm(flags.yes, signal), confirmLoss: flags.yes ? undefined : confirmLoss }
  return { packs, dryRun, allowLoss, giveUp, backupDir, settleMs, signal, ...asks }
}

/** Shows an upgrade, a rescue or a restore as it goes, and sets the exit status. */
export async function followPlan(
  client: Client,
  events: AsyncIterable<UpgradeEvent | RescueEvent | RestoreEvent>,
  { output }: PlanFlags,
): Promise<void> {
  const show = output === 'json' ? log : print
  const seen = { step: false, backup: '', pause: false, restore: false }
  log(describeCluster(client))
  try {
    for await (const event of withProgress(events)) {
      if (event.type === 'found-backups') seen.restore = true
      if (event.type === 'checked' && seen.restore) show(...renderWayBack(event.report, event.isBlocked))
      else if (event.type === 'checked')
        show(...renderFindings(event.report, true), ...(event.isBlocked ? renderVerdict(event.report).slice(1) : []))
      if (event.type === 'found-backups') show(...renderBackups(event.folders, event.notes))
      if (event.type === 'diagnosed') show(...renderProblems(event.crds))
      if (event.type === 'planned') show(...renderPlan(event.plan))
      if (event.type === 'step') seen.step = true
      if (event.type === 'step' && event.step.action === 'park') seen.pause = true
      if (event.type === 'backed-up') seen.backup = event.folder
      if (event.type !== 'finished') continue
      const values = 'values' in event.result ? event.result.values.flatMap(renderValues) : []
      if (output === 'json') printJson({ cluster: clusterOf(client), ...event.result })
      else print(...(seen.step ? renderResult(event.result, values) : [...values, ...renderUnchanged(event.result)]))
      process.exitCode = event.result.ok ? EXIT.done : EXIT.needsAttention
    }
  } catch (error) {
    if (seen.backup) log(`The backup is in ${seen.backup}`)
    if (seen.pause) log('The API may still be paused. "crdshift status" says so, and how to go on or go back.')
    throw error
  }
}
