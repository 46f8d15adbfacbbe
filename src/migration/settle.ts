import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../kube/client.js'
import { discoverVersion } from '../kube/discovery.js'
import { hasStatus } from '../kube/errors.js'
import { storageVersion, type Crd } from '../object/crd.js'
import { isObject } from '../object/json.js'

export interface Window {
  /** When, by `performance.now()`, no write in an old version can land any more. */
  endsAt: number
  /** The switch was recent, or of unknown age. */
  recent: boolean
}

/** A load balancer may hand each new connection to another server. */
const PROBES = 3
/** Beyond the settle time, how long a server may go on storing the old version before we give up on it. */
const PATIENCE_MS = 30_000

/** Waits until the API server stores the new version, and says how much longer old writes may land. */
export async function findWindow(
  client: Client,
  crd: Crd,
  settleMs: number,
  signal?: AbortSignal,
): Promise<Window | undefined> {
  const inFull = (): Window => ({ endsAt: performance.now() + settleMs, recent: true })
  if (!storageVersion(crd).served) return inFull()

  const deadline = performance.now() + settleMs + PATIENCE_MS
  for (let first = true; performance.now() < deadline; first = false) {
    const answers = await Promise.all(Array.from({ length: PROBES }, () => hasSwitched(client, crd, signal)))
    if (answers.every(Boolean)) {
      const age = first ? await ageOfSwitch(client, crd, signal) : undefined
      if (age === undefined) return inFull()
      // Both the entry's time and the Date header are cut to whole seconds.
      const left = Math.min(settleMs, settleMs + 1000 - age)
      return { endsAt: performance.now() + left, recent: left > 0 }
    }
    await sleep(200, undefined, { signal })
  }
  return undefined
}

async function hasSwitched(client: Client, crd: Crd, signal: AbortSignal | undefined): Promise<boolean> {
  const { group, names } = crd.spec
  const version = storageVersion(crd).name
  const hash = createHash('sha256')
    .update(`${group}/${version}/${names.kind}`)
    .digest()
    .subarray(0, 8)
    .toString('base64')
  try {
    const resources = await discoverVersion(client, { group, version }, { signal, freshConnection: true })
    return resources.some((resource) => resource.plural === names.plural && resource.storageVersionHash === hash)
  } catch (error) {
    if (hasStatus(error, 404)) return false
    throw error
  }
}

/** Milliseconds since `spec.versions` can last have changed, by the server's clock alone. */
async function ageOfSwitch(client: Client, crd: Crd, signal: AbortSignal | undefined): Promise<number | undefined> {
  const times = (crd.metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => isObject(fieldsV1?.['f:spec']) && 'f:versions' in fieldsV1['f:spec'])
    .map(({ time }) => Date.parse(time ?? ''))
  const { headers } = await client.request({ path: '/version', signal })
  const age = Date.parse(headers.date ?? '') - Math.max(...times)
  return Number.isFinite(age) ? age : undefined
}
