import { unlistableVersions, untilAllServed } from '../../cluster/rewriting/probe.js'
import { Stopped } from '../../core/findings/stopped.js'
import { usesWebhook, wasEstablished } from '../../core/object/crd.js'
import { isExposed } from '../../core/record/pause.js'
import { recordOf, workInProgress } from '../../core/record/record.js'
import { systemReason } from '../../files/files.js'
import type { Work } from '../goal.js'
import { readStored } from '../proof/objects.js'
import { prove } from '../proof/prove.js'
import { hold, reshape } from '../reshape.js'
import type { Run } from '../run.js'

/** Backs up the CRDs and their objects, and proves that the target holds each. A failure puts every CRD back. */
export async function prepare(run: Run, works: Work[]): Promise<void> {
  for (const work of works) await openLedger(run, work)
  await takeOver(run, works)
  for (const work of works) await backUp(run, work)
  for (const { name, converter } of await reshape(
    run,
    works.filter(({ writesCrd }) => writesCrd),
    'prepare',
  )) {
    await converter.afterPrepare?.(run)
    await untilAllServed(run.client, await run.holder.read(name), run.signal)
  }
  await prove(run, works, 'prepare')
}

/** Values may have been lost while an earlier run had stopped, so the audit goes by its backups too. */
async function openLedger(run: Run, { name, found, isResumed, converter }: Work): Promise<void> {
  const { id, backups, needsBackups, generation = Infinity, before } = recordOf(found, run.manner.job)
  // A record of format 2 does not say, but its CRD does.
  const wasAtRisk = id ? needsBackups || (found.metadata.generation ?? 0) > generation : !converter.isLossless(found)
  // The next run cannot tell by the generation any more.
  if (isResumed && id && !before) run.recordOf(name).needsBackups ||= wasAtRisk
  for (const folder of isResumed ? backups : []) {
    try {
      await run.ledger.addEarlier(name, folder, run.consent)
    } catch (error) {
      const reason = `the backup of an earlier run, ${folder}, cannot be read: ${systemReason(error)}`
      if ((!wasAtRisk || before) && !isExposed(found)) continue
      if (!run.consent.accepts('unaudited'))
        throw new Stopped(`other clients' writes may have cost ${name} values, and ${reason}`, [
          'Copy that folder into the --backup-dir of this machine. To go on without knowing, add --accept unaudited.',
        ])
      run.leftovers.todo.add(`What ${name} lost before this run is unknown, since ${reason}`)
    }
  }
}

/** The newest run holds a CRD at once, so that an older one which is still alive writes nothing more. */
async function takeOver(run: Run, works: Work[]): Promise<void> {
  const reshaped = await reshape(run, works, 'takeOver')
  for (const work of works)
    if (workInProgress(work.found) && !reshaped.includes(work)) await hold(run, work, 'prepare', {})
}

/** The proof backs up the objects from its own list. They need one more only if the CRD changes before that. */
async function backUp(run: Run, { name, original, route, converter, writesCrd }: Work): Promise<void> {
  const { client, ledger, signal } = run
  await run.backup.saveCrd(original)
  if (route.isUnreadable || !wasEstablished(route.live)) return
  const crd = await run.holder.read(name)
  if (writesCrd && converter.specs.prepare?.(crd, run.id)) await readStored(run, crd, await ledger.saver(crd, false))
  // A version that could not be listed before the run is not held against it afterwards.
  const record = run.recordOf(name)
  if (usesWebhook(crd) && !workInProgress(route.live))
    record.unlistable = [...(await unlistableVersions(client, crd, signal)).keys()]
}
