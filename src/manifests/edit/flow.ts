import { arrange } from './arrange.js'
import { staysWithParent, type Target } from './match.js'
import { commentsIn, indentAt, type Slot } from './outline.js'
import { keepsShape, texts, type Page } from './page.js'

/** How a collection in brackets is spaced. */
interface Layout {
  isMultiline: boolean
  /** The columns of the entries and of the closing bracket, where they start a line. */
  inner: number
  outer: number
  /** What stands inside the brackets, and after a comma, on one line. */
  padding: string
  space: string
  hasTrailingComma: boolean
}

/** A map or list in brackets, which is also how JSON is written. `indent` is that of the line on which it starts. */
export function flowCollection(parent: Target, indent: number, page: Page, inMultiline = false): string {
  const old = parent.origin?.style === 'flow' && keepsShape(parent) ? parent.origin : undefined
  const layout = old ? layoutOf(old, indent, page) : newLayout(indent, page, inMultiline)
  const firstStart = old?.children[0]?.start ?? 0
  const positions = new Map(old?.children.map((slot, index) => [slot, index]))

  let result = Array.isArray(parent.value) ? '[' : '{'
  let position: number | undefined = -1
  let beside = texts(old?.inside.filter(({ offset }) => offset < firstStart))
  let pending: string[] = []

  /** The text between two entries stays as it was while they are still neighbours, with the same comments between. */
  const separate = (next: number | undefined, isEnd: boolean): string => {
    const isStart = result.length === 1
    const comments = [...beside, ...pending]
    if (old && position !== undefined && next === position + 1) {
      const from = old.children[position]?.valueEnd ?? old.valueStart + 1
      const to = old.children[next]?.start ?? old.valueEnd - 1
      if (commentsIn(old.syntax, from, to).length === comments.length) return page.copy(old, from, to, indent)
    }
    const comma = isStart || (isEnd && !layout.hasTrailingComma) ? '' : ','
    if (comments.length === 0 && !layout.isMultiline) return comma + (isStart || isEnd ? layout.padding : layout.space)
    const remark = beside.length > 0 ? ` ${comments.shift()}` : ''
    return (
      comma + remark + page.eol + page.lines(comments, layout.inner) + page.pad(isEnd ? layout.outer : layout.inner)
    )
  }

  for (const piece of arrange(parent, page)) {
    if ('vacated' in piece) {
      pending.push(...page.matching.orphans(piece.vacated))
      continue
    }
    const { target } = piece
    const { origin } = target
    const column = old && origin && staysWithParent(target) ? origin.indent + indent - old.indent : layout.inner
    const { text, displaced } = entry(target, column, page, layout.isMultiline)
    pending.push(...texts(origin?.above), ...displaced)
    const next = origin && positions.get(origin)
    result += separate(next, false) + text
    ;[position, beside, pending] = [next, texts(origin?.beside), []]
  }
  pending.push(...texts(old?.inside.filter(({ offset }) => offset > firstStart)))
  return result + separate(old?.children.length, true) + (Array.isArray(parent.value) ? ']' : '}')
}

function entry(
  target: Target,
  column: number,
  page: Page,
  inMultiline: boolean,
): { text: string; displaced: string[] } {
  const { origin, key, children } = target
  const old = origin?.inFlow && origin.valueStart < origin.valueEnd ? origin : undefined
  const keepsHead =
    old &&
    (old.key === key || (typeof old.key === 'number' && typeof key === 'number')) &&
    old.above.every(({ offset }) => offset < old.start)
  if (keepsHead && page.reuse(target)) return { text: page.copy(old, old.start, old.valueEnd, column), displaced: [] }

  const head =
    keepsHead && !old.node?.tag
      ? page.copy(old, old.start, old.valueStart, column)
      : (typeof key === 'number' ? '' : `${origin?.isMerge ? key : page.key(target, true)}: `) +
        (origin?.node?.anchor ? `&${origin.node.anchor} ` : '')
  const value =
    page.alias(target) ??
    (children.length > 0 ? flowCollection(target, column, page, inMultiline) : page.scalar(target, true))
  page.define(target)

  const inside = origin?.style === 'flow' && keepsShape(target) ? [] : texts(origin?.inside)
  const orphans = children.length > 0 ? [] : (origin?.children ?? []).flatMap((slot) => page.matching.orphans(slot))
  return { text: head + value, displaced: [...inside, ...orphans] }
}

function newLayout(indent: number, page: Page, inMultiline: boolean): Layout {
  const inner = indent + page.steps.map
  // Within a block, YAML wants even the closing bracket to be indented.
  const outer = page.isJson ? indent : inner
  return { isMultiline: inMultiline && page.isJson, inner, outer, padding: '', space: ' ', hasTrailingComma: false }
}

function layoutOf(old: Slot, indent: number, page: Page): Layout {
  const { syntax, children, valueStart, valueEnd } = old
  const fallback = newLayout(indent, page, false)
  const columnAt = (offset: number | undefined): number | undefined => {
    const column = offset === undefined ? undefined : indentAt(syntax.text, offset)
    return column === undefined ? undefined : Math.max(0, column + indent - old.indent)
  }
  const [first, second] = children
  const inner = columnAt(first?.start) ?? columnAt(second?.start)
  return {
    isMultiline: columnAt(first?.start) !== undefined,
    inner: inner ?? fallback.inner,
    outer: columnAt(valueEnd - 1) ?? fallback.outer,
    padding: syntax.text[valueStart + 1] === ' ' ? ' ' : '',
    space: second && syntax.text[second.start - 1] === ',' ? '' : ' ',
    hasTrailingComma: /^\s*,/.test(syntax.text.slice(children.at(-1)?.valueEnd, valueEnd)),
  }
}
