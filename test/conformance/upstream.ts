import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import type { Loose } from '../support/servers.js'

export const upstreamPath = (path: string) => join(process.env.CRDSHIFT_UPSTREAM ?? '', path)

/** The documents of an upstream file, or of a folder's files. */
export function upstream(path: string): Loose[] {
  if (statSync(upstreamPath(path)).isDirectory())
    return readdirSync(upstreamPath(path)).flatMap((file) => upstream(join(path, file)))
  return parseAllDocuments(readFileSync(upstreamPath(path), 'utf8'))
    .map((document) => document.toJS())
    .filter(Boolean)
}

/** The new CRD with one version of the old one appended and served. */
export function withOldVersion(next: Loose, old: Loose, version: string) {
  const entry = { ...old.spec.versions.find(({ name }: Loose) => name === version), served: true, storage: false }
  return { ...next, spec: { ...next.spec, versions: [...next.spec.versions, entry] } }
}
