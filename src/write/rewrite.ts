import { ApiError, isGone } from '../kube/errors.js'
import type { Resource } from '../kube/resource.js'
import type { ObjectFailure } from '../migration/events.js'
import { schemaOf, usesWebhook } from '../object/crd.js'
import { formatPaths } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import {
  hasChanged,
  hiddenValues,
  isRefusal,
  lostDefaults,
  lostPaths,
  roundTrip,
  touch,
  type Finding,
  type Scope,
} from './guard.js'
import { moveEntries, ownedOutside, wereErased } from './managed-fields.js'
import { moveOwnership, NotMoved } from './ownership.js'
import { chooseRoute, send, type Obstacle } from './route.js'
import { servePatch } from './versions.js'

/** What became of one object. */
export interface Outcome {
  state: 'rewritten' | 'unchanged' | 'gone' | 'failed'
  /** The object's metadata as we left it. */
  object: LiveObject
  failure?: Pick<ObjectFailure, 'cause' | 'message' | 'paths'>
  acceptedLoss?: string[]
  droppedDefaults?: string[]
  /** Owned fields that the webhook renames, whose ownership could not follow. */
  unowned?: string[]
  /** It was written through `/status` or another version. */
  wasDetoured?: boolean
}

export interface Rewriter extends Scope {
  dryRun: boolean
  /** Present when loss is accepted. It must have stored the object by the time it resolves. */
  backup: ((view: KubeObject) => Promise<void>) | undefined
}

/** Makes the server store one custom resource again. The object must come from a list taken after the settle window. */
export async function rewriteCustom(rewriter: Rewriter, listed: LiveObject): Promise<Outcome> {
  const stored = await store(rewriter, listed).catch((error: unknown) => explain(error, listed))
  if (stored.state === 'failed' || stored.state === 'gone' || rewriter.dryRun) return stored
  const { crd, storage } = rewriter.plan
  const moved = usesWebhook(crd) && !rewriter.plan.converter ? (moveEntries(listed, rewriter.plan) ?? []) : []
  const unowned = formatPaths(moved.flatMap((entry) => ownedOutside(entry, schemaOf(crd, storage))))
  try {
    return { ...stored, unowned, object: await moveOwnership(rewriter, stored.object, stored.wasDetoured ?? false) }
  } catch (error) {
    if (isGone(error)) return { state: 'gone', object: listed }
    if (!(error instanceof ApiError || error instanceof NotMoved)) throw error
    const message = `it is stored as ${storage.name}, but its managedFields could not be moved: ${error.message}`
    return { ...stored, failure: { cause: 'ownership', message, paths: [] } }
  }
}

/** The server converts built-in resources and their `managedFields` itself, and loses nothing. */
export async function rewriteBuiltIn(resource: Resource, listed: LiveObject, dryRun: boolean): Promise<Outcome> {
  try {
    return written(listed, await resource.patch(listed.metadata, touch(listed), { dryRun, metadataOnly: true }), dryRun)
  } catch (error) {
    const isSecret = resource.type.group === '' && resource.type.plural === 'secrets'
    return isSecret && isRefusal(error)
      ? failed(listed, { cause: 'refused', message: withoutQuotes(error) })
      : explain(error, listed)
  }
}

async function store(rewriter: Rewriter, object: LiveObject): Promise<Outcome> {
  const { plan, dryRun } = rewriter
  const hidden = hiddenValues(plan, object)
  if (hidden) {
    const message = `it may still hold values that only ${hidden.version.name} can show. Serve that version with: ${servePatch(plan.crd, [hidden.version])}`
    return failed(object, { cause: 'unchecked', message }, formatPaths(hidden.paths))
  }

  const entries = moveEntries(object, plan)
  if (plan.guarded.length === 0 && !usesWebhook(plan.crd)) {
    try {
      return written(object, await send(rewriter, { version: plan.main, entries }, object, dryRun, true), dryRun)
    } catch (error) {
      if (!isRefusal(error)) throw error
    }
  }

  const findings: Finding[] = []
  for (const version of plan.guarded) findings.push(await roundTrip(rewriter, version, object))
  const chosen =
    !rewriter.backup && lostPaths(findings).length > 0 ? undefined : await chooseRoute(rewriter, object, entries)
  if (chosen && 'cause' in chosen) return failed(object, chosen)
  findings.push(...(chosen?.findings ?? []))

  const lost = lostPaths(findings)
  if (!chosen || (lost.length > 0 && !rewriter.backup)) {
    return failed(object, { cause: 'loss', message: `the rewrite would lose ${lost.join(', ')}` }, lost)
  }
  const losses = { acceptedLoss: lost, droppedDefaults: lostDefaults(findings) }
  if (dryRun) return { ...written(object, object, true), ...losses }
  const lossy = findings.filter((finding) => lostPaths([finding]).length > 0)
  for (const view of new Map(lossy.map((each) => [each.view.apiVersion, each.view])).values())
    await rewriter.backup?.(view)
  const wasDetoured = chosen.route.subresource !== undefined || chosen.route.version !== plan.main
  return { ...written(object, await send(rewriter, chosen.route, object, false, true), false), ...losses, wasDetoured }
}

function written(before: LiveObject, after: LiveObject, dryRun: boolean): Outcome {
  const changed = dryRun || after.metadata.resourceVersion !== before.metadata.resourceVersion
  const outcome: Outcome = { state: changed ? 'rewritten' : 'unchanged', object: after }
  if (!wereErased(before, after)) return outcome
  const message = 'the server erased its managedFields, as it does when an object barely fits in etcd'
  return { ...outcome, failure: { cause: 'ownership', message, paths: [] } }
}

function explain(error: unknown, object: LiveObject): Outcome {
  if (isGone(error)) return { state: 'gone', object }
  // Someone else wrote it after our list, and so after the settle window: that write stored the new version.
  if (hasChanged(error)) return { state: 'unchanged', object }
  if (error instanceof ApiError) return failed(object, { cause: 'refused', message: error.message })
  throw error
}

function failed(object: LiveObject, obstacle: Obstacle, paths: string[] = []): Outcome {
  return { state: 'failed', object, failure: { ...obstacle, paths } }
}

/** A refusal's text may quote the object. */
function withoutQuotes(error: ApiError): string {
  const who = /admission webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'/.exec(error.message)?.[0] ?? 'the server'
  return `${who} refused it with HTTP ${error.code}. The reason is withheld, as it may quote the Secret`
}
