import { hasVersion, schemaOf, usesWebhook } from '../../core/object/crd.js'
import { isInPause } from '../../core/record/pause.js'
import { recordOf } from '../../core/record/record.js'
import { isResumedBy } from '../../core/record/resume.js'
import { holdsEverything } from '../../core/schema/compare.js'
import { isOurs, isSameWebhook, registeredIn } from '../../kube/conversion-webhook.js'
import { hasSteps, sourceVersions, storageSchema, type Route } from '../route.js'
import type { CrdConverter } from './converter.js'
import { inPlaceConverter } from './in-place.js'
import { noConverter } from './none.js'
import { pausedConverter } from './paused.js'
import { webhookConverter, type WebhookSource } from './webhook.js'

/** What the choice depends on, beside the two CRDs. */
export interface Circumstances {
  serveIsRunning: boolean
  /** The user permits a pause. */
  mayPause: boolean
  /** The pack can convert every stored object in place. */
  fitsInPlace: boolean
  /** The objects have come from the target's version, so the present webhook knows it. */
  goesBack?: boolean
}

export type MakeConverter = (route: Route) => CrdConverter

export const WEBHOOKS: Record<WebhookSource, MakeConverter> = {
  present: (route) => webhookConverter(route, 'present'),
  target: (route) => webhookConverter(route, 'target'),
  serve: (route) => webhookConverter(route, 'serve'),
  missing: (route) => webhookConverter(route, 'missing'),
}

/** Decides what converts the objects. */
export function chooseConverter(route: Route, circumstances: Circumstances): MakeConverter {
  const { live, pack } = route
  const { mayPause, fitsInPlace } = circumstances
  // Only the converter that began can tell the objects apart, on the way forwards and on the way back.
  if (isInPause(live)) return mayPause && pack ? pausedConverter : WEBHOOKS.missing
  if (recordOf(live).converter === 'in-place' && pack) return inPlaceConverter

  const source = webhookSourceOf(route, circumstances)
  // A user who permits a pause is about to stop the project's controller, and so its webhook.
  const isServes = source === 'present' && isOurs(registeredIn(live) ?? {})
  const usesPack = pack && sourceVersions(route).length > 0 && !isServes
  if (usesPack && (source === 'missing' || (mayPause && hasSteps(route)))) {
    if (fitsInPlace && route.canWiden) return inPlaceConverter
    if (mayPause) return pausedConverter
  }
  return source ? WEBHOOKS[source] : noConverter
}

/** Undefined if no webhook is needed. */
function webhookSourceOf(route: Route, { serveIsRunning, goesBack = false }: Circumstances): WebhookSource | undefined {
  const { live, target, to, webhookIsDead } = route
  const sources = sourceVersions(route)
  const earlier = isResumedBy(live, target) ? recordOf(live, 'upgrade') : undefined

  const isServes = isOurs(registeredIn(live) ?? {})
  const couldKnowTarget = hasVersion(live, to) || usesWebhook(target) || isServes || goesBack
  const liveWorks = usesWebhook(live) && !webhookIsDead && couldKnowTarget
  // `serve` may be down only for a moment, and only its pack can read what it has put into remainders.
  if (isServes) return liveWorks ? 'present' : 'missing'

  // A webhook that the CRD does not name yet is proved before the switch, unless the oldest objects need the present one.
  const isUnproved = !isSameWebhook(live, target) || earlier?.before !== undefined
  const hasWork = sources.length > 0 || target.spec.versions.filter(({ served }) => served).length > 1
  const knowsSources = sources.every((version) => hasVersion(target, version))
  if (usesWebhook(target) && isUnproved && hasWork && (!liveWorks || knowsSources)) return 'target'
  if (liveWorks) return 'present'
  // `serve` registers in a CRD that gets another version, whether or not this command was given its pack.
  const servesMore =
    !usesWebhook(target) && target.spec.versions.some(({ name, served }) => served && !hasVersion(live, name))
  if (serveIsRunning && (sources.length > 0 || servesMore)) return 'serve'
  if (sources.length === 0) return undefined
  // A run that has converted some objects cannot go on without converting the rest.
  if (earlier?.converts) return 'missing'

  const keepsShape = live.spec.versions
    .filter(({ name }) => sources.includes(name))
    .every((version) => holdsEverything(schemaOf(live, version), storageSchema(route)))
  // Keep the webhook if both releases have one: equal schemas can still differ in values.
  if (!hasSteps(route) && keepsShape && !usesWebhook(target)) return undefined
  // If the project has a webhook for these versions, or a pack has steps for them, pruning is not enough.
  return hasSteps(route) || (usesWebhook(live) && couldKnowTarget) ? 'missing' : undefined
}
