import { howToSuspend } from '../../cluster/installers/installers.js'
import { untilAllServed } from '../../cluster/rewriting/probe.js'
import { renderAdvice } from '../../core/findings/command.js'
import { finding } from '../../core/findings/finding.js'
import {
  hasVersion,
  oldStoredVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
} from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import { count } from '../../core/object/text.js'
import type { LiveObject } from '../../core/object/types.js'
import { isExposed, isInPause, isPaused, isPrivateVersion, privateVersionOf } from '../../core/record/pause.js'
import { recordOf, type Pause } from '../../core/record/record.js'
import { impatiently } from '../../kube/errors.js'
import { fitted } from '../bridge.js'
import { PackConversion, type ConversionContext, type Convert } from '../pack-conversion.js'
import { blockCollector } from '../pause/collector.js'
import { ofUnknownShape } from '../pause/exposed.js'
import { findOrphans, requireOwners } from '../pause/orphans.js'
import { pausedSpec, privateVersion, resumedSpec, switchedSpec, withoutPause } from '../pause/specs.js'
import { storedPages } from '../pause/stored.js'
import { convertingRewriter, trying } from '../pause/writes.js'
import { checkConverted, packJudge } from '../proof/converted.js'
import { repairOwners } from '../references.js'
import { sourceVersions, unconvertedByApply, type Route } from '../route.js'
import { byPack } from './by-pack.js'
import type { CrdConverter } from './converter.js'
import { storingRewriter } from './storing.js'

const MOST_OWNERS_RECORDED = 200

