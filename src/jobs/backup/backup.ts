import { renderAdvice } from '../../core/findings/command.js'
import { releaseOf } from '../../cluster/installers/helm/ownership.js'
import { likenessOf } from '../../cluster/references/likeness.js'
import { finding } from '../../core/findings/finding.js'
import { judge } from '../../core/findings/verdict.js'
import {
  matchesManifest,
  schemaOf,
  servedVersions,
  storedVersions,
  usesWebhook,
  versionOf,
  type Crd,
  type CrdManifest,
} from '../../core/object/crd.js'
import { groupBy } from '../../core/object/groups.js'
import { equal } from '../../core/object/json.js'
import type { KubeObject } from '../../core/object/types.js'
import { heldAgainst } from '../../core/record/resume.js'
import { keepsValues } from '../../core/schema/widen.js'
import { readCrds } from '../../files/read.js'
import type { Client } from '../../kube/client.js'
import { ApiError } from '../../kube/errors.js'
import { clusterIdentity } from '../../kube/identity.js'
import { allCrds, namedCrds } from '../../kube/resolve.js'
import { Backup } from '../../run/backup/backup.js'
import { readStored } from '../../run/proof/objects.js'
import { asFound } from '../../run/summary.js'

export interface BackupOptions {
  /** Names or globs. Default: every CRD, unless `changedBy` is given. */
  crds?: readonly string[]
  /** New CRDs, as files, folders or objects. Those of the cluster's that they would change, that Helm owns, that they move to another group, or that their groups or their Helm release no longer have, are saved too. */
  changedBy?: string | readonly (string | KubeObject)[]
  /** Where the backup folder goes. Default: `crdshift-backup`. */
  backupDir?: string
  signal?: AbortSignal
}

/** Later releases may add types. */
export type BackupEvent = { type: 'saved'; crd: SavedKind } | { type: 'finished'; result: BackupResult }

export interface SavedKind {
  name: string
  objects: number
  /** Why the backup may lack objects or values of this CRD, if it may. */
  problem: string | null
}

export interface BackupResult {
  /** No CRD has a problem. */
  ok: boolean
  /** The folder. Null if there was nothing to save. */
  backup: string | null
  crds: SavedKind[]
}

/** Saves CRDs and their objects. It only reads from the cluster. */
export async function* runBackup(client: Client, options: BackupOptions): AsyncGenerator<BackupEvent, void> {
  const { signal } = options
  const crds = await chooseCrds(client, options)
  const found = Object.fromEntries(crds.map((crd) => [crd.metadata.name, asFound(crd)]))
  const backup = new Backup(options.backupDir, { job: 'backup', found, cluster: await clusterIdentity(client, signal) })
  const saved: SavedKind[] = []
  for (const crd of crds) {
    const kind = await saveKind(client, backup, crd, signal)
    saved.push(kind)
    yield { type: 'saved', crd: kind }
  }
  const incomplete = saved.flatMap(({ name, problem }) => (problem ? [name] : []))
  await backup.close({ isAccounted: false, deleted: [], incomplete })
  yield {
    type: 'finished',
    result: {
      ok: judge(saved.flatMap(({ problem }) => (problem ? [finding('incomplete', { reason: problem })] : []))).ok,
      backup: backup.isUsed ? backup.folder : null,
      crds: saved,
    },
  }
}

async function chooseCrds(client: Client, { crds = [], changedBy, signal }: BackupOptions): Promise<Crd[]> {
  const chosen = await namedCrds(client, crds, signal)
  const all: Crd[] = []
  if (changedBy || crds.length === 0) for await (const live of allCrds(client, signal)) all.push(live)
  chosen.push(...(changedBy ? atRisk(all, await readCrds(changedBy, signal)) : all))
  return [...new Map(chosen.map((crd) => [crd.metadata.name, crd])).values()]
}

/** A CRD that the new ones drop, or move to another group, is at the greatest risk, since a tool that prunes deletes it. */
function atRisk(all: Crd[], targets: CrdManifest[]): Crd[] {
  const targetOf = ({ spec }: Crd): CrdManifest | undefined =>
    targets.find((each) => each.spec.group === spec.group && each.spec.names.plural === spec.names.plural)
  const releases = all.filter(targetOf).flatMap(({ metadata }) => releaseOf(metadata) ?? [])
  const isDropped = (live: Crd): boolean =>
    targets.some((each) => each.spec.group === live.spec.group || likenessOf(live, each, true) !== undefined) ||
    releases.some((each) => equal(each, releaseOf(live.metadata)))
  return all.filter((live) => {
    const target = targetOf(live)
    // Helm also deletes a CRD that leaves its templates for `crds/` or a hook, and a rendered file does not show that.
    return target ? !matchesManifest(live, target) || releaseOf(live.metadata) !== undefined : isDropped(live)
  })
}

async function saveKind(client: Client, backup: Backup, crd: Crd, signal: AbortSignal | undefined): Promise<SavedKind> {
  const { name } = crd.metadata
  const held = heldAgainst(crd)
  // Its spec is a bridge, which nobody should go back to.
  if (held) return { name, objects: 0, problem: `it was left out: ${held.message}. ${renderAdvice(held.next, client)}` }
  await backup.saveCrd(crd)
  const uids = new Set<string>()
  try {
    await readStored({ client, signal }, crd, async (views) => {
      for (const [version, objects] of groupBy(views, ({ apiVersion }) => versionOf(apiVersion)))
        await backup.save(
          `${name}.${version}`,
          objects.map((object) => ({ object })),
        )
      for (const { metadata } of views) uids.add(metadata.uid)
    })
    return {
      name,
      objects: uids.size,
      problem: crd.metadata.deletionTimestamp
        ? 'it is being deleted, so objects may be gone already'
        : unreadVersions(crd),
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    return { name, objects: uids.size, problem: `not every object could be read: ${error.message}` }
  }
}

/** With no webhook, a value shows only through a version that has a place for it. */
function unreadVersions(crd: Crd): string | null {
  const [shown] = servedVersions(crd)
  if (!shown) return 'it serves no version, so its objects cannot be read'
  const hidden = crd.spec.versions.filter(
    (version) =>
      !version.served &&
      storedVersions(crd).includes(version.name) &&
      !keepsValues(schemaOf(crd, version), schemaOf(crd, shown)),
  )
  return hidden.length === 0 || usesWebhook(crd)
    ? null
    : `objects may be stored in ${hidden.map(({ name }) => name).join(' and ')}, which is not served, with values that no served version shows`
}
