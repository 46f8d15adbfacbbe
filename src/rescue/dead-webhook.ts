import { noneIsStoredIn, probeConversion } from '../check/probe.js'
import { pathsWaitingFor } from '../conversion/remainder/annotation.js'
import type { Client } from '../kube/client.js'
import { ApiError } from '../kube/errors.js'
import { metadataPages, resourcesOf } from '../kube/list-across.js'
import {
  isOldVersion,
  schemaOf,
  servedVersions,
  storageVersion,
  storedVersions,
  type Crd,
  type CrdVersion,
} from '../object/crd.js'
import { finding, type Finding } from '../report/finding.js'
import { holdsEverything, isSameSchema } from '../schema/compare.js'
import { isOurs, registeredIn } from '../webhook/conversion/registration.js'

export interface WebhookVerdict {
  problem: Finding
  /** The versions that the CRD has once the webhook is removed. Undefined if it must stay. */
  versions?: CrdVersion[]
  /** It may still work, so the objects must first be rewritten through it. */
  mayWork?: boolean
}

/**
 * Whether a CRD's conversion webhook should go. It may be down only for a moment, so whatever changes the API, or rests on
 * no proof that it is dead, is done only to a CRD that the user named.
 */
export async function judgeWebhook(
  client: Client,
  crd: Crd,
  isNamed: boolean,
  signal: AbortSignal | undefined,
): Promise<WebhookVerdict | undefined> {
  const probed = await probeConversion(client, crd, signal)
  const mayWork = probed === undefined && isNamed && servedVersions(crd).length === 1
  if (!(probed instanceof ApiError) && !mayWork) return undefined
  const { name } = crd.metadata
  const storage = storageVersion(crd)
  const schema = schemaOf(crd, storage)
  // Versions with the same fields may still differ in their values, which only the user can know.
  const isAlike = (version: CrdVersion): boolean =>
    isNamed
      ? holdsEverything(schemaOf(crd, version), schema) && holdsEverything(schema, schemaOf(crd, version))
      : isSameSchema(schemaOf(crd, version), schema)
  // Our own webhook may keep values in the remainder, whatever the schemas say.
  const isServes = isOurs(registeredIn(crd) ?? {})
  if (isServes && !isNamed) return { problem: finding('serve-is-down', { crd: name }) }
  if (await hasWaitingValues(client, crd, signal)) return { problem: finding('serve-is-down', { crd: name }) }
  const unlike = crd.spec.versions.filter((version) => (isServes ? version !== storage : !isAlike(version)))
  const isUnprovable =
    !storage.served || unlike.some((version) => !version.served && storedVersions(crd).includes(version.name))
  if (unlike.length > 0 && (isUnprovable || !(mayWork || (await noneIsStoredIn(client, crd, unlike, signal))))) {
    return { problem: finding('webhook-needed', { crd: name, isNamed }) }
  }
  if (!isNamed && unlike.some(({ served }) => served))
    return { problem: finding('webhook-serves-versions', { crd: name }) }
  // `managedFields` may still name such a version. With the storage version's schema, it cannot make the server erase them.
  const versions = crd.spec.versions.map((version) =>
    unlike.includes(version) ? { ...version, served: false, schema: storage.schema } : version,
  )
  return { problem: finding(mayWork ? 'unused-webhook' : 'dead-webhook', {}), versions, mayWork }
}

/** Whether some remainder holds values for a version that is not on its way out. Only the pack can show those. */
async function hasWaitingValues(client: Client, crd: Crd, signal: AbortSignal | undefined): Promise<boolean> {
  const [first] = servedVersions(crd)
  if (!first) return false
  const current = crd.spec.versions.filter(({ name }) => !isOldVersion(crd, name))
  try {
    for await (const { items } of metadataPages(resourcesOf(client, crd, first.name, { signal, attempts: 4 })))
      if (items.some((object) => current.some(({ name }) => pathsWaitingFor(object, name).length > 0))) return true
  } catch (error) {
    // The guard refuses to relabel such an object, should one turn up later.
    if (!(error instanceof ApiError)) throw error
  }
  return false
}
