import { NEWEST } from '../../core/conversion/routes.js'
import type { ConvertedFile, ConvertResult } from '../../api/convert.js'
import type { FileResult } from '../../files/convert.js'
import { diffOf } from '../../files/diff.js'
import { streamOf } from '../../files/stream.js'
import { count, decodeText, firstOf } from '../../core/object/text.js'
import { log, print, printJson, printVerbatim, type Line } from '../output.js'
import { renderFindings } from './file-findings.js'

interface View {
  mode: 'print' | 'diff' | 'check' | 'in-place'
  to: string
  output: 'text' | 'json'
  allowLoss?: boolean
  accept?: readonly string[]
  /** Without `--pack` and `--crds`: the API groups that the built-in packs convert. */
  groups?: string[]
}

/** A repository has many templates and overlays, and few of their notes matter. */
const NOTES_SHOWN = 5

/** Manifests and diffs have stdout to themselves. Without them, the report is the result. */
export function show(result: ConvertResult, view: View): void {
  const { files, sources, withoutSchema } = result
  if (view.output === 'json') {
    const withDiff = (file: ConvertedFile, index: number): unknown => ({
      ...file,
      text: undefined,
      diff:
        view.mode === 'diff' && file.status === 'converted'
          ? (diffOf(sources[index] as FileResult) ?? null)
          : undefined,
    })
    return printJson({ to: view.to, files: files.map(withDiff), withoutSchema })
  }
  if (view.mode === 'print') emit(streamOf(sources), () => undefined)
  if (view.mode === 'diff') for (const source of sources) if (source.status === 'converted') showDiff(source)
  const write = view.mode === 'print' || view.mode === 'diff' ? log : print
  for (const line of report(result, view)) write(line)
}

function showDiff(result: FileResult): void {
  const diff = diffOf(result)
  if (diff === undefined) log(`${result.source.file}: would change, but its diff would show a Secret`)
  else emit(Buffer.from(diff), (line) => (line.startsWith('+') ? 'green' : line.startsWith('-') ? 'red' : undefined))
}

/** A pipe gets the exact bytes. A terminal gets nothing that it would act on. */
function emit(bytes: Buffer, styleOf: (line: string) => 'green' | 'red' | undefined): void {
  if (!process.stdout.isTTY) return void process.stdout.write(bytes)
  for (const line of decodeText(bytes)
    .replace(/\r?\n$/, '')
    .split(/\r?\n/)) {
    const text = line.replaceAll('\t', '    ')
    const style = styleOf(line)
    printVerbatim(style ? { text, style } : text)
  }
}

function* report(result: ConvertResult, { mode, to, allowLoss, accept = [], groups }: View): Generator<Line> {
  const { files: results, withoutSchema } = result
  const having = (status: ConvertedFile['status']): ConvertedFile[] => results.filter((each) => each.status === status)
  const converted = having('converted')
  const held = having('held-back')
  const skipped = having('skipped')
  const verb = mode === 'check' || mode === 'diff' ? 'would convert' : 'converted'

  yield* renderFindings(results)
  if (mode === 'check' || mode === 'in-place')
    for (const each of converted) yield `${each.file}: ${verb} ${changesIn([each])}`
  for (const { file, findings } of skipped.slice(0, NOTES_SHOWN))
    for (const { line, message } of findings) yield { text: `${file}:${line}: skipped: ${message}`, style: 'dim' }
  const allFindings = results.flatMap(({ findings }) => findings)
  const counted = (type: string): number => allFindings.filter((each) => each.type === type).length
  for (const { message } of allFindings.filter(({ type }) => type === 'unbuilt').slice(0, NOTES_SHOWN))
    yield { text: message, style: 'dim' }

  const target = to === NEWEST ? 'the newest versions' : to
  const left = counted('unconverted')
  const mentions = counted('mention')
  const unbuilt = counted('unbuilt')
  const summary = [
    converted.length > 0
      ? `${verb} ${changesIn(converted)} in ${count(converted.length, 'file')} to ${target}`
      : held.length + left + mentions === 0 && `nothing to convert to ${target} in ${count(results.length, 'file')}`,
    held.length > 0 && `held back ${count(held.length, 'file')}, ${mode === 'print' ? 'printed' : 'left'} unconverted`,
    left > 0 && `left ${count(left, 'object')} in another version`,
    mentions > 0 && `left ${count(mentions, 'mention')} to change by hand`,
    unbuilt > 0 && `could not compare the builds of ${count(unbuilt, 'overlay')}`,
    skipped.length > 0 && `skipped ${count(skipped.length, 'unreadable file')} with no old version in sight`,
  ]
    .filter(Boolean)
    .join('; ')
  yield { text: `${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`, style: 'bold' }
  if (withoutSchema.length > 0)
    yield `No schema or default was checked for ${firstOf(withoutSchema, 3)}. To check them, give the old and new CRDs with --crds.`
  if (groups && converted.length + held.length + left === 0)
    yield `It looked only for objects of ${groups.join(', ')}. --pack chooses other groups.`
  const isOpen = (code: string): boolean =>
    !accept.includes(code) && held.some(({ findings }) => findings.some(({ type }) => type === code))
  const ways = [
    ...(isOpen('loss') && !allowLoss ? ['give up one path with --give-up PATH, or all with --allow-loss'] : []),
    ...['decision', 'invalid'].filter(isOpen).map((code) => `add --accept ${code}`),
  ]
  if (ways.length > 0) yield `Fix these in the files and run again, or ${ways.join(', and ')}.`
}

function changesIn(files: ConvertedFile[]): string {
  const objects = files.flatMap((file) => file.objects)
  const references = files.flatMap((file) => file.references)
  return [
    ...(objects.length > 0 || references.length === 0 ? [count(objects.length, 'object')] : []),
    ...(references.length > 0 ? [count(references.length, 'reference')] : []),
  ].join(' and ')
}
