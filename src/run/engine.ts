import { randomBytes } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { finding, type Weighed } from '../core/findings/finding.js'
import { judge } from '../core/findings/verdict.js'
import type { CrdManifest } from '../core/object/crd.js'
import { CrdshiftError } from '../core/object/errors.js'
import type { WithPackSet } from '../core/pack/pack-set.js'
import { emptyRecord, recordOf, type Phase, type RunRecord } from '../core/record/record.js'
import { requirePermissions } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { clusterIdentity } from '../kube/identity.js'
import { Backup } from './backup/backup.js'
import { report, stop } from './ending.js'
import { changesOf, type Batch, type Goal, type Work } from './goal.js'
import { CrdHolder, TakenOver } from './holder.js'
import { Ledger } from './ledger/ledger.js'
import { permissionsFor } from './permissions.js'
import { apply } from './phases/apply.js'
import { audit } from './phases/audit.js'
import { prepare } from './phases/prepare.js'
import { retire } from './phases/retire.js'
import { rewriteObjects } from './phases/rewrite.js'
import { switchStorage } from './phases/switch.js'
import { turnsOf } from './plan.js'
import type { Run } from './run.js'
import { recordedPacks, summaryOf } from './summary.js'
import type { PlanEvent, PlanOptions, PlanResult, PlanStep, Ran } from './types.js'
import { endWatches } from './watch.js'

type PhaseOf = (run: Run, works: Work[], fresh: CrdManifest[]) => AsyncGenerator<PlanEvent> | Promise<void>

const PHASE: Record<Phase, PhaseOf> = { prepare, switch: switchStorage, rewrite: rewriteObjects, retire, apply, audit }

/** A batch under way. */
interface BatchRun {
  batch: Batch
  works: Work[]
  run: Run
  stopped: PlanResult['stopped']
}

const MOST_RECLAIMS = 3
/** The garbage collector reads discovery anew every 30 seconds. */
const COLLECTOR_LAG_MS = 35_000

/** Whether the check's findings let a plan be made. Errors that the user can still be asked about do. */
export function mayPlan(
  { findings, consent }: Pick<Goal, 'findings' | 'consent'>,
  options: Pick<PlanOptions, 'confirmErrors'>,
): boolean {
  const { verdict } = judge(findings, consent)
  return verdict === 'safe' || (verdict === 'needs-accept' && options.confirmErrors !== undefined)
}

/** Checks the permissions for a goal, asks, and takes its CRDs through the phases. */
export async function* carryOut(
  client: Client,
  goal: Goal,
  options: WithPackSet<PlanOptions>,
): AsyncGenerator<PlanEvent, Ran> {
  const { signal, confirm = (): boolean => true, confirmErrors, dryRun = false } = options
  const isPlanned = mayPlan(goal, options)
  const turns = turnsOf(goal.batches)
  const plan = isPlanned ? turns.map(({ step }) => step) : []
  if (isPlanned) await requirePermissions(client, permissionsFor(goal), signal)
  yield { type: 'planned', plan }

  const { open } = judge(goal.findings, goal.consent)
  const result = { ...emptyResult(dryRun), plan }
  if (plan.length === 0 || dryRun) return { ...result, open }
  const codes = [...new Set(open.map(({ code }) => code))]
  if ((await (open.length > 0 ? confirmErrors?.(plan, codes) : confirm(plan))) !== true)
    return { ...result, open: [...open, finding('declined', {})] }
  for (const each of open) goal.consent.grant(each)

  const id = randomBytes(8).toString('hex')
  const cluster = await clusterIdentity(client, signal)
  const backup = new Backup(options.backupDir, { ...summaryOf(goal, options.packs), run: id, cluster })
  const all = goal.batches.map((batch): BatchRun => {
    const works = batch.changes.map((change): Work => ({ ...change, doomed: 0, late: new Map() }))
    return { batch, works, run: startRun({ id, client, backup }, goal, batch, options), stopped: null }
  })
  try {
    for (const { batch, step } of turns) {
      const own = all.find((each) => each.batch === batch)
      if (own && !own.stopped) own.stopped = yield* takeStep(own, goal, step)
    }
  } finally {
    for (const { run } of all) await endWatches(run)
  }
  for (const { run, works, stopped } of all) report(result, run, works, stopped)
  const deleted = all.flatMap(({ run }) => run.ledger.deletedUids())
  await backup.close({ isAccounted: !result.stopped && !goal.consent.accepts('unaudited'), deleted })
  return { ...result, backup: backup.isUsed ? backup.folder : null }
}

