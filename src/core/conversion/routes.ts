import {
  compareVersions,
  groupOf,
  isServedBy,
  storageVersion,
  versionOf,
  type CrdSpec,
  type Schema,
} from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'
import type { TypeMeta } from '../object/types.js'
import { Converter, converterFor, convertersOf, schemasFor, schemasOf, type Declared } from './converter.js'
import { misspeltPaths } from './misspelt.js'
import { declaredSuccessor, routeToSuccessor, type Route } from './successor.js'

export type { Route }

export const NEWEST = 'newest'

interface Options {
  packs: readonly Declared[]
  /** Of one release or several. A group that no pack converts is converted by these schemas alone. */
  crds?: readonly { spec: CrdSpec }[]
  /** For kinds that none of the packs converts. */
  webhooks?: readonly Converter[]
  /** A version or `newest`, either of them after `group/`, or a group alone. */
  to: string
  /** A renamed group. Only its kinds are converted, each to its successor. */
  from?: string
  /** Packs that are not in use. An object that one of them would convert is reported. */
  offered?: readonly (Declared & { name: string })[]
}

/** Says for each type what it is converted to, if anything. */
export class Routes {
  readonly converters: readonly Converter[]
  readonly crds: readonly { spec: CrdSpec }[]
  readonly from: string | undefined
  /** The group is empty if any will do. */
  readonly to: { group: string; version: string }
  /** Every version of every kind that the packs or the CRDs name. */
  readonly types: readonly TypeMeta[]
  /** The same, with those of the offered packs. */
  readonly knownTypes: readonly TypeMeta[]
  readonly #offers: readonly { name: string; converters: Converter[] }[]
  readonly #packs: readonly Declared[]
  readonly #webhooks: readonly Converter[]
  readonly #destinations = new Map<string, Route | undefined>()

