import type { Converter } from '../conversion/converter.js'
import { planFiles, type FilePlan } from '../conversion/files.js'
import { resourceName, typeOf } from '../kube/resource.js'
import { groupOf, versionOf, type CrdSpec } from '../object/crd.js'
import { groupBy } from '../object/groups.js'
import { formatPath, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import type { Consent } from '../report/consent.js'
import { finding, type Finding, type Subject } from '../report/finding.js'
import { applyEdits, type Edit } from './edit/edit.js'
import { findFiles, readTextFile, type TextFile } from './files.js'
import { parseDocuments, type ParsedDocument } from '../yaml/parse.js'
import { leftBehind } from './left-behind.js'
import { objectsIn, type Placed } from './read.js'
import { countBreaks, LIMITS, ParseError } from '../yaml/syntax.js'
import { oldVersionsPattern } from './target-version.js'

interface Options {
  paths: readonly string[]
  /** `v1` or `group/v1`. */
  to: string
  converters: readonly Converter[]
  crds?: readonly { spec: CrdSpec }[]
  allowLoss?: boolean
  consent?: Consent
  signal?: AbortSignal
}

export interface FileResult {
  source: TextFile
  /** A file is `skipped` when it cannot be read as manifests, but names no version that would be converted. */
  status: 'unchanged' | 'converted' | 'held-back' | 'skipped'
  /** The new text of a converted file, and otherwise the old. */
  text: string
  objects: { line: number; from: string; after: KubeObject }[]
  findings: Finding[]
  /** The files that give this one a value, or take one from it, itself included. Those that take come first. */
  group: FileResult[]
}

type Input = Placed & { result: FileResult; document: ParsedDocument }

/** Works out each file's new text, and writes nothing. A file is converted whole or not at all. */
export async function convertFiles(options: Options): Promise<FileResult[]> {
  const { paths, to, converters, crds = [], allowLoss = false, consent, signal } = options
  const oldVersions = oldVersionsPattern(converters, to)
  const results: FileResult[] = []
  const inputs: Input[] = []
  for (const file of await findFiles(paths)) {
    signal?.throwIfAborted()
    const source = await readTextFile(file, signal)
    const result: FileResult = { source, status: 'unchanged', text: source.text, objects: [], findings: [], group: [] }
    result.group.push(result)
    results.push(result)
    for (const document of documentsIn(result, oldVersions))
      for (const manifest of objectsIn(document, file)) inputs.push({ ...manifest, result, document })
  }

  const [objects, files] = [inputs.map(({ object }) => object), inputs.map(({ file }) => file)]
  const plans = planFiles(objects, converters, to, crds, files)
  const edits: (Edit & { result: FileResult })[] = []
  for (const [index, input] of inputs.entries()) {
    const plan = plans[index]
    const { result, document, at } = input
    if (!plan) {
      const left = leftBehind(input.object, to, converters, crds, { ...subjectOf(input), line: input.line })
      if (left) result.findings.push(left)
      continue
    }
    const findings = findingsOf(input, plan, versionOf(to))
    for (const each of findings) result.findings.push(each)
    const crd = crds.find(
      ({ spec }) => spec.names.kind === input.object.kind && spec.group === groupOf(input.object.apiVersion),
    )
    const isAccepted = ({ code, path }: Finding): boolean =>
      code !== 'not-converted' &&
      (allowLoss || (path !== null && consent?.covers(crd && resourceName(typeOf(crd, '')), path) === true))
    if (!findings.every(isAccepted)) result.status = 'held-back'
    const imports = plan.imports.flatMap(({ object, from, to: path }) => {
      const giver = inputs[object]
      if (giver) link(result, giver.result)
      return giver ? [{ document: giver.document, from: [...giver.at, ...from], to: path }] : []
    })
    edits.push({
      result,
      document,
      at,
      after: withoutInventedMetadata(plan.after, input),
      trace: (path) => plan.trace(path),
      imports,
    })
    result.objects.push({ line: input.line, from: input.object.apiVersion, after: plan.after })
  }
  for (const [group, inGroup] of groupBy(edits, ({ result }) => result.group)) editTogether(group, inGroup)
  return results
}

function documentsIn(result: FileResult, oldVersions: RegExp): ParsedDocument[] {
  const { file, text, bytes, fault } = result.source
  try {
    if (fault) throw fault
    return parseDocuments(text, file)
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
    const isTooLarge = bytes.length > LIMITS.size
    const mentions = isTooLarge ? [] : mentionsIn(text, oldVersions)
    result.findings = [finding('unreadable-file', { reason: error.reason }, { line: error.line }), ...mentions]
    result.status = isTooLarge || mentions.length > 0 ? 'held-back' : 'skipped'
    return []
  }
}

/** The lines of an unreadable file that name an old version. */
function mentionsIn(text: string, oldVersions: RegExp): Finding[] {
  const mentions: Finding[] = []
  // UTF-16 without a byte order mark reads as ASCII with a NUL between the letters.
  const letters = text.replaceAll('\0', '')
  let [line, counted] = [1, 0]
  for (const { 0: version, index } of letters.matchAll(new RegExp(oldVersions, 'g'))) {
    line += countBreaks(letters.slice(counted, index))
    counted = index
    if (mentions.at(-1)?.subject.line !== line)
      mentions.push(finding('unread-mention', { apiVersion: version }, { line }))
  }
  return mentions
}

function subjectOf({ object: { kind, metadata } }: Input): Subject {
  return { kind, ...(typeof metadata.name === 'string' && { name: metadata.name, namespace: metadata.namespace }) }
}

function findingsOf(input: Input, plan: FilePlan, version: string): Finding[] {
  const [object, { lineOf }] = [subjectOf(input), input]
  if (plan.error !== undefined)
    return [finding('not-converted', { reason: plan.error }, { ...object, line: lineOf([]) })]
  const at = (path: Path): Subject & { path: string } => ({ ...object, line: lineOf(path), path: formatPath(path) })
  return [
    ...plan.lost.map(({ path, cause }) => finding(cause, { version }, at(path))),
    ...plan.refusals.map(({ path, message }) => finding('refused-result', { version, reason: message }, at(path))),
    ...plan.decisions.map(({ path, message }) => finding('decision', { question: message }, at(path))),
  ].sort((a, b) => Number(a.subject.line) - Number(b.subject.line))
}

/** `objectsIn` gives every object a `metadata`, which must not appear in a file that had none. */
function withoutInventedMetadata(after: KubeObject, { written }: Input): Edit['after'] {
  return written.metadata || Object.keys(after.metadata).length > 0 ? after : { ...after, metadata: written.metadata }
}

/** Puts the receiver's files before the giver's, so that a run that is killed in between has lost no value. */
function link(receiver: FileResult, giver: FileResult): void {
  const { group } = receiver
  if (group === giver.group) {
    const [from, to] = [group.indexOf(receiver), group.indexOf(giver)]
    if (from > to) group.splice(to, 0, ...group.splice(from, 1))
    return
  }
  for (const result of giver.group) {
    group.push(result)
    result.group = group
  }
}

function editTogether(group: FileResult[], edits: Edit[]): void {
  const byName = new Map(group.map((result) => [result.source.file, result]))
  let cause = group.find(({ status }) => status === 'held-back')
  try {
    for (const [{ file }, text] of cause ? [] : applyEdits(edits)) {
      const result = byName.get(file)
      if (result && text !== result.text) Object.assign(result, { text, status: 'converted' })
    }
  } catch (error) {
    if (!(error instanceof ParseError) || !(cause = byName.get(error.file))) throw error
    cause.findings.push(finding('not-converted', { reason: error.reason }, { line: error.line }))
    cause.status = 'held-back'
  }
  for (const result of group) {
    if (cause && result.status !== 'held-back') {
      result.findings.push(finding('linked', { file: cause.source.file }, { line: result.objects[0]?.line }))
      result.status = 'held-back'
    }
    if (result.status !== 'converted') result.objects = []
  }
}
