import { untilServed } from '../../cluster/rewriting/probe.js'
import { fromHalfWritten, isHalfWritten } from '../../cluster/write/half-written.js'
import { holdsField, ownedOutside } from '../../cluster/write/managed-fields.js'
import { schemasOf } from '../../core/conversion/converter.js'
import {
  hasVersion,
  isServedBy,
  KEEP_EVERYTHING,
  servedVersions,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionOf,
  type Crd,
} from '../../core/object/crd.js'
import { equal, stringifyJson } from '../../core/object/json.js'
import type { LiveObject, ObjectRef } from '../../core/object/types.js'
import { isPaused, isPrivateVersion, privateVersionName, RUN_FIELD } from '../../core/record/pause.js'
import { recordOf, STORED_AS, type Pause } from '../../core/record/record.js'
import { prune } from '../../core/schema/prune.js'
import { narrowed } from '../../core/schema/widen.js'
import type { Client } from '../../kube/client.js'
import { ignoreGone, isConversionFailure } from '../../kube/errors.js'
import { pagesAcross, resourcesOf } from '../../kube/list-across.js'
import type { RequestOptions } from '../../kube/request.js'
import { typeOf, type Resource } from '../../kube/resource.js'
import { isUntracked } from '../ledger/unexplained.js'
import { withoutPause } from './specs.js'

export interface StoredObject {
  /** In the version whose shape it has. */
  object: LiveObject
  /** It is stored in a version that has a marker, or another client has stored it in a shape of its own choosing. */
  needsStoring?: boolean
  isHalfWritten?: boolean
  /** The old `apiVersion` whose shape it may have instead. */
  mayBeIn?: string
}

export interface StoredPage {
  objects: StoredObject[]
  /** The server's estimate of how many objects follow. */
  remaining: number
}

const PAGE = 250

/**
 * A CRD's objects, each in the version that it is stored in. That is exact while the CRD is paused. Before, it is the
 * version that shows the most of the object, since every other view is pruned from the stored one.
 */
export async function* storedPages(client: Client, crd: Crd, options: RequestOptions): AsyncGenerator<StoredPage> {
  const [first, ...others] = resourcesToRead(client, crd, options)
  if (!first) return
  await untilServed(first, options.signal)
  if (usesWebhook(crd)) {
    for await (const { objects } of pagesAcross(resourcesOf(client, crd, first.type.version, options)))
      yield { objects: objects.map((object) => ({ object })), remaining: 0 }
    return
  }
  const asStored = storedReader(crd)
  let cursor: string | undefined
  do {
    const request = { cursor, limit: PAGE }
    const [page, ...pages] = await Promise.all([first.page(request), ...others.map((each) => each.page(request))])
    const views = pages.map(({ items }) => new Map(items.map((item) => [item.metadata.uid, item])))
    const objects = page.items.map((item) => fullest(item, ...views.map((each) => each.get(item.metadata.uid))))
    yield { objects: objects.map(asStored), remaining: page.remaining }
    cursor = page.cursor
  } while (cursor)
}

/** The same for one object. */
export async function getStored(
  client: Client,
  crd: Crd,
  ref: ObjectRef,
  options: RequestOptions,
): Promise<LiveObject | undefined> {
  const answers = await Promise.allSettled(resourcesToRead(client, crd, options).map((each) => each.get(ref)))
  const [view, ...others] = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []))
  if (view) return storedReader(crd)(usesWebhook(crd) ? view : fullest(view, ...others)).object
  const errors = answers.flatMap((answer): unknown[] => (answer.status === 'rejected' ? [answer.reason] : []))
  return errors.length > 0 ? ignoreGone(errors.find((error) => !isConversionFailure(error)) ?? errors[0]) : undefined
}

function resourcesToRead(client: Client, crd: Crd, options: RequestOptions): Resource[] {
  const served = servedVersions(withoutPause(crd)).map(({ name }) => name)
  const names = isPaused(crd)
    ? [privateVersionName(crd)]
    : served.filter((name, index) => index === 0 || storedVersions(crd).includes(name))
  return names.map((name) => client.resource(typeOf(crd, name), options))
}

