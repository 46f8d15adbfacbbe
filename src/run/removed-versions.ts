import {
  hasVersion,
  KEEP_EVERYTHING,
  storageVersion,
  storedVersions,
  type Crd,
  type CrdSpec,
} from '../core/object/crd.js'
import { type RunRecord } from '../core/record/record.js'
import { registeredIn } from '../kube/conversion-webhook.js'
import { hasStatus, removedVersionIn } from '../kube/errors.js'
import { waitFor } from '../kube/wait.js'
import type { Run } from './run.js'

// Objects that are stored in a version which their CRD no longer has.

/**
 * A webhook that does not exist. Under it an object can be read in the version that it is stored in, but not written or
 * deleted, since that takes a conversion.
 */
export const HOLD: CrdSpec['conversion'] = {
  strategy: 'Webhook',
  webhook: {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'default', name: 'crdshift-rescue-hold' } },
  },
}

export function isHeld(crd: Crd): boolean {
  return registeredIn(crd)?.service?.name === registeredIn({ spec: { ...crd.spec, conversion: HOLD } })?.service?.name
}

/** The CRD as it would be had these versions never been removed. With no schema of their own, they prune nothing. */
export function withRemoved(crd: Crd, { added, conversion }: Pick<RunRecord, 'added' | 'conversion'>): Crd {
  // Otherwise a client that replaces an object through such a version would take its status away.
  const subresources = storageVersion(crd).subresources?.status && { status: {} }
  const missing = added
    .filter((name) => !hasVersion(crd, name))
    .map((name) => ({
      name,
      served: false,
      storage: false,
      subresources,
      schema: { openAPIV3Schema: KEEP_EVERYTHING },
    }))
  return {
    ...crd,
    spec: {
      ...crd.spec,
      versions: [...crd.spec.versions, ...missing],
      conversion: isHeld(crd) ? conversion : crd.spec.conversion,
    },
    status: { ...crd.status, storedVersions: [...new Set([...added, ...storedVersions(crd)])] },
  }
}

const LAGGING_MS = 15_000

/** Reads a CRD's objects. A list names only the first removed version that it meets, so each is put back in turn. */
export async function readingRemoved<T>(
  { holder, recordOf, signal }: Run,
  name: string,
  { read, putBack }: { read: () => Promise<T>; putBack: () => Promise<unknown> },
): Promise<T> {
  let failure: unknown
  async function attempt(): Promise<T | undefined> {
    try {
      return await read()
    } catch (error) {
      const removed = removedVersionIn((failure = error))
      if (!removed && !hasStatus(error, 404)) throw error
      // The server may not have taken up the last write yet.
      if (!removed || hasVersion(await holder.read(name), removed)) return undefined
      recordOf(name).added = [...new Set([...recordOf(name).added, removed])]
      await putBack()
      return undefined
    }
  }
  return (await waitFor(attempt, { timeoutMs: LAGGING_MS, intervalMs: 50, signal })) ?? Promise.reject(failure as Error)
}
