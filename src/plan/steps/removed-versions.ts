import { hasStatus, removedVersionIn } from '../../kube/errors.js'
import { typeOf } from '../../kube/resource.js'
import { waitFor } from '../../kube/wait.js'
import { hasVersion, storageVersion, usesWebhook, type Crd, type CrdVersion } from '../../object/crd.js'
import type { LiveObject } from '../../object/types.js'
import { rescueAnnotation, rescueRecord } from '../../record/record.js'
import type { Run } from '../run.js'
import type { Step } from '../step.js'

// Objects that are stored in a version which their CRD no longer has.

/** Defaults come from the schema of the version that an object is stored in, so a default shows which version that is. */
export const STORED_AS = 'crdshiftStoredAs'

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

/** A CRD with one version never calls its webhook, which is then probably gone. With several, the webhook is still needed. */
export function keepsWebhook(crd: Crd): boolean {
  return usesWebhook(crd) && crd.spec.versions.filter(({ name }) => !rescueRecord(crd).added.includes(name)).length > 1
}

/** Puts a removed version back, and backs up what it shows. That can reveal another. */
export async function reAdd(run: Run, name: string, step: Step & { action: 're-add' }): Promise<void> {
  const { writer } = run
  let crd = await writer.read(name)
  let missing = step.version
  do {
    const { added, conversion } = rescueRecord(crd)
    const wanted = [...added, ...(missing && !added.includes(missing) ? [missing] : [])]
    const own = crd.spec.versions.filter((version) => !wanted.includes(version.name))
    const dropsWebhook = !keepsWebhook(crd)
    const record = { added: wanted, conversion: conversion ?? (dropsWebhook ? crd.spec.conversion : undefined) }
    const versions = [...own, ...wanted.map((version) => schemalessVersion(version, step.withPack))]
    if (missing === undefined && added.every((version) => !hasVersion(crd, version))) return
    crd = await writer.write(name, {
      spec: { ...crd.spec, versions, conversion: dropsWebhook ? { strategy: 'None' } : undefined },
      annotations: rescueAnnotation(record),
    })
    await writer.listAsStored(name, wanted)
    missing = await backUpThrough(run, crd, wanted, step.withPack)
  } while (missing)
}

/** Returns a further removed version, if the objects turn out to have one. Other clients can write again, so this hurries. */
async function backUpThrough(
  { client, backup, stranded, signal }: Run,
  crd: Crd,
  added: string[],
  marksStoredVersion: boolean,
): Promise<string | undefined> {
  const resource = client.resource(typeOf(crd, added.at(-1) ?? ''), { signal })
  async function* objects(): AsyncGenerator<LiveObject> {
    for await (const object of resource.list({ limit: 250 })) {
      const { [STORED_AS]: version = marksStoredVersion ? storageVersion(crd).name : resource.type.version, ...rest } =
        object
      if (STORED_AS in object) stranded.add(object.metadata.uid)
      yield { ...rest, apiVersion: `${crd.spec.group}/${version as string}` } as LiveObject
    }
  }
  let failure: unknown
  const save = (): Promise<{ next?: string } | undefined> =>
    backup.saveAll(`${crd.metadata.name}.${resource.type.version}`, objects()).then(
      () => ({}),
      (error: unknown) => {
        const next = removedVersionIn((failure = error))
        if (next && !added.includes(next)) return { next }
        // The server has not taken up the new version yet.
        return next || hasStatus(error, 404) ? undefined : Promise.reject(error as Error)
      },
    )
  const saved = await waitFor(save, { timeoutMs: 15_000, intervalMs: 50, signal })
  if (!saved) throw failure
  return saved.next
}

/** Puts the CRD back as it was. The API server refuses if objects may still be stored in what we added. */
export async function takeOut({ writer }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  const { added, conversion } = rescueRecord(crd)
  await writer.write(name, {
    spec: { ...crd.spec, versions: crd.spec.versions.filter((version) => !added.includes(version.name)), conversion },
  })
}
