import { createReadStream } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { schemasOf } from '../conversion/converter.js'
import { parseDocuments } from '../yaml/parse.js'
import { readCrds } from '../manifests/read.js'
import { KEEP_EVERYTHING, versionOf, type Schema } from '../object/crd.js'
import type { KubeObject, LiveObject } from '../object/types.js'

const IDENTITY = /^---\n# uid: (\S+), resourceVersion: (\S+), generation: (\d+)(?:, written: (\S+))?\n/

/** A CRD's objects as an earlier run saved them before changing any, with the schema that each was read through. */
export async function* readBackup(
  folder: string,
  crd: string,
): AsyncGenerator<{ object: LiveObject; schema: Schema; quietUntil: string; location: string }> {
  const files = (await readdir(folder)).sort()
  const saved = (await readCrds(join(folder, 'crds.yaml'))).find(({ metadata }) => metadata.name === crd)
  const schemas = new Map(saved ? schemasOf(saved) : [])
  const partOf = (file: string): string | undefined =>
    file.startsWith(`${crd}.`) ? /^[a-z0-9-]+(\.\w+|)\.yaml$/.exec(file.slice(crd.length + 1))?.[1] : undefined
  // The audit prefers what comes last.
  const inOrder = ['.lost', '', '.later'].flatMap((part) => files.filter((file) => partOf(file) === part))
  for (const file of inOrder.map((name) => join(folder, name))) {
    for await (const { text, line } of documentsIn(file)) {
      const [, uid, resourceVersion, generation, quietUntil = ''] = IDENTITY.exec(text) ?? []
      if (!uid || !resourceVersion) continue
      const manifest = parseDocuments(text, file)[0]?.value as KubeObject
      const object = {
        ...manifest,
        metadata: { ...manifest.metadata, uid, resourceVersion, generation: Number(generation) },
      }
      const version = versionOf(object.apiVersion)
      // A rescue read the version that the CRD lacked with no schema.
      if (!schemas.has(version)) schemas.set(version, { ...KEEP_EVERYTHING })
      yield {
        object: object as LiveObject,
        schema: schemas.get(version) ?? {},
        quietUntil,
        location: `${file}:${line}`,
      }
    }
  }
}

/** One document at a time, since a backup can be larger than any file that people write. */
async function* documentsIn(file: string): AsyncGenerator<{ text: string; line: number }> {
  let [document, line] = [{ text: '', line: 1 }, 0]
  for await (const text of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
    line += 1
    if (text === '---' && document.text) yield document
    if (text === '---') document = { text: '', line }
    document.text += `${text}\n`
  }
  yield document
}

/** The files in which an audit has saved objects that lost values. None if the folder is not on this machine. */
export async function lostFilesIn(folder: string): Promise<string[]> {
  const files = await readdir(folder).catch(() => [])
  return files.filter((file) => file.endsWith('.lost.yaml')).map((file) => join(folder, file))
}
