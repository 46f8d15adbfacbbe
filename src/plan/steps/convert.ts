import { converterOf, convertersOf, schemasOf, type Converter } from '../../conversion/converter.js'
import { ApiError, isGone } from '../../kube/errors.js'
import { Lookups } from '../../kube/lookups.js'
import { Resource, typeOf } from '../../kube/resource.js'
import { hasVersion, storageVersion, type Crd } from '../../object/crd.js'
import { setIn } from '../../object/edit.js'
import { messageOf } from '../../object/errors.js'
import { formatRef, type LiveObject } from '../../object/types.js'
import { hasChanged } from '../../write/guard.js'
import { moveEntries } from '../../write/managed-fields.js'
import { Stopped } from '../crd-writer.js'
import type { Run } from '../run.js'
import { rescueRecord, STORED_AS } from './removed-versions.js'

const OVERTAKEN =
  'another client wrote it before it was converted. Restore it from the backup, through "crdshift convert"'

/** Converts each stranded object through the pack, with no webhook. */
export async function convertStranded(run: Run, name: string): Promise<void> {
  const { client, signal } = run
  const crd = await run.writer.read(name)
  const converter = converterOf(convertersOf(run.packs ?? []), crd)
  const door = rescueRecord(crd).added.find((added) => hasVersion(crd, added))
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
