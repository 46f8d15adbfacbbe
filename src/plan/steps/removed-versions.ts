import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { ApiError, hasStatus } from '../../kube/errors.js'
import { Resource, typeOf } from '../../kube/resource.js'
import { retryingConflicts } from '../../kube/retry.js'
import { removedVersionIn } from '../../migration/blocker.js'
import { setStoredVersions } from '../../migration/trim.js'
import {
  hasVersion,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
  type CrdSpec,
  type CrdVersion,
} from '../../object/crd.js'
import { stringifyJson } from '../../object/json.js'
import type { LiveObject } from '../../object/types.js'
import { RESCUE_MARK } from '../../record/record.js'
import type { Run } from '../run.js'
import type { Step } from '../step.js'

// Objects that are stored in a version which their CRD no longer has.

const Record = z.object({ format: z.literal(1), added: z.array(z.string()), conversion: z.unknown().optional() })

/** What a rescue has changed in a CRD, and must undo. */
export function rescueRecord(crd: Crd): { added: string[]; conversion?: CrdSpec['conversion'] } {
  try {
    const { added, conversion } = Record.parse(JSON.parse(crd.metadata.annotations?.[RESCUE_MARK] ?? ''))
    return { added, conversion: conversion as CrdSpec['conversion'] }
  } catch {
    return { added: [] }
  }
}

/** Defaults come from the schema of the version that an object is stored in, so a default shows which version that is. */
export const STORED_AS = 'crdshiftStoredAs'

/** With no schema of its own and no status subresource, it shows all that is stored, and takes a whole object in one write. */
function standIn(name: string, tellsApart: boolean): CrdVersion {
  const properties = tellsApart ? { [STORED_AS]: { type: 'string', default: name } } : undefined
  return {
    name,
    served: true,
    storage: false,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties } },
  }
}

/** A webhook that a single version has no use for is not there to answer for a second. Any other is still needed. */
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
    const setAside = !keepsWebhook(crd)
    const record = { format: 1, added: wanted, conversion: conversion ?? (setAside ? crd.spec.conversion : undefined) }
    const versions = [...own, ...wanted.map((version) => standIn(version, step.withPack))]
    if (missing === undefined && added.every((version) => !hasVersion(crd, version))) return
    crd = await writer.write(name, {
      spec: { ...crd.spec, versions, conversion: setAside ? { strategy: 'None' } : undefined },
      annotations: { [RESCUE_MARK]: stringifyJson(record) },
    })
    // From here on the API server itself refuses to remove those versions again.
    await retryingConflicts(async () => {
      const current = await writer.read(name)
      await setStoredVersions(writer.api, current, [...new Set([...wanted, ...storedVersions(current)])])
    })
    missing = await backUpThrough(run, crd, wanted, step.withPack)
  } while (missing)
}

/** Returns a further removed version, if the objects turn out to have one. Other clients can write again, so this hurries. */
async function backUpThrough(
  { client, backup, stranded, signal }: Run,
  crd: Crd,
  added: string[],
  tellsApart: boolean,
): Promise<string | undefined> {
  const resource = new Resource(client, typeOf(crd, added.at(-1) ?? ''), { signal })
  async function* objects(): AsyncGenerator<LiveObject> {
    for await (const object of resource.list({ limit: 250 })) {
      const { [STORED_AS]: version = tellsApart ? storageVersion(crd).name : resource.type.version, ...rest } = object
      if (STORED_AS in object) stranded.add(object.metadata.uid)
      yield { ...rest, apiVersion: `${crd.spec.group}/${version as string}` } as LiveObject
    }
  }
  for (let attempt = 1; ; attempt++) {
    try {
      await backup.saveAll(`${crd.metadata.name}.${resource.type.version}`, objects())
      return undefined
    } catch (error) {
      const removed = error instanceof ApiError ? removedVersionIn(error) : undefined
      if (removed && !added.includes(removed)) return removed
      // The server has not taken up the new version yet.
      if (!(removed || hasStatus(error, 404)) || attempt === 300) throw error
      await sleep(50, undefined, { signal })
    }
  }
}

/** Puts the CRD back as it was. The API server refuses if objects may still be stored in what we added. */
export async function takeOut({ writer }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  const { added, conversion } = rescueRecord(crd)
  await writer.write(name, {
    spec: { ...crd.spec, versions: crd.spec.versions.filter((version) => !added.includes(version.name)), conversion },
  })
}
