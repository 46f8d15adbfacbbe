import type { ObjectFailure } from '../migration/events.js'
import { schemaOf, usesWebhook, type CrdVersion } from '../object/crd.js'
import { equal, stringifyJson } from '../object/json.js'
import type { LiveObject, ManagedFieldsEntry } from '../object/types.js'
import { findLosses } from '../schema/loss.js'
import { detour, isCacheStale, isRefusal, lostPaths, touch, viewAt, type Finding, type Scope } from './guard.js'
import { wereErased } from './managed-fields.js'
import type { Plan } from './versions.js'

/** One way to make the server store an object again. */
export interface Route {
  version: CrdVersion
  subresource?: 'status'
  /** New `managedFields` to send along. */
  entries?: ManagedFieldsEntry[]
}

export type Obstacle = Pick<ObjectFailure, 'cause' | 'message'>

export interface Rehearsed {
  route: Route
  findings: Finding[]
}

/** etcd's default limit. The server meets it by dropping `managedFields`, which no dry run shows. */
const ETCD_LIMIT = 1.5 * 1024 * 1024

export function send(
  scope: Scope,
  route: Route,
  object: LiveObject,
  dryRun: boolean,
  metadataOnly: boolean,
): Promise<LiveObject> {
  const patch = { metadata: { ...touch(object).metadata, managedFields: route.entries } }
  return scope.at(route.version).patch(object.metadata, patch, { subresource: route.subresource, dryRun, metadataOnly })
}

/**
 * Dry-runs the routes in turn, and returns the first that the server accepts and that loses nothing. Failing that,
 * it returns what the first route met: a detour is never worth a loss of its own.
 */
export async function chooseRoute(
  scope: Scope,
  object: LiveObject,
  entries: Route['entries'],
): Promise<Rehearsed | Obstacle> {
  const current = await viewAt(scope, scope.plan.main, object)
  const isClean = (result: Rehearsed | Obstacle): boolean =>
    'route' in result && lostPaths(result.findings).length === 0
  const [preferred = { version: scope.plan.main }, ...detours] = routes(scope.plan, entries)
  const first = await rehearse(scope, preferred, current)
  for (const route of isClean(first) ? [] : detours) {
    const result = await rehearse(scope, route, current)
    if (isClean(result)) return result
  }
  return first
}

function routes({ crd, main, others }: Plan, entries: Route['entries']): Route[] {
  // Under None, moving the entries in the same patch keeps a new default from erasing them. Under a webhook, only a
  // patch that changes nothing is sure to start from etcd and not from the watch cache, so that one goes first.
  const through = (version: CrdVersion): Route[] =>
    entries && usesWebhook(crd) ? [{ version }, { version, entries }] : [{ version, entries }]
  const status: Route[] = main.subresources?.status ? [{ version: main, subresource: 'status' }] : []
  return [...through(main), ...status, ...others.flatMap(through)]
}

/** What a dry run of one route shows. `current` is the object at the main version. */
export function rehearse(scope: Scope, route: Route, current: LiveObject): Promise<Rehearsed | Obstacle> {
  return tryRoute(scope, route, current).catch((error: unknown): Obstacle => {
    if (isRefusal(error)) return { cause: 'refused', message: error.message }
    throw error
  })
}

async function tryRoute(scope: Scope, route: Route, current: LiveObject): Promise<Rehearsed | Obstacle> {
  const { crd, main } = scope.plan
  const before = route.version === main ? current : await viewAt(scope, route.version, current)
  const after = await send(scope, route, current, true, false)
  if (wereErased(before, after) || isJustTooLarge(after)) {
    return { cause: 'ownership', message: 'the server would erase its managedFields' }
  }
  if (usesWebhook(crd) && !equal(before, after) && (await isCacheStale(scope, route.version, before))) {
    const message =
      "the API server's cache holds a faulty conversion of it. Any edit of the CRD's spec refills the cache"
    return { cause: 'unchecked', message }
  }
  // This comparison sees what a mutating webhook does to the write.
  const findings = [
    { view: before, losses: findLosses(before, after, schemaOf(crd, route.version), scope.bookkeeping) },
  ]
  if (route.version !== main) findings.push(await detour(scope, route.version, current))
  return { route, findings }
}

function isJustTooLarge(object: LiveObject): boolean {
  const excess = Buffer.byteLength(stringifyJson(object)) - ETCD_LIMIT
  return excess > 0 && excess < Buffer.byteLength(stringifyJson(object.metadata.managedFields ?? []))
}
