import type { Routes } from '../core/conversion/routes.js'
import { groupOf } from '../core/object/crd.js'
import { escapeRegExp } from '../core/object/text.js'
import type { TypeMeta } from '../core/object/types.js'
import { tradesValues } from '../core/conversion/hand-over.js'
import { leftBehind } from './left-behind.js'

const OWN_TYPE = /^(apiVersion|kind): ([\w./-]+)\r?$/gm

/**
 * A test of whether a text may have to do with these types, which is much faster than a parse. With `routes`, an object that
 * is known to stay as it is does not count.
 */
export function concernOf(types: readonly TypeMeta[], routes?: Routes): (text: string) => boolean {
  const anyOf = (words: string[]): string => [...new Set(words)].map(escapeRegExp).join('|') || '(?!)'
  // Without its last letter, a kind also matches its resource.
  const kinds = new RegExp(anyOf(types.map(({ kind }) => kind.replace(/y$/, ''))), 'i')
  const groups = new RegExp(
    anyOf([...types.map(({ apiVersion }) => groupOf(apiVersion)), ...[routes?.from ?? []].flat()]),
  )

  return (text) => {
    const rest = routes && staysAsItIs(text, routes) ? text.replace(OWN_TYPE, '') : text
    // A patch may select any kind, and an escape may spell any.
    if (/\bpatch|\\[xuU\r\n]/i.test(rest) || kinds.test(rest)) return true
    return groups.test(rest) && (routes?.from !== undefined || /v\d/.test(rest))
  }
}

function staysAsItIs(document: string, routes: Routes): boolean {
  const lines = Array.from(document.matchAll(OWN_TYPE), ([, key, value]) => [key, value])
  const type = Object.fromEntries(lines) as Partial<TypeMeta>
  const { apiVersion, kind } = type
  if (lines.length !== 2 || !apiVersion || !kind) return false
  const own = { apiVersion, kind }
  return !(routes.of(own) ?? routes.schemaIfStaying(own) ?? leftBehind(own, routes, {})) && !tradesValues(own, routes)
}
