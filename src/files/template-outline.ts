import { planPartial } from '../core/conversion/partial.js'
import { keepsAnyValue } from '../core/conversion/path-moves.js'
import type { Route } from '../core/conversion/routes.js'
import { entries, equal, isObject, type Json, type JsonObject } from '../core/object/json.js'
import type { Path } from '../core/object/path.js'
import { parseDocuments } from '../core/yaml/parse.js'
import { ParseError } from '../core/yaml/syntax.js'
import { partsOf, PRINTED, variantsOf } from './template-variants.js'

/** A template that can print in more ways is left to a person. */
const MOST_VARIANTS = 2000

/** What the template spells out must convert to itself, and what it prints must be in places that do not change. */
export function needsNoOtherChange(template: string, route: Route): boolean {
  const variants: string[] = []
  for (const text of variantsOf(partsOf(template))) if (variants.push(text) > MOST_VARIANTS) return false
  return [...new Set(variants)].every((text) => {
    const outline = outlineOf(text)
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

/** The object that a variant describes. */
function outlineOf(variant: string): JsonObject | undefined {
  try {
    // What is printed on a line of its own becomes a field, so that it can stand beside others.
    const text = variant.replace(/^( *)\$\(printed\)[ \t\r]*$/gm, (_, pad: string) => `${pad}${PRINTED}: x`)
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
