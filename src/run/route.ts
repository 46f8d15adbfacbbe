import { schemasOf, type Converter } from '../core/conversion/converter.js'
import { misspeltPaths } from '../core/conversion/misspelt.js'
import { finding, type Finding } from '../core/findings/finding.js'
import {
  hasVersion,
  isServedBy,
  oldStoredVersions,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
  type CrdManifest,
  type Schema,
} from '../core/object/crd.js'
import { holdsEverything, shapeChanges } from '../core/schema/compare.js'

/** The way from the CRD that a cluster has to the one that it should have. */
export interface Route {
  live: Crd
  target: CrdManifest
  /** The target's storage version. */
  to: string
  /** From a pack that the user gave, if it knows the way. */
  pack: Converter | undefined
  /** The CRD's present webhook was tried, and failed. */
  webhookIsDead: boolean
  /** The API server takes the bridge with widened schemas. Otherwise each object has to be guarded. */
  canWiden: boolean
  /** The objects cannot be read until the CRD has been changed. */
  isUnreadable?: boolean
  /** The target was read from the live CRD, so a bridge must not leave out descriptions. */
  isOnlyCopy?: boolean
}

export function routeFor(live: Crd, target: CrdManifest, given: Converter | undefined, webhookIsDead: boolean): Route {
  const to = storageVersion(target).name
  const knowsWay = [to, ...sourceVersions({ live, to })].every((version) => given?.versions.includes(version))
  return { live, target, to, pack: knowsWay ? given : undefined, webhookIsDead, canWiden: true }
}

export function hasSteps(route: Route): boolean {
  return sourceVersions(route).some((version) => route.pack?.hasSteps(version, route.to))
}

export function misspeltSteps(route: Route): Finding[] {
  const { live, pack, to } = route
  const schemas = new Map([...schemasOf(live), [to, storageSchema(route)]])
  return pack ? sourceVersions(route).flatMap((from) => misspeltPaths(pack, from, to, schemas)) : []
}

/** Whether the target may hold less than the CRD's storage version does. */
export function narrows(route: Pick<Route, 'live' | 'target'>): boolean {
  return !holdsEverything(schemaOf(route.live, storageVersion(route.live)), storageSchema(route))
}

/** The versions that objects have to leave. */
export function sourceVersions({ live, to }: Pick<Route, 'live' | 'to'>): string[] {
  return [...new Set([storageVersion(live).name, ...storedVersions(live)])].filter((version) => version !== to)
}

export function removedVersions({ live, target }: Pick<Route, 'live' | 'target'>): string[] {
  return live.spec.versions.map(({ name }) => name).filter((name) => !hasVersion(target, name))
}

/** Whether objects must be rewritten. `storedVersions` is not trusted to say that a removed version is unused. */
export function needsMigration(route: Route): boolean {
  const { live, to } = route
  return storageVersion(live).name !== to || oldStoredVersions(live).length > 0 || removedVersions(route).length > 0
}

export function storageSchema({ target }: Pick<Route, 'target'>): Schema {
  return schemaOf(target, storageVersion(target))
}

/** Whether references to this kind may stop working. */
export function stopsServing(route: Pick<Route, 'live' | 'target'>): boolean {
  return (
    removedVersions(route).length > 0 ||
    route.live.spec.versions.some(({ name, served }) => served && !isServedBy(route.target, name))
  )
}

/** A finding if a plain apply of the target would have objects read in a shape that they do not have. */
export function unconvertedByApply(route: Route): Finding[] {
  const { live, target, to } = route
  const from = storedVersions(live).filter((version) => version !== to)
  const { removed, retyped } = shapeChanges(schemaOf(live, storageVersion(live)), storageSchema(route))
  const staysUnconverted = from.length > 0 && !usesWebhook(target) && removedVersions(route).length === 0
  return staysUnconverted && removed.length + retyped.length > 0
    ? [finding('unconverted', { version: from.join(' and ') })]
    : []
}