/** A pack converts each object while the kind is not served. docs/explanation/safety.md gives the reason for each step. */
export function pausedConverter(route: Route): CrdConverter {
  const { live, target } = route
  const { name } = live.metadata
  // A run that was killed after it had served the kind again needs no second pause.
  const pauses = (crd: Crd): boolean => isPaused(crd) || sourceVersions(route).length > 0
  const { paused: earlier, added, converts } = recordOf(live)
  // A rescue with no pack has served the objects unconverted too.
  const wasServed = isExposed(live) || (added.length > 0 && !converts && !earlier)
  const paused: Pause = {
    served: servedVersions(withoutPause(live)).map((version) => version.name),
    // A rescue cannot know how the objects were written, and a version is seldom removed unless a webhook had converted it.
    hadWebhook: earlier?.hadWebhook ?? (usesWebhook(live) || route.isUnreadable === true),
    absentOwners: earlier && (earlier.absentOwners ?? []),
    exposedAs: wasServed ? storageVersion(live).name : earlier?.exposedAs,
  }
  const convert = (context: ConversionContext, crd: Crd): Convert => {
    const conversion = new PackConversion(context, { live: crd, target })
    return (object, source) => conversion.convert(object, source)
  }
  return {
    ...byPack(route, convert),
    name: 'paused',
    record: { paused, ...(paused.exposedAs && { needsBackups: true }) },
    specs: {
      takeOver(crd, runId) {
        const versions = crd.spec.versions.map((each) =>
          isPrivateVersion(each.name) ? { ...privateVersion(crd, runId), served: each.served } : each,
        )
        return privateVersionOf(crd) && { ...crd.spec, versions }
      },
      pause: (crd, runId) => (pauses(crd) ? fitted(route, pausedSpec(crd, runId)) : undefined),
      switch: (crd, runId) => (pauses(crd) ? fitted(route, switchedSpec(crd, target, runId)) : undefined),
      resume: (crd, runId) => (isPaused(crd) ? resumedSpec(crd, target, runId) : undefined),
    },
    isLossless: () => paused.exposedAs === undefined,

    *findings() {
      if (isPaused(live) || isExposed(live)) yield finding('pause/unfinished', {})
      if (sourceVersions(route).length > 0) yield finding('pause', {})
      yield* unconvertedByApply({ ...route, live: withoutPause(live) })
    },
    async inspect(inspection) {
      const { client, route: now, signal } = inspection
      // Until it is paused again, every view is pruned.
      if (isExposed(now.live) || (route.isUnreadable && !isPaused(now.live))) return null
      const options = { signal, ...(now.webhookIsDead && impatiently(name)) }
      async function* pages(): AsyncGenerator<LiveObject[]> {
        for await (const { objects } of storedPages(client, now.live, options))
          yield objects.map(({ object }) => object)
      }
      const conversion = convert(inspection, now.live)
      const judge = packJudge(inspection, conversion)
      // Before the pause, no request shows which of several versions an object is stored in.
      const showsVersions = isPaused(now.live) || storedVersions(now.live).length === 1
      const wasUnguarded =
        !paused.hadWebhook || paused.exposedAs !== undefined || (route.isUnreadable && !usesWebhook(target))
      return checkConverted(
        inspection,
        pages(),
        inspection.isProof && isPaused(now.live) ? await trying(inspection, judge) : judge,
        showsVersions && wasUnguarded ? conversion : undefined,
      )
    },
    rewriter: (rewriting) =>
      isPaused(rewriting.crd) ? convertingRewriter(rewriting, route) : storingRewriter(rewriting),

    async prove(run, crd, findings) {
      if (isPaused(crd) || (pauses(crd) && !route.isUnreadable)) await blockCollector(run, crd)
      if (paused.exposedAs && isPaused(crd) && !run.consent.accepts('unknown-shape'))
        for await (const { metadata } of ofUnknownShape(run, crd, convert(run, crd)))
          findings.add(finding('unknown-shape', { to: paused.exposedAs }), metadata)
      if (paused.absentOwners || (route.isUnreadable && !isPaused(crd))) return
      const orphans = await findOrphans(run, crd, [])
      paused.absentOwners = [...new Set(orphans.flatMap(({ owners }) => owners))].slice(0, MOST_OWNERS_RECORDED)
    },
    beforeResume: (run, crd) => requireOwners(run, crd, paused),
    async beforePutBack(run, before) {
      const now = await run.holder.read(name)
      if (isPaused(now)) {
        await requireOwners(run, now, paused)
        await run.holder.setStoredVersions(name, storedVersions(before))
        const versions = [...before.spec.versions, privateVersion(now, run.id)]
        await untilAllServed(
          run.client,
          await run.holder.write(name, { spec: { ...before.spec, versions } }),
          run.signal,
        )
      }
      // The references have to leave the private version before it goes.
      await repairOwners(run, [before])
    },
    async reclaim(run) {
      const ours = run.holder.lastKnown(name)
      const now = ours && isPaused(ours) && (await run.holder.reclaim(name))
      if (!now || equal(now.spec.versions, ours.spec.versions)) return false
      paused.exposedAs = storageVersion(now).name
      const record = { ...Object.assign(run.recordOf(name), { needsBackups: true, before: undefined }) }
      run.isUndoable = false
      // Before the switch, our spec may lack the version that objects are now stored in.
      const spec = hasVersion(ours, paused.exposedAs) ? ours.spec : pausedSpec(now, run.id)
      await untilAllServed(run.client, await run.holder.write(name, { spec, record }), run.signal)
      const suspend = renderAdvice(await howToSuspend(run.client, now.metadata, run.signal), run.client)
      run.leftovers.todo.add(
        `Something applied ${name} in the middle of its pause, and the pause was put back. A dependent whose owner could not be found meanwhile may have been garbage collected. Before the next run: ${suspend}`,
      )
      return true
    },
    describeStop(run, crd) {
      if (isPaused(crd)) return [`THE API IS STILL PAUSED for ${name}.`]
      const isPutBack = !isInPause(live) && equal(crd.spec.versions, live.spec.versions)
      if (isPutBack || privateVersionOf(crd) || oldStoredVersions(crd).length === 0 || !run.recordOf(name).phase)
        return []
      const { rewritten } = run.ledger.tallyOf(name).counts
      const objects = count(Math.max(0, run.ledger.baseline.of(name).size - rewritten), 'object')
      return [
        `${name} IS NO LONGER PAUSED: up to ${objects} that are still stored as ${oldStoredVersions(crd).join(' or ')} are served unconverted, and any write prunes one. Suspend what applies the CRD, and run the same command at once.`,
      ]
    },
  }
}
