import { applyEdits, type Edit } from '../../../files/edit/edit.js'
import { groupOf, isServedBy, versionOf } from '../../../core/object/crd.js'
import { getIn, setIn } from '../../../core/object/edit.js'
import { asGoJson, isObject, parseJson, type Json } from '../../../core/object/json.js'
import type { Path } from '../../../core/object/path.js'
import { printableJson } from '../../../core/object/text.js'
import type { KubeObject } from '../../../core/object/types.js'
import { parseDocuments, type ParsedDocument } from '../../../core/yaml/parse.js'
import { toYaml } from '../../../core/yaml/print.js'
import { ParseError } from '../../../core/yaml/syntax.js'
import { convertCopy } from '../copies.js'
import { moveOf, staleType, staleVersion, type Move, type Search, type Stale } from '../search.js'

/** One object of a manifest that has to change. */
export interface Change extends Stale {
  /** Undefined if it cannot be converted. */
  lost: string[] | undefined
  /** Its YAML could not be read, so it is known only by the names in the text. */
  isUnreadable?: boolean
}

type Conversions = Pick<Search, 'moves' | 'packs' | 'webhooks' | 'goesBack'>

/** A record may not be backed up, so an object that could not be converted back keeps its original in a comment. */
const ORIGINAL = '# crdshift.dev/original: '
const ORIGINALS = new RegExp(`^${ORIGINAL}(\\{.*\\})\\n`, 'gm')

/** Converts the objects in a rendered manifest, and tells `note` of each. Every other document keeps its bytes. */
export function convertManifest(manifest: string, search: Conversions, note: (change: Change) => void): string {
  if (!mayChange(manifest, search)) return manifest
  return manifest
    .split(/^(?=---)/m)
    .map((text) => (mayChange(text, search) && !IS_CRD.test(text) ? convertDocument(text, search, note) : text))
    .join('')
}

const IS_CRD = /^kind: CustomResourceDefinition$/m