  constructor({ packs, crds = [], webhooks = [], to, from, offered = [] }: Options) {
    const isGroup = to.includes('.') && !to.includes('/')
    this.to = isGroup ? { group: to, version: NEWEST } : { group: groupOf(to), version: versionOf(to) }
    this.crds = crds
    this.#packs = packs
    this.#webhooks = webhooks
    this.converters = convertersOf(packs)
    this.from = from ?? this.#predecessorOf(this.to.group)
    const named = (group: string, kind: string, versions: string[]): TypeMeta[] =>
      versions.map((version) => ({ apiVersion: `${group}/${version}`, kind }))
    this.types = [
      ...packs.flatMap(({ conversions = [] }) =>
        conversions.flatMap(({ group, kind, hops }) =>
          named(group, kind, [...hops.map((hop) => hop.from), ...this.#converterVersions(group, kind)]),
        ),
      ),
      ...crds.flatMap(({ spec: { group, names, versions } }) =>
        named(
          group,
          names.kind,
          versions.map(({ name }) => name),
        ),
      ),
    ]
    this.#offers = offered.map((pack) => ({ name: pack.name, converters: convertersOf([pack]) }))
    const unused = this.#offers.flatMap(({ converters }) => converters)
    this.knownTypes = [
      ...this.types,
      ...unused.flatMap(({ conversion, versions }) => named(conversion.group, conversion.kind, versions)),
    ]
  }

  /** Throws if there is nothing that these routes could ever convert. */
  demandAny(): void {
    const { from, to } = this
    const sources = this.types.map(({ apiVersion, kind }) => ({
      apiVersion: `${from ?? groupOf(apiVersion)}/${versionOf(apiVersion)}`,
      kind,
    }))
    if (sources.some((type) => this.destinationOf(type))) return
    const target = [to.group, to.version].filter(Boolean).join('/')
    const known = [...new Set(this.types.map(({ apiVersion }) => apiVersion))].sort().join(', ') || 'none'
    throw new CrdshiftError(
      from
        ? `no conversion leads from ${from} to ${target}. Name the new group in --to and give its CRDs with --crds, or give a pack that has such a hop`
        : `no conversion leads to ${target}. The packs${this.crds.length > 0 ? ' and CRDs' : ''} know ${known}; --pack loads others`,
    )
  }

  /** Undefined for a type that stays as it is. */
  of(type: TypeMeta): Route | undefined {
    const route = this.destinationOf(type)
    return route && !isSameType(route.from, route.to) ? route : undefined
  }

  /** Also for a type that has arrived. */
  destinationOf({ apiVersion, kind }: TypeMeta): Route | undefined {
    const key = `${kind} ${apiVersion}`
    if (!this.#destinations.has(key)) {
      const route = this.#find({ apiVersion, kind })
      const faults =
        route && misspeltPaths(route.converter, versionOf(route.from.apiVersion), route.version, route.schemas)
      this.#destinations.set(key, route && { ...route, keepsDefaults: true, faults })
    }
    return this.#destinations.get(key)
  }

  /** The schema of a type that is asked about and stays as it is, if the CRDs serve it. */
  schemaIfStaying(type: TypeMeta): Schema | undefined {
    const group = groupOf(type.apiVersion)
    const version = versionOf(type.apiVersion)
    if (![group, ''].includes(this.to.group) || this.of(type)) return undefined
    const crd = this.crdsOf(group, type.kind).findLast((each) => isServedBy(each, version))
    return crd && schemasOf(crd).get(version)
  }

  /** The name of a pack that is not in use, and that has a newer version of a type. */
  offerFor({ apiVersion, kind }: TypeMeta): string | undefined {
    const group = groupOf(apiVersion)
    if (this.from || ![group, ''].includes(this.to.group)) return undefined
    return this.#offers.find(({ converters }) =>
      converterFor(converters, group, kind)?.versions.some((each) => compareVersions(each, versionOf(apiVersion)) < 0),
    )?.name
  }

  /** A kind's storage version in the latest of its CRDs, or else the newest version that a pack knows. */
  newestOf(group: string, kind: string): string | undefined {
    const stored = this.crdsOf(group, kind).map((crd) => storageVersion(crd).name)
    return (stored.length > 0 ? stored : this.#converterVersions(group, kind)).toSorted(compareVersions)[0]
  }

  crdsOf(group: string, kind: string): { spec: CrdSpec }[] {
    return this.crds.filter(({ spec }) => spec.group === group && spec.names.kind === kind)
  }

  /** A kind's resource. Without its CRD, this is the guess that kubebuilder would make. */
  pluralOf(group: string, kind: string): string {
    const guess = `${kind
      .toLowerCase()
      .replace(/(?<=[^aeiou])y$/, 'ie')
      .replace(/(?<=s|x|ch|sh)$/, 'e')}s`
    return this.crdsOf(group, kind)[0]?.spec.names.plural ?? guess
  }

  declaredSuccessor(group: string, kind: string): TypeMeta | undefined {
    return declaredSuccessor(this.#packs, group, kind)
  }

  #find(from: TypeMeta): Route | undefined {
    const group = groupOf(from.apiVersion)
    const source = versionOf(from.apiVersion)
    const { kind } = from
    // A placeholder, or a template's action, is no version.
    if (!/^[a-z][-a-z0-9]*$/.test(source) || (this.from ?? group) !== group) return undefined
    if (this.from) {
      const to = this.#successorOf(group, kind)
      return to && routeToSuccessor(from, to, this.#packs, this.crds)
    }
    if (![group, ''].includes(this.to.group)) return undefined
    const version = this.to.version === NEWEST ? this.newestOf(group, kind) : this.to.version
    // A CRD may serve a newer version than it stores, and `newest` must not go back from it.
    if (!version || (this.to.version === NEWEST && compareVersions(source, version) < 0)) return undefined
    const declared = converterFor(this.converters, group, kind)
    const hasPack = this.converters.some(({ conversion }) => conversion.group === group)
    const webhook = converterFor(this.#webhooks, group, kind)
    const isKnown =
      hasPack && !webhook
        ? declared && (this.to.version === NEWEST || declared.versions.includes(version))
        : this.crdsOf(group, kind).some((crd) => isServedBy(crd, version))
    if (!isKnown) return undefined
    const converter =
      declared ?? webhook ?? new Converter({ group, kind, hops: [{ from: source, to: version, steps: [] }] })
    const to = { apiVersion: `${group}/${version}`, kind }
    return { from, to, converter, version, schemas: schemasFor(this.crds, group, kind) }
  }

  /** `from` goes without saying where the packs lead to a group from one other, and nowhere within it. */
  #predecessorOf(group: string): string | undefined {
    const [only, another] = new Set(
      this.#packs
        .flatMap(({ conversions = [] }) => conversions)
        .filter((each) => each.group === group || each.hops.some(({ to }) => to.startsWith(`${group}/`)))
        .map((each) => each.group),
    )
    return another || only === group ? undefined : only
  }

  #successorOf(oldGroup: string, oldKind: string): TypeMeta | undefined {
    const isWanted = (group: string): boolean => [group, ''].includes(this.to.group)
    const declared = this.declaredSuccessor(oldGroup, oldKind)
    const namesakes = this.crds.filter(({ spec }) => spec.names.kind === oldKind && spec.group !== oldGroup)
    const groups = declared ? [groupOf(declared.apiVersion)] : namesakes.map(({ spec }) => spec.group)
    const [group, another] = new Set(groups.filter(isWanted))
    if (!group || another) return undefined
    const kind = declared?.kind ?? oldKind
    const hinted = declared && versionOf(declared.apiVersion)
    const version = this.to.version === NEWEST ? (this.newestOf(group, kind) ?? hinted) : this.to.version
    const isKnown =
      version !== undefined &&
      (version === hinted ||
        this.#converterVersions(group, kind).includes(version) ||
        this.crdsOf(group, kind).some((crd) => isServedBy(crd, version)))
    return isKnown ? { apiVersion: `${group}/${version}`, kind } : undefined
  }

  #converterVersions(group: string, kind: string): string[] {
    return converterFor(this.converters, group, kind)?.versions ?? []
  }
}

export function isSameType(a: TypeMeta, b: TypeMeta): boolean {
  return a.apiVersion === b.apiVersion && a.kind === b.kind
}

/** Whether objects that take this route become others, as far as an API server can tell. */
export function isRename({ from, to }: Pick<Route, 'from' | 'to'>): boolean {
  return groupOf(from.apiVersion) !== groupOf(to.apiVersion) || from.kind !== to.kind
}
