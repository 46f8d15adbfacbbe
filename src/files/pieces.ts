import { getIn } from '../core/object/edit.js'
import { parseFile, type Budget, type ParsedFile } from '../core/yaml/parse.js'
import { countBreaks, LIMITS, ParseError, streamsOf } from '../core/yaml/syntax.js'
import type { TextFile } from './files.js'
import { batchesOf } from './list-items.js'

/** A part of a file that can be parsed and edited by itself: one document, or some items of a long `List`. */
export interface Piece {
  start: number
  end: number
  /** The number of the first line of `head`, as if that stood just before the piece. */
  line: number
  /** The text of the `List` before and after its items. Both are empty for a document. */
  head: string
  tail: string
}

export type ParsedPiece = Piece & { syntax: ParsedFile }

/** In a longer file, a shorter document is parsed only if it is wanted. */
const LARGE_FILE = 2 ** 20

/** Parses a file a piece at a time, so that memory does not grow with the file. Throws `file:line: cause`. */
export function* parsePieces(source: TextFile, isWanted?: (text: string) => boolean): Generator<ParsedPiece> {
  const { text } = source
  const budget = { left: LIMITS.expansion }
  let line = 1
  for (const [start, end] of documentsIn(text)) {
    const document = text.slice(start, end)
    const maySkip = text.length > LARGE_FILE && document.length <= LARGE_FILE
    if (!maySkip || (isWanted?.(document) ?? true))
      yield* parseDocument(source, { start, end, line, head: '', tail: '' }, budget)
    line += countBreaks(document)
  }
}

export function parsePiece({ text, file }: TextFile, piece: Piece, budget?: Budget): ParsedPiece {
  const { start, end, line, head, tail } = piece
  return { start, end, line, head, tail, syntax: parseFile(head + text.slice(start, end) + tail, file, line, budget) }
}

/** kubectl cuts a stream at `---` too. A directive goes with the next document, and so do the comments that open a file. */
function* documentsIn(text: string): Generator<[start: number, end: number]> {
  for (const [from, to] of streamsOf(text)) {
    const stream = text.slice(from, to)
    const firstContent = stream.search(/^[ \t]*[^\s#%]/m)
    let start = from
    for (const { index } of stream.matchAll(/\n---(?=\s|$)/g)) {
      if (index < firstContent || stream[stream.lastIndexOf('\n', index - 1) + 1] === '%') continue
      yield [start, from + index + 1]
      start = from + index + 1
    }
    yield [start, to]
  }
}

function* parseDocument(source: TextFile, whole: Piece, budget: Budget): Generator<ParsedPiece> {
  const text = source.text.slice(whole.start, whole.end)
  const cuts = batchesOf(text)
  const last = cuts.at(-1) ?? 0
  const frame = { head: text.slice(0, cuts[0]), tail: text.slice(last) }
  let rest = whole
  for (const [index, cut] of cuts.slice(1).entries()) {
    const start = whole.start + (cuts[index] ?? 0)
    const batch = asItems(source, { ...frame, start, end: whole.start + cut, line: rest.line }, budget)
    // The cut was inside a value, or this is no plain `List`. What is left is then read in one piece.
    if (!batch) break
    yield batch
    if (cut === last) return
    const line = batch.line + countBreaks(source.text.slice(batch.start, batch.end))
    rest = { ...frame, start: batch.end, end: whole.start + last, line }
  }
  yield parsePiece(source, rest, budget)
}

function asItems(source: TextFile, piece: Piece, budget: Budget): ParsedPiece | undefined {
  try {
    const parsed = parsePiece(source, piece, budget)
    const [list, another] = parsed.syntax.documents
    return getIn(list?.value, ['kind']) === 'List' && !another ? parsed : undefined
  } catch (error) {
    if (error instanceof ParseError) return undefined
    throw error
  }
}
