import type { KubeObject } from '../core/object/types.js'
import { finding, type Finding } from '../core/findings/finding.js'
import type { ParsedDocument } from '../core/yaml/parse.js'
import { ParseError } from '../core/yaml/syntax.js'
import type { TextFile } from './files.js'
import { parsePieces, type ParsedPiece } from './pieces.js'

export interface FileResult {
  source: TextFile
  /** A file is `skipped` when it cannot be read as manifests, but names no version that would be converted. */
  status: 'unchanged' | 'converted' | 'held-back' | 'skipped'
  /** The new text of a converted file, and otherwise the old. */
  text: string
  /** The new text of the parts that change, until `text` is made of them. */
  rewrites: { start: number; end: number; text: string }[]
  objects: ConvertedObject[]
  /** The lines that select or name a converted object, and change with it. */
  references: number[]
  findings: Finding[]
  /** The files that are written together or not at all, itself included. Those that take a value come first. */
  group: FileResult[]
  /** The files that cannot be converted unless this one is. */
  dependents: Map<FileResult, Tie>
  /** A kustomization needs it, but `-f` does not name it. It is never converted. */
  isOutside: boolean
  /** It was only searched for mentions, and has no place in a stream of manifests. */
  isScript?: boolean
  /** Why it cannot be parsed. That is known only once it has been read to its end. */
  fault?: ParseError
}

type Tie = 'value' | 'reference'

export interface ConvertedObject {
  kind: string
  namespace?: string
  name?: string
  line: number
  from: string
  to: string
  /** Only with `keepsManifests`. */
  manifest?: KubeObject
}

/** Nothing is parsed until it is asked for. */
export function resultFor(source: TextFile, isOutside = false): FileResult {
  const result: FileResult = {
    source,
    status: isOutside ? 'held-back' : 'unchanged',
    text: source.text,
    rewrites: [],
    objects: [],
    references: [],
    findings: [],
    group: [],
    dependents: new Map(),
    isOutside,
    fault: source.fault,
  }
  result.group.push(result)
  return result
}

/** A file's pieces, up to the first that cannot be parsed. That one becomes its `fault`. */
export function* piecesOf(file: FileResult, isWanted?: (text: string) => boolean): Generator<ParsedPiece> {
  try {
    if (!file.fault) yield* parsePieces(file.source, isWanted)
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
    file.fault = error
  }
}

const DOCUMENTS = new WeakMap<FileResult, ParsedDocument[]>()

/** All documents of a file that is small, such as a kustomization. There are none if it has a fault. */
export function documentsOf(file: FileResult): ParsedDocument[] {
  const documents = DOCUMENTS.get(file) ?? [...piecesOf(file)].flatMap(({ syntax }) => syntax.documents)
  DOCUMENTS.set(file, documents)
  return file.fault ? [] : documents
}

/** Has two files converted together. A receiver is written before its giver, so that a run that is killed loses no value. */
export function link(receiver: FileResult, giver: FileResult, tie: Tie): void {
  receiver.dependents.set(giver, tie)
  giver.dependents.set(receiver, tie)
  const { group } = receiver
  if (group === giver.group) {
    if (tie === 'reference') return
    const from = group.indexOf(receiver)
    const to = group.indexOf(giver)
    if (from > to) group.splice(to, 0, ...group.splice(from, 1))
    return
  }
  for (const result of giver.group) {
    group.push(result)
    result.group = group
  }
}

/** Has a file converted only if another is. The other does not depend on it. */
export function waitFor(dependent: FileResult, other: FileResult): void {
  if (!other.isOutside && !other.dependents.has(dependent)) other.dependents.set(dependent, 'reference')
}

export function holdBack(result: FileResult, reason?: Finding): void {
  if (reason) result.findings.push(reason)
  Object.assign(result, { status: 'held-back', text: result.source.text })
}

/** Holds back every file that depends on one that is held back, and tells it which file to settle. */
export function holdBackDependents(results: readonly FileResult[]): void {
  const causes = new Map(results.filter(({ status }) => status === 'held-back').map((result) => [result, result]))
  for (const [result, { source, isOutside }] of causes) {
    for (const [dependent, tie] of result.dependents) {
      if (dependent.status === 'held-back') continue
      const line = dependent.objects[0]?.line ?? dependent.references[0]
      holdBack(dependent, finding('linked', { file: source.file, tie, isOutside }, { line }))
      causes.set(dependent, causes.get(result) ?? result)
    }
  }
  for (const result of results)
    if (result.status === 'held-back') Object.assign(result, { objects: [], references: [] })
}
