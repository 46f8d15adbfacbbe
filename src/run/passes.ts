import type { MigrationResult } from '../cluster/rewriting/events.js'
import { oldWriterNoter } from '../cluster/rewriting/old-writers.js'
import { DEFAULT_CONCURRENCY, Pacer } from '../cluster/rewriting/pacer.js'
import { runPass, type Pass } from '../cluster/rewriting/pass.js'
import type { Tally } from '../cluster/rewriting/tally.js'
import { Stopped } from '../core/findings/stopped.js'
import type { Crd } from '../core/object/crd.js'
import { count } from '../core/object/text.js'
import { formatRef, type LiveObject } from '../core/object/types.js'
import type { Phase } from '../core/record/record.js'
import type { Pace } from '../kube/client.js'
import { crdsOf } from '../kube/resource.js'
import { declared } from './bridge.js'
import type { Rewriter } from './converters/storing.js'
import type { Change, Work } from './goal.js'
import type { Comparing, Origin } from './ledger/ledger.js'
import { giveUpAdvice } from './proof/consent.js'
import type { Run } from './run.js'
import type { PlanEvent } from './types.js'

/** What a phase adds to a pass over one CRD's objects. */
export interface PassOptions {
  name?: 'rewrite' | 'confirm'
  /** All the CRDs whose change must stop this pass. */
  together: readonly Work[]
  tally?: Tally
  /** Gets every page of whole objects before any of them is rewritten. */
  onPage?: (objects: LiveObject[], resourceVersion: string | undefined) => Promise<void>
  /** Takes the place of the converter's own rewrite. */
  around?: (rewriter: Rewriter) => Pick<Pass, 'rewrite' | 'isUnfinished'>
}

/** Goes over a CRD's objects once, and has its converter rewrite each that has changed since our last write. */
export async function* passOver(
  run: Run,
  work: Work,
  crd: Crd,
  phase: Phase,
  { name = 'rewrite', together, tally = run.ledger.tallyOf(work.name), onPage, around }: PassOptions,
): AsyncGenerator<PlanEvent> {
  const pacer = new Pacer(DEFAULT_CONCURRENCY, Infinity)
  const fence = run.holder.fence(together.map((each) => each.name))
  const pace: Pace = { beforeAttempt: fence, throttled: () => pacer.throttled() }
  const rewriter = await work.converter.rewriter({ run, crd, phase, pace, origin: originOf(run, work) })
  async function* pages(): Pass['pages'] {
    for await (const page of rewriter.pages(onPage !== undefined)) {
      await onPage?.(page.items, page.resourceVersion)
      yield page
    }
  }
  const noteWriters = run.manner.notesOldWriters
    ? oldWriterNoter(crdsOf(run.client, { signal: run.signal }), crd)
    : undefined
  const pass = {
    ...rewriter,
    ...around?.(rewriter),
    resource: work.name,
    pages: pages(),
    onPage: noteWriters,
    pacer,
    tally,
  }
  for await (const event of runPass(name, pass)) yield { type: 'migration', event }
}

/** Throws if a pass has left an object of one of these CRDs. */
export function requireRewritten(results: MigrationResult[]): void {
  const unfinished = results.filter(
    ({ blocker, failures }) => blocker ?? failures.some(({ cause, stored }) => cause !== 'loss' || !stored),
  )
  if (unfinished.length === 0) return
  const names = unfinished.map(({ resource }) => resource).join(', ')
  throw new Stopped(`not every object of ${names} could be rewritten`, giveUpAdvice(unfinished))
}

export function migrationOf({ client, ledger }: Run, { name, route, blocker, storedVersions }: Work): MigrationResult {
  const result = ledger.tallyOf(name).result(name, client, blocker)
  return { ...result, storageVersion: route.to, storedVersions: storedVersions ?? null }
}

export function originOf(run: Run, { name, route }: Change): Origin {
  return { crd: declared(route.live), from: run.recordOf(name).added[0] ?? run.recordOf(name).from }
}

/** Compares a CRD's objects with their backups. */
export async function compareWithBackup(
  run: Run,
  work: Work,
  crd: Crd,
  onObject?: Comparing['onObject'],
): Promise<void> {
  const { converts } = run.recordOf(work.name)
  const convert = work.converter.convert?.(run, crd)
  const comparing = { converts, convert, onObject, origin: originOf(run, work), isMending: run.manner.mendsLosses }
  await run.ledger.compare(crd, comparing, work.listed)
}

/** Throws if an object lacks a value that a backup has, and that was neither given up nor changed by someone else. */
export function requireValues(run: Run, works: readonly Work[]): void {
  const lossy = works.map((work) => migrationOf(run, work)).filter(({ ok }) => !ok)
  const objects = lossy.flatMap(({ failures }) => [...new Set(failures.map(formatRef))]).length
  if (lossy.length > 0)
    throw new Stopped(`${count(objects, 'object')} lost values that nobody gave up`, [
      'Put them back from the backup, or from their manifests if they are newer than that.',
      ...giveUpAdvice(lossy),
    ])
}
