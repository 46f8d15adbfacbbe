import { pMapIterable } from 'p-map'
import type { Gap } from '../../core/findings/gaps.js'
import { discoverNames, isBuiltInGroup, type DiscoveredResource } from '../../kube/discovery.js'
import { impatiently } from '../../kube/errors.js'
import { resourceName } from '../../kube/resource.js'
import { entries, isObject, type Json } from '../../core/object/json.js'
import { anyItem, type Path } from '../../core/object/path.js'
import { refOf, type TypeMeta } from '../../core/object/types.js'
import { isPrivateVersion } from '../../core/record/pause.js'
import { finding } from '../../core/findings/finding.js'
import { orUnchecked, staleType, type Reference, type Search } from './search.js'

/** No other built-in group has a field that names a version and a kind. A device's parameters can. */
const NAMING_TYPES = ['autoscaling', 'admissionregistration.k8s.io', 'resource.k8s.io']

/** Finds a version and a kind that are named together in an autoscaler, an admission policy or any custom resource. */
export async function* findTypedReferences(search: Search): AsyncGenerator<Reference | Gap> {
  const { client, signal, unlisted = [] } = search
  // The search for ownerReferences, which comes first, names an API that is down.
  const types = (await discoverNames(client, signal)).filter(
    (type) =>
      (NAMING_TYPES.includes(type.group) || !isBuiltInGroup(type.group)) &&
      ['list', 'patch'].every((verb) => type.verbs.includes(verb)) &&
      !isPrivateVersion(type.version) &&
      !unlisted.includes(resourceName(type)),
  )
  async function collect(type: DiscoveredResource): Promise<(Reference | Gap)[]> {
    const found = []
    for await (const each of orUnchecked(resourceName(type), findIn(type, search))) found.push(each)
    return found
  }
  for await (const found of pMapIterable(types, collect, { concurrency: 8, backpressure: 256 })) yield* found
}

async function* findIn(type: DiscoveredResource, { client, moves, signal }: Search): AsyncGenerator<Reference> {
  const name = resourceName(type)
  const resource = client.resource(type, { signal, attempts: 4, ...impatiently(name, 30_000) })
  // A status is its controller's to keep up to date.
  for await (const { metadata, status: _status, apiVersion: _own, ...content } of resource.list({ limit: 250 })) {
    for (const [path, named] of typesIn(content, [])) {
      const stale = staleType(moves, named)
      if (!stale) continue
      const facts = { resource: name, field: anyItem(path), version: stale.from, to: stale.to }
      const subject = { kind: name, ...refOf(metadata) }
      yield { crd: stale.move.name, findings: [finding('typed-reference', facts, subject)] }
    }
  }
}

/** `group/version/Kind`, as policy engines write a type. */
const AS_TEXT = /^([-a-z0-9.]+\/[-a-z0-9]+)\/(\w+)$/

function* typesIn(value: Json, path: Path): Generator<[Path, TypeMeta]> {
  if (typeof value === 'string') {
    const [, apiVersion, kind] = AS_TEXT.exec(value) ?? []
    if (apiVersion && kind) yield [path, { apiVersion, kind }]
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* typesIn(item, [...path, index])
  } else if (isObject(value)) {
    const { kind, version, apiGroup, group = apiGroup } = value
    const isSplit = typeof group === 'string' && typeof version === 'string'
    const apiVersion = isSplit ? `${group}/${version}` : value.apiVersion
    if (typeof apiVersion === 'string' && typeof kind === 'string') yield [path, { apiVersion, kind }]
    for (const [key, item] of entries(value)) yield* typesIn(item, [...path, key])
  }
}
