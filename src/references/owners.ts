import { pMapIterable } from 'p-map'
import { preferredVersion } from '../check/conversion-route.js'
import type { Client } from '../kube/client.js'
import { discoverAll } from '../kube/discovery.js'
import { ApiError, isGone } from '../kube/errors.js'
import { Resource, resourceName } from '../kube/resource.js'
import { groupOf, isServedBy, versionOf, type CrdSpec } from '../object/crd.js'
import type { LiveObject, OwnerReference } from '../object/types.js'

/** An object whose `ownerReferences` name a version that will not be served. The garbage collector cannot follow those. */
export interface Dependent {
  resource: Resource
  object: LiveObject
  stale: { index: number; reference: OwnerReference; crd: string; apiVersion: string }[]
}

/** Looks through the metadata of every resource in the cluster, and names those that it could not list. */
export async function* findDependents(
  client: Client,
  targets: readonly { spec: CrdSpec }[],
  signal: AbortSignal | undefined,
): AsyncGenerator<Dependent | { unlisted: string }> {
  function staleIn({ metadata }: LiveObject): Dependent['stale'] {
    return (metadata.ownerReferences ?? []).flatMap((reference, index) => {
      const target = targets.find(
        ({ spec }) => spec.names.kind === reference.kind && spec.group === groupOf(reference.apiVersion),
      )
      const version =
        target && !isServedBy(target, versionOf(reference.apiVersion)) ? preferredVersion(target) : undefined
      if (!target || !version) return []
      return [
        {
          index,
          reference,
          crd: `${target.spec.names.plural}.${target.spec.group}`,
          apiVersion: `${target.spec.group}/${version}`,
        },
      ]
    })
  }
  async function search(resource: Resource): Promise<(Dependent | { unlisted: string })[]> {
    const found: Dependent[] = []
    try {
      for await (const object of resource.list({ metadataOnly: true })) {
        const stale = staleIn(object)
        if (stale.length > 0)
          found.push({
            resource,
            object: { ...object, metadata: { ...object.metadata, annotations: undefined, managedFields: undefined } },
            stale,
          })
      }
      return found
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
      return [...found, { unlisted: resourceName(resource.type) }]
    }
  }
  // Events are many, and have no owners.
  const types = (await discoverAll(client, signal)).filter(
    ({ verbs, plural }) => verbs.includes('list') && verbs.includes('patch') && plural !== 'events',
  )
  const resources = types.map((type) => new Resource(client, type, { signal, attempts: 4 }))
  for await (const found of pMapIterable(resources, search, { concurrency: 4 })) yield* found
}

/** Returns the reason if the server refuses. */
export async function repairDependent({ resource, object, stale }: Dependent): Promise<string | undefined> {
  const patch = stale.flatMap(({ index, reference, apiVersion }) => [
    { op: 'test', path: `/metadata/ownerReferences/${index}/uid`, value: reference.uid },
    { op: 'replace', path: `/metadata/ownerReferences/${index}/apiVersion`, value: apiVersion },
  ])
  try {
    await resource.patch(object.metadata, patch, { type: 'json', metadataOnly: true })
    return undefined
  } catch (error) {
    if (isGone(error)) return undefined
    if (!(error instanceof ApiError)) throw error
    // A refusal's text may quote the object.
    return resourceName(resource.type) === 'secrets' ? `HTTP ${error.code}` : error.message
  }
}
