import { relative, sep } from 'node:path'
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from 'diff'
import { visit, type ParsedNode } from 'yaml'
import type { FileResult } from './convert.js'
import { parseDocuments } from '../yaml/parse.js'

/**
 * A converted file's changes, for `git apply`. Its context shrinks until it shows no line of a Secret; where even a
 * changed line holds one, there is no diff.
 */
export function diffOf({ source, text }: FileResult): string | undefined {
  const name = relative('.', source.file).replaceAll(sep, '/')
  const bom = source.hasBom && source.encoding === 'utf-8' ? '\ufeff' : ''
  const secret = secretLines(source.text, source.file)
  for (const context of [3, 2, 1, 0]) {
    const patch = structuredPatch(`a/${name}`, `b/${name}`, bom + source.text, bom + text, undefined, undefined, {
      context,
    })
    const shown = patch.hunks.flatMap(({ oldStart, oldLines }) =>
      Array.from({ length: oldLines }, (_, i) => oldStart + i),
    )
    if (!shown.some((line) => secret.has(line))) return formatPatch(patch, FILE_HEADERS_ONLY)
  }
  return undefined
}

function secretLines(text: string, file: string): Set<number> {
  const secret = new Set<number>()
  if (!text.includes('Secret')) return secret
  const lines = text.split('\n')
  const isComment = (line: number): boolean => /^\s*(?:#|$)/.test(lines[line - 1] ?? 'the end')
  for (const { source } of parseDocuments(text, file)) {
    visit(source.root, {
      Map(_key, map) {
        const node = map as ParsedNode
        const { kind } = source.valueAt(node) as { kind?: unknown }
        if (kind !== 'Secret' && kind !== 'SecretList') return
        let [first, last] = [source.syntax.lineAt(node.range[0]), source.syntax.lineAt(node.range[1] - 1)]
        // An old password is often still there, commented out.
        while (isComment(first - 1)) first--
        while (isComment(last + 1)) last++
        for (let line = first; line <= last; line++) secret.add(line)
      },
    })
  }
  return secret
}
