import type { Route, Routes } from '../core/conversion/routes.js'
import { finding } from '../core/findings/finding.js'
import { groupOf, versionOf } from '../core/object/crd.js'
import { escapeRegExp } from '../core/object/text.js'
import type { ParsedFile } from '../core/yaml/parse.js'
import { objectsIn } from './read.js'
import type { FileResult } from './result.js'

/** Tells an editor which schema to check the document against. */
const SCHEMA_COMMENT = /^#\s*(?:yaml-language-server\s*:\s*\$schema=|\$schema:\s*)(\S+)/

/** The new text of a piece, with its schema comment following the object. One that cannot follow is reported. */
export function withNewSchemaComment(text: string, syntax: ParsedFile, file: FileResult, routes: Routes): string {
  let result = text
  for (const comment of syntax.comments) {
    const address = SCHEMA_COMMENT.exec(comment.text)?.[1]
    const [placed] = address ? syntax.documents.flatMap((document) => objectsIn(document, '')) : []
    const route = placed && routes.of(placed.object)
    if (!address || !route) continue
    const next = addressAfter(address, route)
    const line = syntax.lineAt(comment.offset)
    if (next === undefined) file.findings.push(finding('schema-comment', route.to, { line }))
    else if (next !== address) {
      result = result.replace(comment.text, () => comment.text.replace(address, () => next))
      file.references.push(line)
    }
  }
  return result
}

/** Undefined unless the address plainly names the kind and one of the two versions. */
function addressAfter(address: string, { from, to }: Route): string | undefined {
  const words = (word: string): RegExp => new RegExp(`(?<![a-z\\d])${escapeRegExp(word)}(?![a-z\\d]|\\.\\d)`, 'g')
  const versions = address.match(words(versionOf(from.apiVersion))) ?? []
  if (versions.length === 0 && words(versionOf(to.apiVersion)).test(address)) return address
  const namesKind = address.toLowerCase().includes(from.kind.toLowerCase())
  if (versions.length !== 1 || !namesKind || from.kind !== to.kind) return undefined
  const group = groupOf(from.apiVersion)
  if (group !== groupOf(to.apiVersion) && !address.includes(group)) return undefined
  return address
    .replace(words(versionOf(from.apiVersion)), versionOf(to.apiVersion))
    .replace(group, groupOf(to.apiVersion))
}
