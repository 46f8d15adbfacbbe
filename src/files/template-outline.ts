import { planPartial } from '../core/conversion/partial.js'
import { keepsAnyValue } from '../core/conversion/path-moves.js'
import type { Route } from '../core/conversion/routes.js'
import { entries, equal, isObject, type Json, type JsonObject } from '../core/object/json.js'
import type { Path } from '../core/object/path.js'
import { parseDocuments } from '../core/yaml/parse.js'
import { ParseError } from '../core/yaml/syntax.js'

/** Stands for what an action prints. The check of a result passes over placeholders, and this one fits in a flow map. */
const PRINTED = '$(printed)'
const ACTION = /\{\{(?:(?!\{\{)[^])*?\}\}/g

/** What the template spells out must convert to itself, and what it prints must be in places that do not change. */
export function needsNoOtherChange(template: string, route: Route): boolean {
  return variantsOf(template).every((choose) => {
    const outline = outlineOf(template, choose)
    if (!outline) return keepsAnyValue(route, ['spec'])
    const printed: Path[] = []
    const object = withoutPrinted(outline, [], printed) as JsonObject
    const { filled, error, lost, decisions, refusals } = planPartial(object, route)
    return (
      error === undefined &&
      lost.length + decisions.length + refusals.length === 0 &&
      equal(filled, { ...object, ...route.to }) &&
      printed.every((path) => keepsAnyValue(route, path.length > 0 ? path : ['spec']))
    )
  })
}

/** Picks what a condition or a loop prints, from the text of its branches. `index` counts them as they end. */
type Choice = (branches: string[], index: number) => string | undefined

/** The n-th branch of each condition, and then what is left when one condition, or every one, prints nothing. */
function variantsOf(template: string): Choice[] {
  const count = (word: RegExp, most: number): number[] => [...Array(Math.min(most, template.split(word).length)).keys()]
  const without =
    (isLeftOut: (index: number) => boolean): Choice =>
    ([first = '', other], index) =>
      isLeftOut(index) && !/^(apiVersion|kind):/m.test(first) ? other : first
  return [
    ...count(/\{\{-?\s*else\b/, 8).map(
      (branch): Choice =>
        (branches) =>
          branches[branch] ?? branches.at(-1),
    ),
    ...count(/\{\{-?\s*end\b/, 200).map((one) => without((index) => index === one)),
    without(() => true),
  ]
}

/** The object that a template describes. */
function outlineOf(template: string, choose: Choice): JsonObject | undefined {
  let closed = 0
  // For each open block: the text of its branches so far.
  const blocks: string[][] = [['']]
  const write = (text: string): void => {
    const branches = blocks.at(-1) ?? []
    branches.push(`${branches.pop()}${text}`)
  }
  const close = (): void => {
    const branches = blocks.pop() ?? []
    write(choose(branches, closed++) ?? '')
  }
  let cursor = 0
  for (const { 0: action, index } of template.matchAll(ACTION)) {
    write(template.slice(cursor, index))
    cursor = index + action.length
    const word = /^\{\{-?\s*(\/\*|\$\w*(?=\s*:?=)|\w*)/.exec(action)?.[1] ?? ''
    const indent = /\bn?indent (\d+)/.exec(action)?.[1]
    if (['if', 'with', 'range', 'define', 'block'].includes(word)) blocks.push([''])
    else if (word === 'else' && blocks.length > 1) blocks.at(-1)?.push('')
    else if (word === 'end' && blocks.length > 1) close()
    else if (!/^(end$|else$|\/\*|\$)/.test(word)) write(indent ? `\n${' '.repeat(Number(indent))}${PRINTED}` : PRINTED)
  }
  write(template.slice(cursor))
  while (blocks.length > 1) close()
  try {
    // What is printed on a line of its own becomes a field, so that it can stand beside others.
    const text = (blocks[0]?.[0] ?? '').replace(
      /^( *)\$\(printed\)[ \t\r]*$/gm,
      (_, pad: string) => `${pad}${PRINTED}: x`,
    )
    const [document] = parseDocuments(text, '')
    return isObject(document?.value) ? document.value : undefined
  } catch (error) {
    if (error instanceof ParseError) return undefined
    throw error
  }
}

/** Takes out the fields that an action prints, and lists the paths of all that is printed. */
function withoutPrinted(value: Json, path: Path, printed: Path[]): Json {
  if (typeof value === 'string' && value.includes(PRINTED)) printed.push(path)
  if (Array.isArray(value)) return value.map((item) => withoutPrinted(item, [...path, 0], printed))
  if (!isObject(value)) return value
  const fields = entries(value).filter(([key]) => !key.includes(PRINTED))
  if (fields.length < entries(value).length) printed.push(path)
  if (fields.length === 0 && entries(value).length > 0) return PRINTED
  return Object.fromEntries(fields.map(([key, child]) => [key, withoutPrinted(child, [...path, key], printed)]))
}
