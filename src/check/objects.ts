import { schemasOf, type Converter } from '../conversion/converter.js'
import { pathsWaitingFor } from '../conversion/remainder/annotation.js'
import type { Client } from '../kube/client.js'
import { ApiError, impatiently, listFailure } from '../kube/errors.js'
import { pagesAcross, resourcesOf } from '../kube/list-across.js'
import type { Lookups } from '../kube/lookups.js'
import {
  isServedBy,
  schemaOf,
  servedVersions,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionOf,
  wasEstablished,
  type CrdManifest,
  type CrdVersion,
} from '../object/crd.js'
import { messageOf } from '../object/errors.js'
import { anyItem } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import type { PackSet } from '../pack/pack-set.js'
import { withoutPause } from '../pause/specs.js'
import { storedPages } from '../pause/stored.js'
import { isPaused, privateVersionOf } from '../record/pause.js'
import type { Findings } from '../report/findings.js'
import { finding, type Finding } from '../report/finding.js'
import { holdsEverything } from '../schema/compare.js'
import { applyDefaults } from '../schema/defaults.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { isOurs, registeredIn } from '../webhook/conversion/registration.js'
import { needsMigration, storageSchema, type ConversionRoute } from './conversion-route.js'
import { judgeFor } from './converted.js'
import { moveFinder } from './moves.js'
import type { Namespaces } from './namespaces.js'
import { managerFindings, packFindings, storedFindings } from './stored.js'
import { viewFindings } from './webhook-views.js'

export interface Inspection {
  client: Client
  route: ConversionRoute
  packs: PackSet
  /** Every CRD of the upgrade, for the lookups of a conversion with no webhook. */
  bundle?: readonly CrdManifest[]
  lookups: Lookups
  namespaces: Namespaces
  findings: Findings
  serverMinor?: number
  /** Where the new CRDs were read from, for the commands that findings print. */
  files?: readonly string[]
  /** A built-in pack that converts this kind, but was not named. */
  offeredPack?: string
  /** Look only for what stops an upgrade. */
  isProof?: boolean
  signal: AbortSignal | undefined
}

/** Predicts what becomes of each object, a page at a time. Returns how many there are, if they could be listed. */
export async function checkObjects(inspection: Inspection): Promise<number | null> {
  const { route, findings } = inspection
  const { live } = route
  if (!wasEstablished(live)) return 0
  if (privateVersionOf(live) && route.via !== 'paused') return null
  for (const version of isPaused(live) ? [] : live.spec.versions) {
    if (version.served || !storedVersions(live).includes(version.name)) continue
    if (usesWebhook(live) || !holdsEverything(schemaOf(live, version), storageSchema(route)))
      findings.add(finding('stored-but-unserved', { version: version.name }))
  }
  let objects: number | null = null
  try {
    if (route.via === 'paused') return await checkConverted(inspection)
    for (const [index, version] of versionsToRead(route).entries()) {
      const listed = await checkThrough(inspection, version, index === 0)
      if (listed === null) return null
      objects ??= listed
    }
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 403) throw error
    findings.add(finding('unreadable', { reason: error.message, next: listFailure(error, live.metadata.name).next }))
  }
  return objects
}

/** Converts each object in memory, as a pause would. */
async function checkConverted(inspection: Inspection): Promise<number> {
  const { client, route, packs, bundle = [], findings, serverMinor, signal } = inspection
  const judge = judgeFor({ client, packs, bundle, signal }, route, serverMinor)
  const declared = { ...route, live: withoutPause(route.live) }
  const options = { signal, ...(route.webhookIsDead && impatiently(route.live.metadata.name)) }
  let listed = 0
  for await (const { objects } of storedPages(client, route.live, options)) {
    listed += objects.length
    for (const { object } of objects) {
      await checkNamespace(inspection, object)
      for (const found of [...managerFindings(declared, object), ...(await judge(object)).findings])
        findings.add(found, object.metadata)
    }
  }
  return listed
}

async function checkNamespace({ route, namespaces, findings }: Inspection, { metadata }: LiveObject): Promise<void> {
  const { namespace } = metadata
  if (namespace && needsMigration(route) && (await namespaces.isMissing(namespace)))
    findings.add(finding('outlived-namespace', { namespace }), metadata)
}

/** Each costs several requests, and a few show the cause. */
const MOST_UNREADABLE = 20

