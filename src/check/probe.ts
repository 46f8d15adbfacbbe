import type { Client } from '../kube/client.js'
import { hasStatus, ignoreGone, isConversionFailure } from '../kube/errors.js'
import { Resource, typeOf } from '../kube/resource.js'
import { waitFor } from '../kube/wait.js'
import { servedVersions, type Crd } from '../object/crd.js'
import type { LiveObject } from '../object/types.js'
import { CONVERTS_ANNOTATION, LEASE_LABELS, LEASES, type Lease } from '../runtime/lease.js'

/**
 * Whether a CRD's conversions work, by reading one object in every served version. Undefined if that shows nothing: with
 * no object, or only one served version.
 */
export async function conversionWorks(
  client: Client,
  crd: Crd,
  signal: AbortSignal | undefined,
): Promise<boolean | undefined> {
  const versions = servedVersions(crd).map(({ name }) => client.resource(typeOf(crd, name), { signal, attempts: 4 }))
  try {
    const [first]: (LiveObject | undefined)[] = (await versions[0]?.page({ limit: 1, metadataOnly: true }))?.items ?? []
    if (!first || versions.length < 2) return undefined
    // A list may come from the watch cache, and so succeed with a dead webhook. A get never does.
    for (const version of versions) await version.get(first.metadata, { metadataOnly: true }).catch(ignoreGone)
    return true
  } catch (error) {
    if (isConversionFailure(error)) return false
    if (hasStatus(error, 404, 429, 500)) return undefined
    throw error
  }
}

/** Whether a `crdshift serve` that converts this kind is running. It does not register while a CRD has one version. */
export async function isServeRunning(client: Client, { spec }: Crd, signal: AbortSignal | undefined): Promise<boolean> {
  const labelSelector = Object.entries(LEASE_LABELS)
    .map((label) => label.join('='))
    .join(',')
  try {
    const { items } = await client.resource<Lease>(LEASES).page({ labelSelector, signal })
    // The margin allows for clocks that differ. If serve has in fact stopped, the upgrade notices before it stores anything.
    const isLive = ({ spec: lease }: Lease): boolean =>
      Boolean(lease?.holderIdentity) && Date.now() - Date.parse(lease?.renewTime ?? '') < 120_000
    return items.some(
      (lease) =>
        isLive(lease) &&
        lease.metadata.annotations?.[CONVERTS_ANNOTATION]?.split(',').includes(`${spec.names.kind}.${spec.group}`),
    )
  } catch (error) {
    if (hasStatus(error, 403)) return false
    throw error
  }
}

/** A version that was just added is served a moment later. */
export async function untilServed(resource: Resource, signal: AbortSignal | undefined): Promise<void> {
  const isServed = (): Promise<boolean> =>
    resource.page({ limit: 1, metadataOnly: true }).then(Boolean, (error: unknown) => !hasStatus(error, 404))
  await waitFor(isServed, { timeoutMs: 10_000, signal })
}
