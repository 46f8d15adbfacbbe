import { LIMITS } from '../core/yaml/syntax.js'

/** Stands for what an action prints. The check of a result passes over placeholders, and this one fits in a flow map. */
export const PRINTED = '$(printed)'

const ACTION = /\{\{(?:(?!\{\{)[^])*?\}\}/g

/** Text, or a condition or loop. */
type Part = string | Block

interface Block {
  branches: Part[][]
  /** It has no plain `else`. */
  mayPrintNothing: boolean
}

/** A Helm template as a tree. One that is nested too deeply counts as a single action. */
export function partsOf(template: string): Part[] {
  const top: Part[] = []
  const open: Block[] = []
  const write = (part: Part): number => (open.at(-1)?.branches.at(-1) ?? top).push(part)
  let cursor = 0
  for (const { 0: action, index } of template.matchAll(ACTION)) {
    write(template.slice(cursor, index))
    cursor = index + action.length
    const word = /^\{\{-?\s*(\/\*|\$\w*(?=\s*:?=)|\w*)/.exec(action)?.[1] ?? ''
    const indent = /\bn?indent (\d+)/.exec(action)?.[1]
    const innermost = open.at(-1)
    if (['if', 'with', 'range', 'define', 'block'].includes(word)) {
      if (open.length === LIMITS.depth) return [PRINTED]
      const block: Block = { branches: [[]], mayPrintNothing: true }
      write(block)
      open.push(block)
    } else if (word === 'else' && innermost) {
      innermost.branches.push([])
      innermost.mayPrintNothing = /else\s+\w/.test(action)
    } else if (word === 'end') open.pop()
    else if (!/^(else$|\/\*|\$)/.test(word)) write(indent ? `\n${' '.repeat(Number(indent))}${PRINTED}` : PRINTED)
  }
  write(template.slice(cursor))
  return top
}

/** Every branch in its place while all else prints its first, and at each level what is left when all print their last. */
export function* variantsOf(parts: Part[]): Generator<string> {
  const firsts = parts.map((part) => printed(part, 0))
  yield firsts.join('')
  for (const [index, part] of parts.entries())
    for (const branch of typeof part === 'string' ? [] : choicesOf(part))
      for (const text of variantsOf(branch)) yield firsts.with(index, text).join('')
  yield parts.map((part) => printed(part, -1)).join('')
}

function printed(part: Part, choice: 0 | -1): string {
  if (typeof part === 'string') return part
  return (choicesOf(part).at(choice) ?? []).map((each) => printed(each, choice)).join('')
}

/** Without its type there is no object, so the block that holds that is never left out. */
function choicesOf({ branches, mayPrintNothing }: Block): Part[][] {
  return mayPrintNothing && !branches.flat().some(holdsType) ? [...branches, []] : branches
}

function holdsType(part: Part): boolean {
  return typeof part === 'string' ? /^(apiVersion|kind):/m.test(part) : part.branches.flat().some(holdsType)
}
