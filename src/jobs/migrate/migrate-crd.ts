import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { MigrationEvent, MigrationResult } from '../../cluster/rewriting/events.js'
import { oldWriterNoter } from '../../cluster/rewriting/old-writers.js'
import type { Pacer } from '../../cluster/rewriting/pacer.js'
import { metadataPagesOf, pagesToRewrite, runPass } from '../../cluster/rewriting/pass.js'
import { soleConverterOf } from '../../cluster/rewriting/proof.js'
import { DEFAULT_SETTLE_MS, findWindow, type Window } from '../../cluster/rewriting/settle.js'
import { Tally } from '../../cluster/rewriting/tally.js'
import { isSameSpec, trim, untilChanged } from '../../cluster/rewriting/trim.js'
import { mayBeAdmitted, MUTATING } from '../../cluster/write/admission.js'
import { kindOf } from '../../cluster/write/kind.js'
import type { Outcome } from '../../cluster/write/outcome.js'
import { rewrite } from '../../cluster/write/rewrite.js'
import { chooseVersions, type WriteVersions } from '../../cluster/write/versions.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { storageVersion, storedVersions, type Crd } from '../../core/object/crd.js'
import type { LiveObject } from '../../core/object/types.js'
import { heldAgainst } from '../../core/record/resume.js'
import type { Client } from '../../kube/client.js'
import { ApiError, ignoreGone, listFailure } from '../../kube/errors.js'
import { crdsOf } from '../../kube/resource.js'
import type { Baseline } from '../../run/ledger/baseline.js'
import { auditMigration, consentOf, takeBaseline } from './audit.js'
import type { MigrationSettings } from './options.js'

/** One generation of a CRD, with its settle window running. */
export type Prepared = { crd: Crd } & (
  { versions: WriteVersions; window: Window; baseline: Baseline } | { blocker: Finding }
)

const MOST_STARTS = 3

export async function prepare(
  client: Client,
  crd: Crd,
  options: MigrationSettings,
  earlier?: Baseline,
): Promise<Prepared> {
  // A rewrite would relabel the objects that an unfinished run has not converted yet.
  const held = options.isPreview ? undefined : heldAgainst(crd)
  if (held) return { crd, blocker: held }
  const versions = chooseVersions(crd)
  if ('code' in versions) return { crd, blocker: versions }
  const window = await findWindow(client, crd, options.settleMs ?? DEFAULT_SETTLE_MS, options.signal)
  if (!window) return { crd, blocker: finding('not-switched', { version: versions.storage.name }) }
  return { crd, versions, window, baseline: await takeBaseline(client, versions, options, earlier) }
}

/** Migrates one CRD, starting over if its spec changes on the way. */
export async function* migrateCrd(
  client: Client,
  first: Prepared,
  pacer: Pacer,
  options: MigrationSettings,
): AsyncGenerator<MigrationEvent, MigrationResult> {
  let prepared = first
  for (let start = 1; ; start++) {
    const { crd } = prepared
    if ('blocker' in prepared) return resultOf(client, crd, new Tally(false), prepared.blocker)
    const result = yield* migrateGeneration(client, prepared, pacer, options)
    if (result) return result

    const current = await crdsOf(client, { signal: options.signal }).get(crd.metadata).catch(ignoreGone)
    if (!current || start === MOST_STARTS) {
      return resultOf(
        client,
        current ?? crd,
        new Tally(false),
        finding(current ? 'crd-keeps-changing' : 'crd-deleted', {}),
      )
    }
    yield { type: 'restarted', resource: crd.metadata.name }
    // A value that was destroyed before the CRD changed is in no baseline that is taken now.
    prepared = await prepare(client, current, options, prepared.baseline)
  }
}

/** Waits, rewrites and trims. Returns nothing if the CRD's spec changed, since `versions` then no longer holds. */
async function* migrateGeneration(
  client: Client,
  { versions, window, baseline }: Exclude<Prepared, { blocker: Finding }>,
  pacer: Pacer,
  options: MigrationSettings,
): AsyncGenerator<MigrationEvent, MigrationResult | undefined> {
  const { crd, storage } = versions
  const { packs, dryRun } = options
  const resource = crd.metadata.name
  const crds = crdsOf(client, { signal: options.signal })
  const stop = new AbortController()
  const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal
  setMaxListeners(0, signal)
  const watching = untilChanged(crds, crd, signal).then((changed) => changed && stop.abort())
  const confirm = window.recent && !dryRun
  const kind = kindOf(client, versions, { packs, signal, pace: pacer })
  kind.mayBeMutated = await mayBeAdmitted(client, crd, MUTATING, options.signal)
  if (!dryRun) kind.call = await soleConverterOf(client, crd, options.signal)
  const consent = consentOf(resource, options)
  const onWritten = baseline.noteWrite.bind(baseline, resource)
  const pass = {
    resource,
    pacer,
    tally: new Tally(confirm),
    onPage: dryRun ? undefined : oldWriterNoter(crds, crd),
    rewrite: (listed: LiveObject): Promise<Outcome> => rewrite(kind, listed, { dryRun, consent, onWritten }),
  }
  try {
    // Nothing is written before the window ends. Until then a lagging server may answer us too, and through such a
    // server the guard sees no loss, and a write stores the old version while it looks like any other.
    const waitMs = window.endsAt - performance.now()
    if (waitMs > 0 && !dryRun) {
      yield { type: 'settling', resource, waitMs }
      await sleep(waitMs, undefined, { signal })
    }
    const current = await crds.get(crd.metadata, { metadataOnly: true }).catch(ignoreGone)
    if (!current || !isSameSpec(crd, current)) return undefined

    yield* runPass('rewrite', { ...pass, pages: pagesToRewrite(kind) })
    if (confirm) yield* runPass('confirm', { ...pass, pages: metadataPagesOf(kind) })

    const isRewritten = pass.tally.counts.failed === 0
    if (isRewritten && !dryRun && !(await trim(crds, crd))) return undefined
    const after = isRewritten ? [storage.name] : storedVersions(crd)
    const blocker = await auditMigration(client, crd, { baseline, tally: pass.tally, after }, options)
    return { ...resultOf(client, crd, pass.tally, blocker), storedVersions: { before: storedVersions(crd), after } }
  } catch (error) {
    options.signal?.throwIfAborted()
    if (stop.signal.aborted) return undefined
    if (error instanceof ApiError) return resultOf(client, crd, pass.tally, listFailure(error, resource))
    throw error
  } finally {
    stop.abort()
    await watching
  }
}

function resultOf(client: Client, crd: Crd, tally: Tally, blocker?: Finding): MigrationResult {
  const result = tally.result(crd.metadata.name, client, blocker)
  const { name: version, served } = storageVersion(crd)
  if (!served && !blocker) result.notes.push(finding('switch-unconfirmed', { version }).message)
  const before = storedVersions(crd)
  return { ...result, storageVersion: version, storedVersions: { before, after: before } }
}
