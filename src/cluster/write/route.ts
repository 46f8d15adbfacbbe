import { finding, type Finding } from '../../core/findings/finding.js'
import { schemaOf, usesWebhook, type CrdVersion } from '../../core/object/crd.js'
import { getIn, setIn } from '../../core/object/edit.js'
import { equal, holdsNull, stringifyJson, type Json, type JsonObject } from '../../core/object/json.js'
import { formatPaths, startsWith } from '../../core/object/path.js'
import type { KubeObject, LiveObject, Metadata } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import { isEnvelope } from '../../core/schema/walk.js'
import type { PatchOptions } from '../../kube/resource.js'
import type { Change, Route, Value } from './change.js'
import { isCacheStale, lossThroughVersion, lostPaths, viewAt, type Comparison } from './guard.js'
import { isMetadataOnly, type Kind } from './kind.js'
import { isRefusal, refusal, wereErased } from './outcome.js'

/** A route that the server accepted in a dry run, with what it would lose. */
export interface TriedRoute {
  route: Route
  comparisons: Comparison[]
}

/** etcd's default limit. The server meets it by dropping `managedFields`, which no dry run shows. */
const ETCD_LIMIT = 1.5 * 1024 * 1024

/** Sends a patch that fails if the object has changed. Unlike an apply, it never recreates a deleted object. */
export function send(kind: Kind, route: Route, { metadata }: LiveObject, options: PatchOptions): Promise<LiveObject> {
  const { version, subresource, manager } = route
  const type = route.expected || route.edits?.some(({ to }) => holdsNull(to)) ? 'json' : 'merge'
  const patch = (type === 'json' ? asJsonPatch : asMergePatch)(route, metadata)
  return kind
    .at(version)
    .patch(metadata, patch, { metadataOnly: isMetadataOnly(kind), ...options, type, subresource, manager })
}

function asMergePatch({ edits, managedFields }: Route, { resourceVersion }: Metadata): Json {
  // A merge patch removes a field only by setting it to null.
  const removals = edits?.map((edit) => ({ ...edit, to: edit.to ?? null }))
  return withEdits({ metadata: { resourceVersion, managedFields } }, { edits: removals })
}

/** For the same reason, it cannot set a null. */
function asJsonPatch({ edits = [], managedFields, expected = [] }: Route, metadata: Metadata): Json {
  // It does not create a parent either, and these two are often absent.
  const maps = ['labels', 'annotations'].filter(
    (map) => !getIn(metadata, [map]) && edits.some(({ path }) => startsWith(path, ['metadata', map])),
  )
  const pointer = (path: string[]): string =>
    path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
  return [
    ...expected.flatMap(contentOf).map(([path, value]) => ({ op: 'test', path: pointer(path), value })),
    { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
    ...maps.map((map) => ({ op: 'add', path: `/metadata/${map}`, value: {} })),
    ...(managedFields ? [{ op: 'add', path: '/metadata/managedFields', value: managedFields }] : []),
    ...edits.map(({ path, to }) => ({ op: to === undefined ? 'remove' : 'add', path: pointer(path), value: to })),
  ]
}

/** All that a conversion may change. */
function contentOf(object: KubeObject): Value[] {
  const fields = Object.keys(object).flatMap((key) => (isEnvelope(key) ? [] : [[key]]))
  return [...fields, ['metadata', 'labels'], ['metadata', 'annotations']]
    .map((path): Value => [path, getIn(object, path)])
    .filter(([, value]) => value !== undefined)
}

/**
 * Dry-runs the routes in turn, and returns the first that the server accepts and that loses nothing. Failing that, it
 * returns what the first route met, so that a loss which only a later route has is never offered for consent.
 */
export async function chooseRoute(
  kind: Kind,
  object: LiveObject,
  change: Change,
  routes: Route[] = routesFor(kind, change),
): Promise<TriedRoute | Finding> {
  const current = await viewAt(kind, kind.main, object)
  let first: TriedRoute | Finding | undefined
  for (const route of routes) {
    const result = await tryRoute(kind, route, current).catch((error: unknown) => {
      if (isRefusal(error)) return refusal(error, kind, current)
      throw error
    })
    if ('route' in result && lostPaths(result.comparisons).length === 0) return result
    first ??= result
  }
  return first ?? finding('refused/keeps-changing', {})
}

function routesFor({ crd, main, others }: Kind, { edits, managedFields, manager }: Change): Route[] {
  if (edits) {
    const isStatus = edits.every(({ path }) => path[0] === 'status')
    return [main, ...others].map((version) => ({
      version,
      edits,
      managedFields,
      manager,
      subresource: isStatus && version.subresources?.status ? 'status' : undefined,
    }))
  }
  // Under None, moving the entries in the same patch keeps a new default from erasing them. Under a webhook, only a
  // patch that changes nothing is sure to start from etcd and not from the watch cache, so that one goes first.
  const through = (version: CrdVersion): Route[] =>
    managedFields && usesWebhook(crd) ? [{ version }, { version, managedFields }] : [{ version, managedFields }]
  const status: Route[] = main.subresources?.status ? [{ version: main, subresource: 'status' }] : []
  return [...through(main), ...status, ...others.flatMap(through)]
}

/** What a dry run of one route shows. `current` is the object at the main version. */
async function tryRoute(kind: Kind, route: Route, current: LiveObject): Promise<TriedRoute | Finding> {
  const { crd, main } = kind
  const { version, edits = [] } = route
  const before = version === main ? current : await viewAt(kind, version, current)
  const absent = edits.filter(({ path, from }) => !equal(getIn(before, path), from)).map(({ path }) => path)
  if (absent.length > 0) return finding('unchecked/path-absent', { version: version.name, paths: formatPaths(absent) })

  const after = await send(kind, route, current, { dryRun: true })
  if (wereErased(before, after) || isJustTooLarge(after)) return finding('ownership/would-erase', {})
  if (usesWebhook(crd) && !equal(before, after) && (await isCacheStale(kind, version, before)))
    return finding('unchecked/stale-cache', {})
  // This comparison sees what a mutating webhook does to the write, and an edit that the server drops.
  const losses = findLosses(withEdits(before, route), after, schemaOf(crd, version), kind.bookkeeping)
  const onTheWay = version === main ? [] : [lossThroughVersion(kind, current, before)]
  return { route, comparisons: [{ view: before, after, losses }, ...onTheWay] }
}

function withEdits<T extends JsonObject>(object: T, { edits = [] }: Change): T {
  return edits.reduce((edited, { path, to }) => setIn(edited, path, to), object)
}

function isJustTooLarge(object: LiveObject): boolean {
  const excess = Buffer.byteLength(stringifyJson(object)) - ETCD_LIMIT
  return excess > 0 && excess < Buffer.byteLength(stringifyJson(object.metadata.managedFields ?? []))
}
