import { Composer, CST, Parser, Schema, type ErrorCode, type ParsedNode, type YAMLError } from 'yaml'
import { CrdshiftError } from '../object/errors.js'
import { LenientLexer } from './lexer.js'

export const LIMITS = {
  /** Bytes in one file. */
  size: 32 * 2 ** 20,
  /** Maps and lists inside each other. */
  depth: 256,
  /** Values and characters that the aliases of one file may add to it. */
  expansion: 2_000_000,
} as const

/** Text that cannot be read. It never quotes the text, which may hold a Secret. */
export class ParseError extends CrdshiftError {
  constructor(
    readonly file: string,
    readonly line: number,
    readonly reason: string,
  ) {
    super(`${file}:${line}: ${reason}`)
  }
}

export const TOO_LARGE = `the file is larger than ${LIMITS.size / 2 ** 20} MiB; split it`
export const TOO_DEEP = `maps and lists are nested more than ${LIMITS.depth} deep`

export interface Comment {
  offset: number
  text: string
}

/** The text of a file, or of a piece of one. */
export interface Syntax {
  file: string
  text: string
  /** Complete once `treesOf` has ended. */
  comments: Comment[]
  lineAt(offset: number): number
}

/** One document's syntax tree, in which every scalar is still a string, and the part of the text that it came from. */
export interface Tree {
  root: ParsedNode
  start: number
  end: number
}

const ALL_TEXT = new Schema({ schema: 'failsafe', resolveKnownTags: false })

// The library's own messages quote the text.
const REASONS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with a reserved character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  MISSING_CHAR: 'a quote, bracket, comma, colon, dash or space is missing',
  MULTILINE_IMPLICIT_KEY: 'a colon is missing, or the indentation is wrong',
  TAB_AS_INDENT: 'a tab is used for indentation',
}

export function syntaxOf(text: string, file: string, firstLine: number): Syntax {
  if (text.length > LIMITS.size) throw new ParseError(file, 1, TOO_LARGE)
  let breaks: number[] | undefined
  const lineAt = (offset: number): number => {
    breaks ??= breaksIn(text)
    return countWhile(breaks, (index) => index < offset) + firstLine
  }
  // The library reads a lone CR as text, and would take a whole file for one comment.
  const loneCr = text.search(/\r(?!\n)/)
  if (loneCr >= 0) throw new ParseError(file, lineAt(loneCr), 'a line ends in CR alone; save the file with LF or CRLF')
  return { file, text, comments: [], lineAt }
}

/** Parses a document at a time. */
export function* treesOf(syntax: Syntax): Generator<Tree> {
  for (const [start, end] of streamsOf(syntax.text)) yield* treesBetween(syntax, start, end)
}

export function* treesBetween(syntax: Syntax, from: number, to: number): Generator<Tree> {
  // The library looks for duplicate keys in quadratic time, and kubectl accepts them.
  const composer = new Composer({ schema: ALL_TEXT, uniqueKeys: false })
  let start = from
  for (const { errors, contents, range } of composer.compose(tokens(syntax, from, to), true, to)) {
    const error = errors.find((each) => !isAcceptedByKubectl(each, syntax.text))
    if (error) throw faultAt(syntax, error.pos[0], `not valid YAML: ${REASONS[error.code] ?? 'unexpected text'}`)
    if (contents) yield { root: contents, start, end: range[2] }
    start = range[2]
  }
}

/** It needs no space before a comment, and lets a backslash stand before an apostrophe. */
function isAcceptedByKubectl({ code, pos: [offset] }: YAMLError, text: string): boolean {
  if (code === 'MISSING_CHAR') return text[offset] === '#'
  return code === 'BAD_DQ_ESCAPE' && text.startsWith("\\'", offset)
}

export function faultAt(syntax: Syntax, offset: number, reason: string): ParseError {
  const line = syntax.lineAt(offset)
  const index = line - syntax.lineAt(0)
  const near = syntax.text.split('\n', index + 2).slice(Math.max(0, index - 1))
  const hint = near.some((text) => text.includes('{{')) ? '. If this is a template, render it first' : ''
  return new ParseError(syntax.file, line, reason + hint)
}

/** Drives the parser by hand, to note the comments and to stop before deep nesting can exhaust the stack. */
function* tokens(syntax: Syntax, start: number, end: number): Generator<CST.Token> {
  const parser = new Parser()
  parser.offset = start
  let previous = ''
  for (const lexeme of new LenientLexer().lex(syntax.text.slice(start, end))) {
    if (lexeme.startsWith('#') && previous !== CST.SCALAR)
      syntax.comments.push({ offset: parser.offset, text: lexeme.replace(/\r$/, '') })
    previous = previous === CST.SCALAR ? '' : lexeme
    yield* parser.next(lexeme)
    if (parser.stack.length > LIMITS.depth + 2) throw faultAt(syntax, parser.offset, TOO_DEEP)
  }
  yield* parser.end()
}

/** Where files were joined with `---`, each may have kept its byte order mark. */
const INNER_MARK = /\uFEFF(?<=\n---[^\n]*\n.)|(?<=\n)\uFEFF(?=---)/g

/** The parts of a text that YAML takes for streams of their own. */
export function streamsOf(text: string): [number, number][] {
  if (/^\s*\{\s*"/.test(text) && !/^---/m.test(text)) return jsonObjectsIn(text)
  const marks = text.includes('\uFEFF') ? Array.from(text.matchAll(INNER_MARK), ({ index }) => index) : []
  return [-1, ...marks].map((mark, index) => [mark + 1, marks[index] ?? text.length])
}

/** kubectl reads JSON objects that simply follow each other, as `jq` prints them. */
function jsonObjectsIn(text: string): [number, number][] {
  const starts = [0]
  let depth = 0
  let quoted = false
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]|#/g)) {
    if (token === '"') quoted = !quoted
    else if (quoted) continue
    else if (token === '#') return [[0, text.length]]
    else if (token === '}') depth--
    else if (token === '{' && depth++ === 0) starts.push(index)
  }
  starts.splice(1, 1)
  return starts.map((start, index) => [start, starts[index + 1] ?? text.length])
}

function breaksIn(text: string): number[] {
  const breaks: number[] = []
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) breaks.push(at)
  return breaks
}

/** Counts line breaks without allocating. For many lookups in one parsed file, use `Syntax.lineAt`. */
export function countBreaks(text: string): number {
  let breaks = 0
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) breaks++
  return breaks
}

/** How many leading items of a sorted list pass the test. */
export function countWhile<T>(sorted: readonly T[], test: (item: T) => boolean): number {
  let low = 0
  let high = sorted.length
  while (low < high) {
    const middle = (low + high) >>> 1
    if (test(sorted[middle] as T)) low = middle + 1
    else high = middle
  }
  return low
}
