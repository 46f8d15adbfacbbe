import { join } from 'node:path'
import pMap from 'p-map'
import { requirePermissions, type Permission } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { storageVersion } from '../object/crd.js'
import { count } from '../object/text.js'
import type { WithPackSet } from '../pack/pack-set.js'
import type { PlanOptions, PlanStep } from '../plan/types.js'
import { workInProgress } from '../record/record.js'
import { Consent } from '../report/consent.js'
import { runUpgrade, type UpgradeEvent, type UpgradeOptions, type UpgradeResult } from '../upgrade/upgrade.js'
import { savedLookups } from './lookups.js'
import { readOriginals, requireWhole } from './originals.js'
import { restoredVersion } from './round-trip.js'
import { findLater, isNamed, type Runs, type SavedRun } from './runs.js'
import { endServe } from './serve.js'
import { asManifest, findAdded, findUpgraded, type UpgradedCrd } from './upgraded.js'
import { restoreValues, surveyValues, type RestoredValues, type ValueSources } from './values.js'

export interface RestoreOptions extends PlanOptions {
  /** The backup folder of any run of the upgrade. Without `packs`, those that it names are loaded. */
  backup: string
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

/** An upgrade to the first backup's CRDs, and then the values that those have a place for again. */
export async function* runRestore(
  client: Client,
  runs: Runs,
  options: WithPackSet<RestoreOptions>,
): AsyncGenerator<RestoreEvent, void> {
  const { packs, signal, dryRun = false, confirm = (): boolean => true } = options
  const [[first], folders] = [runs, runs.map(({ folder }) => folder)]
  for (const run of runs) await requireWhole(run)
  const later = await findLater(runs, options.backupDir)
  const attempts = later.filter(({ summary }) => isNamed(first, summary?.restores ?? ''))
  const crds = await findUpgraded(client, { runs, attempts, packs, signal })
  const notes = notesOn(first, later, options)
  yield { type: 'found-backups', folders, notes }

  const sources = await readSources(client, crds, runs, options)
  await requirePermissions(client, sources.flatMap(permissionsFor), signal)

  const added = await findAdded(client, runs, signal)
  const upgrading = runUpgrade(client, {
    ...options,
    // A CRD that an unfinished upgrade has added stays as it is, but must lose the record of that run.
    crds: [...crds.map(({ old }) => old), ...added.filter(workInProgress).map(asManifest)],
    files: [join(first.folder, 'crds.yaml')],
    restores: first.folder,
    giveUp: [...(options.giveUp ?? []), ...sources.flatMap(lostInPlace)],
    confirm: (steps) => confirm([...steps, valueStep(sources)]),
  })
  let [upgrade, hasRun]: [UpgradeResult | undefined, boolean] = [undefined, false]
  for await (const event of upgrading) {
    hasRun ||= event.type === 'step'
    if (event.type === 'finished') upgrade = event.result
    else if (event.type !== 'planned') yield event
    else if (event.plan.length > 0) yield { ...event, plan: [...event.plan, valueStep(sources)] }
  }
  if (!upgrade) return
  const plan = upgrade.plan.length > 0 ? [...upgrade.plan, valueStep(sources)] : []
  const result: RestoreResult = { ...upgrade, plan, restoredFrom: folders, notes, values: [] }
  if (hasRun ? upgrade.stopped : plan.length > 0 || !upgrade.ok) return yield { type: 'finished', result }

  // If the CRDs were back already, only the objects can show whether anything is left to do.
  if (!hasRun) {
    const surveys = await pMap(sources, surveyValues, { concurrency: 1 })
    result.values = surveys.map(({ values }) => values)
    if (surveys.some(({ hasWork }) => hasWork)) plan.push(valueStep(sources))
    yield { type: 'planned', plan }
    if (plan.length > 0 && !dryRun && (await confirm(plan)) !== true)
      return yield { type: 'finished', result: { ...result, ok: false } }
  }
  result.todo.push(...(await endServe(client, crds, { signal, dryRun: dryRun || plan.length === 0 })))
  if (added.length > 0)
    result.todo.push(
      `The CRDs that the upgrade added are still there: ${added.map(({ metadata }) => metadata.name).join(', ')}`,
    )
  if (plan.length > 0 && !dryRun) {
    yield { type: 'step', step: valueStep(sources) }
    result.values = await pMap(sources, restoreValues, { concurrency: 1 })
  }
  yield {
    type: 'finished',
    result: { ...result, ok: result.ok && result.values.every(({ left }) => left.length === 0) },
  }
}

/** Reads all that the backups have of the objects, so that a damaged one is found before anything is changed. */
function readSources(
  client: Client,
  crds: UpgradedCrd[],
  runs: Runs,
  { packs, giveUp, signal }: WithPackSet<RestoreOptions>,
): Promise<ValueSources[]> {
  const summaries = runs.flatMap(({ summary }) => summary ?? [])
  const lostPaths =
    summaries.length === runs.length ? new Consent(summaries.flatMap((each) => each.lostPaths)) : undefined
  const [find, givenUp] = [savedLookups(client, crds, runs), new Consent(giveUp)]
  return pMap(
    crds,
    async (crd) => ({
      client,
      crd,
      packs,
      signal,
      lostPaths,
      givenUp,
      originals: await readOriginals(crd, runs, find),
    }),
    { concurrency: 1 },
  )
}

function valueStep(sources: ValueSources[]): PlanStep {
  const objects = sources.flatMap(({ originals }) =>
    [...originals.values()].filter(({ states }) => states.some(({ isAffected }) => isAffected)),
  )
  const putBack = objects.length > 0 ? `put back the original values of ${count(objects.length, 'object')}, and ` : ''
  const summary = `${putBack}compare the objects with the upgrade's backup`
  return { action: 'restore-values', summary, crds: sources.map(({ crd }) => crd.name) }
}

function permissionsFor({ crd, originals }: ValueSources): Permission[] {
  const states = [...originals.values()].flatMap((original) => original.states)
  if (states.length === 0) return []
  const patch = { verb: 'patch', group: crd.old.spec.group, plural: crd.old.spec.names.plural }
  const patchesStatus = restoredVersion(crd).hasStatus && states.some(({ changesStatus }) => changesStatus)
  return patchesStatus ? [patch, { ...patch, subresource: 'status' }] : [patch]
}

/**
 * Where the storage version stayed, going back counts as a rerun of an unfinished upgrade, whose audit would stop at the
 * very values that are about to be put back.
 */
function lostInPlace({ crd: { name, old, upgraded = old }, lostPaths }: ValueSources): string[] {
  if (storageVersion(old).name !== storageVersion(upgraded).name) return []
  return lostPaths?.pathsFor(name).map((path) => `${name}:${path}`) ?? []
}

function notesOn(
  { summary, crds }: SavedRun,
  later: readonly SavedRun[],
  { packs }: WithPackSet<RestoreOptions>,
): string[] {
  if (!summary && packs.named.length === 0)
    return [
      'An earlier release wrote this backup, and it names no pack. If one converted the objects, pass it with --pack.',
    ]
  const isOfCluster = (run: SavedRun): boolean =>
    [...run.crds].some(([name, { metadata }]) => metadata.uid === crds.get(name)?.metadata.uid)
  return later
    .filter((run) => !run.summary?.restores && isOfCluster(run))
    .map(({ folder }) => `A later upgrade made the backup ${folder}. What that one lost is not put back.`)
}
