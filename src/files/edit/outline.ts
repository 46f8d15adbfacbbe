import { isCollection, isMap, type ParsedNode } from 'yaml'
import type { Json } from '../../core/object/json.js'
import { isMergeKey, type ParsedFile, type Source } from '../../core/yaml/parse.js'
import { countWhile, type Comment, type Syntax } from '../../core/yaml/syntax.js'

/**
 * A field or list item as it stands in the text. Each comment of a document belongs to at most one slot.
 *
 *     from →  # above
 *     start → key: &anchor [value] # beside
 *                 ↑ mark   ↑ valueStart   ↑ to
 */
export interface Slot {
  syntax: ParsedFile
  parent?: Slot
  children: Slot[]
  key: string | number
  isMerge: boolean
  node: ParsedNode | null
  value: Json
  /** How the value holds its children. An alias has none. */
  style: 'block' | 'flow' | 'leaf'
  inFlow: boolean
  /** The column that the value's further lines are relative to. */
  indent: number
  from: number
  start: number
  /** Just past the colon or dash. */
  mark: number
  valueStart: number
  valueEnd: number
  to: number
  above: Comment[]
  inside: Comment[]
  beside: Comment[]
}

const TRIVIA = /(?:[\s,]+|#[^\n]*)*/y
const COLON = /\s*:/y
const PROPERTY = /[&!][^\s,[\]{}]*/y
const COMMENT_AFTER = /[ \t]*(?:,[ \t]*)?#[^\r\n]*/y
const BLANK_THEN_COMMENT = /(?:[ \t]*\r?\n)*([ \t]*)#[^\n]*\n?/y

/** The slot of a whole document. The comments around it are not part of it, and so never move. */
export function outline({ syntax, root, valueAt }: Source): Slot {
  const { text } = syntax
  const skip = (pattern: RegExp, offset: number): number => {
    pattern.lastIndex = offset
    return pattern.test(text) ? pattern.lastIndex : offset
  }
  const lineEnd = (offset: number): number => text.indexOf('\n', offset - 1) + 1 || text.length

  function open(node: ParsedNode | null, from: number, start: number, parent?: Slot): Slot {
    const inFlow = parent?.style === 'flow'
    const hasBrackets = node !== null && /[[{]/.test(text.charAt(node.range[0]))
    const style = !isCollection(node) ? 'leaf' : !node.flow ? 'block' : hasBrackets ? 'flow' : 'leaf'
    const indent = inFlow ? (indentAt(text, start) ?? parent.indent) : start - lineStart(text, start)
    return {
      syntax,
      parent,
      children: [],
      key: '',
      isMerge: false,
      node,
      value: valueAt(node),
      style,
      inFlow,
      indent,
      from,
      start,
      mark: start,
      valueStart: start,
      valueEnd: start,
      to: start,
      above: [],
      inside: [],
      beside: [],
    }
  }

  function close(slot: Slot): Slot {
    const { node } = slot
    let head = slot.mark
    if (slot.parent) for (const has of [node?.anchor, node?.tag]) if (has) head = skip(PROPERTY, skip(TRIVIA, head))
    const isBlank = !node || node.range[0] === node.range[1]
    slot.valueStart = isBlank || slot.style === 'block' ? head : node.range[0]
    addChildren(slot)
    slot.valueEnd = slot.style === 'block' ? (slot.children.at(-1)?.to ?? head) : isBlank ? head : node.range[1]
    if (!slot.parent) slot.to = slot.valueEnd
    else slot.to = slot.inFlow ? skip(COMMENT_AFTER, slot.valueEnd) : pastDeeperComments(slot)
    shareComments(slot)
    return slot
  }

  function addChildren(parent: Slot): void {
    const { node, style, valueStart } = parent
    if (style === 'leaf' || !isCollection(node)) return
    let from = style === 'flow' ? skip(COMMENT_AFTER, valueStart + 1) : valueStart
    const pairs = isMap(node) ? node.items : node.items.map((value) => ({ key: undefined, value }))
    for (const [index, { key, value }] of pairs.entries()) {
      const start = skip(TRIVIA, from)
      // The first child's comments begin under its parent's line, unless the two share a line, as in `- name: a`.
      if (style === 'block' && index === 0 && parent.parent) from = Math.min(start, lineEnd(from + 1))
      const slot = open(value, from, start, parent)
      slot.key = key ? String(valueAt(key) as string) : index
      slot.isMerge = isMergeKey(key)
      slot.mark = key ? skip(COLON, key.range[1]) : start + Number(style === 'block')
      parent.children.push(close(slot))
      from = slot.to
    }
  }

  /** Comments that are indented under an entry belong to it, and not to the next. */
  function pastDeeperComments(slot: Slot): number {
    let end = lineEnd(slot.valueEnd)
    for (;;) {
      BLANK_THEN_COMMENT.lastIndex = end
      if ((BLANK_THEN_COMMENT.exec(text)?.[1]?.length ?? 0) <= slot.indent) return end
      end = BLANK_THEN_COMMENT.lastIndex
    }
  }

  const start = skip(TRIVIA, root.range[0])
  const top = open(root, start, start)
  if (top.style === 'block') top.from = top.mark = lineStart(text, start)
  return close(top)
}

function shareComments(slot: Slot): void {
  const { syntax, from, to, children } = slot
  const before = commentsIn(syntax, from, children[0]?.from ?? to)
  for (const comment of [...before, ...commentsIn(syntax, children.at(-1)?.to ?? to, to)]) {
    const { offset } = comment
    if (offset < (slot.inFlow ? slot.valueStart : slot.start)) slot.above.push(comment)
    else if (slot.style !== 'block' && offset >= slot.valueStart && offset < slot.valueEnd) slot.inside.push(comment)
    else slot.beside.push(comment)
  }
}

/** Whether a slot ends the file inside a block scalar. kustomize would read a line end after it as part of the value. */
export function endsOpen(slot: Slot): boolean {
  const { syntax, children, valueStart, valueEnd } = slot
  const last = children.at(-1)
  if (valueEnd < syntax.text.length || syntax.text.endsWith('\n')) return false
  return last ? endsOpen(last) : /^[|>](?!\d?-)/.test(syntax.text.slice(valueStart, valueStart + 3))
}

export function commentsIn({ comments }: Syntax, from: number, to: number): Comment[] {
  const indexOf = (limit: number): number => countWhile(comments, ({ offset }) => offset < limit)
  return comments.slice(indexOf(from), indexOf(to))
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1
}

/** The column of `offset`, if nothing but white space comes before it on its line. */
export function indentAt(text: string, offset: number): number | undefined {
  let start = offset
  while (text[start - 1] === ' ' || text[start - 1] === '\t') start--
  return start === 0 || text[start - 1] === '\n' ? offset - start : undefined
}

/** A node and all below it, parents first. */
export function walk<T extends { children: T[] }>(node: T, found: T[] = []): T[] {
  found.push(node)
  for (const child of node.children) walk(child, found)
  return found
}
