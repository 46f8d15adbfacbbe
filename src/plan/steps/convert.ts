import { schemasOf } from '../../conversion/converter.js'
import { Lookups } from '../../kube/lookups.js'
import { storageVersion, type Crd } from '../../object/crd.js'
import { messageOf } from '../../object/errors.js'
import { formatRef, type KubeObject, type LiveObject } from '../../object/types.js'
import { recordOf, STORED_AS } from '../../record/record.js'
import { Stopped } from '../../report/stopped.js'
import { kindOf } from '../../write/kind.js'
import { replaceConverted } from '../../write/replace.js'
import type { Run } from '../run.js'

const OVERTAKEN =
  'another client wrote it before it was converted. Restore it from the backup, through "crdshift convert"'

/** Converts each object that is stored in a removed version through the pack, with no webhook. */
export async function convertStranded(run: Run, name: string): Promise<void> {
  const { client, packs, signal } = run
  const crd = await run.writer.read(name)
  const [toStorage, storage] = [packConverter(run, crd), storageVersion(crd)]
  const main = crd.spec.versions.find((version) => recordOf(crd, 'rescue').added.includes(version.name))
  if (!toStorage || !main) return
  const kind = kindOf(client, { crd, storage, main, others: [], guarded: [], hidden: [] }, { packs, signal })

  /** Returns the reason if the object is left as it is. */
  const convert = async (object: LiveObject): Promise<string | undefined> => {
    const { [STORED_AS]: version, ...content } = object
    if (typeof version !== 'string') return run.stranded.has(object.metadata.uid) ? OVERTAKEN : undefined
    const old = { ...content, apiVersion: `${crd.spec.group}/${version}` } as KubeObject
    const outcome = await replaceConverted(kind, object, await toStorage(old))
    return outcome.state === 'conflict' ? OVERTAKEN : outcome.finding?.message
  }

  const left: string[] = []
  for await (const object of kind.at(main).list({ limit: 100 })) {
    const reason = await convert(object).catch(messageOf)
    signal?.throwIfAborted()
    if (reason) left.push(`${formatRef(object.metadata)}: ${reason}`)
  }
  if (left.length > 0)
    throw new Stopped(`${left.length} of the objects of ${name} could not be converted. ${left.slice(0, 5).join('; ')}`)
}

/** Converts objects to a CRD's storage version, if a pack knows the kind. */
export function packConverter(
  { client, packs }: Run,
  crd: Crd,
): ((object: KubeObject) => Promise<KubeObject>) | undefined {
  const [converter, to, lookups] = [packs.converterOf(crd), storageVersion(crd).name, new Lookups(client)]
  if (!converter) return undefined
  return async (object) => {
    const wanted = converter.conversion.lookup?.(object, to)
    return converter.convert(object, to, {
      schemas: schemasOf(crd),
      lookedUp: wanted ? await lookups.find(wanted) : null,
    })
  }
}
