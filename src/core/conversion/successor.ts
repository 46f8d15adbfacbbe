import type { Finding } from '../findings/finding.js'
import { compareVersions, groupOf, versionOf, type CrdSpec } from '../object/crd.js'
import type { KubeObject, TypeMeta } from '../object/types.js'
import { Converter, schemasFor, type Declared, type Schemas } from './converter.js'
import { convertForStorage, type Stored } from './for-storage.js'
import { expandGroups } from './groups.js'
import { leadsToSuccessor } from './hop.js'
import type { Conversion } from './steps.js'

/** How the objects of one type become those of another: another version, group or kind. */
export interface Route {
  from: TypeMeta
  to: TypeMeta
  /** To it, a successor's versions are further versions of the old kind. */
  converter: Converter
  /** What `converter` and `schemas` call the version of `to`. */
  version: string
  schemas: Schemas
  /** A default that would change is written into the result. */
  keepsDefaults?: boolean
  /** What is wrong with the steps, whatever an object holds. */
  faults?: Finding[]
}

/**
 * Converts an object to the group or kind that succeeds its own, as the API server would store it there. `metadata` is
 * carried over whole. Where no pack declares the hop, each field keeps its place. `crds` are those of both kinds.
 */
export function convertToSuccessor(
  object: KubeObject,
  to: TypeMeta,
  packs: readonly Declared[],
  crds: readonly { spec: CrdSpec }[],
): Stored {
  const { converter, version, schemas } = routeToSuccessor(object, to, packs, crds)
  const { converted, losses } = convertForStorage(converter, object, version, { schemas })
  return { converted: { ...converted, apiVersion: to.apiVersion, kind: to.kind }, losses }
}

/** The successor that a pack declares for a kind, in the newest version that a hop from the old kind leads to. */
export function declaredSuccessor(packs: readonly Declared[], group: string, kind: string): TypeMeta | undefined {
  const [hop] = (declarationOf(packs, group, kind)?.hops ?? [])
    .filter(leadsToSuccessor)
    .sort((a, b) => compareVersions(versionOf(a.to), versionOf(b.to)))
  return hop && { apiVersion: `${groupOf(hop.to) || group}/${versionOf(hop.to)}`, kind: hop.kind ?? kind }
}

/** Chains the hops of the old kind, those that lead to its successor, and the successor's own. */
export function routeToSuccessor(
  { apiVersion, kind }: TypeMeta,
  to: TypeMeta,
  packs: readonly Declared[],
  crds: readonly { spec: CrdSpec }[],
): Route {
  const group = groupOf(apiVersion)
  const newGroup = groupOf(to.apiVersion)
  const source = versionOf(apiVersion)
  const target = versionOf(to.apiVersion)
  // Both kinds may have a version of the same name.
  const renamed = (version: string): string => `${to.kind}.${versionOf(version)}.${newGroup}`
  const old = declarationOf(packs, group, kind)
  const within = (conversion?: Conversion): Conversion['hops'] =>
    conversion?.hops.filter((hop) => !leadsToSuccessor(hop)) ?? []
  const before = within(old)
  const after = within(declarationOf(packs, newGroup, to.kind))
  const declared = (old?.hops ?? []).filter(
    (hop) => leadsToSuccessor(hop) && (groupOf(hop.to) || group) === newGroup && (hop.kind ?? kind) === to.kind,
  )
  const links = (hops: Conversion['hops']): boolean =>
    [source, target].every((version) => hops.some((hop) => hop.from === version || hop.to === version))
  const plain = { from: links(before) ? target : source, to: links(after) && !links(before) ? source : target }
  const hops = [
    ...before,
    ...(declared.length > 0 ? declared : [{ ...plain, steps: [] }]).map((hop) => ({ ...hop, to: renamed(hop.to) })),
    ...after.map((hop) => ({ ...hop, from: renamed(hop.from), to: renamed(hop.to) })),
  ]
  const newSchemas = [...schemasFor(crds, newGroup, to.kind)].map(([name, schema]) => [renamed(name), schema] as const)
  return {
    from: { apiVersion, kind },
    to,
    converter: new Converter({ group, kind, hops, bookkeeping: old?.bookkeeping }),
    version: renamed(target),
    schemas: new Map([...schemasFor(crds, group, kind), ...newSchemas]),
  }
}

/** With its pack's groups of steps put in, since the hops of two packs may be chained. */
function declarationOf(packs: readonly Declared[], group: string, kind: string): Conversion | undefined {
  for (const { conversions = [], groups } of packs) {
    const found = conversions.find((each) => each.group === group && each.kind === kind)
    if (found) return { ...found, hops: found.hops.map((hop) => ({ ...hop, steps: expandGroups(hop.steps, groups) })) }
  }
  return undefined
}
