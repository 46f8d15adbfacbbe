import { basename } from 'node:path'
import { holdsField, ownedOutside } from '../../cluster/write/managed-fields.js'
import { schemaOf } from '../../core/object/crd.js'
import { formatPaths } from '../../core/object/path.js'
import { refOf, type LiveObject } from '../../core/object/types.js'
import { lostValuesOf, type LostValues } from '../../core/record/lost-values.js'
import { isPaused } from '../../core/record/pause.js'
import { declared, losesNothing } from '../bridge.js'
import type { Change } from '../goal.js'
import { storedPages } from '../pause/stored.js'
import { storageSchema } from '../route.js'
import type { Run } from '../run.js'
import { recordLosses } from './lost.js'

/**
 * Records the values that clients wrote during a run, and that were pruned while something else had applied the CRD. No backup
 * has them. But pruning leaves a field in `managedFields`, which shows once the CRD hides nothing again.
 */
export async function recordUnsaved(run: Run, { name, route }: Change): Promise<void> {
  const { client, holder, ledger, signal } = run
  const { needsBackups, backups } = run.recordOf(name)
  if (!needsBackups) return
  const crd = await holder.read(name)
  if (!(losesNothing(crd) || isPaused(crd))) return
  const schemas = [storageSchema(route), ...declared(crd).spec.versions.map((version) => schemaOf(crd, version))]
  const firstBackup = basename(backups[0] ?? run.backup.folder)
  const known = lostValuesOf(crd)

  function unsavedIn(object: LiveObject): string[] {
    const snapshots = ledger.baseline.of(name).get(object.metadata.uid) ?? []
    const { quietUntil = '' } = snapshots.find(({ location }) => location?.includes(firstBackup)) ?? {}
    const missing = (object.metadata.managedFields ?? [])
      .filter(({ time = '' }) => time > quietUntil)
      // A kind that is paused may have had a webhook, under which each entry has its own version's paths.
      .filter(({ apiVersion }) => !run.recordOf(name).paused?.hadWebhook || apiVersion === object.apiVersion)
      .flatMap((entry) => schemas.flatMap((schema) => ownedOutside(entry, schema)))
      .filter((path) => !holdsField(object, path))
    // The comparison with the backup finds the others.
    return formatPaths(missing.filter((path) => !snapshots.some((snapshot) => holdsField(snapshot.view(), path))))
  }

  const lost: Omit<LostValues, 'time'>[] = []
  for await (const { objects } of storedPages(client, crd, { signal })) {
    for (const { object } of objects) {
      const { uid } = object.metadata
      const paths = unsavedIn(object).filter(
        (path) => !known.some((each) => each.uid === uid && each.paths.includes(path)),
      )
      if (paths.length > 0) lost.push({ uid, ...refOf(object.metadata), version: route.to, paths, changed: [] })
    }
  }
  await recordLosses({ client, crd, signal }, known, lost)
}
