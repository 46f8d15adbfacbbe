import type { Pass } from '../../cluster/rewriting/pass.js'
import { untilUnserved } from '../../cluster/rewriting/probe.js'
import { Findings, foundIn, type Found } from '../../core/findings/findings.js'
import { isServedBy, servedVersions, wasEstablished } from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import type { LiveObject } from '../../core/object/types.js'
import { lostValuesOf } from '../../core/record/lost-values.js'
import { prune } from '../../core/schema/prune.js'
import { retiredSpec } from '../bridge.js'
import { doomJudge } from '../doomed.js'
import type { Work } from '../goal.js'
import { compareWithBackup, migrationOf, passOver, requireRewritten, requireValues } from '../passes.js'
import { requireAccepted } from '../proof/consent.js'
import { convertHelmRecords, outwaitCollector, repairOwners, repairOwnersForGood } from '../references.js'
import { hold } from '../reshape.js'
import { narrows, storageSchema } from '../route.js'
import type { Run } from '../run.js'
import type { PlanEvent } from '../types.js'
import { endWatches, follow } from '../watch.js'

/** Stops serving the versions that go, moves the references to them, and judges a fresh list against the target. */
export async function* retire(run: Run, works: Work[]): AsyncGenerator<PlanEvent> {
  const { client, holder, signal } = run
  run.isUndoable = false
  await compareWhileServed(run, works)

  const owners = works.filter(({ movesOwners }) => movesOwners)
  const targets = owners.map(({ route }) => route.target)
  await repairOwners(run, targets)
  await convertHelmRecords(
    run,
    owners.filter(({ hasHelmRecords }) => hasHelmRecords),
  )
  for (const work of works.filter(({ writesCrd }) => writesCrd)) {
    const crd = await holder.read(work.name)
    const spec = retiredSpec(work.route, crd)
    const going = servedVersions(crd).filter(({ name }) => !isServedBy({ spec }, name))
    if (going.length === 0) continue
    run.recordOf(work.name).before = undefined
    await hold(run, work, 'retire', { spec })
    await untilUnserved(
      client,
      crd,
      going.map(({ name }) => name),
      signal,
    )
    await outwaitCollector(run, work.name)
  }
  // An old controller goes on making dependents until that moment.
  if (owners.some(({ writesCrd }) => writesCrd)) await repairOwnersForGood(run, targets)

  const found: Found[] = []
  for (const work of works) found.push(...(yield* lookAgain(run, work)))
  requireRewritten(works.map((work) => migrationOf(run, work)))
  await requireAccepted(run, found)
}

/** Where a write could lose values, only the old version shows that, so this is the last chance. */
async function compareWhileServed(run: Run, works: Work[]): Promise<void> {
  await endWatches(run)
  // What this process has converted can be compared at any time.
  const atRisk = works.filter(({ converter, rewrites }) => rewrites && !converter.convert)
  const going: Work[] = []
  for (const work of atRisk) {
    const crd = await run.holder.read(work.name)
    if (work.converter.isLossless(crd) && lostValuesOf(crd).length === 0) continue
    await compareWithBackup(run, work, crd)
    // Such a loss could not be mended afterwards.
    const lost = run.manner.mendsLosses ? [] : lostValuesOf(await run.holder.read(work.name))
    if (lost.some(({ version }) => version !== work.route.to)) going.push(work)
  }
  requireValues(run, going)
  for (const { name } of atRisk) run.recordOf(name).needsBackups = false
}

/** No client can use an old version any more, so this pass leaves each object for good. */
async function* lookAgain(run: Run, work: Work): AsyncGenerator<PlanEvent, Found[]> {
  const { name, route, converter } = work
  const crd = await run.holder.read(name)
  const findings = new Findings()
  const isJudged = work.writesCrd && (converter.convert !== undefined || narrows({ ...route, live: crd }))
  if ((!isJudged && !work.rewrites) || !wasEstablished(crd) || servedVersions(crd).length === 0) return []
  const judge = doomJudge(run, work, crd)
  let since: string | undefined
  async function onPage(objects: LiveObject[], resourceVersion: string | undefined): Promise<void> {
    since ??= resourceVersion
    for (const object of objects) {
      const doom = await judge(object)
      work.doomed += Number(doom.isDoomed)
      for (const each of doom.findings) findings.add(each, object.metadata)
    }
  }
  const around = work.rewrites
    ? undefined
    : (): Pick<Pass, 'rewrite'> => ({ rewrite: (object) => Promise.resolve({ state: 'unchanged', object }) })
  yield* passOver(run, work, crd, 'retire', {
    together: [work],
    name: 'confirm',
    onPage: isJudged ? onPage : undefined,
    around,
  })

  if (isJudged && narrows({ ...route, live: crd })) {
    work.bridge = crd
    await follow(run, crd, since, async (views) => {
      for (const view of views) {
        if (!equal(view, prune(view, storageSchema(route)))) work.late.set(view.metadata.uid, view)
        // Under the target, any write takes the values out.
        else if (run.recordOf(name).phase !== 'apply') work.late.delete(view.metadata.uid)
      }
    })
  }
  return foundIn(name, findings.list())
}
