import type { Converter } from '../../core/conversion/converter.js'
import { type Call } from '../../core/conversion/webhook/call.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { storageVersion, type Crd, type CrdVersion } from '../../core/object/crd.js'
import type { KubeObject, LiveObject } from '../../core/object/types.js'
import type { Client, RequestOptions } from '../../kube/client.js'
import { discoverResource, storageVersionHash, type DiscoveredResource } from '../../kube/discovery.js'
import { hasStatus, ignoreGone } from '../../kube/errors.js'
import { CRDS, crdsOf, resourceName, typeOf, type Resource, type ResourceType } from '../../kube/resource.js'
import { chooseVersions, type WriteVersions } from './versions.js'

/** All that a guarded write needs to know about one kind of object. It holds for one generation of the CRD. */
export interface Kind extends WriteVersions {
  at(version: CrdVersion): Resource
  /** Annotations whose loss does not count. */
  bookkeeping: readonly string[]
  /** With a pack's converter, ownership follows the fields that its steps move. */
  converter?: Converter
  /** That converter knows only the moves that a webhook was seen to make. */
  isInferred?: boolean
  /** `crd` is made up from discovery, because we may not read the real one. */
  isCrdForbidden?: boolean
  holdsSecrets?: boolean
  /** A mutating rule matches the kind, so even a write that changes nothing needs its dry run. */
  mayBeMutated?: boolean
  /** Its conversion webhook, if that can show what a write would store. */
  call?: Call
  /** The listed objects that lose nothing by being stored again, each with the conversions that showed it. */
  proved: WeakMap<LiveObject, KubeObject[]>
  /** What other versions have shown of an object, so that none is asked for twice. */
  views: WeakMap<LiveObject, LiveObject[]>
}

/** What the packs say of a kind. */
export interface KindPacks {
  bookkeepingOf(crd: Crd): readonly string[]
  converterOf(crd: Crd): Converter | undefined
}

export interface KindOptions extends RequestOptions {
  packs?: KindPacks
  /** The change is to data that is secret. It is read in order to be compared, and no refusal is repeated. */
  holdsSecrets?: boolean
}

export function kindOf(client: Client, versions: WriteVersions, options: KindOptions): Kind {
  const { crd } = versions
  const { packs, holdsSecrets, ...request } = options
  return {
    ...versions,
    holdsSecrets,
    proved: new WeakMap(),
    views: new WeakMap(),
    at: ({ name }) => client.resource(typeOf(crd, name), request),
    bookkeeping: packs?.bookkeepingOf(crd) ?? [],
    converter: packs?.converterOf(crd),
  }
}

/** The kind of any resource, or the reason why no version of it is safe to write through. */
export async function findKind(client: Client, type: ResourceType, options: KindOptions): Promise<Kind | Finding> {
  const name = resourceName(type)
  // Only a group with a dot can belong to a CRD.
  const found = type.group.includes('.')
    ? await crdsOf(client)
        .get({ name }, { signal: options.signal })
        .catch((error: unknown) => (hasStatus(error, 403) ? ('forbidden' as const) : ignoreGone(error)))
    : undefined
  const served = typeof found === 'object' ? [] : await discoverResource(client, type, options.signal)
  if (found === undefined)
    return builtInKind(client, served.find((each) => each.version === type.version) ?? type, options)

  const storage = served.find((each) => each.storageVersionHash === storageVersionHash(each))
  if (found === 'forbidden' && !storage) return finding('unchecked/crd-forbidden', { crd: name })
  // With no schemas to go by, assume a webhook: then only the server's own answers count as proof.
  const versions = chooseVersions(found === 'forbidden' ? assumedCrd(served, storage ?? type, 'Webhook') : found)
  return 'code' in versions ? versions : { ...kindOf(client, versions, options), isCrdForbidden: found === 'forbidden' }
}

/** The server converts a built-in resource and its `managedFields` without loss, so any one version will do. */
export function builtInKind(client: Client, type: Served, options: KindOptions): Kind {
  const crd = assumedCrd([type], type, 'None')
  const storage = storageVersion(crd)
  return kindOf(client, { crd, storage, main: storage, others: [], guarded: [], hidden: [] }, options)
}

type Served = ResourceType & Partial<DiscoveredResource>

function assumedCrd(served: Served[], storage: Served, strategy: 'None' | 'Webhook'): Crd {
  const { group, plural, kind = '' } = storage
  const versions = served.map(({ version, hasStatus }) => ({
    name: version,
    served: true,
    storage: version === storage.version,
    subresources: hasStatus ? { status: {} } : {},
  }))
  return {
    apiVersion: `${CRDS.group}/${CRDS.version}`,
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceName(storage), uid: '', resourceVersion: '' },
    spec: { group, scope: 'Namespaced', names: { plural, kind }, versions, conversion: { strategy } },
    status: { storedVersions: versions.map(({ name }) => name) },
  }
}

/** A refusal that may quote a Secret's data is never repeated. */
export function isSecret({ crd, holdsSecrets }: Kind): boolean {
  return crd.metadata.name === 'secrets' || holdsSecrets === true
}

/** A Secret's data is read only where the change is to that data. */
export function isMetadataOnly(kind: Kind): boolean {
  return isSecret(kind) && !kind.holdsSecrets
}
