import { CST, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from 'yaml'
import { copy, put } from '../object/edit.js'
import { entries, isObject, type Json, type JsonObject } from '../object/json.js'
import type { Path } from '../object/path.js'
import { readPlain, type ScalarValue } from './scalars.js'
import { faultAt, LIMITS, syntaxOf, TOO_DEEP, treesBetween, treesOf, type Syntax, type Tree } from './syntax.js'

export interface ParsedDocument {
  value: Json
  /** The line of the deepest part of the path that exists. */
  lineOf: (path: Path) => number
  /** @internal */
  readonly source: Source
}

/** What the editor needs to know about a document. */
export interface Source {
  syntax: ParsedFile
  root: ParsedNode
  valueAt: (node: ParsedNode | null) => Json
  offsetOf: (path: Path) => number
}

export interface ParsedFile extends Syntax {
  documents: ParsedDocument[]
}

/** Reads YAML or JSON as kubectl does, and passes over empty documents. Throws `file:line: cause`. */
export function parseDocuments(text: string, file: string): ParsedDocument[] {
  return parseFile(text, file).documents
}

/** A document of more characters keeps its syntax tree, which would be slow to make again for each question. */
const LARGE_DOCUMENT = 64 * 1024

/** A syntax tree takes 50 times the room of its text, so only the latest is kept. Another is parsed again when needed. */
let latest: { document: ParsedDocument; source: Source } | undefined

/** How much the aliases of a file may still add to it. */
export interface Budget {
  left: number
}

/** The last two arguments are for a piece of a file. */
export function parseFile(
  text: string,
  file: string,
  firstLine: number = 1,
  budget: Budget = { left: LIMITS.expansion },
): ParsedFile {
  const syntax: ParsedFile = { documents: [], ...syntaxOf(text, file, firstLine) }
  withoutEnvironment(() => {
    for (const tree of treesOf(syntax)) {
      const source = read(syntax, tree.root, budget)
      if (source.valueAt(tree.root) !== null) syntax.documents.push(new Document(source, tree))
    }
  })
  return syntax
}

/** The library asks for `LOG_TOKENS` at each token. That doubles the time of a parse, and could make it print a Secret. */
function withoutEnvironment<T>(parse: () => T): T {
  const { env } = process
  process.env = {}
  try {
    return parse()
  } finally {
    process.env = env
  }
}

class Document implements ParsedDocument {
  readonly value: Json
  readonly #syntax: ParsedFile
  readonly #start: number
  readonly #end: number
  readonly #offset: number
  readonly #kept: Source | undefined

  constructor(source: Source, { root, start, end }: Tree) {
    this.value = source.valueAt(root)
    this.#syntax = source.syntax
    this.#start = start
    this.#end = end
    this.#offset = root.range[0]
    this.#kept = end - start > LARGE_DOCUMENT ? source : undefined
    latest = { document: this, source }
  }

  readonly lineOf = (path: Path): number =>
    this.#syntax.lineAt(path.length > 0 ? this.source.offsetOf(path) : this.#offset)

  get source(): Source {
    if (this.#kept) return this.#kept
    if (latest?.document !== this) {
      const again = { ...this.#syntax, comments: [] }
      const [{ root }] = withoutEnvironment(() => [...treesBetween(again, this.#start, this.#end)]) as [Tree]
      latest = { document: this, source: read(this.#syntax, root, { left: Infinity }) }
    }
    return latest.source
  }
}

function read(syntax: ParsedFile, root: ParsedNode, budget: Budget): Source {
  const reader = new Reader(syntax, budget)
  reader.read(root)
  const valueAt = (node: ParsedNode | null): Json => (node && reader.values.get(node)) ?? null
  return { syntax, root, valueAt, offsetOf: (path) => reader.offsetOf(root, path) }
}

export function isMergeKey(node: unknown): boolean {
  return isScalar(node) && node.type === 'PLAIN' && node.value === '<<'
}

/** The fields that the value of a `<<` key brings in. In a list of maps, the earlier wins. */
export function mergedFields(value: Json): [string, Json][] | undefined {
  const maps = Array.isArray(value) ? value.toReversed() : [value]
  return maps.every(isObject) ? maps.flatMap(entries) : undefined
}

/** A value with its expanded size and depth, so that an alias bomb is refused before it is expanded. */
interface Measured<T extends Json = Json> {
  value: T
  size: number
  height: number
}

class Reader {
  readonly values = new Map<ParsedNode, Json>()
  readonly #anchors = new Map<string, Measured & { node: ParsedNode }>()
  readonly #referents = new Map<ParsedNode, ParsedNode>()

  constructor(
    private readonly syntax: Syntax,
    private readonly budget: Budget,
  ) {}

  read(node: ParsedNode | null): Measured {
    if (!node) return { value: null, size: 1, height: 0 }
    const result = this.#measure(node)
    if (result.height > LIMITS.depth) this.#fail(node, TOO_DEEP)
    if (node.anchor) this.#anchors.set(node.anchor, { ...result, node })
    this.values.set(node, result.value)
    return result
  }

  offsetOf(root: ParsedNode, path: Path): number {
    let node: ParsedNode | null = root
    let offset = root.range[0]
    for (const step of path) {
      const found = this.#child(node, step)
      if (!found) break
      offset = found.key.range[0]
      node = found.value
    }
    return offset
  }

  #child(parent: ParsedNode | null, step: string | number): YAMLMap.Parsed['items'][number] | undefined {
    const node = parent && (this.#referents.get(parent) ?? parent)
    if (isSeq(node)) {
      const item = typeof step === 'number' ? node.items[step] : undefined
      return item && ({ key: item, value: item } as YAMLMap.Parsed['items'][number])
    }
    if (!isMap(node)) return undefined
    for (const pair of node.items.toReversed()) {
      if (!isMergeKey(pair.key) && this.#keyOf(pair.key) === step) return pair
      for (const map of !isMergeKey(pair.key) ? [] : isSeq(pair.value) ? pair.value.items : [pair.value]) {
        const found = this.#child(map, step)
        if (found) return found
      }
    }
    return undefined
  }

  #measure(node: ParsedNode): Measured {
    if (isScalar(node)) return { value: this.#scalar(node), size: 1 + node.source.length, height: 0 }
    if (isMap(node)) return this.#map(node)
    if (isAlias(node)) {
      const anchor = this.#anchors.get(node.source) ?? this.#fail(node, 'an alias has no complete anchor before it')
      if ((this.budget.left -= anchor.size) < 0) this.#fail(node, 'aliases expand to too much data')
      this.#referents.set(node, anchor.node)
      return { ...anchor, value: copy(anchor.value) }
    }
    const list: Measured<Json[]> = { value: [], size: 1, height: 1 }
    for (const item of node.items) list.value.push(include(list, this.read(item)))
    return list
  }

  /** The last of two equal keys wins, and `<<` counts as its fields written in its place, both as in kubectl. */
  #map(node: YAMLMap.Parsed): Measured {
    const map: Measured<JsonObject> = { value: {}, size: 1, height: 1 }
    for (const pair of node.items) {
      include(map, this.read(pair.key))
      const value = include(map, this.read(pair.value))
      if (!isMergeKey(pair.key)) put(map.value, this.#keyOf(pair.key), value)
      else
        for (const field of mergedFields(value) ?? this.#fail(pair.key, '<< takes only maps')) put(map.value, ...field)
    }
    return map
  }

  #keyOf(node: ParsedNode): string {
    const key = this.values.get(node)
    return key === undefined || typeof key === 'object' ? this.#fail(node, 'a key must be text') : String(key)
  }

  #scalar(node: Scalar.Parsed): ScalarValue {
    const type = node.tag?.replace('tag:yaml.org,2002:', '')
    if (type === 'binary') return Buffer.from(node.source, 'base64').toString()
    if (node.type === 'QUOTE_DOUBLE' && node.source.includes("\\'")) return this.#withApostrophes(node)
    const isTyped = type === undefined ? node.type === 'PLAIN' : ['null', 'bool', 'int', 'float'].includes(type)
    const value = isTyped ? readPlain(node.source) : node.source
    return Number.isNaN(value) ? this.#fail(node, 'JSON has no infinity or NaN; put the value in quotes') : value
  }

  /** The library leaves the backslash of `\'` in the text. */
  #withApostrophes({ range }: Scalar.Parsed): string {
    const written = this.syntax.text.slice(range[0], range[1])
    const source = written.replace(/\\./gs, (escape) => (escape === "\\'" ? "'" : escape))
    return CST.resolveAsScalar({ type: 'double-quoted-scalar', source, offset: 0, indent: 0 }).value
  }

  #fail(node: ParsedNode, reason: string): never {
    throw faultAt(this.syntax, node.range[0], reason)
  }
}

function include(parent: Measured, child: Measured): Json {
  parent.size += child.size
  parent.height = Math.max(parent.height, child.height + 1)
  return child.value
}
