import pMap from 'p-map'
import { conversionWorks, servedVersions } from '../check/probe.js'
import type { Client } from '../kube/client.js'
import { ApiError, ignoreGone, isGone } from '../kube/errors.js'
import { Resource, typeOf } from '../kube/resource.js'
import { schemaOf, storageVersion, storedVersions, type Crd, type CrdVersion } from '../object/crd.js'
import { sorted } from '../object/edit.js'
import type { LiveObject } from '../object/types.js'
import { holdsEverything } from '../schema/compare.js'

export type WebhookVerdict = { problem: string } & (
  | { todo: string }
  /** It can go, leaving these versions. If it may still work, the objects must first be rewritten through it. */
  | { versions: CrdVersion[]; mayWork: boolean }
)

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
  const problem = mayWork
    ? 'it has a conversion webhook, but serves one version'
    : 'its conversion webhook does not answer'

  const { name } = crd.metadata
  const storage = storageVersion(crd)
  const schema = schemaOf(crd, storage)
  // Versions with the same fields may still differ in their values, which only the user can know.
  const isAlike = (version: CrdVersion): boolean =>
    isNamed
      ? holdsEverything(schemaOf(crd, version), schema) && holdsEverything(schema, schemaOf(crd, version))
      : rules(crd, version) === rules(crd, storage)
  const unlike = crd.spec.versions.filter((version) => !isAlike(version))
  const isUnprovable =
    !storage.served || unlike.some((version) => !version.served && storedVersions(crd).includes(version.name))
  if (unlike.length > 0 && (isUnprovable || !(mayWork || (await noneIsStoredIn(client, crd, unlike, signal))))) {
    const todo = isNamed
      ? `Objects of ${name} still need converting. Start the project's webhook, or "crdshift serve --pack PACK --take-over", and migrate.`
      : `Repair the webhook of ${name}. If it is gone for good, run "crdshift rescue ${name}".`
    return { problem, todo }
  }
  if (!isNamed && unlike.some(({ served }) => served)) {
    return {
      problem,
      todo: `Repair the webhook of ${name}, or run "crdshift rescue ${name}" to remove it and stop serving the versions that need it.`,
    }
  }
  // A version that is kept with the storage version's schema is harmless to the entries that name it.
  const versions = crd.spec.versions.map((version) =>
    unlike.includes(version) ? { ...version, served: false, schema: storage.schema } : version,
  )
  return { problem, versions, mayWork }
}

function rules(crd: Crd, version: CrdVersion): string {
  const withoutProse = (key: string, value: unknown): unknown =>
    key === 'description' && typeof value === 'string' ? undefined : typeof value === 'bigint' ? String(value) : value
  return JSON.stringify(sorted(schemaOf(crd, version)), withoutProse)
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
  const at = ({ name }: CrdVersion): Resource => new Resource(client, typeOf(crd, name), { signal, attempts: 4 })
  async function isClear({ metadata }: LiveObject): Promise<boolean> {
    await at(storageVersion(crd)).get(metadata, { metadataOnly: true })
    for (const version of versions.filter(({ served }) => served)) {
      const answer: unknown = await at(version)
        .get(metadata, { metadataOnly: true })
        .catch((error: unknown) => error)
      if (!isGone(answer) && !(answer instanceof ApiError && answer.message.includes('conversion webhook')))
        return false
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
