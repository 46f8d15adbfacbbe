import { hasVersion, type Crd, type CrdManifest } from '../../core/object/crd.js'
import { setIn } from '../../core/object/edit.js'
import { CrdshiftError } from '../../core/object/errors.js'
import { equal } from '../../core/object/json.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import { RECORD_ANNOTATIONS } from '../../core/record/record.js'
import type { Client } from '../../kube/client.js'
import { explainForbidden, ignoreGone } from '../../kube/errors.js'
import { clusterIdentity } from '../../kube/identity.js'
import { crdsOf } from '../../kube/resource.js'
import type { SavedRun } from '../../run/backup/read.js'
import { asItWas } from '../../run/put-back.js'
import type { PlanOptions } from '../../run/types.js'
import { earlierRestore, type Restored } from './finished.js'
import { recreatedAt } from './recreated.js'
import type { Runs } from './runs.js'

/** One CRD of the backups. */
export interface SavedCrd {
  name: string
  uid: string | undefined
  /** As it was before the first run. */
  old: CrdManifest
  /** That was worked out from a later run's backup. */
  isRebuilt: boolean
  /** Those that saved it, the first first. */
  runs: SavedRun[]
  /** The last of them that found it as it was before the first. Its objects are newer than the earlier runs'. */
  start: number
  /** `serve` converted it, and `old` lacks that webhook. */
  hadServe: boolean
  /** Undefined if it has been deleted. */
  live: Crd | undefined
  /** It has been deleted since, and its objects with it, even if it has been installed again. */
  isReplaced: boolean
  /** Present if it was, and a restore has since created them again. */
  recreatedAt: number | undefined
  restored: Restored | undefined
}

/** Finds each CRD of the backups in the cluster. It throws if they are of another cluster. */
export async function findSavedCrds(
  client: Client,
  runs: Runs,
  { packs, dryRun, accept = [], signal }: WithPackSet<Pick<PlanOptions, 'dryRun' | 'accept' | 'signal'>>,
): Promise<SavedCrd[]> {
  const created = createdBy(runs)
  const found = new Map<string, SavedCrd>()
  for (const run of runs) {
    for (const [name, saved] of run.crds) {
      if (found.has(name) || created.includes(name)) continue
      const live = await crdsOf(client, { signal }).get({ name }).catch(ignoreGone).catch(explainForbidden)
      const { uid } = saved.metadata
      const own = runs.filter(({ crds }) => crds.has(name))
      const start = own.findLastIndex(({ crds }) => equal(crds.get(name)?.spec.versions, saved.spec.versions))
      const backAt = live && recreatedAt(live, uid)
      const isReplaced = !live || ((uid ?? live.metadata.uid) !== live.metadata.uid && !backAt)
      const { old, isRebuilt } = beforeFirstRun(run, saved, runs)
      found.set(name, {
        name,
        uid,
        old,
        isRebuilt,
        runs: own,
        start,
        hadServe: run.summary?.found?.[name]?.hadServe === true,
        live,
        isReplaced,
        recreatedAt: backAt,
        restored: live && (await earlierRestore({ runs: own, old }, live, { packs, dryRun })),
      })
    }
  }
  const crds = [...found.values()]
  await requireSameCluster(client, runs[0], crds, { accept, signal })
  return crds
}

async function requireSameCluster(
  client: Client,
  { folder, summary }: SavedRun,
  crds: readonly SavedCrd[],
  { accept = [], signal }: Pick<PlanOptions, 'accept' | 'signal'>,
): Promise<void> {
  const saved = summary?.cluster?.uid
  const present = saved && (await clusterIdentity(client, signal)).uid
  if (saved === present && present) return
  if (present) throw new CrdshiftError(`${folder} is a backup of another cluster. Check --context.`)
  const replaced = crds.find(({ isReplaced }) => isReplaced)
  const isShown = crds.some(({ uid, isReplaced }) => uid && !isReplaced)
  if (replaced && !isShown && !accept.includes('unknown-cluster'))
    throw new CrdshiftError(
      `${folder} is a backup of another cluster, or ${replaced.name} has been deleted since: this cluster ${replaced.live ? 'has another CRD of that name' : 'does not have it'}. Check --context. If this is the cluster, add --accept unknown-cluster.`,
    )
}

/** Without the first run's backup, the bridge that a later run found has to show the CRD. */
function beforeFirstRun(
  { folder, summary }: SavedRun,
  saved: CrdManifest,
  runs: Runs,
): Pick<SavedCrd, 'old' | 'isRebuilt'> {
  const name = saved.metadata.name ?? ''
  const unfinished = summary?.earlier.length ? summary.found?.[name]?.unfinished : undefined
  if (!unfinished) return { old: withoutTraces(saved), isRebuilt: false }
  const { from = '', before } = unfinished
  if (!before || !hasVersion(saved, from))
    throw new CrdshiftError(
      `${folder} does not show what ${name} was before its upgrade. Get the backup ${runs[0].summary?.earlier[0]}, or run "crdshift upgrade" with the old CRDs.`,
    )
  const crd = asItWas(saved as Crd, before)
  const versions = crd.spec.versions.map((version) => ({ ...version, storage: version.name === from }))
  return { old: withoutTraces({ ...crd, spec: { ...crd.spec, versions } }), isRebuilt: true }
}

/** Without what the server or a run has added. */
export function withoutTraces({ apiVersion, kind, metadata, spec }: CrdManifest): CrdManifest {
  const { name, labels } = metadata
  const annotations = setIn(metadata.annotations, [RECORD_ANNOTATIONS.upgrade], undefined)
  return { apiVersion, kind, metadata: { name, ...(labels && { labels }), ...(annotations && { annotations }) }, spec }
}

/** The names of the CRDs that an upgrade created. */
export function createdBy(runs: readonly SavedRun[]): string[] {
  const targets = runs.flatMap(({ summary }) => summary?.targets ?? [])
  return [...new Set(targets.filter(({ isNew }) => isNew).map(({ name }) => name))]
}
