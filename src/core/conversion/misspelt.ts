import { distance } from 'fastest-levenshtein'
import { finding, type Finding } from '../findings/finding.js'
import { anyItem, type Path } from '../object/path.js'
import type { Converter, Schemas } from './converter.js'
import type { Hop } from './hop.js'
import { originOf } from './origin.js'
import { findPathFaults } from './step-paths.js'

/**
 * A step with a misspelt path does nothing, and a value that keeps its place but should have changed shows as no loss. One pack
 * serves releases whose schemas differ, so any other step counts only beside a field of nearly its name that no step touches.
 */
export function misspeltPaths(converter: Converter, from: string, to: string, schemas: Schemas): Finding[] {
  if (!converter.versions.includes(from) || !converter.versions.includes(to)) return []
  const found = new Map<string, Finding>()
  // The way back shows what the other version's schema says, which may be the only one that is left.
  for (const hop of [...converter.route(from, to), ...converter.route(to, from)]) {
    for (const { version, path, guess, isInPlace } of findPathFaults(hop, schemas)) {
      const isMisspelt = guess?.length === path.length && path.every((key, at) => isTypo(`${key}`, `${guess[at]}`))
      const meant = guess && isUntouched(guess, hop) ? anyItem(guess) : undefined
      if (isInPlace || (isMisspelt && meant))
        found.set(anyItem(path), finding('misspelt-step', { version, given: anyItem(path), meant }))
    }
  }
  return [...found.values()]
}

/** Apart from its case, it has one wrong letter, or two that have changed places. */
function isTypo(given: string, meant: string): boolean {
  const edits = distance(given.toLowerCase(), meant.toLowerCase())
  return edits <= 1 || (edits === 2 && given.split('').sort().join() === meant.split('').sort().join())
}

function isUntouched(path: Path, hop: Hop): boolean {
  const { operations, undo } = hop.way()
  return [operations, undo].every((way) => String(originOf(way, path, true)) === String(path))
}
