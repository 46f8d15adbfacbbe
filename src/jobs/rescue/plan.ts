import type { Converter } from '../../core/conversion/converter.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { describeGroup } from '../../core/findings/findings.js'
import { hasVersion, isServedBy, usesWebhook } from '../../core/object/crd.js'
import { isInPause, isPaused } from '../../core/record/pause.js'
import { recordOf, unreadableRecordOn, workInProgress } from '../../core/record/record.js'
import {
  checkPack,
  checkRerun,
  digestOfTarget,
  heldAgainst,
  resumeCommand,
  type Rerun,
} from '../../core/record/resume.js'
import { isOurs, registeredIn } from '../../kube/conversion-webhook.js'
import { declared, NO_WEBHOOK } from '../../run/bridge.js'
import { WEBHOOKS } from '../../run/converters/choose.js'
import { noConverter } from '../../run/converters/none.js'
import { pausedConverter } from '../../run/converters/paused.js'
import type { Batch, Change, JobStep } from '../../run/goal.js'
import { isHeld, withRemoved } from '../../run/removed-versions.js'
import { routeFor, type Route } from '../../run/route.js'
import { freeingStep, savesFirst } from './deletion.js'
import type { Diagnosis } from './diagnose.js'
import { canHold, holdingStep } from './hold.js'

export interface RescuePlan {
  /** Undefined if nothing can or need be done. */
  batch?: Batch
  problems: Finding[]
  /** Those of them that only a person can deal with. */
  obstacles: Finding[]
}

export interface RescueSettings extends Rerun {
  /** The pack's conversion of this kind, and its digest. */
  pack?: { converter: Converter; digest: string | undefined }
  canWiden: boolean
}

/** What mends one CRD. */
export function planRescue(diagnosis: Diagnosis, settings: RescueSettings): RescuePlan {
  const { crd, removedVersion, staleObjects, staleReferences, webhook, copies, terminating } = diagnosis
  const { deletionTimestamp } = crd.metadata
  const change = changeFor(diagnosis, settings)
  const obstacles = obstaclesTo(change, diagnosis, settings)
  const problems = [
    change.isResumed && finding('unfinished', {}),
    staleObjects > 0 && finding('managed-fields/stale', { objects: staleObjects }),
    removedVersion && finding('removed-version', { version: removedVersion }),
    webhook?.versions && webhook.problem,
    ...(webhook?.versions ? unservedBy(change.route) : []),
    staleReferences > 0 && finding('owner-references/stale', { objects: staleReferences }),
    ...(deletionTimestamp ? [] : copies.map((group) => ({ ...group.finding, message: describeGroup(group) }))),
  ].flatMap((each) => each || [])
  if (obstacles.length > 0 || problems.length === 0) return { problems: [...problems, ...obstacles], obstacles }

  if (change.writesCrd && (deletionTimestamp || terminating.length > 0)) {
    const namespaces = deletionTimestamp ? [] : terminating
    problems.push(finding('deletion-pending', { namespaces, savesFirst: savesFirst(diagnosis) }))
  }
  const convertsItself = change.converter.convert !== undefined
  const batch: Batch = {
    first: stepsBefore(change, diagnosis, settings),
    changes: deletionTimestamp ? [] : [change],
    fresh: [],
    bundle: [change.route.target],
    settleMs: diagnosis.settleMs,
    // Objects that can be read again are an improvement, unless the kind is not served.
    keepsPrepared: !convertsItself,
    isPlannedByProof: convertsItself,
  }
  return { batch, problems, obstacles: [] }
}

/** The steps that come before the phases, or in their place if the CRD itself is being deleted. */
function stepsBefore(change: Change, diagnosis: Diagnosis, { allowLoss }: RescueSettings): JobStep[] | undefined {
  const { found, record, converter, isResumed, writesCrd } = change
  const mayHold = Boolean(record.added?.length) && !isPaused(found) && canHold(found)
  if (found.metadata.deletionTimestamp)
    return writesCrd ? [...(mayHold ? [holdingStep(change, false)] : []), freeingStep(change)] : []
  // An earlier run may have made the objects readable already.
  const checksShape = !converter.converts && !allowLoss && (!isResumed || isHeld(found))
  return mayHold && (checksShape || savesFirst(diagnosis)) ? [holdingStep(change, checksShape)] : undefined
}

