import { createHash } from 'node:crypto'
import pMap from 'p-map'
import { isGap, type Gap } from '../core/findings/gaps.js'
import type { Client, Request } from './client.js'
import { ApiError, ignoreStatus } from './errors.js'
import { groupPath, type ResourceType } from './resource.js'

export interface DiscoveredResource extends ResourceType {
  /** The names by which kubectl knows it, in lower case: plural, singular, kind and short names. */
  aliases: string[]
  kind: string
  verbs: string[]
  namespaced: boolean
  hasStatus: boolean
  storageVersionHash: string | undefined
}

interface ResourceList {
  resources?: {
    name: string
    singularName?: string
    kind: string
    shortNames?: string[]
    verbs?: string[]
    namespaced?: boolean
    storageVersionHash?: string
  }[]
}

interface GroupList {
  groups: { name: string; versions: { version: string }[] }[]
}

/** The resources of one group version, without subresources. */
export async function discoverVersion(
  client: Client,
  { group, version }: Omit<ResourceType, 'plural'>,
  options: Omit<Request, 'path'>,
): Promise<DiscoveredResource[]> {
  const { body } = await client.request<ResourceList>({ ...options, path: groupPath({ group, version }) })
  return (body.resources ?? [])
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, singularName, kind, shortNames = [], verbs = [], namespaced = false, storageVersionHash }) => ({
      group,
      version,
      plural: name,
      aliases: [name, singularName || name, kind.toLowerCase(), ...shortNames],
      kind,
      verbs,
      namespaced,
      hasStatus: body.resources?.some((other) => other.name === `${name}/status`) ?? false,
      storageVersionHash,
    }))
}

/** The versions that a group serves, the most preferred first. */
export async function discoverVersions(
  client: Client,
  group: string,
  signal: AbortSignal | undefined,
): Promise<{ version: string }[]> {
  const path = `/apis/${encodeURIComponent(group)}`
  const read = (): Promise<{ version: string }[] | undefined> =>
    client.request<GroupList['groups'][number]>({ path, signal }).then(({ body }) => body.versions, ignoreStatus(404))
  return group ? ((await remembering(client, group, path, read)) ?? []) : [{ version: 'v1' }]
}

/** One resource at each version that serves it, the most preferred first. */
export async function discoverResource(
  client: Client,
  { group, plural }: Omit<ResourceType, 'version'>,
  signal: AbortSignal | undefined,
): Promise<DiscoveredResource[]> {
  const versions = await discoverVersions(client, group, signal)
  const lists = await pMap(versions, ({ version }) => resourcesIn(client, { group, version }, { signal }))
  return lists.flat().filter((resource) => resource.plural === plural)
}

/** What discovery shows for a resource that is stored in this version. */
export function storageVersionHash({ group, version, kind }: Record<'group' | 'version' | 'kind', string>): string {
  return createHash('sha256').update(`${group}/${version}/${kind}`).digest().subarray(0, 8).toString('base64')
}

/** The API server's clock, cut to whole seconds. NaN if a proxy hides it. */
export async function serverTime(client: Client, signal: AbortSignal | undefined): Promise<number> {
  return Date.parse((await client.request({ path: '/version', signal })).headers.date ?? '')
}

/** The 34 of Kubernetes 1.34. */
export async function serverMinor(client: Client, signal: AbortSignal | undefined): Promise<number> {
  return Number.parseInt((await client.request<{ minor: string }>({ path: '/version', signal })).body.minor, 10)
}

/** Kubernetes' own groups, beside those that have no dot. */
const BUILT_IN_GROUPS = [
  'admissionregistration.k8s.io',
  'apiextensions.k8s.io',
  'apiregistration.k8s.io',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'certificates.k8s.io',
  'coordination.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'flowcontrol.apiserver.k8s.io',
  'networking.k8s.io',
  'node.k8s.io',
  'rbac.authorization.k8s.io',
  'resource.k8s.io',
  'scheduling.k8s.io',
  'storage.k8s.io',
]

export function isBuiltInGroup(group: string): boolean {
  return !group.includes('.') || BUILT_IN_GROUPS.includes(group)
}

const REMEMBERED_MS = 60_000
const REMEMBERED = new WeakMap<Client, Map<string, { at: number; answer: unknown }>>()

/** A command looks at the built-in groups many times, and they change only with the API server's release. */
async function remembering<T>(client: Client, group: string, path: string, read: () => Promise<T>): Promise<T> {
  if (!isBuiltInGroup(group)) return read()
  const known = REMEMBERED.get(client) ?? new Map<string, { at: number; answer: unknown }>()
  REMEMBERED.set(client, known)
  const earlier = known.get(path)
  if (earlier && performance.now() - earlier.at < REMEMBERED_MS) return earlier.answer as T
  const answer = await read()
  known.set(path, { at: performance.now(), answer })
  return answer
}

function resourcesIn(...[client, version, options]: Parameters<typeof discoverVersion>): Promise<DiscoveredResource[]> {
  return remembering(client, version.group, groupPath(version), () => discoverVersion(client, version, options))
}

/** Every version of every group, in the server's order. */
export async function discoverGroupVersions(
  client: Client,
  signal: AbortSignal | undefined,
): Promise<Omit<ResourceType, 'plural'>[]> {
  const { body } = await client.request<GroupList>({ path: '/apis', signal })
  const versions = body.groups.flatMap((group) => group.versions.map(({ version }) => ({ group: group.name, version })))
  return [{ group: '', version: 'v1' }, ...versions]
}

/** Every resource once, at its most preferred version, in the server's order: the core group first. */
export async function discoverAll(
  client: Client,
  signal: AbortSignal | undefined,
): Promise<(DiscoveredResource | Gap)[]> {
  const discover = (version: Omit<ResourceType, 'plural'>): Promise<(DiscoveredResource | Gap)[]> =>
    resourcesIn(client, version, { signal, attempts: 3 }).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error
      // A version that has just stopped being served has no objects. An aggregated API that is down may have.
      const place = `the API ${[version.group, version.version].filter(Boolean).join('/')}`
      return error.code === 404 ? [] : [{ unchecked: 'owners', place }]
    })
  const lists = await pMap(await discoverGroupVersions(client, signal), discover, { concurrency: 16 })
  const seen = new Set<string>()
  const isFirst = ({ group, plural }: DiscoveredResource): boolean =>
    !seen.has(`${plural}.${group}`) && Boolean(seen.add(`${plural}.${group}`))
  return lists.flat().filter((each) => isGap(each) || isFirst(each))
}

/** The same for looking up a name. Nothing may conclude from this that the cluster has no such objects. */
export async function discoverNames(client: Client, signal: AbortSignal | undefined): Promise<DiscoveredResource[]> {
  return (await discoverAll(client, signal)).flatMap((each) => (isGap(each) ? [] : [each]))
}
