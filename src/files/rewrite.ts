import type { Routes } from '../core/conversion/routes.js'
import { finding } from '../core/findings/finding.js'
import { ParseError } from '../core/yaml/syntax.js'
import { applyEdits } from './edit/edit.js'
import type { ParsedPiece } from './pieces.js'
import { holdBack, type FileResult } from './result.js'
import { withNewSchemaComment } from './schema-comment.js'
import { Site } from './site.js'
import { holdBackIfSealed } from './sops.js'

/** A piece of a file while its documents are being converted. */
export interface Opened {
  file: FileResult
  piece: ParsedPiece
  roots: Site[]
}

export function open(piece: ParsedPiece, file: FileResult): Opened {
  return { file, piece, roots: piece.syntax.documents.map((document) => Site.of(document, file)) }
}

/** Works out the new text of these pieces. They are edited together, since a comment may move between them. */
export function rewrite(pieces: Opened[], routes: Routes): void {
  const roots = pieces.flatMap((each) => each.roots)
  for (const root of roots) holdBackIfSealed(root)
  if (pieces.some(({ file }) => file.status === 'held-back')) return
  try {
    const texts = applyEdits(roots.flatMap((root) => root.edits()))
    for (const opened of pieces) {
      const { start, end, head, tail, syntax } = opened.piece
      const edited = texts.get(syntax)
      if (edited === undefined || edited === syntax.text) continue
      if (!edited.startsWith(head) || !edited.endsWith(tail))
        throw new ParseError(syntax.file, syntax.lineAt(head.length), 'an edit would change the List; split it')
      const text = withNewSchemaComment(
        edited.slice(head.length, edited.length - tail.length),
        syntax,
        opened.file,
        routes,
      )
      addRewrite(opened.file, { start, end, text })
    }
  } catch (error) {
    const cause = error instanceof ParseError && pieces.find(({ file }) => file.source.file === error.file)
    if (!cause) throw error
    holdBack(cause.file, finding('error', { reason: error.reason }, { line: error.line }))
  }
}

/** Short neighbours are joined, since each string takes more memory than a small document has text. */
function addRewrite({ rewrites }: FileResult, next: FileResult['rewrites'][number]): void {
  const last = rewrites.at(-1)
  if (last?.end !== next.start || last.text.length > 8192) rewrites.push(next)
  else Object.assign(last, { end: next.end, text: [last.text, next.text].join('') })
}

/** Makes a file's new text from its rewrites. Every other character is taken over as it was. */
export function assemble(file: FileResult): void {
  const rewrites = file.rewrites.splice(0).sort((a, b) => a.start - b.start)
  if (rewrites.length === 0 || file.status === 'held-back') return
  const parts: string[] = []
  let cursor = 0
  for (const { start, end, text } of rewrites) {
    parts.push(file.source.text.slice(cursor, start), text)
    cursor = end
  }
  parts.push(file.source.text.slice(cursor))
  Object.assign(file, { text: parts.join(''), status: 'converted' })
}
