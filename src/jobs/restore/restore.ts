import { join } from 'node:path'
import pMap from 'p-map'
import { Tally } from '../../cluster/rewriting/tally.js'
import { Consent } from '../../core/findings/consent.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import type { Intent } from '../../core/findings/findings.js'
import { judge } from '../../core/findings/verdict.js'
import type { Crd } from '../../core/object/crd.js'
import { formatRef } from '../../core/object/types.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import type { LostValues } from '../../core/record/lost-values.js'
import { workInProgress } from '../../core/record/record.js'
import { requirePermissions } from '../../kube/access.js'
import type { Client } from '../../kube/client.js'
import { crdsOf } from '../../kube/resource.js'
import { CRDS_FILE, type SavedRun } from '../../run/backup/read.js'
import { concluded, emptyResult } from '../../run/engine.js'
import { recordLosses, reviewLosses } from '../../run/ledger/lost.js'
import { giveUpFlags } from '../../run/proof/consent.js'
import type { PlanOptions, PlanStep } from '../../run/types.js'
import { reportOf } from '../check/report.js'
import type { Way } from '../upgrade/goal.js'
import { runUpgrade, type UpgradeEvent, type UpgradeOptions, type UpgradeResult } from '../upgrade/upgrade.js'
import { findDerived } from './derived.js'
import { markRestored } from './finished.js'
import { notesOn } from './notes.js'
import { lastSteps, permissionsFor, readSources } from './plan.js'
import { findDeleted, permissionsToRecreate, recreate } from './recreate.js'
import { findOthers, restoredBy, type Runs } from './runs.js'
import { requireSamePack } from './same-pack.js'
import { findSavedCrds, withoutTraces } from './saved-crds.js'
import { describeUpgrade, findAdded, requireWayBack, type UpgradedCrd } from './upgraded.js'
import { restoreValues, surveyValues, type RestoredValues, type ValueSources } from './values.js'
import { awaitsServe, awaitsWebhook, endServe, nameWebhook, targetOf } from './webhooks.js'

export interface RestoreOptions extends PlanOptions {
  /** The backup folder of any run of the upgrade. Without `packs`, it takes the backup's, unless they are code. */
  backup: string
  /** @internal */
  hasBackupsPacks?: boolean
  /** @internal */
  offered?: UpgradeOptions['offered']
}

/** Later releases may add types. */
export type RestoreEvent =
  /** The backups of the upgrade's runs, the first run's first, and what to know before going back to it. */
  | { type: 'found-backups'; folders: string[]; notes: string[] }
  | Exclude<UpgradeEvent, { type: 'finished' }>
  | { type: 'finished'; result: RestoreResult }

export interface RestoreResult extends UpgradeResult {
  /** The backups that were read, the first run's first. */
  restoredFrom: string[]
  /** What the backups could not show. */
  notes: string[]
  /** For each CRD whose objects were compared with the backups. */
  values: RestoredValues[]
}

