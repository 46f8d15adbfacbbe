import { pino } from 'pino'
import { unicodeEscape } from '../object/text.js'

/** Structured logs: facts in `fields`, and a message that does not vary. */
export interface Logger {
  info(fields: object, message: string): void
  warn(fields: object, message: string): void
  error(fields: object, message: string): void
}

/** JSON lines on stderr. */
export function jsonLogger(): Logger {
  return pino(
    { base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    // JSON lets through some characters that a terminal acts on.
    { write: (line) => void process.stderr.write(line.replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, unicodeEscape)) },
  )
}
