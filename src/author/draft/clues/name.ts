import { typeOf, type Field } from '../field.js'
import type { Form } from '../form.js'
import { distanceOf, type Position } from '../position.js'
import { isCommonName, isRespelling, meaningful, meaningOf, nameWords, overlap, shared, squash } from '../words.js'
import { NONE, type Clue } from './clue.js'

export function nameClue(from: Field, to: Field, position: Position, form: Form | undefined): Clue {
  const { oldLine, newLine } = position
  const isSame = squash(from.name) === squash(to.name)
  if (isSamePhrase(position)) return [4, isSame ? 'the name is the same' : 'the names say the same']
  if (form?.carrier === 'split') return [distanceOf(position) === 0 ? 5 : 0, 'a reference names a group, not a version']
  // The old field has become an object, or the reverse, and only this field of the object has the value's type.
  const [single, object] = oldLine.length === 1 ? [oldLine, newLine] : [newLine, oldLine]
  const value = single[0]
  const outer = object[0]
  const inner = object[1]
  if (
    value &&
    inner &&
    object.length === 2 &&
    single.length === 1 &&
    value.name === outer?.name &&
    position.crossed === 0
  ) {
    const fitting = [...outer.children.values()].filter(
      (field) => field.collection === value.collection && typeOf(field) === typeOf(value),
    )
    if (fitting.length === 1 && fitting[0] === inner) return [4, `only ${inner.name} has the type of the value`]
  }
  if (isSame && !isCommonName(from.name)) return [nameWords(from).length > 1 ? 4 : 3.5, 'the name is the same']
  if (isRespelling(from.name, to.name) && !isSame) return [3, 'the name is spelt another way']
  const common: Clue = isSame ? [1.5, 'the name is the same'] : NONE
  const own = isCommonName(from.name) && isCommonName(to.name) ? 0 : likeness(meaningOf(from), meaningOf(to))
  const points = Math.max(own, Math.min(2, likeness(phraseOf(oldLine), phraseOf(newLine))))
  return points > common[0] ? [points, points >= 3 ? 'the names say the same' : 'the names are alike'] : common
}

function likeness(a: ReadonlySet<string>, b: ReadonlySet<string>): number {
  const common = shared(a, b)
  const ratio = overlap(a, b)
  if (ratio === 1) return common > 1 ? 3.5 : 3
  return common > 0 && common === Math.min(a.size, b.size) && ratio >= 0.5 ? 2 : ratio >= 0.5 ? 1 : 0
}

export const phraseOf = (line: readonly Field[]): Set<string> => meaningful(line.flatMap(nameWords))

/** `tlsSecretName` and `tls.secretRef.name`. */
export function isSamePhrase({ oldLine, newLine }: Position): boolean {
  return overlap(phraseOf(oldLine), phraseOf(newLine)) === 1
}

/** Fields that differ by a number are usually a series of one type, so all else about them is alike. */
export function numbersDiffer({ oldLine, newLine }: Position): boolean {
  const numbersIn = (line: Position['oldLine']): string => line.flatMap(({ name }) => name.match(/\d+/g) ?? []).join()
  const before = numbersIn(oldLine)
  const after = numbersIn(newLine)
  return before !== '' && after !== '' && before !== after
}

/** The word that says what kind of thing a field is: a `retryDelay` is a delay. */
export function headOf(field: Field): string | undefined {
  return [...meaningOf(field)].at(-1)
}
