import type { Schema } from '../object/crd.js'
import { getIn, leavesOf } from '../object/edit.js'
import { asGoJson, entries, isObject, stringifyJson, type Json } from '../object/json.js'
import type { Path } from '../object/path.js'
import { count, escapeRegExp } from '../object/text.js'
import { LAST_APPLIED, type KubeObject } from '../object/types.js'
import type { ValidationError } from '../schema/verdict.js'
import { fieldSchema, schemaAt } from '../schema/walk.js'

// Any text in a custom resource can be a credential, whatever its field is called. Only a schema shows that one is not.

const MOST_CHARACTERS = 60

/** The value at a path of an object: numbers, booleans and enum values as they are, and of other text only its length. */
export function sampleAt(object: KubeObject, path: Path, schema: Schema | undefined): string | undefined {
  const value = getIn(object, path)
  if (value === undefined) return undefined
  const text = describe(value, schemaAt(schema, path))
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS - 3)}...` : text
}

const CONSTANT = /^([A-Z][a-z]+){1,6}$/

/** A value before and after. One constant that has become another is shown, even if the schema has no enum for them. */
export function spellingsAt(
  object: KubeObject,
  changed: KubeObject,
  path: Path,
  schema: Schema,
): { before?: string; after?: string } {
  const values = [object, changed].map((each) => getIn(each, path))
  const areConstants = values.every((value) => typeof value === 'string' && CONSTANT.test(value))
  const [before = '', after = ''] = areConstants
    ? values.map((value) => stringifyJson(value))
    : [object, changed].map((each) => sampleAt(each, path, schema))
  // Lengths differ from object to object, and would make each a finding of its own.
  const isShown = values.every((value) => typeof value !== 'object') && !`${before}${after}`.includes('character')
  return isShown ? { before, after } : {}
}

function describe(value: Json, schema: Schema | undefined): string {
  if (Array.isArray(value)) return `[${value.map((item) => describe(item, schema?.items)).join(',')}]`
  if (isObject(value)) {
    const fields = entries(value).map(
      ([key, child]) => `${stringifyJson(key)}:${describe(child, fieldSchema(schema, key))}`,
    )
    return `{${fields.join(',')}}`
  }
  const isShown = typeof value !== 'string' || value === '' || schema?.enum?.includes(value)
  return isShown ? stringifyJson(value) : lengthOf(value)
}

function lengthOf(text: string): string {
  return `(${count(Array.from(text).length, 'character')})`
}

/** How the API server quotes the value that it refuses. That may be one which a webhook has made, and we never saw. */
const QUOTED_VALUE = /\b((?:Invalid|Unsupported|Duplicate) value: )"((?:[^"\\]|\\.)*)"/g

/** A CEL rule's refusal has the value's type in that place. */
const TYPES = ['object', 'array', 'string', 'integer', 'number', 'boolean', 'null', '']

/** A shorter string is a word of the sentence itself more often than not, unless it stands in quotes. */
const FEWEST_CHARACTERS = 4

const QUOTED = /(?<!\w)(["'])((?:(?!\1)[^\\]|\\.)+)\1/g
const TOKEN = /[\p{L}\p{N}_-]{5,}/gu
const PLAIN_WORD = /^[A-Z]?[a-z]+$/

/** Takes the strings of these objects, and their parts, out of a reason that a server, a webhook or a pack gave for refusing them. */
export function withoutValues(reason: string, ...objects: (KubeObject | undefined)[]): string {
  const given = objects.flatMap((object) => object ?? [])
  const known = given.flatMap(({ apiVersion, kind, metadata }) => [apiVersion, kind, metadata.name, metadata.namespace])
  const values = [...new Set(given.flatMap(stringsOf))].filter((each) => !known.includes(each))
  const all = values.join('\0').toLowerCase()
  const isPart = (text: string): boolean => !known.includes(text) && all.includes(text.toLowerCase())
  const parts = [
    ...values.flatMap((value) => [
      value,
      value.trim(),
      asGoJson(value).slice(1, -1),
      stringifyJson(value).slice(1, -1),
    ]),
    ...Array.from(reason.matchAll(QUOTED), ([, , text = '']) => text).filter(
      (text) => text.length >= FEWEST_CHARACTERS && isPart(unescaped(text)),
    ),
    ...(reason.match(TOKEN) ?? []).filter((token) => !PLAIN_WORD.test(token) && isPart(token)),
  ]
  const patterns = [...new Set(parts)]
    .filter((each) => each !== '' && reason.includes(each))
    .sort((a, b) => b.length - a.length)
    .map(patternFor)
  const masked = patterns.length > 0 ? reason.replace(new RegExp(patterns.join('|'), 'g'), lengthOf) : reason
  return masked.replace(QUOTED_VALUE, (whole, lead: string, value: string) =>
    TYPES.includes(value) || /^\(\d[\d,]* characters?\)$/.test(value) ? whole : lead + lengthOf(value),
  )
}

/** Where the object cannot be read, nothing shows which quoted text is its own. */
export function withoutQuoted(reason: string): string {
  return reason.replace(QUOTED, (_whole, quote: string, text: string) => quote + lengthOf(text) + quote)
}

function unescaped(text: string): string {
  try {
    return JSON.parse(`"${text}"`) as string
  } catch {
    return text
  }
}

/** Why an object is invalid, as the first half of a sentence. */
export function reasonFor(error: Pick<ValidationError, 'message' | 'mayQuote'>, ...objects: KubeObject[]): string {
  const reason = error.message.replace(/\.$/, '')
  return error.mayQuote ? withoutValues(reason, ...objects) : reason
}

function patternFor(value: string): string {
  const literal = escapeRegExp(value)
  if (value.length < FEWEST_CHARACTERS) return `(?<=["'])${literal}(?=["'])`
  // A plain word may also be part of a field's path, or of a policy's name.
  return /^[a-z]+$/i.test(value) ? `(?<![\\w-]|\\w\\.)${literal}(?![\\w-]|\\.\\w)` : literal
}

/** kubectl's copy of the manifest is left out, since it also has the name of every field. */
function stringsOf({ metadata, ...content }: KubeObject): string[] {
  const parts = [content, { ...metadata.annotations, [LAST_APPLIED]: undefined }, { ...metadata.labels }]
  return leavesOf(parts).flatMap(({ value }) => (typeof value === 'string' ? [value] : []))
}