/** An upgrade to the first backup's CRDs, and then the objects and values that those have a place for again. */
export async function* runRestore(
  client: Client,
  runs: Runs,
  options: WithPackSet<RestoreOptions>,
): AsyncGenerator<RestoreEvent, void> {
  const { packs, signal, dryRun = false, confirm = (): boolean => true } = options
  const [first] = runs
  const others = await findOthers(runs, options.backupDir)
  const attempts = others.filter((run) => restoredBy(run) === first.id)
  const saved = await findSavedCrds(client, runs, options)
  const crds = saved.flatMap((crd) => (crd.live ? describeUpgrade(crd, crd.live, attempts, packs) : []))
  for (const crd of crds) await requireWayBack(client, crd, signal)
  const found = { restoredFrom: runs.map(({ folder }) => folder), notes: notesOn(runs, others, crds, packs) }
  yield { type: 'found-backups', folders: found.restoredFrom, notes: found.notes }

  const sources = await readSources(client, crds, options)
  const deleted = await findDeleted(client, saved, signal)
  const permissions = [...sources.flatMap(permissionsFor), ...deleted.flatMap(permissionsToRecreate)]
  await requirePermissions(client, permissions, signal)
  for (const each of sources) await requireSamePack(each)

  const added = await findAdded(client, runs, signal)
  const webhooks = [...crds, ...deleted.filter(({ live }) => !live)].filter(awaitsWebhook)
  const last = lastSteps(sources, deleted, webhooks)
  const { upgrade, hasRun } = yield* upgradeBack(client, first, { sources, added, last }, options)
  const plan = upgrade.plan.length > 0 ? [...upgrade.plan, ...last] : []
  const result: RestoreResult = { ...upgrade, ...found, plan, values: [] }
  const open = upgrade.ok ? [] : [finding('incomplete', { reason: 'the way to the old CRDs has left something' })]
  const finished = (...more: Finding[]): RestoreEvent => ({
    type: 'finished',
    result: { ...result, ok: judge([...open, ...more]).ok },
  })
  if (hasRun ? upgrade.stopped : plan.length > 0 || !upgrade.ok) return yield finished()

  // If the CRDs were back already, only the objects can show whether anything is left to do.
  const kept = sources.filter(({ crd }) => !crd.isReplaced)
  if (!hasRun) {
    const surveys = await pMap(kept, surveyValues, { concurrency: 1 })
    result.values = surveys.map(({ values }) => values)
    const pending = surveys.reduce((sum, each) => sum + each.pending.length, 0)
    if (surveys.some(({ hasWork }) => hasWork) || deleted.length + webhooks.length > 0)
      plan.push(...lastSteps(sources, deleted, webhooks, pending))
    yield { type: 'planned', plan }
    if (plan.length > 0 && !dryRun && (await confirm(plan)) !== true) return yield finished(finding('declined', {}))
  }
  const isIdle = dryRun || plan.length === 0
  if (!isIdle) result.values = []
  for (const step of isIdle ? [] : plan.slice(upgrade.plan.length)) {
    yield { type: 'step', step }
    if (step.action === 'recreate') {
      const { values, todo, isWhole } = await recreate(
        { client, packs, signal, givenUp: new Consent(options.giveUp) },
        deleted,
      )
      result.values.push(...values)
      result.todo.push(...todo)
      for (const { name } of deleted.filter(awaitsServe)) {
        const reason = `${name} has only its storage version, since "crdshift serve" converted between its versions. Start serve, and run the same command again.`
        result.todo.push(reason)
        open.push(finding('incomplete', { reason }))
      }
      if (!isWhole) open.push(finding('incomplete', { reason: 'not every object was created again' }))
    } else if (step.action === 'restore-values') {
      for (const each of kept) result.values = withValues(result.values, await restoreValues(each))
    } else {
      for (const crd of webhooks) result.todo.push(await nameWebhook(client, crd, { restores: first.folder, signal }))
    }
  }
  result.todo.push(...(await endServe(client, crds, { signal, dryRun: isIdle })))
  for (const { crd } of isIdle ? [] : kept)
    if (result.values.every((each) => each.crd !== crd.name || each.left.length === 0))
      await markRestored(client, crd, packs, signal)
  const names = added.map(({ metadata }) => metadata.name)
  if (names.length > 0) result.todo.push(`The CRDs that the upgrade added are still there: ${names.join(', ')}`)
  const isBack = result.values.every(({ left }) => left.length === 0)
  const lost = isBack && !dryRun ? await reviewRecordedLosses(client, crds, runs, options) : []
  result.todo.push(...lost)
  const reasons = [...result.values.flatMap(({ left }) => left.map(({ message }) => message)), ...lost]
  yield finished(...reasons.map((reason) => finding('incomplete', { reason })))
}

/** A CRD can be there already, for objects that were created again with their owners. Those no longer count as deleted. */
function withValues(all: RestoredValues[], values: RestoredValues): RestoredValues[] {
  const { created = [], left = [] } = all.find(({ crd }) => crd === values.crd) ?? {}
  const back = new Set(created.map(formatRef))
  const deleted = values.deleted.filter((ref) => !back.has(formatRef(ref)))
  return [
    ...all.filter(({ crd }) => crd !== values.crd),
    { ...values, created, deleted, left: [...left, ...values.left] },
  ]
}

/** What the old CRD was like in itself is what the user asks for. If `serve` converted it, it was never without a webhook. */
function asBefore(name: string, sources: ValueSources[]): Intent[] {
  const hadServe = sources.some(({ crd }) => crd.name === name && crd.hadServe)
  const codes = ['subresource-changed', 'scale-unusable', 'misspelt-step', ...(hadServe ? [] : ['unconverted'])]
  return codes.map((code) => ({ code, reason: 'it was so before the upgrade' }))
}

