import type { Client } from '../kube/client.js'
import { discoverVersion } from '../kube/discovery.js'
import { ApiError, hasStatus, ignoreStatus, isGone } from '../kube/errors.js'
import { Resource } from '../kube/resource.js'
import { getIn } from '../object/edit.js'
import { addTo } from '../object/groups.js'
import { parsePath } from '../object/path.js'
import { formatRef } from '../object/types.js'
import type { Referrer, RevisionFamily, RevisionUse } from '../pack/revision-family.js'
import { isInStatus } from './family.js'

export interface Reference extends RevisionUse {
  /** Undefined if the referrer must not be changed. */
  resource: Resource | undefined
}

/** By `namespace/name` of the revision. */
export type References = Map<string, Reference[]>

export interface Scope {
  client: Client
  family: RevisionFamily
  /** Default: all. */
  namespace: string | undefined
  signal: AbortSignal | undefined
}

/** Who names which revision, now. It throws if a referring kind cannot be listed: what is unknown must not pass for unused. */
export async function findReferences({ client, family, namespace, signal }: Scope): Promise<References> {
  const references: References = new Map()
  for (const referrer of family.referrers) {
    const resource = await resourceOf(client, referrer, signal)
    const paths = referrer.paths.map((path) => ({ path, keys: parsePath(path) }))
    for await (const object of resource?.list({ namespace }) ?? []) {
      for (const { path, keys } of paths) {
        const name = getIn(object, keys)
        if (typeof name !== 'string' || name === '') continue
        const key = formatRef({ namespace: object.metadata.namespace, name })
        const reference = { object, path, resource: referrer.immutable ? undefined : resource }
        addTo(references, key, reference)
      }
    }
  }
  return references
}

/** The resource at its most preferred version. Undefined if the cluster does not have it. */
async function resourceOf(
  client: Client,
  { group, plural }: Referrer,
  signal: AbortSignal | undefined,
): Promise<Resource | undefined> {
  const versions = group
    ? await client
        .request<{ versions: { version: string }[] }>({ path: `/apis/${encodeURIComponent(group)}`, signal })
        .then(({ body }) => body.versions, ignoreStatus(404))
    : [{ version: 'v1' }]
  for (const { version } of versions ?? []) {
    const found = await discoverVersion(client, { group, version }, { signal })
    if (found.some((resource) => resource.plural === plural))
      return new Resource(client, { group, version, plural }, { signal })
  }
  return undefined
}

/** Makes a reference name another revision, provided that it still names the first. Returns the reason if the server refuses. */
export async function repoint(
  { object, path, resource }: Reference,
  from: string,
  to: string,
): Promise<string | undefined> {
  const keys = parsePath(path)
  const pointer = keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
  const patch = [
    { op: 'test', path: '/metadata/uid', value: object.metadata.uid },
    { op: 'test', path: pointer, value: from },
    { op: 'replace', path: pointer, value: to },
  ]
  const send = (subresource?: 'status'): Promise<unknown> | undefined =>
    resource?.patch(object.metadata, patch, { type: 'json', subresource, metadataOnly: true })
  try {
    // A kind with no status subresource answers 404, as if the object were gone.
    await (isInStatus(path)
      ? send('status')?.catch((error: unknown) => (hasStatus(error, 404) ? send() : Promise.reject(error as Error)))
      : send())
    return undefined
  } catch (error) {
    if (isGone(error)) return undefined
    if (!(error instanceof ApiError)) throw error
    return `${object.kind} ${object.metadata.name} could not be changed: ${error.message}`
  }
}
