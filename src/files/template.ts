import { finding } from '../core/findings/finding.js'
import type { TypeMeta } from '../core/object/types.js'
import { countBreaks, LIMITS, ParseError } from '../core/yaml/syntax.js'
import type { Context } from './context.js'
import { leftBehind } from './left-behind.js'
import { holdBack, type FileResult } from './result.js'
import { needsNoOtherChange } from './template-outline.js'

const literal = (key: string): RegExp => new RegExp(`^(${key}:[ \\t]+["']?)([\\w./-]+)(["']?[ \\t]*(?:#.*)?\\r?)$`)
const API_VERSION = literal('apiVersion')
const KIND = literal('kind')

/**
 * Handles a file that cannot be parsed. In a Helm template, the literal `apiVersion` of an object that needs no other
 * change is converted. Any other mention of an old version holds the file back.
 */
export function convertUnparsed(
  result: FileResult,
  fault: ParseError,
  context: Pick<Context, 'routes' | 'mentions'>,
): void {
  const { text, bytes } = result.source
  // What its first documents gave is of no use without the rest.
  Object.assign(result, { status: 'unchanged', rewrites: [], objects: [], references: [], findings: [] })
  const unreadable = finding('unreadable/file', { reason: fault.reason }, { line: fault.line })
  if (bytes.length > LIMITS.size) return holdBack(result, unreadable)
  const isTemplate = mayBeTemplate(result)
  // UTF-16 without a byte order mark reads as ASCII with a NUL between the letters.
  const lines = text.replaceAll('\0', '').split('\n')
  const judged = new Set<number>()

  for (const { type, versionLine, kindLine, template } of templatesIn(result)) {
    const line = versionLine + 1
    const route = context.routes.of(type)
    const left = route ? undefined : leftBehind(type, context.routes, { kind: type.kind, line })
    if (left) result.findings.push(left)
    if (route && !needsNoOtherChange(template, route)) continue
    judged.add(line)
    if (!route) continue
    lines[versionLine] = lines[versionLine]?.replace(API_VERSION, `$1${route.to.apiVersion}$3`) ?? ''
    lines[kindLine] = lines[kindLine]?.replace(KIND, `$1${route.to.kind}$3`) ?? ''
    result.objects.push({ kind: route.to.kind, line, from: type.apiVersion, to: route.to.apiVersion })
  }

  const isComment = (line: number): boolean => isTemplate && /^\s*#/.test(lines[line - 1] ?? '')
  const rest = lines.map((line, index) => (judged.has(index + 1) || isComment(index + 1) ? '' : line)).join('\n')
  const mentions = [...context.mentions.in(rest)].map(({ name, line }) =>
    finding('unreadable/mention', { apiVersion: name, isTemplate }, { line }),
  )
  if (mentions.length > 0) {
    result.findings = [...(isTemplate ? [] : [unreadable]), ...result.findings, ...mentions]
    holdBack(result)
  } else if (result.objects.length > 0) Object.assign(result, { status: 'converted', text: lines.join('\n') })
  else if (result.findings.length === 0) Object.assign(result, { status: 'skipped', findings: [unreadable] })
}

/** One object of a template. Its lines count from 0. */
interface Template {
  type: TypeMeta
  versionLine: number
  kindLine: number
  template: string
}

/** The objects of a Helm template that spell out their type. */
export function templatesIn(result: FileResult): Template[] {
  const lines = mayBeTemplate(result) ? result.source.text.split('\n') : []
  return documentsIn(lines).flatMap(({ start, end }) => {
    const own = lines.slice(start, end)
    const find = (pattern: RegExp): number[] =>
      own.flatMap((line, index) => (pattern.test(line) ? [start + index] : []))
    // A template that chooses between versions would get the same one twice.
    const [versionLine = -1, otherVersion] = find(/^apiVersion:/)
    const [kindLine = -1, otherKind] = find(/^kind:/)
    const apiVersion = API_VERSION.exec(lines[versionLine] ?? '')?.[2]
    const kind = KIND.exec(lines[kindLine] ?? '')?.[2]
    if (!apiVersion || !kind || otherVersion !== undefined || otherKind !== undefined) return []
    return [{ type: { apiVersion, kind }, versionLine, kindLine, template: own.join('\n') }]
  })
}

function mayBeTemplate({ source }: FileResult): boolean {
  return !source.fault && source.text.includes('{{')
}

/** Some charts put their conditions in comments. Such a template parses, but a field must not move out of its branch. */
export function unlessTemplate(result: FileResult): FileResult {
  const { file, text } = result.source
  const index = /(^|[\\/])templates[\\/]/.test(file) ? text.search(/^[ \t]*#[ \t]*\{\{-?\s*(if|range|with)\b/m) : -1
  if (index < 0 || result.fault) return result
  const fault = new ParseError(file, 1 + countBreaks(text.slice(0, index)), 'a comment holds a condition or a loop')
  return Object.assign(result, { fault })
}

function documentsIn(lines: string[]): { start: number; end: number }[] {
  const starts = [0, ...lines.flatMap((line, index) => (/^---(\s|$)/.test(line) ? [index + 1] : []))]
  return starts.map((start, index) => ({ start, end: (starts[index + 1] ?? lines.length + 1) - 1 }))
}