export function emptyResult(dryRun: boolean): Ran {
  return { open: [], dryRun, plan: [], stopped: null, migrations: [], ledger: [], todo: [], backup: null }
}

/** A job's result, once it has added what it has left undone itself. */
export function concluded<T extends Ran>(
  { open, ...result }: T,
  ...more: Weighed[]
): Omit<T, 'open'> & { ok: boolean } {
  return { ok: judge([...open, ...more]).ok, ...result }
}

function startRun(
  { id, client, backup }: Pick<Run, 'id' | 'client' | 'backup'>,
  goal: Goal,
  batch: Batch,
  options: WithPackSet<PlanOptions>,
): Run {
  const { manner, consent } = goal
  const { packs, allowLoss = false } = options
  // Every request in flight listens to the signal.
  const signal = options.signal && AbortSignal.any([options.signal])
  if (signal) setMaxListeners(0, signal)
  // A rerun is given these codes. A pack that changes once more has to be accepted anew.
  const accepted = goal.findings.filter(({ effect, code }) => effect === 'needs-accept' && code !== 'changed-pack')
  const accept = [...new Set(accepted.map(({ code }) => code))]
  const shared = { id, allowLoss, accept, packs: recordedPacks(packs), ...goal.record }
  const records = new Map<string, RunRecord>()
  for (const { name, found, isResumed, converter, record } of changesOf(batch)) {
    const earlier = isResumed ? recordOf(found, manner.job) : emptyRecord()
    records.set(name, { ...earlier, ...shared, converter: converter.name, ...converter.record, ...record })
  }
  for (const { metadata } of batch.fresh) records.set(metadata.name ?? '', { ...emptyRecord(), ...shared })
  return {
    id,
    client,
    packs,
    manner,
    backup,
    consent,
    signal,
    bundle: batch.bundle,
    settleMs: batch.settleMs,
    collectorLagMs: Math.min(options.settleMs ?? Infinity, COLLECTOR_LAG_MS),
    allowsProvedLosses: allowLoss && batch.isPlannedByProof === true,
    kinds: goal.batches.flatMap(changesOf).map(({ name }) => name),
    confirmLoss: consent.accepts('unseen-loss') ? (): boolean => true : options.confirmLoss,
    holder: new CrdHolder(
      client,
      changesOf(batch).map(({ found }) => found),
      { signal },
      manner.job,
    ),
    ledger: new Ledger({ client, packs, backup, consent, signal }),
    recordOf: (name) => records.get(name) ?? emptyRecord(),
    isUndoable: true,
    leftovers: { todo: new Set(), unrepaired: [], unsearched: new Map(), gaps: [], copies: [] },
    watches: [],
  }
}

/** Returns why the batch stops, if the step cannot be finished. */
async function* takeStep(
  { run, batch, works }: BatchRun,
  goal: Goal,
  step: PlanStep,
): AsyncGenerator<PlanEvent, PlanResult['stopped']> {
  yield { type: 'step', step }
  const hadBackup = run.backup.isUsed
  try {
    const own = batch.first?.find(({ action }) => action === step.action)
    const taking = works.filter(({ name }) => step.crds.includes(name))
    if (own) await own.act(run)
    else yield* takePhase(run, step.action as Phase, taking, batch.fresh)
    return null
  } catch (error) {
    return { step: step.summary, ...(await stop(run, goal, batch, works, error)) }
  } finally {
    if (run.backup.isUsed && !hadBackup) yield { type: 'backed-up', folder: run.backup.folder }
  }
}

/** A phase can be done again, and is if a converter has had to put its CRD back. */
async function* takePhase(run: Run, phase: Phase, works: Work[], fresh: CrdManifest[]): AsyncGenerator<PlanEvent> {
  for (let attempt = 0; ; attempt++) {
    try {
      const doing = PHASE[phase](run, works, fresh)
      return doing instanceof Promise ? await doing : yield* doing
    } catch (error) {
      if (!(error instanceof CrdshiftError) || error instanceof TakenOver || attempt === MOST_RECLAIMS) throw error
      let isReclaimed = false
      for (const work of works) {
        if (!(await work.converter.reclaim?.(run))) continue
        isReclaimed = true
        work.window = undefined
      }
      if (!isReclaimed) throw error
    }
  }
}
