import type { Json } from '../../index.js'
import { isMap } from './blueprint.js'
import { isTemplated } from './template.js'

export type ArgumentType = 'string' | 'list' | 'map' | 'object' | 'boolean' | 'integer' | 'duration'

const isScalar = (value: Json | undefined): boolean => typeof value !== 'object'

/** A template may render to any text, so it is accepted. */
const matches = (value: Json, pattern: RegExp): boolean =>
  typeof value === 'string' && (isTemplated(value) || pattern.test(value))

/** Kanister decodes arguments loosely: a scalar will do for a list, and `"true"` for a boolean. */
export const TYPES: Record<ArgumentType, { noun: string; accepts(value: Json): boolean }> = {
  string: { noun: 'a string', accepts: isScalar },
  list: { noun: 'a list of strings', accepts: (value) => [value].flat().every(isScalar) },
  map: { noun: 'a map of strings', accepts: (value) => isMap(value) && Object.values(value).every(isScalar) },
  object: { noun: 'an object', accepts: isMap },
  boolean: {
    noun: 'true or false',
    accepts: (value) =>
      typeof value === 'string' ? matches(value, /^([01tTfF]?|true|True|TRUE|false|False|FALSE)$/) : isScalar(value),
  },
  integer: { noun: 'a whole number', accepts: (value) => Number.isInteger(value) || matches(value, /^[-+]?\d+$/) },
  duration: {
    noun: 'a duration such as 90s',
    accepts: (value) => value === 0 || matches(value, /^[-+]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$/),
  },
}
