import { groupBy } from '../../core/object/groups.js'
import { equal, type Json } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'
import { parseFile, type ParsedDocument, type ParsedFile } from '../../core/yaml/parse.js'
import { ParseError, type Syntax } from '../../core/yaml/syntax.js'
import { blockCollection } from './block.js'
import { flowCollection } from './flow.js'
import { descendant, Matching, targetOf, type Target } from './match.js'
import { endsOpen, outline, type Slot } from './outline.js'
import { isJson, Printer } from './printer.js'

/** A new value for a document, or for an item of a `List`. */
export interface Edit {
  document: ParsedDocument
  at: Path
  after: Json
  /** Where a path of the old value has moved to, as far as that is known. */
  trace?: (path: Path) => Path | undefined
  /** Values that come from another edited document, with their text. `from` is a path in that document. */
  imports?: { document: ParsedDocument; from: Path; to: Path }[]
}

type Draft = Target & { origin: Slot }

/** The new text of one document, and what it should mean. */
interface Replacement extends Pick<Slot, 'syntax' | 'from' | 'start' | 'to'> {
  document: ParsedDocument
  value: Json
  text: string
}

/**
 * The new text of each file that the edits touch. Text is written anew only where its value has changed, and every
 * comment is kept. The result is read back, and a `ParseError` is thrown rather than return text that means anything else.
 */
export function applyEdits(edits: Edit[]): Map<Syntax, string> {
  const results = new Map<Syntax, string>()
  const balance = new Map<string, number>()
  for (const [syntax, inFile] of groupBy(inBatches(edits).flatMap(replacementsFor), (each) => each.syntax)) {
    const text = splice(syntax, inFile)
    const written = readBack(syntax, text, inFile)
    for (const { text: comment } of syntax.comments) balance.set(comment, (balance.get(comment) ?? 0) + 1)
    for (const { text: comment } of written.comments) balance.set(comment, (balance.get(comment) ?? 0) - 1)
    results.set(syntax, text)
  }
  for (const syntax of results.keys()) {
    const lost = syntax.comments.find(({ text }) => balance.get(text) !== 0)
    if (lost) throw refusal(syntax, lost.offset, 'keep this comment')
  }
  return results
}

/** Documents are outlined one at a time, which saves memory. Only those that trade values must be seen together. */
function inBatches(edits: Edit[]): Edit[][] {
  const trading = new Set(
    edits.flatMap(({ document, imports = [] }) => imports.flatMap((each) => [document, each.document])),
  )
  return [...groupBy(edits, ({ document }) => trading.has(document) || document).values()]
}

function replacementsFor(edits: Edit[]): Replacement[] {
  const matching = new Matching()
  return [...match(edits, matching)].map(([document, draft]) => {
    const { syntax, from, start, to, style, indent } = draft.origin
    const replacement = { syntax, document, value: draft.value, from, start, to }
    if (matching.isIntact(draft)) return { text: syntax.text.slice(from, to), ...replacement }
    const text = (style === 'flow' ? flowCollection : blockCollection)(
      draft,
      indent,
      new Printer(draft.origin, matching),
    )
    if (endsOpen(draft.origin) && movesLastLine(syntax.text, text))
      throw new ParseError(
        syntax.file,
        syntax.lineAt(to),
        'a text that has to move ends the file; add a line end after it',
      )
    return { text: syntax.text[to - 1] === '\n' ? text : text.replace(/\r?\n$/, ''), ...replacement }
  })
}

function movesLastLine(before: string, after: string): boolean {
  const lastLine = before.slice(before.lastIndexOf('\n')).trim()
  return after.includes(lastLine) && !after.trimEnd().endsWith(lastLine)
}

function match(edits: Edit[], matching: Matching): Map<ParsedDocument, Draft> {
  const drafts = new Map<ParsedDocument, Draft>()
  for (const [document, changes] of groupBy(edits, (edit) => edit.document)) {
    const draft = targetOf(replaced(document.value, changes))
    matching.claim(draft, outline(document.source))
    drafts.set(document, draft as Draft)
  }
  // An object behind an alias has no text of its own to follow.
  const objects = edits.flatMap((edit) => {
    const draft = drafts.get(edit.document)
    const target = descendant<Target>(draft, edit.at)
    const slot = descendant(draft?.origin, edit.at)
    return draft && target && slot ? [{ draft, target, slot, ...edit }] : []
  })

  // Match by the most reliable evidence first: declared moves, then position, then imports, then equal content.
  for (const { target, slot, trace } of objects) {
    matching.claim(target, slot)
    if (trace) matching.follow(target, slot, trace)
  }
  for (const draft of drafts.values()) matching.descend(draft)
  for (const { draft, target, imports = [] } of objects) {
    for (const { document, from, to } of imports) {
      const source = drafts.get(document)?.origin
      const imported = descendant(target, to)
      const isSameLanguage = source && isJson(source) === isJson(draft.origin)
      if (imported && isSameLanguage && matching.claim(imported, descendant(source, from))) matching.descend(imported)
    }
  }
  for (const { target, slot } of objects) matching.infer(target, slot)
  for (const draft of drafts.values()) matching.markMoved(draft)
  return drafts
}

function replaced(value: Json, changes: Edit[], depth = 0): Json {
  const whole = changes.find(({ at }) => at.length === depth)
  if (whole) return whole.after
  if (changes.length === 0 || typeof value !== 'object' || value === null) return value
  const below = groupBy(changes, ({ at }) => at[depth])
  const child = (key: string | number, item: Json = null): Json => replaced(item, below.get(key) ?? [], depth + 1)
  if (Array.isArray(value)) return value.map((item, index) => child(index, item))
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, child(key, item)]))
}

function splice({ text }: Syntax, replacements: Replacement[]): string {
  let result = ''
  let cursor = 0
  for (const each of replacements.toSorted((a, b) => a.from - b.from)) {
    result += text.slice(cursor, each.from) + each.text
    cursor = each.to
  }
  return result + text.slice(cursor)
}

function readBack(before: ParsedFile, text: string, replacements: Replacement[]): Syntax {
  const edited = new Map(replacements.map(({ document, value }) => [document, value]))
  const intended = before.documents.map((document) => edited.get(document) ?? document.value)
  try {
    const after = parseFile(text, before.file)
    const values = after.documents.map(({ value }) => value)
    if (equal(values, intended)) return after
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
  }
  throw refusal(before, replacements[0]?.start ?? 0, 'keep the meaning of this YAML')
}

function refusal(syntax: Syntax, offset: number, what: string): ParseError {
  return new ParseError(syntax.file, syntax.lineAt(offset), `an edit would not ${what}; convert the file by hand`)
}
