import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { converterOf, convertersOf } from '../conversion/converter.js'
import type { Client } from '../kube/client.js'
import { ApiError, ignoreGone } from '../kube/errors.js'
import { crdsOf, Resource, typeOf } from '../kube/resource.js'
import { storageVersion, storedVersions, type Crd, type CrdVersion } from '../object/crd.js'
import { rewriteCustom, type Rewriter } from '../write/rewrite.js'
import { planMigration, type Plan } from '../write/versions.js'
import { blockerFor, type Blocker } from './blocker.js'
import type { MigrationEvent, MigrationResult } from './events.js'
import { bookkeepingOf, DEFAULT_SETTLE_MS, type MigrateOptions } from './options.js'
import type { Pacer } from './pacer.js'
import { runPass, type Pass } from './pass.js'
import { findWindow, type Window } from './settle.js'
import { Tally } from './tally.js'
import { isSameSpec, trim, untilChanged } from './trim.js'

/** One generation of a CRD, with its settle window running. */
export type Prepared = { crd: Crd } & ({ plan: Plan; window: Window } | { blocker: Blocker })

const MOST_STARTS = 3

export async function prepare(client: Client, crd: Crd, options: MigrateOptions): Promise<Prepared> {
  const converter = converterOf(convertersOf(options.packs ?? []), crd)
  const plan = planMigration(crd, converter)
  if ('next' in plan) return { crd, blocker: plan }
  const window = await findWindow(client, crd, options.settleMs ?? DEFAULT_SETTLE_MS, options.signal)
  if (window) return { crd, plan: options.isSecondLook ? { ...plan, hidden: [] } : plan, window }
  const message = `an API server still does not store ${plan.storage.name}`
  return { crd, blocker: { message, next: 'Check that the CRD is Established and that every API server is healthy.' } }
}

/** Migrates one CRD, starting over if its spec changes on the way. */
export async function* migrateCrd(
  client: Client,
  first: Prepared,
  pacer: Pacer,
  options: MigrateOptions,
): AsyncGenerator<MigrationEvent, MigrationResult> {
  let prepared = first
  for (let start = 1; ; start++) {
    const { crd } = prepared
    if ('blocker' in prepared) return resultOf(crd, new Tally(false), prepared.blocker)
    const result = yield* migrateGeneration(client, prepared.plan, prepared.window, pacer, options)
    if (result) return result

    const current = await crdsOf(client, { signal: options.signal }).get(crd.metadata).catch(ignoreGone)
    if (!current || start === MOST_STARTS) {
      const blocker = current
        ? {
            message: "the CRD's spec keeps changing",
            next: 'Find what writes it, and run again when that has stopped.',
          }
        : { message: 'the CRD was deleted during the run', next: 'If it comes back, run again.' }
      return resultOf(current ?? crd, new Tally(false), blocker)
    }
    yield { type: 'restarted', resource: crd.metadata.name }
    prepared = await prepare(client, current, options)
  }
}

/** Waits, rewrites and trims. Returns nothing if the CRD's spec changed, since the plan then no longer holds. */
async function* migrateGeneration(
  client: Client,
  plan: Plan,
  window: Window,
  pacer: Pacer,
  options: MigrateOptions,
): AsyncGenerator<MigrationEvent, MigrationResult | undefined> {
  const { crd } = plan
  const crds = crdsOf(client, { signal: options.signal })
  const stop = new AbortController()
  const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal
  setMaxListeners(0, signal)
  const watching = untilChanged(crds, crd, signal).then((changed) => changed && stop.abort())
  const confirm = window.recent && !options.dryRun
  const pass = passOver(client, plan, { pacer, tally: new Tally(confirm) }, { ...options, signal })
  try {
    // Nothing is written before the window ends. Until then a lagging server may answer us too, and through such a
    // server the guard sees no loss, and a write stores the old version while it looks like any other.
    const waitMs = window.endsAt - performance.now()
    if (waitMs > 0 && !options.dryRun) {
      yield { type: 'settling', resource: pass.resource, waitMs }
      await sleep(waitMs, undefined, { signal })
    }
    const current = await crds.get(crd.metadata, { metadataOnly: true }).catch(ignoreGone)
    if (!current || !isSameSpec(crd, current)) return undefined

    yield* runPass('rewrite', pass)
    if (confirm) yield* runPass('confirm', pass)

    const result = resultOf(crd, pass.tally, null)
    if (result.objects.failed > 0) return result
    if (!options.dryRun && !(await trim(crds, crd))) return undefined
    return { ...result, storedVersions: { before: storedVersions(crd), after: [plan.storage.name] } }
  } catch (error) {
    options.signal?.throwIfAborted()
    if (stop.signal.aborted) return undefined
    if (error instanceof ApiError) return resultOf(crd, pass.tally, blockerFor(error, crd.metadata.name))
    throw error
  } finally {
    stop.abort()
    await watching
  }
}

function passOver(client: Client, plan: Plan, state: Pick<Pass, 'pacer' | 'tally'>, options: MigrateOptions): Pass {
  const { allowLoss, signal, dryRun = false } = options
  const resource = plan.crd.metadata.name
  const at = (version: CrdVersion): Resource =>
    new Resource(client, typeOf(plan.crd, version.name), { signal, pace: state.pacer })
  const rewriter: Rewriter = {
    plan,
    at,
    dryRun,
    bookkeeping: bookkeepingOf(plan.crd, options),
    backup: allowLoss && ((view) => allowLoss.backup(resource, view)),
  }
  return {
    ...state,
    resource,
    versions: [plan.main, ...plan.others].map(at),
    rewrite: (object) => rewriteCustom(rewriter, object),
  }
}

function resultOf(crd: Crd, tally: Tally, blocker: Blocker | null): MigrationResult {
  const summary = tally.summary()
  const storage = storageVersion(crd)
  if (!storage.served && !blocker) {
    summary.notes.push(
      `${storage.name} is not served, so no server could confirm the switch. Only the settle time covers it.`,
    )
  }
  return {
    resource: crd.metadata.name,
    ok: !blocker && summary.failures.length === 0,
    storageVersion: storage.name,
    storedVersions: { before: storedVersions(crd), after: storedVersions(crd) },
    blocker,
    ...summary,
  }
}
