import { ApiError, hasStatus, ignoreStatus } from '../kube/errors.js'
import type { Resource } from '../kube/resource.js'
import { schemaOf, usesWebhook, versionOf, type CrdVersion, type Schema } from '../object/crd.js'
import { entries, isEmpty, isObject, stringifyJson, type Json } from '../object/json.js'
import { anyItem, formatPaths, type Path } from '../object/path.js'
import type { LiveObject } from '../object/types.js'
import { findLosses, type Loss } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { fieldSchema } from '../schema/walk.js'
import { oldEntries, ownedOutside } from './managed-fields.js'
import type { Plan } from './versions.js'

/** What the guard needs to know to look at one CRD's objects. */
export interface Scope {
  plan: Plan
  at(version: CrdVersion): Resource
  /** Annotations whose loss does not count. */
  bookkeeping: readonly string[]
}

/** Losses, with the view of the object that still holds the values. */
export interface Finding {
  view: LiveObject
  losses: Loss[]
}

/** Where values were lost that someone chose. */
export function lostPaths(findings: Finding[]): string[] {
  return formatPaths(findings.flatMap(({ losses }) => losses.flatMap((loss) => (loss.wasDefault ? [] : [loss.path]))))
}

/** The fields that were lost while they held only their default. */
export function lostDefaults(findings: Finding[]): string[] {
  return findings.flatMap(({ losses }) => losses.flatMap((loss) => (loss.wasDefault ? [anyItem(loss.path)] : [])))
}

class ChangedMeanwhile extends Error {}

/** Someone wrote to the object while we were looking at it. An admission webhook's own 409 does not show that. */
export function hasChanged(error: unknown): boolean {
  return (
    error instanceof ChangedMeanwhile ||
    (hasStatus(error, 409) && error.message.startsWith('Operation cannot be fulfilled'))
  )
}

/** The patch that changes nothing, and fails if the object has changed. It never recreates a deleted object. */
export function touch(object: LiveObject): { metadata: { resourceVersion: string } } {
  return { metadata: { resourceVersion: object.metadata.resourceVersion } }
}

/** The server looked at the write and said no: validation, admission or a permission. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && ![404, 429].includes(error.code) && !hasChanged(error)
}

/** The object at one version, fresh from etcd, provided that it is still the one we started from. */
export async function viewAt(scope: Scope, version: CrdVersion, object: LiveObject): Promise<LiveObject> {
  const view = await scope.at(version).get(object.metadata)
  if (view.metadata.resourceVersion !== object.metadata.resourceVersion) throw new ChangedMeanwhile()
  return view
}

/**
 * What storing the object would lose, as seen from an old version. The reply to a dry run has been through the real
 * storage encoding and back, so whatever it lacks, the rewrite loses.
 */
export async function roundTrip(scope: Scope, version: CrdVersion, object: LiveObject): Promise<Finding> {
  const { crd, storage } = scope.plan
  const view = await viewAt(scope, version, object)
  const dryRun = (subresource?: 'status'): Promise<LiveObject> =>
    scope.at(version).patch(object.metadata, touch(object), { dryRun: true, subresource })
  const after = await dryRun().catch(async (error: unknown) => {
    if (!isRefusal(error)) throw error
    // Without a webhook, conversion is pruning and nothing else.
    if (!usesWebhook(crd)) return prune(view, schemaOf(crd, storage))
    if (!version.subresources?.status) throw error
    return dryRun('status').catch((second: unknown) => Promise.reject(isRefusal(second) ? error : (second as Error)))
  })
  return { view, losses: findLosses(view, after, schemaOf(crd, version), scope.bookkeeping) }
}

/** What a write through a version other than the storage version would lose on the way there. */
export async function detour(scope: Scope, version: CrdVersion, current: LiveObject): Promise<Finding> {
  const { crd, main } = scope.plan
  const schema = schemaOf(crd, main)
  if (!usesWebhook(crd))
    return { view: current, losses: findLosses(current, prune(current, schemaOf(crd, version)), schema) }
  // No request shows this trip's result without storing it. But all is well if every writer came through this version,
  // or if each value can be found in that version's view.
  const writers = current.metadata.managedFields ?? []
  if (writers.length > 0 && writers.every(({ apiVersion = '' }) => versionOf(apiVersion) === version.name)) {
    return { view: current, losses: [] }
  }
  const view = await viewAt(scope, version, current)
  const text = stringifyJson({ ...view, metadata: view.metadata.annotations })
  const content = { ...current, apiVersion: undefined, kind: undefined, metadata: undefined }
  return { view: current, losses: [...valuesMissingFrom(text, content, schema, [])] }
}

function* valuesMissingFrom(text: string, value: Json, schema: Schema | undefined, path: Path): Generator<Loss> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* valuesMissingFrom(text, item, schema?.items, [...path, index])
  } else if (isObject(value)) {
    for (const [key, child] of entries(value))
      yield* valuesMissingFrom(text, child, fieldSchema(schema, key), [...path, key])
  } else if (!isEmpty(value) && !text.includes(stringifyJson(value).replace(/^"|"$/g, ''))) {
    yield { path, wasDefault: value === schema?.default }
  }
}

/** A version that cannot be read, through which someone set fields that the storage version would prune. */
export function hiddenValues(
  { crd, storage, hidden }: Plan,
  object: LiveObject,
): { version: CrdVersion; paths: Path[] } | undefined {
  for (const version of hidden) {
    const paths = oldEntries(object, crd)
      .filter(({ apiVersion = '' }) => versionOf(apiVersion) === version.name)
      .flatMap((entry) => ownedOutside(entry, schemaOf(crd, storage)))
    if (paths.length > 0) return { version, paths }
  }
  return undefined
}

/**
 * The watch cache keeps what the webhook returned when the cache was filled, and a patch that changes anything is
 * applied to that copy. So a webhook that has since been fixed can still lose values.
 */
export async function isCacheStale(scope: Scope, version: CrdVersion, view: LiveObject): Promise<boolean> {
  const cached = await scope.at(version).get(view.metadata, { cached: true }).catch(ignoreStatus(404))
  if (cached?.metadata.resourceVersion !== view.metadata.resourceVersion) return false
  return findLosses(view, cached, schemaOf(scope.plan.crd, version), scope.bookkeeping).some((loss) => !loss.wasDefault)
}
