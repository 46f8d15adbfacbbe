import pMap from 'p-map'
import { probeConversion } from '../cluster/rewriting/probe.js'
import { isServedBy, servedVersions, storedVersions, usesWebhook, type Crd } from '../core/object/crd.js'
import { isPaused } from '../core/record/pause.js'
import { holderOf, workInProgress, type Before, type Phase, type RunRecord } from '../core/record/record.js'
import { isUnreachable } from '../kube/errors.js'
import { waitFor } from '../kube/wait.js'
import type { Stage } from './converters/converter.js'
import type { Change } from './goal.js'
import type { CrdChange } from './holder.js'
import { moveOwners, outwaitCollector, requireSearched, servedThroughout } from './references.js'
import { isHeld, withRemoved } from './removed-versions.js'
import type { Run } from './run.js'

const PHASE_OF: Record<Stage, Phase> = {
  takeOver: 'prepare',
  prepare: 'prepare',
  pause: 'switch',
  switch: 'switch',
  resume: 'rewrite',
}

/** These keep a record far below the limit on annotations. */
const MOST_PATHS_RECORDED = 200
const MOST_BACKUPS_RECORDED = 20

/**
 * Gives each CRD the spec that its converter needs at this stage. `ownerReferences` first move off any version that this
 * stops serving. Returns the changes whose converters had a spec.
 */
export async function reshape<T extends Change>(run: Run, changes: readonly T[], stage: Stage): Promise<T[]> {
  const all = await pMap(
    changes.filter(({ converter }) => converter.specs[stage]),
    async (change) => {
      const crd = await run.holder.read(change.name)
      const whole = stage === 'prepare' || stage === 'pause' ? withRemoved(crd, run.recordOf(change.name)) : crd
      const spec = change.converter.specs[stage]?.(whole, run.id)
      // The hold has to be written over, even by a spec that leaves the webhook to others.
      const conversion = spec?.conversion ?? (isHeld(crd) ? whole.spec.conversion : undefined)
      return spec ? [{ change, crd, spec: { ...spec, conversion }, stored: storedVersions(whole) }] : []
    },
    { concurrency: 4 },
  )
  const writes = all.flat()
  const unserving = writes.filter(({ crd, spec }) =>
    servedVersions(crd).some(({ name }) => !isServedBy({ spec }, name)),
  )
  // A kill must leave a record that says where the references have gone.
  for (const { change } of unserving) if (!isHolding(run, change)) await hold(run, change, PHASE_OF[stage], {})
  await moveOwners(
    run,
    unserving.map(({ crd, spec }) => ({ ...crd, spec: servedThroughout(crd, spec) })),
  )

  for (const { change, crd } of stage === 'pause' ? writes : []) if (!isPaused(crd)) requireSearched(run, change.name)

  for (const { change, crd, spec, stored } of writes) {
    const record = run.recordOf(change.name)
    if (stage === 'switch') {
      run.isUndoable = false
      record.before = undefined
      record.needsBackups ||= !change.converter.isLossless({
        spec: { ...spec, conversion: spec.conversion ?? crd.spec.conversion },
      })
    }
    const written = await hold(run, change, PHASE_OF[stage], { spec })
    // Once a version is listed, the API server itself refuses to remove it.
    if (stored.some((version) => !storedVersions(written).includes(version)))
      await run.holder.setStoredVersions(change.name, [...new Set([...stored, ...storedVersions(written)])])
    if (usesWebhook(crd) && !usesWebhook(written)) await untilWebhookIsGone(run, written)
    if (record.added.some((each) => isServedBy(crd, each) && !isServedBy(written, each)))
      await outwaitCollector(run, change.name)
  }
  return writes.map(({ change }) => change)
}

/**
 * Writes a CRD with the record of this run. Every write has the target's labels and annotations, since a CA injector goes by
 * those, and so may a policy that forbids older releases.
 */
export function hold(run: Run, change: Change, phase: Phase, { spec, annotations }: CrdChange): Promise<Crd> {
  const { name, route, found } = change
  const { labels } = route.target.metadata
  const record = run.recordOf(name)
  const metadata = { labels, annotations: { ...route.target.metadata.annotations, ...annotations } }
  if (run.holder.lastKnown(name) === found && !workInProgress(found) && phase !== 'apply') {
    record.origin = beforeOf(found, metadata)
    if (run.isUndoable) record.before = record.origin
  }
  return run.holder.write(name, { ...metadata, spec, record: recordAt(run, name, phase) })
}

/** The record of a CRD, brought up to date for a write. */
export function recordAt({ recordOf, backup, consent }: Run, name: string, phase: Phase): RunRecord {
  const record = recordOf(name)
  const backups = [...new Set([...record.backups, ...(backup.isUsed ? [backup.folder] : [])])]
  const giveUp = consent.list().slice(0, MOST_PATHS_RECORDED)
  return Object.assign(record, { phase, giveUp, backups: backups.slice(0, MOST_BACKUPS_RECORDED) })
}

export function isHolding({ id, holder, manner }: Run, { name }: Pick<Change, 'name'>): boolean {
  const crd = holder.lastKnown(name)
  return crd !== undefined && holderOf(crd, manner.job) === id
}

/** The server goes on calling a CRD's earlier webhook for a moment. */
async function untilWebhookIsGone({ client, signal }: Run, crd: Crd): Promise<void> {
  const isOver = async (): Promise<boolean> => !isUnreachable(await probeConversion(client, crd, signal))
  await waitFor(isOver, { timeoutMs: 15_000, intervalMs: 50, signal })
}

/** What to record of a CRD before its first write, which sets these annotations and labels. */
function beforeOf({ spec, metadata }: Crd, change: Pick<CrdChange, 'annotations' | 'labels'>): Before {
  const overwritten = (key: 'annotations' | 'labels'): Record<string, string | null> =>
    Object.fromEntries(
      Object.entries(change[key] ?? {}).flatMap(([name, value]) =>
        metadata[key]?.[name] === value ? [] : [[name, metadata[key]?.[name] ?? null]],
      ),
    )
  const served = Object.fromEntries(spec.versions.map((version) => [version.name, version.served]))
  return { served, conversion: spec.conversion, annotations: overwritten('annotations'), labels: overwritten('labels') }
}