/** An escape can hide a version from a search of the text. */
const ESCAPED_VERSION = /apiVersion["']?\s*:\s*"[^"\n]*\\/

/** Parsing YAML is slow, and most documents name no version that is going. */
function mayChange(text: string, { moves, goesBack }: Conversions): boolean {
  return (
    (goesBack === true && text.includes(ORIGINAL)) || mentionsIn(text, moves).length > 0 || ESCAPED_VERSION.test(text)
  )
}

function mentionsIn(text: string, moves: readonly Move[]): Stale[] {
  const mentions = new Set(text.match(mentionPattern(moves)))
  return [...mentions].flatMap((mention) => {
    const group = groupOf(mention)
    const version = versionOf(mention)
    return moves
      .filter(({ target: { spec } }) => spec.group === group)
      .flatMap((move) => staleVersion(move, version) ?? [])
      .filter(({ move }) => text.includes(move.target.spec.names.kind))
  })
}

/** A search of hundreds of CRDs reads thousands of documents. */
const PATTERNS = new WeakMap<readonly Move[], RegExp>()

function mentionPattern(moves: readonly Move[]): RegExp {
  const known = PATTERNS.get(moves)
  if (known) return known
  const groups = new Set(moves.map(({ target }) => target.spec.group.replaceAll('.', '\\.')))
  const pattern = new RegExp(`(?:${[...groups].join('|')})/[-a-z0-9]+`, 'g')
  PATTERNS.set(moves, pattern)
  return pattern
}

function convertDocument(text: string, search: Conversions, note: (change: Change) => void): string {
  const { moves, goesBack } = search
  // The latest comes first.
  let originals = Array.from(text.matchAll(ORIGINALS), ([, json = '']) => parseJson(json) as KubeObject)
  const bare = text.replace(ORIGINALS, '')
  const documents = orUndefined(() => parseDocuments(bare, 'manifest'))
  if (!documents) {
    const kind = /^kind: *["']?(\w+)/m.exec(bare)?.[1] ?? 'List'
    for (const stale of mentionsIn(bare, moves))
      if (kind.endsWith('List') || kind === stale.move.target.spec.names.kind)
        note({ ...stale, lost: undefined, isUnreadable: true })
    return text
  }
  const edits: Edit[] = []
  for (const document of documents) {
    const list = staleList(document.value, moves)
    if (list) {
      note({ ...list, lost: [] })
      edits.push({ document, at: ['apiVersion'], after: `${list.move.target.spec.group}/${list.to}` })
    }
    for (const { object, at } of objectsIn(document.value)) {
      const move = moveOf(moves, object)
      const stale = staleType(moves, object)
      if (!move || !(stale || goesBack)) continue
      const own = originals.filter((each) => isSameObject(each, object))
      const original = own.find(({ apiVersion }) => isServedBy(move.target, versionOf(apiVersion)))
      if (original) {
        const from = versionOf(object.apiVersion)
        const to = versionOf(original.apiVersion)
        note({ move, from, to, isServed: isServedBy(move.live, from), lost: [] })
        edits.push({ document, at, after: original })
        originals = originals.filter((each) => !own.slice(0, own.indexOf(original) + 1).includes(each))
      } else if (stale) {
        const converted = convertCopy(object, stale, search)
        note({ ...stale, lost: converted?.lost })
        if (converted) edits.push({ document, at, after: converted.after, trace: converted.trace })
        if (converted && !converted.isReversible) originals.unshift(object)
      }
    }
  }
  if (edits.length === 0) return text
  const edited = orUndefined(() => [...applyEdits(edits).values()].join('')) ?? printAnew(bare, documents, edits)
  const comments = originals.map((each) => `${ORIGINAL}${printableJson(asGoJson(each))}\n`).join('')
  return edited.replace(/^(---.*\r?\n)?/, (start) => start + comments)
}

/** Undefined if the YAML cannot be read or edited. */
function orUndefined<T>(attempt: () => T): T | undefined {
  try {
    return attempt()
  } catch (error) {
    if (error instanceof ParseError) return undefined
    throw error
  }
}

/** The objects that Helm makes of a document. An item that names no type has that of its list. */
function objectsIn(value: Json): { object: KubeObject; at: Path }[] {
  if (!hasType(value)) return []
  if (!isList(value)) return [{ object: value, at: [] }]
  const type = { apiVersion: value.apiVersion, kind: itemKindOf(value) }
  return value.items.flatMap((item, index) => {
    const object = isObject(item) && !item.apiVersion && !item.kind ? { ...item, ...type } : item
    return hasType(object) ? [{ object, at: ['items', index] }] : []
  })
}

/** Helm looks up the type of a list too, so a `WidgetList` fails in a version that is not served, whatever it holds. */
function staleList(value: Json, moves: readonly Move[]): Stale | undefined {
  if (!hasType(value) || !isList(value)) return undefined
  const kinds = [itemKindOf(value), ...objectsIn(value).map(({ object }) => object.kind)]
  return kinds.map((kind) => staleType(moves, { apiVersion: value.apiVersion, kind })).find(Boolean)
}

function hasType(value: Json): value is KubeObject {
  return isObject(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string'
}

function isList(value: KubeObject): value is KubeObject & { items: Json[] } {
  return value.kind.endsWith('List') && Array.isArray(value.items)
}

function itemKindOf({ kind }: KubeObject): string {
  return kind.replace(/List$/, '')
}

/** For text that cannot be edited in place, as when a key is written twice. The lines that Helm puts first stay. */
function printAnew(text: string, documents: ParsedDocument[], edits: Edit[]): string {
  const [head = ''] = /^(---\s*?\n)?(#.*\r?\n)*/.exec(text) ?? []
  const values = documents.map((document) =>
    edits
      .filter((edit) => edit.document === document)
      .reduce((value: Json, { at, after }) => (at.length > 0 ? setIn(value, at, after) : after), document.value),
  )
  return head + values.map(toYaml).join('---\n')
}

function isSameObject(a: KubeObject, b: KubeObject): boolean {
  const identity = [['kind'], ['metadata', 'namespace'], ['metadata', 'name']]
  return identity.every((path) => getIn(a, path) === getIn(b, path))
}
