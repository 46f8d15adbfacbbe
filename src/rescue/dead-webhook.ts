import pMap from 'p-map'
import { conversionWorks } from '../check/probe.js'
import type { Client } from '../kube/client.js'
import { ApiError, ignoreGone, isConversionFailure, isGone } from '../kube/errors.js'
import { Resource, typeOf } from '../kube/resource.js'
import { schemaOf, servedVersions, storageVersion, storedVersions, type Crd, type CrdVersion } from '../object/crd.js'
import type { LiveObject } from '../object/types.js'
import { finding, type Finding } from '../report/finding.js'
import { holdsEverything, isSameSchema } from '../schema/compare.js'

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
  const works = await conversionWorks(client, crd, signal)
  const mayWork = works === undefined && isNamed && servedVersions(crd).length === 1
  if (works !== false && !mayWork) return undefined
  const { name } = crd.metadata
  const storage = storageVersion(crd)
  const schema = schemaOf(crd, storage)
  // Versions with the same fields may still differ in their values, which only the user can know.
  const isAlike = (version: CrdVersion): boolean =>
    isNamed
      ? holdsEverything(schemaOf(crd, version), schema) && holdsEverything(schema, schemaOf(crd, version))
      : isSameSchema(schemaOf(crd, version), schema)
  const unlike = crd.spec.versions.filter((version) => !isAlike(version))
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

/**
 * An object can always be read in the version that it is stored in. So a read that fails proves that it is stored in
 * another, even if the webhook comes and goes.
 */
async function noneIsStoredIn(
  client: Client,
  crd: Crd,
  versions: CrdVersion[],
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const at = ({ name }: CrdVersion): Resource => client.resource(typeOf(crd, name), { signal, attempts: 4 })
  async function isClear({ metadata }: LiveObject): Promise<boolean> {
    await at(storageVersion(crd)).get(metadata, { metadataOnly: true })
    for (const version of versions.filter(({ served }) => served)) {
      const answer: unknown = await at(version)
        .get(metadata, { metadataOnly: true })
        .catch((error: unknown) => error)
      if (!isGone(answer) && !isConversionFailure(answer)) return false
    }
    return true
  }
  try {
    const objects = at(storageVersion(crd)).list({ metadataOnly: true })
    const check = async (object: LiveObject): Promise<boolean> => (await isClear(object).catch(ignoreGone)) ?? true
    return (await pMap(objects, check, { concurrency: 16 })).every(Boolean)
  } catch (error) {
    if (error instanceof ApiError) return false
    throw error
  }
}
