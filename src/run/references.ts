import { setTimeout as sleep } from 'node:timers/promises'
import pMap from 'p-map'
import { COPIES, repairReferences } from '../cluster/references/inventory.js'
import { repairDependents, type Dependent } from '../cluster/references/owners.js'
import type { Move, Search } from '../cluster/references/search.js'
import { finding } from '../core/findings/finding.js'
import { Findings } from '../core/findings/findings.js'
import { gapsBeforePause } from '../core/findings/gaps.js'
import { Stopped } from '../core/findings/stopped.js'
import { leftFor } from '../core/findings/todo.js'
import { judge } from '../core/findings/verdict.js'
import { isServedBy, type Crd, type CrdManifest, type CrdSpec } from '../core/object/crd.js'
import { count } from '../core/object/text.js'
import { isPaused } from '../core/record/pause.js'
import { workInProgress } from '../core/record/record.js'
import { resourceName } from '../kube/resource.js'
import { withoutWidening } from './bridge.js'
import type { CrdConverter } from './converters/converter.js'
import type { Change } from './goal.js'
import { sourceVersions, type Route } from './route.js'
import type { Run } from './run.js'

const MOST_ROUNDS = 3

/** Moves `ownerReferences` off the versions that these targets do not serve. Returns how many dependents it changed. */
export async function repairOwners(run: Run, targets: readonly CrdManifest[]): Promise<number> {
  async function asOwner({ metadata, spec }: CrdManifest): Promise<Crd> {
    const now = await run.holder.read(metadata.name ?? '')
    const versions = spec.versions.map((each) => ({ ...each, served: each.served && isServedBy(now, each.name) }))
    return { ...now, spec: { ...spec, versions } }
  }
  return moveOwners(run, await pMap(targets, asOwner, { concurrency: 4 }))
}

/** The same, until a search finds nothing more to repair. */
export async function repairOwnersForGood(run: Run, targets: readonly CrdManifest[]): Promise<void> {
  for (let round = 1; (await repairOwners(run, targets)) > 0; round++) {
    if (round === MOST_ROUNDS)
      throw new Stopped('something keeps making dependents whose ownerReferences name a version that is not served', [
        'Stop the old controller.',
      ])
  }
}

/**
 * The next spec, serving only what is served now too. If that is nothing, a reference can name a version that does not
 * exist yet, since the garbage collector waits while it does not know one.
 */
export function servedThroughout(crd: Crd, next: CrdSpec): CrdSpec {
  const versions = next.versions.map((each) => ({ ...each, served: each.served && isServedBy(crd, each.name) }))
  return versions.some(({ served }) => served) ? { ...next, versions } : next
}

/** Points references at the versions that `owners` serve. */
export async function moveOwners(run: Run, owners: readonly CrdManifest[]): Promise<number> {
  if (owners.length === 0) return 0
  const { client, holder, packs, leftovers, signal } = run
  const names = owners.map(({ metadata }) => metadata.name ?? '')
  const fence = holder.fence(names)
  // Only the loss of its other owner prompts the collector to look at a dependent that is paused itself.
  const unreachable = owners.filter(isPaused).map(({ metadata }) => metadata.name)
  async function beforeEach({ type, object }: Dependent): Promise<boolean> {
    await fence()
    return !unreachable.includes(resourceName(type)) || object.metadata.ownerReferences?.length !== 1
  }
  const { repaired, left, gaps } = await repairDependents(client, owners, { packs, signal, beforeEach })
  leftovers.unrepaired = left
  for (const name of names) leftovers.unsearched.set(name, gaps)
  // The garbage collector deletes such a dependent when its other owner goes, although this one is still there.
  const endangered = left.filter((each) => each.code === 'owner-not-repaired' && each.facts.hasOtherOwner)
  if (endangered.length > 0)
    throw new Stopped(
      `${count(endangered.length, 'dependent')} with several owners could not be repaired, and could be garbage collected`,
    )
  return repaired
}

/**
 * Call it when a version that was put back has stopped being served. Objects that cannot be read yet may name it, and the
 * garbage collector would delete them if they were rescued while it still asks for that version.
 */
export async function outwaitCollector(
  { recordOf, leftovers, collectorLagMs, signal }: Run,
  crd: string,
): Promise<void> {
  const isAtRisk = leftovers.unsearched.get(crd)?.some(({ isStranded, place }) => isStranded && place !== crd)
  if (isAtRisk && recordOf(crd).added.length > 0) await sleep(collectorLagMs, undefined, { signal })
}

/** Throws if the search that came before a pause could not look everywhere, unless that was shown and accepted. */
export function requireSearched({ leftovers, kinds, consent }: Run, crd: string): void {
  const gaps = gapsBeforePause(leftovers.unsearched.get(crd) ?? [], kinds)
  const [open] = judge(
    gaps.map((each) => ({ ...each, crd })),
    consent,
  ).open
  if (open) throw new Stopped(open.message, [open.next, `To go on without that, add --accept ${open.code}.`])
}

export function moveFor(route: Route, { converts, webhook }: Pick<CrdConverter, 'converts' | 'webhook'>): Move {
  const { live, target } = route
  const isOnlyPruned = !converts && !route.isOnlyCopy && sourceVersions(route).length > 0
  const isResumed = workInProgress(live) !== undefined
  return {
    name: live.metadata.name,
    live: isResumed ? withoutWidening(live) : live,
    target,
    isResumed,
    isOnlyPruned,
    webhook,
  }
}

/** Converts Helm's records while both versions are served, so that Helm works throughout. The audit looks again, and reports. */
export async function convertHelmRecords(run: Run, changes: readonly Change[]): Promise<void> {
  await repairReferences(await searchFor(run, changes), ['helm'])
}

/** Converts the copies that Helm and kubectl keep. What is left stops nothing, since the CRDs are sound without it. */
export async function convertCopies(run: Run, changes: readonly Change[]): Promise<void> {
  const { client, leftovers } = run
  const search = { ...(await searchFor(run, changes)), isDone: true }
  const { left, gaps, isSettled } = await repairReferences(search, COPIES)
  leftovers.gaps.push(...gaps)
  if (!isSettled) left.set('Copies', [finding('references-unsettled', {})])
  for (const [crd, all] of left) {
    const findings = new Findings()
    for (const each of all) findings.add(each)
    for (const group of findings.list())
      for (const sentence of leftFor(crd, group, client)) leftovers.todo.add(sentence)
    // A last-applied annotation that is left breaks nothing, and a record is left only for the cause beside it.
    const causes = all.filter(({ code }) => code !== 'last-applied' && code !== 'helm-release')
    leftovers.copies.push(...causes.map((each) => ({ ...each, crd })))
  }
}

async function searchFor(run: Run, changes: readonly Change[]): Promise<Search> {
  const { client, holder, packs, consent, manner, signal } = run
  await holder.fence(changes.map(({ name }) => name))()
  const moves = changes.map(({ route, found, converter, hasLastApplied }) => ({
    ...moveFor({ ...route, live: found }, converter),
    hasLastApplied,
  }))
  return { client, moves, packs, consent, signal, goesBack: manner.returnsOriginals }
}
