import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { converterFor, convertersOf, schemasOf, type Converter } from '../conversion/converter.js'
import { ApiError, hasStatus, isGone } from '../kube/errors.js'
import { Lookups } from '../kube/lookups.js'
import { Resource, typeOf } from '../kube/resource.js'
import { removedVersionIn } from '../migration/blocker.js'
import { hasChanged } from '../migration/guard.js'
import { moveEntries } from '../migration/managed-fields.js'
import { RESCUE_MARK } from '../migration/marks.js'
import { storageVersion, storedVersions, usesWebhook, type Crd, type CrdSpec, type CrdVersion } from '../object/crd.js'
import { setIn } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { stringifyJson } from '../object/json.js'
import { formatRef, type LiveObject } from '../object/types.js'
import { Stopped } from './crd-writer.js'
import type { Run } from './execute.js'
import type { Step } from './plan.js'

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
const STORED_AS = 'crdshiftStoredAs'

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
    if (missing === undefined && added.every((version) => !crd.spec.versions.some((each) => each.name === version)))
      return
    crd = await writer.write(name, {
      spec: { ...crd.spec, versions, conversion: setAside ? { strategy: 'None' } : undefined },
      annotations: { [RESCUE_MARK]: stringifyJson(record) },
    })
    await listAsStored(run, name, wanted)
    missing = await backUpThrough(run, crd, wanted, step.withPack)
  } while (missing)
}

/** From here on the API server itself refuses to remove those versions again. */
async function listAsStored({ writer }: Run, name: string, versions: string[]): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const crd = await writer.read(name)
    const patch = {
      metadata: { resourceVersion: crd.metadata.resourceVersion },
      status: { storedVersions: [...new Set([...versions, ...storedVersions(crd)])] },
    }
    try {
      await writer.api.patch({ name }, patch, { subresource: 'status', metadataOnly: true })
      return
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === 10) throw error
    }
  }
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

const OVERTAKEN =
  'another client wrote it before it was converted. Restore it from the backup, through "crdshift convert"'

/** Converts each stranded object through the pack, with no webhook. */
export async function convertStranded(run: Run, name: string): Promise<void> {
  const { client, signal } = run
  const crd = await run.writer.read(name)
  const converter = converterFor(convertersOf(run.packs ?? []), crd.spec.group, crd.spec.names.kind)
  const door = rescueRecord(crd).added.find((added) => crd.spec.versions.some((version) => version.name === added))
  if (!converter || !door) return
  const [resource, lookups] = [new Resource(client, typeOf(crd, door), { signal }), new Lookups(client)]
  const left: string[] = []
  for await (const object of resource.list({ limit: 100 })) {
    if (typeof object[STORED_AS] !== 'string') {
      if (run.stranded.has(object.metadata.uid)) left.push(`${formatRef(object.metadata)}: ${OVERTAKEN}`)
      continue
    }
    await convertOne({ crd, converter, resource, lookups, run }, object).catch((error: unknown) => {
      signal?.throwIfAborted()
      const reason = hasChanged(error) ? OVERTAKEN : messageOf(error)
      if (!isGone(error)) left.push(`${formatRef(object.metadata)}: ${reason}`)
    })
  }
  if (left.length > 0)
    throw new Stopped(`${left.length} of the objects of ${name} could not be converted. ${left.slice(0, 5).join('; ')}`)
}

interface Conversion {
  crd: Crd
  converter: Converter
  resource: Resource
  lookups: Lookups
  run: Run
}

async function convertOne({ crd, converter, resource, lookups, run }: Conversion, stranded: LiveObject): Promise<void> {
  const to = storageVersion(crd).name
  const old = {
    ...setIn(stranded, [STORED_AS], undefined),
    apiVersion: `${crd.spec.group}/${stranded[STORED_AS] as string}`,
  }
  const wanted = converter.conversion.lookup?.(old, to)
  const converted = converter.convert(old, to, {
    schemas: schemasOf(crd),
    lookedUp: wanted ? await lookups.find(wanted) : null,
  })
  const managedFields = moveEntries(stranded, { crd, converter })
  // Through the stand-in, no rule compares the new shape with the unconverted old one, and status is written too.
  const metadata = { ...converted.metadata, ...(managedFields && { managedFields }) }
  const written = await resource.replace({ ...converted, apiVersion: stranded.apiVersion, metadata })
  if (!stranded.metadata.managedFields) return
  // That write made us the owner of every field that moved.
  const patch = {
    metadata: { resourceVersion: written.metadata.resourceVersion, managedFields: metadata.managedFields },
  }
  await new Resource(run.client, typeOf(crd, to), { signal: run.signal })
    .patch(stranded.metadata, patch, { metadataOnly: true })
    .catch((error: unknown) =>
      error instanceof ApiError
        ? resource.patch(stranded.metadata, patch, { metadataOnly: true })
        : Promise.reject(error as Error),
    )
    .catch((error: unknown) => (hasChanged(error) ? undefined : Promise.reject(error as Error)))
}

/** Puts the CRD back as it was. The API server refuses if objects may still be stored in what we added. */
export async function takeOut({ writer }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  const { added, conversion } = rescueRecord(crd)
  await writer.write(name, {
    spec: { ...crd.spec, versions: crd.spec.versions.filter((version) => !added.includes(version.name)), conversion },
  })
}
