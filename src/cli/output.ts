import { styleText } from 'node:util'
import { stringifyJson } from '../object/json.js'
import { printable, unicodeEscape } from '../object/text.js'

/** A line of output. Colour is kept apart from the text, so that all text can be escaped as it is written. */
export type Line = string | { text: string; style: 'bold' | 'dim' | 'green' | 'yellow' | 'red' }

/** Writes results to stdout. */
export function print(...lines: Line[]): void {
  write(process.stdout, lines)
}

/** Writes progress and errors to stderr. */
export function log(...lines: Line[]): void {
  write(process.stderr, lines)
}

export function printJson(value: unknown): void {
  process.stdout.write(`${stringifyJson(value, 2).replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, unicodeEscape)}\n`)
}

function write(stream: NodeJS.WriteStream, lines: Line[]): void {
  const render = (line: Line): string =>
    typeof line === 'string' ? printable(line) : styleText(line.style, printable(line.text), { stream })
  stream.write(lines.map((line) => `${render(line)}\n`).join(''))
}
