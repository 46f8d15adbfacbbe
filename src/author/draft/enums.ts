import type { Field } from './field.js'
import { shared, squash, wordsOf } from './words.js'

export function enumOf({ element }: Field): string[] {
  return Array.isArray(element.enum) ? element.enum.filter((value) => typeof value === 'string') : []
}

/** Pairs the values that an enum loses with those that it gains. A value with no clear partner is `unplaced`. */
export function renamedValues(from: Field, to: Field): { renamed: Map<string, string>; unplaced: string[] } {
  const before = new Set(enumOf(from))
  const after = new Set(enumOf(to))
  const lost = new Set(after.size > 0 ? [...before].filter((value) => !after.has(value)) : [])
  const gained = new Set([...after].filter((value) => !before.has(value)))
  const renamed = new Map<string, string>()
  for (const isAlike of lost.size * gained.size > 10_000 ? [isRespelt] : [isRespelt, isReworded]) {
    const pairs = [...lost].flatMap((old) =>
      [...gained].filter((it) => isAlike(old, it)).map((it) => [old, it] as const),
    )
    for (const [old, value] of pairs) {
      if (pairs.filter((pair) => pair[0] === old || pair[1] === value).length > 1) continue
      renamed.set(old, value)
      lost.delete(old)
      gained.delete(value)
    }
  }
  return { renamed, unplaced: [...lost] }
}

function isRespelt(a: string, b: string): boolean {
  return squash(a) === squash(b)
}

/** One has all the words of the other, and adds none that turns its meaning round or numbers it. */
function isReworded(a: string, b: string): boolean {
  const left = new Set(wordsOf(a))
  const right = new Set(wordsOf(b))
  const added = [...left, ...right].filter((word) => !left.has(word) || !right.has(word))
  const common = shared(left, right)
  return (
    common > 0 &&
    common === Math.min(left.size, right.size) &&
    !added.some((word) => /^(no|not|non|never|without|disable|\d+)$/.test(word))
  )
}

const YES = /^(enabled?|true|yes|on|always)$/i
const NO = /^(disabled?|false|no|off|never)$/i

/** The two values by which an enum says yes and no, if it has one of each. */
export function yesAndNo(field: Field): [yes: string, no: string] | undefined {
  const yes = enumOf(field).filter((value) => YES.test(value))
  const no = enumOf(field).filter((value) => NO.test(value))
  return yes.length === 1 && no.length === 1 ? [String(yes[0]), String(no[0])] : undefined
}