function fullest(view: LiveObject, ...others: (LiveObject | undefined)[]): LiveObject {
  const size = (each: LiveObject): number => stringifyJson({ ...each, apiVersion: '', metadata: {} }).length
  return others.reduce<LiveObject>((best, other) => (other && size(other) > size(best) ? other : best), view)
}

/** Takes the marks of a pause off what the private version shows. */
export function storedReader(crd: Crd): (view: LiveObject) => StoredObject {
  // A CRD that was applied during a pause can leave an object half-written. That annotation must not reach a backup.
  if (!isPaused(crd)) return (object) => ({ object: isHalfWritten(object) ? fromHalfWritten(object) : object })
  const declared = withoutPause(crd)
  const schemas = schemasOf(declared)
  const { paused } = recordOf(crd)
  return ({ [STORED_AS]: marker, [RUN_FIELD]: _run, ...content }) => {
    const isMarked = typeof marker === 'string'
    const view = { ...content, apiVersion: `${crd.spec.group}/${isMarked ? marker : storageVersion(crd).name}` }
    const object = isHalfWritten(view as LiveObject) ? fromHalfWritten(view as LiveObject) : (view as LiveObject)
    const isHalf = object !== view
    if (paused?.exposedAs) return { ...asExposed(declared, paused, object, isMarked), isHalfWritten: isHalf }
    if (wasWrittenPrivately(declared, object)) return { object, needsStoring: true, isHalfWritten: isHalf }
    // An opened schema also shows fields that were taken out of the version long ago, which no client could see.
    const schema = schemas.get(versionOf(object.apiVersion)) ?? KEEP_EVERYTHING
    // But one that came through another version was meant to be converted, and goes only with consent.
    const isMeant = (object.metadata.managedFields ?? [])
      .filter(({ apiVersion }) => apiVersion !== object.apiVersion)
      .some((entry) => ownedOutside(entry, schema).some((path) => holdsField(object, path)))
    if (isMeant) return { object, needsStoring: true, isHalfWritten: isHalf }
    const pruned = prune(object, schema)
    return { object: pruned, needsStoring: isMarked || !equal(pruned, object), isHalfWritten: isHalf }
  }
}

/** A client that wrote an object while the kind was served has stored it unconverted. Only its old entries or fields show that. */
function asExposed(
  declared: Crd,
  { exposedAs, hadWebhook }: Pause,
  object: LiveObject,
  isMarked: boolean,
): StoredObject {
  const own = versionOf(object.apiVersion)
  const isTracked = !isUntracked(object)
  const named = isTracked
    ? (object.metadata.managedFields ?? []).map(({ apiVersion = '' }) => apiVersion)
    : storedVersions(declared).map((version) => `${declared.spec.group}/${version}`)
  const old = named.find((apiVersion) => versionOf(apiVersion) !== own && hasVersion(declared, versionOf(apiVersion)))
  const asFound = { object, needsStoring: isMarked || wasWrittenPrivately(declared, object) }
  if (own !== exposedAs || !old) return asFound
  // Under a webhook, an object that was converted long ago has old entries too, but no old fields.
  const hasOldFields = !equal(object, prune(object, narrowed(schemasOf(declared).get(own) ?? KEEP_EVERYTHING)))
  if ((hadWebhook || !isTracked) && !hasOldFields) return { ...asFound, mayBeIn: old }
  return { object: { ...object, apiVersion: old }, needsStoring: true }
}

/**
 * Whether another client has written through the private version, which takes any shape once the marker is absent. A client
 * that only takes the marker off gets no entry, but leaves the old entries on an object in a version that it could not reach.
 */
function wasWrittenPrivately(declared: Crd, { apiVersion, metadata }: LiveObject): boolean {
  const own = versionOf(apiVersion)
  const named = (metadata.managedFields ?? []).map((entry) => versionOf(entry.apiVersion ?? ''))
  return named.some((version) => isPrivateVersion(version) || (version !== own && !isServedBy(declared, own)))
}
