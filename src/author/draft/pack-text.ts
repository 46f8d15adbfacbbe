import { isObject, type Json } from '../../core/object/json.js'
import { count, printable, unicodeEscape } from '../../core/object/text.js'
import { flatten, type Entry } from './entry.js'

export interface DraftedHop {
  from: string
  to: string
  entries: Entry[]
  unasked?: number
}

export interface DraftedConversion {
  group: string
  kind: string
  hops: DraftedHop[]
  otherHops: DraftedHop[]
}

const WIDTH = 120

/** A pack's YAML. It is written line by line, since most of it is comments, and many belong to no step. */
export function packText(name: string, conversions: readonly DraftedConversion[]): string {
  return [
    '# Proposed from the schemas alone. Check each step, answer each QUESTION, and then run "crdshift verify".',
    'apiVersion: crdshift.dev/v1',
    'kind: Pack',
    `metadata: ${flow({ name })}`,
    'conversions:',
    ...conversions.flatMap(({ group, kind, hops, otherHops }) => [
      `  - group: ${flow(group)}`,
      `    kind: ${flow(kind)}`,
      '    hops:',
      ...hops.flatMap(hopLines),
      ...(otherHops.length > 0 ? ['      # The CRD serves more versions, and a pack needs a hop for each.'] : []),
      ...otherHops.flatMap(hopLines),
    ]),
    '',
  ].join('\n')
}

function hopLines({ from, to, entries, unasked }: DraftedHop): string[] {
  return [
    `      - from: ${flow(from)}`,
    `        to: ${flow(to)}`,
    `        steps:${hasSteps(entries) ? '' : ' [] # Take out the brackets when you add a step.'}`,
    ...lines(entries, ' '.repeat(10)),
    ...(unasked
      ? comment(`No object sets ${count(unasked, 'other field')} that would need an answer.`, ' '.repeat(10))
      : []),
  ]
}

function hasSteps(entries: readonly Entry[]): boolean {
  return flatten(entries).some((entry) => 'steps' in entry)
}

function lines(entries: readonly Entry[], indent: string): string[] {
  return entries.flatMap((entry, index) => {
    if ('question' in entry) return comment(`QUESTION ${entry.question}`, indent)
    if ('steps' in entry) {
      const steps = entry.steps.flatMap(Object.entries).map(([name, options]) => `${indent}- ${name}: ${flow(options)}`)
      const previous = entries[index - 1]
      if (!entry.move && previous && 'why' in previous && previous.why === entry.why) return steps
      return [...comment(`${entry.why.charAt(0).toUpperCase()}${entry.why.slice(1)}.`, indent), ...steps]
    }
    if (!hasSteps(entry.entries)) return lines(entry.entries, indent)
    const head = [`- ${entry.inside}:`, `    path: ${flow(entry.path)}`, '    steps:'].map((line) => indent + line)
    return [...head, ...lines(entry.entries, `${indent}      `)]
  })
}

/** Text from a CRD could otherwise end the comment's line, or hold a character that YAML refuses. */
function escaped(text: string): string {
  return printable(text).replace(/[\ufeff\ufffe\uffff]|\p{Cs}/gu, unicodeEscape)
}

function comment(text: string, indent: string): string[] {
  const rows: string[] = []
  for (const word of escaped(text).split(' ')) {
    const last = rows.at(-1)
    if (last !== undefined && last.length + word.length < WIDTH) rows[rows.length - 1] = `${last} ${word}`
    else rows.push(`${indent}# ${last === undefined ? '' : '  '}${word}`)
  }
  return rows
}

const PLAIN = /^(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*$/i

function flow(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`
  if (!isObject(value)) return typeof value === 'string' && PLAIN.test(value) ? value : escaped(JSON.stringify(value))
  const pairs = Object.entries(value).map(([key, item]) => `${flow(key)}: ${flow(item)}`)
  return `{ ${pairs.join(', ')} }`
}
