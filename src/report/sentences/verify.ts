import { stringifyJson, type Json } from '../../object/json.js'
import type { Sentences } from './sentences.js'

type Version = { version: string }

const show = (value: Json | undefined): string => (value === undefined ? 'no value' : stringifyJson(value))

/** What is wrong with a pack's conversion. */
export const VERIFY_SENTENCES = {
  uncovered: ({ version }: Version): Sentences => ({
    message: `${version} has no counterpart, and no step moves, adds or removes it`,
  }),
  throws: ({ doing, reason }: { doing: string; reason: string }): Sentences => ({
    message: `${doing} throws: ${reason}`,
  }),
  pruned: ({ version, isNull }: Version & { isNull: boolean }): Sentences => ({
    message: isNull ? `${version} does not allow null here` : `${version} has no such field`,
  }),
  'wrong-type': ({ version, demand }: Version & { demand: string }): Sentences => ({
    message: `in ${version}, it ${demand}`,
  }),
  'invalid-result': ({ version, reason }: Version & { reason: string }): Sentences => ({
    reportedAs: 'invalid',
    message: `${version} refuses the result: ${reason}`,
  }),
  'round-trip': ({ version, before, after }: Version & { before?: Json; after?: Json }): Sentences => ({
    message: `${show(before)} comes back from ${version} as ${show(after)}`,
  }),
  defaults: ({ version }: Version): Sentences => ({
    message: `the value is lost once the server has applied the defaults of ${version}`,
  }),
  'no-objects': ({ version }: Version): Sentences => ({
    message: `no valid ${version} object could be generated: give samples`,
  }),
}
