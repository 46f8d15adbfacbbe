import { toYaml } from '../../core/yaml/print.js'
import { arrange } from './arrange.js'
import { flowCollection } from './flow.js'
import { staysWithParent, type Target } from './match.js'
import { lineStart, type Slot } from './outline.js'
import { keepsShape, texts, type Printer } from './printer.js'

const BLANK_LINE = /^[ \t]*\r?\n/

/** The lines of a map or list in block style. */
export function blockCollection(parent: Target, column: number, printer: Printer): string {
  let result = ''
  let gap = ''
  for (const piece of arrange(parent, printer)) {
    // The blank line above a removed field is kept for the next entry.
    if ('vacated' in piece && !piece.vacated.inFlow)
      gap ||= BLANK_LINE.test(textAbove(piece.vacated)) ? printer.eol : ''
    const lines =
      'target' in piece
        ? entry(piece.target, column, printer)
        : printer.lines(printer.matching.orphans(piece.vacated), column)
    if (lines === '') continue
    result += (BLANK_LINE.test(lines) ? '' : gap) + lines
    gap = ''
  }
  return result
}

/** What follows an entry's colon or dash, and the comments that have no place there. */
interface Body {
  text: string
  displaced?: string[]
  /** The children's lines, when the first of them shares the line of the dash. */
  isCompact?: boolean
}

function entry(target: Target, column: number, printer: Printer): string {
  const { origin, key } = target
  const old = origin?.inFlow ? undefined : origin
  const { text, displaced = [], isCompact } = body(target, old, column, printer)
  printer.define(target)

  const above =
    old && staysWithParent(target)
      ? printer.shift(`\n${textAbove(old)}`, column - old.indent).slice(1)
      : printer.lines(texts(origin?.above), column)
  let lines: string
  if (isCompact) lines = text.replace(new RegExp(`^( {${column}}) (?= +[^\\s#])`, 'm'), '$1-')
  else if (typeof key === 'number') lines = `${printer.pad(column)}-${text}`
  else if (old?.key === key) lines = printer.pad(column) + printer.copy(old, old.start, old.mark, column) + text
  else lines = `${printer.pad(column)}${origin?.isMerge ? key : printer.key(target, false)}:${text}`
  return above + printer.lines(displaced, column) + ended(lines, printer)
}

function body(target: Target, old: Slot | undefined, column: number, printer: Printer): Body {
  const keepsLayout = old && (old.style !== 'block' || typeof old.key === typeof target.key)
  if (keepsLayout && printer.reuse(target)) return { text: printer.copy(old, old.mark, old.to, column) }

  const alias = printer.alias(target)
  if (alias) return inline(target, old, alias, column, printer)
  const literal = old && literalBlock(target, old, column, printer)
  if (literal) return { text: literal }
  if (target.origin?.style === 'flow' && keepsShape(target))
    return inline(target, old, flowCollection(target, column, printer), column, printer)
  if (target.children.length === 0) return inline(target, old, scalar(target, column, printer), column, printer)

  const first = old?.children[0]
  if (!keepsLayout || !first || !keepsShape(target)) return newCollection(target, column, printer)
  const children = blockCollection(target, first.indent + column - old.indent, printer)
  const tail = printer.copy(old, old.valueEnd - 1, old.to, column).replace(/^\r?[^]/, '')
  if (first.from === first.start && lineStart(old.syntax.text, first.start) <= old.start)
    return { text: children + tail, isCompact: true }
  return { text: printer.copy(old, old.mark, first.from, column) + children + tail }
}

/** Another text in a literal block, under the block's own header and with its indentation. */
function literalBlock({ value }: Target, old: Slot, column: number, printer: Printer): string | undefined {
  const block = old.syntax.text.slice(old.valueStart, old.valueEnd)
  const [, header, pad] = /^(\|[-+]?(?:[ \t][^\n]*|\r)?\n)(?:[ ]*\r?\n)*( +)/.exec(block) ?? []
  if (!header || !pad || typeof value !== 'string' || typeof old.value !== 'string') return undefined
  const before = old.value.replace(/\n+$/, '')
  const after = value.replace(/\n+$/, '')
  const endsAlike = old.value.length - before.length === value.length - after.length
  if (!endsAlike || !/^\n*\S/.test(after) || /[^\n\t\P{Cc}]/u.test(after)) return undefined
  const lines = after.split('\n').map((line) => line && pad + line)
  const end = old.valueStart + block.replace(/(?:\r?\n *)*$/, '').length
  return (
    printer.copy(old, old.mark, old.valueStart, column) +
    printer.shift(header + lines.join(printer.eol), column - old.indent) +
    printer.copy(old, end, old.to, column)
  )
}

function scalar(target: Target, column: number, printer: Printer): string {
  const { value, origin } = target
  const wasQuoted = /["']/.test(origin?.syntax.text.charAt(origin.valueStart) ?? '')
  const yaml = typeof value === 'string' && value.includes('\n') && !wasQuoted ? toYaml([value]).slice(2, -1) : ''
  // `|+` would swallow any empty line that follows it.
  return /^\|-?\n/.test(yaml)
    ? printer.shift(yaml.replaceAll('\n', printer.eol), column)
    : printer.scalar(target, false)
}

function inline(target: Target, old: Slot | undefined, value: string, column: number, printer: Printer): Body {
  const { origin } = target
  // A flow collection has written the comments that were inside it.
  const isFlow = origin?.style === 'flow' && keepsShape(target)
  const inside = isFlow ? [] : texts(origin?.inside)
  const displaced = isFlow ? [] : (origin?.children ?? []).flatMap((slot) => printer.matching.orphans(slot))
  const wasInline = old && old.style !== 'block' && /[^|>]/.test(old.syntax.text.charAt(old.valueStart))
  if (wasInline && old.valueStart < old.valueEnd && !old.node?.tag && !value.startsWith('|')) {
    const text =
      printer.copy(old, old.mark, old.valueStart, column) + value + printer.copy(old, old.valueEnd, old.to, column)
    return { text, displaced: [...inside, ...displaced] }
  }
  const [comment, ...others] = [...inside, ...texts(origin?.beside)]
  const trailing = comment ? ` ${comment}` : ''
  const text = value.startsWith('|') ? value.replace(/(?=\r?\n)/, () => trailing) : value + trailing
  return { text: `${anchorOf(origin)} ${text}`, displaced: [...others, ...displaced] }
}

function newCollection(target: Target, column: number, printer: Printer): Body {
  const { origin, key, value } = target
  const comments = [...texts(origin?.inside), ...texts(origin?.beside)]
  const step = typeof key === 'number' ? 2 : printer.steps[Array.isArray(value) ? 'list' : 'map']
  const children = blockCollection(target, column + step, printer)
  if (typeof key === 'number' && !anchorOf(origin)) return { text: children, displaced: comments, isCompact: true }
  const [comment, ...displaced] = comments
  return { text: anchorOf(origin) + (comment ? ` ${comment}` : '') + printer.eol + children, displaced }
}

function anchorOf(slot: Slot | undefined): string {
  return slot?.node?.anchor ? ` &${slot.node.anchor}` : ''
}

function textAbove({ syntax: { text }, from, start }: Slot): string {
  return text.slice(from, lineStart(text, start))
}

/** The last line of a file may have no line end, and need not stay the last. */
function ended(text: string, printer: Printer): string {
  return text.endsWith('\n') ? text : text + printer.eol
}
