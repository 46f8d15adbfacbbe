import { untilAllServed } from '../../cluster/rewriting/probe.js'
import { trim } from '../../cluster/rewriting/trim.js'
import { Stopped } from '../../core/findings/stopped.js'
import { storedVersions } from '../../core/object/crd.js'
import { ApiError, listFailure } from '../../kube/errors.js'
import { crdsOf } from '../../kube/resource.js'
import type { Work } from '../goal.js'
import { recordUnsaved } from '../ledger/unsaved.js'
import { migrationOf, passOver, requireRewritten } from '../passes.js'
import { repairOwners } from '../references.js'
import { reshape } from '../reshape.js'
import type { Run } from '../run.js'
import { openWindow, settle } from '../settle.js'
import type { PlanEvent } from '../types.js'

const MOST_STARTS = 3

/** Waits out the settle window, has each object stored anew by its converter, and trims `storedVersions`. */
export async function* rewriteObjects(run: Run, works: Work[]): AsyncGenerator<PlanEvent> {
  for (const work of works) await openWindow(run, work)
  // The kinds that have to be served again go first, and come back together.
  const urgent = works.filter(({ converter }) => converter.specs.resume)
  for (const group of [urgent, works.filter((work) => !urgent.includes(work))]) {
    if (group.length === 0) continue
    yield* settle(run, group)
    for (const work of group) await recordUnsaved(run, work)
    for (const work of group) yield* rewriteAndTrim(run, work, group)
    await run.holder.fence(group.map(({ name }) => name))()
    requireRewritten(group.map((work) => migrationOf(run, work)))
    await resume(run, group)
  }
}

async function* rewriteAndTrim(run: Run, work: Work, together: Work[]): AsyncGenerator<PlanEvent> {
  const { client, holder, ledger, signal } = run
  const { name, route } = work
  work.blocker = undefined
  try {
    for (let start = 1; ; start++) {
      const crd = await holder.read(name)
      const before = work.storedVersions?.before ?? storedVersions(crd)
      work.storedVersions = { before, after: storedVersions(crd) }
      yield* passOver(run, work, crd, 'rewrite', { together })
      // This is a margin for a write that lands a little late, and no part of the proof.
      if (work.window?.recent && run.settleMs > 0)
        yield* passOver(run, work, crd, 'rewrite', { together, name: 'confirm' })
      if (ledger.tallyOf(name).counts.failed > 0) break
      await holder.verifyQuickly(name)
      if (await trim(crdsOf(client, { signal }), crd)) {
        work.storedVersions = { before, after: [route.to] }
        break
      }
      // Someone may have switched the storage version there and back.
      if (start === MOST_STARTS) throw new Stopped(`the spec of ${name} keeps changing`)
      ledger.tallyOf(name).forgetWrites()
      work.window = undefined
      await openWindow(run, work)
      yield* settle(run, [work])
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    work.blocker = listFailure(error, name)
  }
  yield { type: 'migration', event: { type: 'finished', result: migrationOf(run, work) } }
}

async function resume(run: Run, works: Work[]): Promise<void> {
  const { client, holder, signal } = run
  for (const { name, converter } of works) {
    const crd = converter.beforeResume && (await holder.read(name))
    if (crd && converter.specs.resume?.(crd, run.id)) await converter.beforeResume?.(run, crd)
  }
  const resumed = await reshape(run, works, 'resume')
  for (const { name } of resumed) await untilAllServed(client, await holder.read(name), signal)
  // The garbage collector can reach their objects again, so this cannot wait for the other kinds.
  await repairOwners(
    run,
    resumed.map(({ route }) => route.target),
  )
}