/** A version that differs from the stored one cannot be served without the webhook. */
function unservedBy({ live, target, to }: Route): Finding[] {
  return target.spec.versions
    .filter(({ name, served }) => !served && isServedBy(declared(live), name))
    .map(({ name }) => finding('version-unserved', { from: name, to }))
}

function obstaclesTo(
  { isResumed, record, converter }: Change,
  diagnosis: Diagnosis,
  settings: RescueSettings,
): Finding[] {
  const { crd, listError, removedVersion, webhook } = diagnosis
  const { name, deletionTimestamp } = crd.metadata
  // Nothing else can free these, and an upgrade's record stays where it is.
  const isStuck = !unreadableRecordOn(crd) && !isInPause(crd) && (deletionTimestamp ?? removedVersion) !== undefined
  const held = isStuck ? undefined : heldAgainst(crd, 'rescue')
  if (held) return [held]
  const needsPack = removedVersion && !isResumed && !converter.converts && isOurs(registeredIn(crd) ?? {})
  return [
    isResumed && checkRerun(crd, 'rescue', settings),
    isResumed && !settings.consent.accepts('changed-pack') && checkPack(crd, record.digests?.pack, true),
    isInPause(crd) && !isResumed && !settings.pack && finding('busy/paused', { command: resumeCommand(crd) }),
    needsPack && finding('removed-version/needs-pack', { crd: name }),
    webhook && !webhook.versions && webhook.problem,
    listError &&
      !record.added?.length &&
      !webhook &&
      finding('unreadable', { reason: listError, next: `Look into why ${name} cannot be listed.` }),
  ].flatMap((each) => each || [])
}

/** A rescue is the way from the CRD as it should still have been to the CRD as it is. */
function changeFor(diagnosis: Diagnosis, { pack, canWiden }: RescueSettings): Change {
  const { crd, removedVersion, staleObjects, staleReferences, webhook, copies } = diagnosis
  const { name, deletionTimestamp } = crd.metadata
  const earlier = recordOf(crd, 'rescue')
  const isResumed = workInProgress(crd) === 'rescue'
  const { conversion = crd.spec.conversion } = earlier
  const present = declared(crd)
  const own = present.spec.versions.filter((version) => !earlier.added.includes(version.name))
  const original = { ...present, spec: { ...present.spec, versions: own, conversion } }
  const added = [
    ...new Set([...earlier.added.filter((each) => hasVersion(crd, each)), ...(removedVersion ? [removedVersion] : [])]),
  ]

  // A CRD with one version never calls its webhook, which is then probably gone. With several, the webhook is still needed.
  const keepsWebhook = conversion?.strategy === 'Webhook' && own.length > 1 && !webhook?.versions
  // A webhook that stays does the converting, and would convert the pack's result a second time.
  const usesPack = pack !== undefined && !keepsWebhook && !deletionTimestamp && (added.length > 0 || isInPause(crd))
  const spec = webhook?.versions ? { ...crd.spec, versions: webhook.versions, conversion: NO_WEBHOOK } : original.spec
  const target = { apiVersion: crd.apiVersion, kind: crd.kind, metadata: { name }, spec }
  // Under a dead webhook, objects can be read only one at a time. That is worth it only if they or their values are at risk.
  const isUnreadable =
    added.length > 0 || Boolean(webhook?.versions && !webhook.mayWork && !webhook.isGuarded && !savesFirst(diagnosis))
  const live = withRemoved(crd, { added, conversion })
  const webhookIsDead = !keepsWebhook && usesWebhook(crd) && !webhook?.mayWork
  const route: Route = {
    ...routeFor(live, target, pack?.converter, webhookIsDead),
    pack: pack?.converter,
    canWiden,
    isUnreadable,
    isOnlyCopy: true,
  }
  const converter = (usesPack ? pausedConverter : keepsWebhook ? WEBHOOKS.present : noConverter)(route)

  const writesCrd = isResumed || added.length > 0 || webhook?.versions !== undefined
  return {
    name,
    route,
    converter,
    original,
    isResumed,
    writesCrd,
    found: crd,
    rewrites: writesCrd || staleObjects > 0,
    movesOwners: writesCrd || staleReferences > 0,
    convertsCopies: writesCrd || copies.length > 0,
    record: {
      added,
      conversion: added.length > 0 && !keepsWebhook ? conversion : earlier.conversion,
      converts: converter.converts || earlier.converts,
      digests: { target: digestOfTarget(target), pack: usesPack ? pack.digest : undefined },
      ...(!usesPack && { packs: [] }),
    },
  }
}
