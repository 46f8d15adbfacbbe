import { discoverResource, serverTime } from '../../kube/discovery.js'
import { hasStatus, ignoreGone, ignoreStatus, isUnreachable, removedVersionIn } from '../../kube/errors.js'
import { pagesAcross, resourcesOf } from '../../kube/list-across.js'
import { crdsOf } from '../../kube/resource.js'
import { waitFor } from '../../kube/wait.js'
import { probeConversion } from '../../migration/probe.js'
import { hasVersion, storageVersion, versionOf, type Crd, type CrdSpec, type CrdVersion } from '../../object/crd.js'
import type { LiveObject } from '../../object/types.js'
import { recordOf, STORED_AS } from '../../record/record.js'
import { Stopped } from '../../report/stopped.js'
import type { Run } from '../run.js'
import type { Step } from '../step.js'
import { saveObjects } from './back-up.js'

// Objects that are stored in a version which their CRD no longer has.

/** With no schema of its own and no status subresource, it shows all that is stored, and takes a whole object in one write. */
function schemalessVersion(name: string, marksStoredVersion: boolean): CrdVersion {
  const properties = marksStoredVersion ? { [STORED_AS]: { type: 'string', default: name } } : undefined
  return {
    name,
    served: true,
    storage: false,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties } },
  }
}

/**
 * A webhook that does not exist. Under it an object can be read in the version that it is stored in, but not written or
 * deleted, since that takes a conversion.
 */
const HOLD: CrdSpec['conversion'] = {
  strategy: 'Webhook',
  webhook: {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'default', name: 'crdshift-rescue-hold' } },
  },
}

/** A CRD with one version never calls its webhook, which is then probably gone. With several, the webhook is still needed. */
export function keepsWebhook(crd: Crd): boolean {
  const { added, conversion = crd.spec.conversion } = recordOf(crd, 'rescue')
  return conversion?.strategy === 'Webhook' && crd.spec.versions.filter(({ name }) => !added.includes(name)).length > 1
}

/** Puts a removed version back, and backs up what it shows. That can reveal another. */
export async function reAdd(run: Run, name: string, step: Step & { action: 're-add' }): Promise<void> {
  const { writer } = run
  let crd = await writer.read(name)
  let { added, conversion: original = crd.spec.conversion } = recordOf(crd, 'rescue')
  if (step.version === undefined && added.every((version) => !hasVersion(crd, version))) return
  await run.backup.saveCrd({ ...crd, spec: { ...withoutVersions(crd.spec, added), conversion: original } })
  const keeps = keepsWebhook(crd)

  const putBack = async (holds: boolean): Promise<Crd> => {
    const { versions } = withoutVersions(crd.spec, added)
    const conversion = holds ? HOLD : keeps ? original : ({ strategy: 'None' } as const)
    return writer.write(name, {
      spec: {
        ...crd.spec,
        versions: [...versions, ...added.map((each) => schemalessVersion(each, step.withPack))],
        conversion,
      },
      record: { added, conversion: keeps && !holds ? undefined : original, converts: keeps || step.withPack },
    })
  }
  let missing = step.version
  do {
    added = [...new Set([...added, ...(missing ? [missing] : [])])]
    crd = await putBack(step.holds)
    await writer.listAsStored(name, added)
    missing = await backUpThrough(run, crd, added, step)
  } while (missing)
  if (!step.holds) return
  const released = await putBack(false)
  const isOver = async (): Promise<boolean> => !isUnreachable(await probeConversion(run.client, released, run.signal))
  if (!keeps) await waitFor(isOver, { timeoutMs: 15_000, intervalMs: 50, signal: run.signal })
}

/** Returns a further removed version, if the objects turn out to have one. Other clients can write again, so this hurries. */
async function backUpThrough(
  run: Run,
  crd: Crd,
  added: string[],
  { withPack, holds }: Step & { action: 're-add' },
): Promise<string | undefined> {
  const { client, stranded, signal } = run
  const through = added.at(-1) ?? ''
  const asStored = ({ [STORED_AS]: version, ...object }: LiveObject): LiveObject => {
    if (typeof version === 'string') stranded.add(object.metadata.uid)
    const stored =
      typeof version === 'string'
        ? version
        : withPack && !holds
          ? storageVersion(crd).name
          : versionOf(object.apiVersion)
    return { ...object, apiVersion: `${crd.spec.group}/${stored}` } as LiveObject
  }
  const readAt = await serverTime(client, signal)
  let failure: unknown
  async function save(): Promise<{ next?: string } | undefined> {
    try {
      for await (const { objects } of pagesAcross(resourcesOf(client, crd, through, { signal })))
        await saveObjects(run, crd, through, objects.map(asStored), readAt)
      return {}
    } catch (error) {
      const next = removedVersionIn((failure = error))
      if (next && !added.includes(next)) return { next }
      // The server has not taken up the new version yet.
      if (next || hasStatus(error, 404)) return undefined
      throw error
    }
  }
  const saved = await waitFor(save, { timeoutMs: 15_000, intervalMs: 50, signal })
  if (!saved) throw failure
  return saved.next
}

/** An old client writes through the version for as long as it is served, which names it in `managedFields` again. */
export async function stopServing({ client, writer, signal }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  const { added } = recordOf(crd, 'rescue')
  const versions = crd.spec.versions.map((each) => (added.includes(each.name) ? { ...each, served: false } : each))
  await writer.write(name, { spec: { ...crd.spec, versions } })
  const type = { group: crd.spec.group, plural: crd.spec.names.plural }
  const isOver = async (): Promise<boolean | undefined> =>
    (await discoverResource(client, type, signal).catch(ignoreStatus(404)))?.every(
      ({ version }) => !added.includes(version),
    )
  await waitFor(isOver, { timeoutMs: 5_000, intervalMs: 50, signal })
}

/** Puts the CRD back as it was. The API server refuses if objects may still be stored in what we added. */
export async function takeOut({ writer }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  const { added, conversion } = recordOf(crd, 'rescue')
  await writer.write(name, { spec: { ...withoutVersions(crd.spec, added), conversion } })
}

export function withoutVersions(spec: CrdSpec, names: string[]): CrdSpec {
  return { ...spec, versions: spec.versions.filter(({ name }) => !names.includes(name)) }
}

/** Waits for the API server to finish deleting a CRD, now that it can read the objects. */
export async function awaitDeletion({ client, signal }: Run, name: string): Promise<void> {
  const isDeleted = async (): Promise<boolean> =>
    !(await crdsOf(client, { signal }).get({ name }, { metadataOnly: true }).catch(ignoreGone))
  if (await waitFor(isDeleted, { timeoutMs: 60_000, intervalMs: 250, signal })) return
  throw new Stopped(`${name} is still being deleted`, [
    `Its objects can be read again. See whether finalizers hold them: kubectl get ${name} -A`,
  ])
}
