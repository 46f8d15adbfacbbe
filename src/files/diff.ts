import { relative, sep } from 'node:path'
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from 'diff'
import { isPair, visit, type ParsedNode } from 'yaml'
import { getIn } from '../core/object/edit.js'
import type { Json } from '../core/object/json.js'
import { documentsOf, type FileResult } from './result.js'

/**
 * A converted file's changes, for `git apply`. Its context shrinks until it shows no line of a Secret; where even a
 * changed line holds one, there is no diff.
 */
export function diffOf(result: FileResult): string | undefined {
  const { source, text } = result
  const name = relative('.', source.file).replaceAll(sep, '/')
  const bom = source.hasBom && source.encoding === 'utf-8' ? '\ufeff' : ''
  const secret = secretLines(result)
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

function secretLines(result: FileResult): Set<number> {
  const { text } = result.source
  const secret = new Set<number>()
  if (!/secret/i.test(text)) return secret
  const lines = text.split('\n')
  const isComment = (line: number): boolean => /^\s*(?:#|$)/.test(lines[line - 1] ?? 'the end')
  if (result.fault) {
    // A template cannot be parsed, so only its changed lines are known to hold no Secret.
    for (const [index, line] of lines.entries()) if (!/^(apiVersion|kind):/.test(line)) secret.add(index + 1)
    return /^kind:\W*Secret\b/m.test(text) ? secret : new Set()
  }
  for (const { source } of documentsOf(result)) {
    visit(source.root, {
      Node(_key, visited, parents) {
        const node = visited as ParsedNode
        const parent = parents.at(-1)
        const isGenerator = isPair(parent) && parent.value === node && String(parent.key) === 'secretGenerator'
        if (!isGenerator && !isSecret(source.valueAt(node))) return
        let first = source.syntax.lineAt(node.range[0])
        let last = source.syntax.lineAt(node.range[1] - 1)
        // An old password is often still there, commented out.
        while (isComment(first - 1)) first--
        while (isComment(last + 1)) last++
        for (let line = first; line <= last; line++) secret.add(line)
      },
    })
  }
  return secret
}

/** A Secret, a patch for one, a text that holds one, or what kustomize makes one from. */
function isSecret(value: Json): boolean {
  if (typeof value === 'string') return /\bkind"?:\W*Secret\b/.test(value)
  const kinds = [getIn(value, ['kind']), getIn(value, ['target', 'kind'])]
  return kinds.some((kind) => kind === 'Secret' || kind === 'SecretList' || kind === 'SecretGenerator')
}
