import type { Converter } from '../conversion/converter.js'
import { groupOf, versionOf } from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'

/** Checks that some conversion leads to `to`, and returns a pattern for the `apiVersion`s that it would replace. */
export function oldVersionsPattern(converters: readonly Converter[], to: string): RegExp {
  const apiVersions = ({ conversion, versions }: Converter): string[] =>
    versions.map((version) => `${conversion.group}/${version}`)
  const isTarget = (apiVersion: string): boolean => (groupOf(to) ? apiVersion : versionOf(apiVersion)) === to
  const chosen = converters.map(apiVersions).filter((known) => known.some(isTarget))
  if (chosen.length === 0) {
    const known = [...new Set(converters.flatMap(apiVersions))].sort().join(', ')
    throw new CrdshiftError(`no conversion leads to ${to}. The packs know ${known || 'none'}; --pack loads others`)
  }
  const old = new Set(chosen.flat().filter((apiVersion) => !isTarget(apiVersion)))
  const patterns = [...old].map((apiVersion) => apiVersion.replace(/\W/g, '\\$&'))
  return new RegExp(`(?<![\\w.-])(?:${patterns.join('|')})(?!\\w)`)
}