/** Takes the CRDs that the cluster still has to the old ones. `last` are the steps that follow, for the plan. */
async function* upgradeBack(
  client: Client,
  first: SavedRun,
  { sources, added, last }: { sources: ValueSources[]; added: Crd[]; last: PlanStep[] },
  options: WithPackSet<RestoreOptions>,
): AsyncGenerator<RestoreEvent, { upgrade: UpgradeResult; hasRun: boolean }> {
  const { dryRun = false, confirm = (): boolean => true, confirmErrors } = options
  // A CRD that an unfinished upgrade has added stays as it is, but must lose the record of that run.
  const crds = [...sources.map(({ crd }) => targetOf(crd)), ...added.filter(workInProgress).map(withoutTraces)]
  let upgrade: UpgradeResult = concluded({
    ...emptyResult(dryRun),
    check: reportOf({ checked: [] }, client),
    wayBack: null,
  })
  let hasRun = false
  if (crds.length === 0) return { upgrade, hasRun }

  const derived = new Map<string, Intent[]>()
  for (const each of sources) derived.set(each.crd.name, await findDerived(each))
  const settings = {
    ...options,
    crds,
    files: [join(first.folder, CRDS_FILE)],
    pauseApi: sources.some(({ crd }) => crd.pauses),
    intended: (crd: string) => [...asBefore(crd, sources), ...(derived.get(crd) ?? [])],
    confirmErrors: confirmErrors && ((steps: PlanStep[], codes: string[]) => confirmErrors([...steps, ...last], codes)),
    confirm: (steps: PlanStep[]) => confirm([...steps, ...last]),
  }
  for await (const event of runUpgrade(client, settings, wayBackTo(first, sources, options))) {
    hasRun ||= event.type === 'step'
    if (event.type === 'finished') upgrade = event.result
    else if (event.type !== 'planned') yield event
    else if (event.plan.length > 0) yield { ...event, plan: [...event.plan, ...last] }
  }
  return { upgrade, hasRun }
}

function wayBackTo(
  { folder }: SavedRun,
  sources: ValueSources[],
  { hasBackupsPacks }: Pick<RestoreOptions, 'hasBackupsPacks'>,
): Way {
  // The upgrade moved every manager's entry to the new version, so none shows who wrote through it.
  const moot = ['old-writer', 'old-reader']
  // Owners that went with their CRD are created again afterwards, and their dependents repaired then.
  if (sources.some(({ crd }) => crd.isReplaced)) moot.push('owner-not-found')
  return {
    manner: {
      job: 'upgrade',
      repairsAll: false,
      returnsOriginals: true,
      notesOldWriters: false,
      mendsLosses: true,
      moot,
    },
    // A rerun finds those packs in the backup again.
    record: { restores: folder, ...(hasBackupsPacks && { packs: [] }) },
    // Going back is urgent, so it does not wait for a permission.
    needsHelmAccess: false,
  }
}

/** Takes the losses that these backups have made good off the CRDs. Returns a sentence for each that is left. */
async function reviewRecordedLosses(
  client: Client,
  crds: readonly UpgradedCrd[],
  runs: Runs,
  { giveUp, signal }: Pick<PlanOptions, 'giveUp' | 'signal'>,
): Promise<string[]> {
  const consent = new Consent(giveUp)
  const isRestored = ({ uid, location = '' }: LostValues): boolean =>
    !uid || runs.some(({ id }) => location.includes(id))
  const left: string[] = []
  for (const { name } of crds) {
    const crd = await crdsOf(client, { signal }).get({ name })
    const review = {
      client,
      crd,
      signal,
      tally: new Tally(false),
      accepts: (path: string) => consent.covers(name, path),
    }
    const standing = (await reviewLosses(review)).filter((lost) => !isRestored(lost))
    await recordLosses(review, standing)
    for (const lost of standing)
      left.push(
        `${name} ${formatRef(lost)}: ${finding('loss/past', { paths: lost.paths, location: lost.location }).message}. To give that up, add: ${giveUpFlags(lost.paths)}`,
      )
  }
  return left
}
