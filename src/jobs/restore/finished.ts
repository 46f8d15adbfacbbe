import { appendFile, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Crd } from '../../core/object/crd.js'
import { decodeText } from '../../core/object/text.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import { digestOf } from '../../core/record/copy.js'
import type { Client } from '../../kube/client.js'
import { crdsOf } from '../../kube/resource.js'
import type { SavedRun } from '../../run/backup/read.js'
import { losesNothing } from '../../run/bridge.js'

// An object that lacks a value looks the same whether the upgrade took that, or someone has removed it since the restore.

/** It lies in the backup, which every rerun needs, so that the CRD is again just what its installer wrote. */
const FILE = 'restored.txt'

/** Whether these backups' values were all put back, and neither a change of the CRD nor a write can have pruned one since. */
export async function isRestored(runs: readonly SavedRun[], live: Crd, packs: PackSet): Promise<boolean> {
  const text = await readFile(pathOf(runs)).then(decodeText, () => '')
  return losesNothing(live) && text.includes(markOf(runs, live, packs))
}

/** A backup that cannot be written has been restored all the same. */
export async function markRestored(
  client: Client,
  { name, runs }: { name: string; runs: readonly SavedRun[] },
  packs: PackSet,
  signal?: AbortSignal,
): Promise<void> {
  const live = await crdsOf(client, { signal }).get({ name })
  await appendFile(pathOf(runs), `${markOf(runs, live, packs)}\n`, { mode: 0o600 }).catch(() => undefined)
}

function pathOf(runs: readonly SavedRun[]): string {
  return join(runs[0]?.folder ?? '', FILE)
}

/** Other backups, or another pack, may have more to put back. */
function markOf(runs: readonly SavedRun[], live: Crd, packs: PackSet): string {
  const { name, uid, generation } = live.metadata
  const sources = digestOf([runs.map(({ id, changed }) => [id, changed]), packs.digestOf(live) ?? null])
  return `${name} ${uid} ${generation} ${sources}`
}
