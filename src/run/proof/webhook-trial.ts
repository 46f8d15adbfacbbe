import type { Call } from '../../core/conversion/webhook/call.js'
import type { KnownMoves } from '../../core/conversion/webhook/moves.js'
import { tripsThrough, type Trip } from '../../core/conversion/webhook/trip.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { sampleAt, spellingsAt, withoutValues } from '../../core/findings/samples.js'
import { schemaOf, servedVersions, storageVersion, type CrdVersion } from '../../core/object/crd.js'
import { anyItem } from '../../core/object/path.js'
import { refOf, type LiveObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import { compareViews } from '../../core/schema/webhook-loss.js'
import { isConversionFailure } from '../../kube/errors.js'
import { pagesAcross, resourcesOf } from '../../kube/list-across.js'
import { Silent, Unreachable } from '../../kube/review-transport.js'
import { SilentOn } from '../../kube/webhook-caller.js'
import { sourceVersions, storageSchema } from '../route.js'
import type { Inspection } from './inspection.js'
import { storedFindings } from './stored.js'

/** The project's own webhook, as this process can call it. */
export interface Trial {
  call: Call
  address: string
  moves: KnownMoves
  /** Nothing else can show the objects in the new version yet. */
  judgesResults: boolean
}

/** Each costs several reviews, and a few show the cause. */
const MOST_FAILURES = 20

/**
 * Has the webhook convert every object there and back, from each version that it may be stored in, with the CRD as it is.
 * Returns whether it has done so for all of those versions.
 */
export async function tryWebhook(inspection: Inspection, trial: Trial): Promise<boolean> {
  const sources = sourceVersions(inspection.route)
  const served = servedVersions(inspection.route.live).filter(({ name }) => sources.includes(name))
  for (const version of served) if (!(await tryFrom(inspection, trial, version))) return false
  return served.length > 0 && served.length === sources.length
}

async function tryFrom(inspection: Inspection, trial: Trial, version: CrdVersion): Promise<boolean> {
  const { client, route, findings, signal } = inspection
  const { live, target, to } = route
  const both = { spec: { ...live.spec, versions: [version, storageVersion(target)] } }
  let tried = 0
  let failures = 0
  try {
    for await (const { objects } of pagesAcross(resourcesOf(client, live, version.name, { signal }).slice(0, 1))) {
      for (const each of await tripsThrough(trial.call, both, objects, to)) {
        for (const found of tripFindings(inspection, trial, version, each)) findings.add(found, each.object.metadata)
        if ('failure' in each && ++failures === MOST_FAILURES) return true
      }
      tried += objects.length
    }
    return tried > 0
  } catch (error) {
    // The check's own reading meets this too, and names the objects.
    if (isConversionFailure(error)) return false
    if (!(error instanceof Unreachable)) throw error
    const facts = { address: trial.address, reason: error.message }
    const subject = error instanceof SilentOn ? refOf({ name: '', ...error.object.metadata }) : {}
    findings.add(finding(error instanceof Silent ? 'webhook-silent' : 'unchecked-webhook', facts, subject))
    return false
  }
}

function* tripFindings(
  inspection: Inspection,
  trial: Trial,
  version: CrdVersion,
  trip: Trip<LiveObject>,
): Generator<Finding> {
  const { route, packs, changes, serverMinor } = inspection
  const { live, target, to } = route
  const { object } = trip
  if ('failure' in trip)
    return yield finding('unconvertible/tried', { version: to, reason: withoutValues(trip.failure, object) })
  const { converted, returned } = trip
  const source = schemaOf(live, version)
  const destination = storageSchema(route)
  const bookkeeping = packs.bookkeepingOf(live)
  trial.moves.note(object, converted)
  changes?.noteConversion({ object, schema: source }, { object: converted, schema: destination })

  const losses = findLosses(object, returned, source, bookkeeping)
  const views = [
    { view: object, schema: source },
    { view: converted, schema: destination },
  ] as const
  // These may yet come back, if the webhook gives the same value to every object.
  const dropped = compareViews(...views, bookkeeping).lost
  for (const path of dropped)
    yield finding('loss/webhook', { version: to }, { path: anyItem(path), sample: sampleAt(object, path, source) })
  const named = new Set(dropped.map(anyItem))
  for (const { path, isMissing, wasDefault } of losses) {
    if (named.has(anyItem(path))) continue
    const at = { path: anyItem(path), sample: sampleAt(object, path, source) }
    if (wasDefault) yield finding('dropped-default', {}, { path: at.path })
    else if (isMissing) yield finding('loss/way-back', { version: to, from: version.name }, at)
    else
      yield finding('loss/changed', { version: to, ...spellingsAt(object, returned, path, source) }, { path: at.path })
  }
  if (trial.judgesResults)
    yield* storedFindings(route, packs.checksOf(target), converted, { object, source, serverMinor, nextWrite: [] })
}
