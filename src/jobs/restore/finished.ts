import { appendFile, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { schemaOf, storageVersion, type Crd, type CrdManifest } from '../../core/object/crd.js'
import { decodeText } from '../../core/object/text.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import { digestOf } from '../../core/record/copy.js'
import { holdsEverything } from '../../core/schema/compare.js'
import type { Client } from '../../kube/client.js'
import { crdsOf } from '../../kube/resource.js'
import type { SavedRun } from '../../run/backup/read.js'
import { losesNothing } from '../../run/bridge.js'

// An object that lacks a value looks the same whether the upgrade took that, or someone has removed it since the restore.

/** It lies in the backup, which every rerun needs, so that the CRD is again just what its installer wrote. */
const FILE = 'restored.txt'

type Saved = { runs: readonly SavedRun[]; old: CrdManifest }

export interface Restored {
  /** A change of the CRD, or a write through a version that holds less, may have taken a value again. */
  mayBePruned: boolean
}

/** Present if an earlier restore has put all the values of these backups back, and no upgrade has followed. */
export async function earlierRestore(
  { runs, old }: Saved,
  live: Crd,
  { packs, dryRun }: { packs: PackSet; dryRun?: boolean },
): Promise<Restored | undefined> {
  // A note that could not be taken back may be from before another upgrade, so it is opened for writing too.
  const lines = (await readFile(pathOf(runs), { flag: 'r+' }).then(decodeText, () => '')).split(/\r?\n/)
  const mark = markOf(runs, live, packs)
  const generation = lines.findLast((line) => line.startsWith(mark))?.slice(mark.length)
  if (!generation) return undefined
  const storage = storageVersion(old)
  const isBack =
    storageVersion(live).name === storage.name &&
    holdsEverything(schemaOf(old, storage), schemaOf(live, storageVersion(live)))
  if (isBack) return { mayBePruned: Number(generation) !== live.metadata.generation || !losesNothing(live) }
  // A rerun of this restore will find the CRD back, and must still put the values back.
  if (!dryRun) await note(runs, mark)
  return undefined
}

export async function markRestored(
  client: Client,
  { runs, old }: Saved,
  packs: PackSet,
  signal?: AbortSignal,
): Promise<void> {
  const live = await crdsOf(client, { signal }).get({ name: old.metadata.name ?? '' })
  await note(runs, `${markOf(runs, live, packs)} ${live.metadata.generation}`)
}

/** A backup that cannot be written can be restored all the same. */
function note(runs: readonly SavedRun[], line: string): Promise<void> {
  return appendFile(pathOf(runs), `${line}\n`, { mode: 0o600 }).catch(() => undefined)
}

function pathOf(runs: readonly SavedRun[]): string {
  return join(runs[0]?.folder ?? '', FILE)
}

/** Other backups, or another pack, may have more to put back. */
function markOf(runs: readonly SavedRun[], live: Crd, packs: PackSet): string {
  const { name, uid } = live.metadata
  const sources = digestOf([runs.map(({ id, changed }) => [id, changed]), packs.digestOf(live) ?? null])
  return `${name} ${uid} ${sources}`
}