/** Returns how many objects there are, or null if it gave up. */
async function checkThrough(inspection: Inspection, version: CrdVersion, isFirst: boolean): Promise<number | null> {
  const { client, route, findings, signal } = inspection
  const { live, to, via, webhookIsDead } = route
  const predictors = new Map(servedVersions(live).map((each) => [each.name, predictorFor(inspection, each, isFirst)]))
  const resources = resourcesOf(client, live, version.name, {
    signal,
    ...(webhookIsDead && !inspection.isProof && impatiently(live.metadata.name)),
  })
  const storage = storageVersion(live)
  // Once the new version is stored, the guard's round trip is exact. Our own webhook loses nothing.
  const comparesViews =
    via === 'live' && version.name === to && storage.name !== to && storage.served && !isOurs(registeredIn(live) ?? {})
  let [listed, unreadable] = [0, 0]
  // Under a dead webhook it is the webhook that needs mending, and not one object.
  for await (const page of pagesAcross(
    webhookIsDead && via !== 'target' && !inspection.isProof ? resources.slice(0, 1) : resources,
  )) {
    listed += page.objects.length
    for (const object of page.objects) {
      await checkNamespace(inspection, object)
      if (page.error && version.name === to && via === 'live') {
        findings.add(finding('webhook-fails', { version: to, reason: page.error.message }), object.metadata)
        if (++unreadable === MOST_UNREADABLE) return null
        continue
      }
      for await (const found of predictors.get(versionOf(object.apiVersion))?.(object) ?? [])
        findings.add(found, object.metadata)
    }
    if (comparesViews && !page.error) for await (const found of viewFindings(inspection, page)) findings.add(found)
  }
  return listed
}

/** The versions whose views together show all that is stored. The first is the one to judge objects by. */
function versionsToRead(route: ConversionRoute): CrdVersion[] {
  const { live, to, via, converter } = route
  const served = servedVersions(live)
  if (via === 'live' && !converter && isServedBy(live, to)) return served.filter(({ name }) => name === to)
  if (usesWebhook(live)) return served.slice(0, 1)
  // Without a webhook, no one view shows the fields of all versions, and `storedVersions` may have been trimmed by hand.
  return served.filter(
    (version, index) =>
      index === 0 || (via === 'none' && !holdsEverything(schemaOf(live, version), storageSchema(route))),
  )
}

function predictorFor(
  { route, packs, lookups, isProof, serverMinor, files = [], offeredPack }: Inspection,
  version: CrdVersion,
  isFirst: boolean,
): (object: LiveObject) => AsyncGenerator<Finding> {
  const { live, target, to, via, converter } = route
  const [source, destination] = [schemaOf(live, version), storageSchema(route)]
  const [checks, bookkeeping] = [packs.checksOf(target), packs.bookkeepingOf(live)]
  const schemas = new Map([...schemasOf(live), [to, destination]])
  const converts = via !== 'none' && version.name !== to
  // A built-in pack shows objects to its own checks, even where nothing else can convert them yet.
  const forChecks = packs.allNamed().converterOf(target)
  // A plain apply also reads each object through the new schema of the version that it is stored in.
  const narrowed =
    via === 'none' && version.name !== to && storedVersions(live).includes(version.name)
      ? schemasOf(target).get(version.name)
      : undefined

  const findMove = moveFinder({ name: version.name, schema: source }, { name: to, schema: destination }, files)

  async function convert(through: Converter, object: LiveObject): Promise<KubeObject> {
    const wanted = through.conversion.lookup?.(object, to)
    const lookedUp = wanted ? await lookups.find(wanted).catch(() => undefined) : null
    return through.convert(object, to, { schemas, lookedUp })
  }

  function* pruningLosses(object: LiveObject, pruned: KubeObject): Generator<Finding> {
    for (const { path, wasDefault } of findLosses(object, applyDefaults(pruned, destination), source, bookkeeping)) {
      const at = { path: anyItem(path) }
      yield wasDefault
        ? finding('dropped-default', {}, at)
        : finding('loss', { version: to, move: findMove(path), offeredPack }, at)
    }
    for (const { path, wasDefault } of narrowed ? findLosses(pruned, prune(pruned, narrowed), source) : [])
      if (!wasDefault) yield finding('loss-on-apply', { version: version.name }, { path: anyItem(path) })
  }

  return async function* (object) {
    if (isFirst) yield* managerFindings(route, object)
    if (via === 'none' && needsMigration(route))
      for (const path of pathsWaitingFor(object, to))
        yield finding('remainder-needs-converter', { version: to }, { path: anyItem(path) })
    if (converts && !converter) {
      if (checks.length === 0) return
      const converted = forChecks && (await convert(forChecks, object).catch(() => undefined))
      if (converted) return yield* packFindings(route, checks, applyDefaults(converted, destination))
      return yield finding('pack-checks-skipped', {})
    }
    let stored: KubeObject
    try {
      stored = converts && converter ? await convert(converter, object) : prune(object, destination)
    } catch (error) {
      return yield finding('unconvertible', { reason: messageOf(error) })
    }
    if (!converts) yield* pruningLosses(object, stored)
    if (isFirst && !isProof)
      yield* storedFindings(
        route,
        checks,
        { ...stored, apiVersion: `${live.spec.group}/${to}` },
        { object, source, serverMinor },
      )
  }
}
