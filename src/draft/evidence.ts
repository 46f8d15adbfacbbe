import { equal } from '../object/json.js'
import { enumOf } from './enums.js'
import { descendants, lineOf, perField, typeOf, type Field } from './field.js'
import { formOf, type Form } from './form.js'
import { isDeprecated, namedBy, predecessorsOf, successorsOf } from './successor.js'
import {
  descriptionWords,
  isCommonName,
  isRespelling,
  meaningful,
  meaningOf,
  nameWords,
  openingWords,
  overlap,
  shared,
  squash,
  wordsOf,
} from './words.js'

/** A score from which a move is proposed, if no rival comes within `MARGIN` of it. */
export const CERTAIN = 4
export const MARGIN = 1
/** A score from which a pair is worth a question. */
export const POSSIBLE = 1.5

/** A new field that may be the successor of an old one. */
export interface Candidate {
  from: Field
  to: Field
  form: Form | undefined
  score: number
  /** How many objects the value would leave and enter. */
  distance: number
  reasons: string[]
}

/** Where two fields lie, seen from the nearest ancestors that are known to be the same object. */
export interface Position {
  /** From that ancestor down to each field. */
  oldLine: Field[]
  newLine: Field[]
  /** How many objects on those two ways both versions have. A move seldom crosses one. */
  crossed: number
  /** The old version has the new field too. */
  isExisting: boolean
  /** Other fields of the same old parent have namesakes in the same new parent. */
  hasCompany: boolean
  /** Nothing else leaves that ancestor, and nothing else arrives: no field at all, or none of this type. */
  onlyChange: 'field' | 'type' | undefined
}

type Clue = [points: number, reason?: string]

const NONE: Clue = [0]

/** Weighs what speaks for and against one field being the other's successor. */
export function weigh(from: Field, to: Field, position: Position): Candidate {
  const form = formOf(from, to)
  const clues = position.isExisting ? existingClues(from, to, position) : newClues(from, to, position, form)
  clues.unshift(statedClue(from, to, position))
  const score = clues.reduce((sum, [points]) => sum + points, 0) - (form ? 0 : 1)
  const reasons = clues.flatMap(([points, reason]) => (points > 0 && reason) || [])
  return { from, to, form, score, distance: distanceOf(position), reasons }
}

function newClues(from: Field, to: Field, position: Position, form: Form | undefined): Clue[] {
  const name = nameClue(from, to, position, form)
  const [description, shape] = [descriptionClue(from, to), shapeClue(from, to, form)]
  // Any two fields may come and go together, so that only adds to other evidence.
  const isLikely = description[0] >= 1 || shape[0] >= 1.5 || (name[0] >= 2 && headOf(from) === headOf(to))
  return [
    name,
    description,
    shape,
    name[0] < 2 && description[0] >= 1 ? mentionClue(from, to) : NONE,
    isLikely && description[0] >= 0 ? onlyChangeClue(position) : NONE,
    name[0] < 3 && position.crossed > 1 ? [-1] : NONE,
    // All items but the first would lose their effect.
    form?.carrier === 'unwrap' ? [-0.5] : NONE,
    valuesClue(from, to),
    placeClue(position),
    parentsClue(from, position),
    position.hasCompany ? [position.crossed === 0 ? 1.5 : 1, 'its neighbours move there too'] : NONE,
    // Only a name can vouch for a change of type, since most text could be a number.
    name[0] < 2 && typeOf(from) !== typeOf(to) ? [-1] : NONE,
  ]
}

/** A field that leaves one object for another, whose name is not alike, may only be part of a type that both use. */
function parentsClue(from: Field, { oldLine, newLine }: Position): Clue {
  const [before, after] = [oldLine.at(-2), newLine.at(-2)]
  if (!before || !after || shared(phraseOf(oldLine.slice(0, -1)), phraseOf(newLine.slice(0, -1))) > 0) return NONE
  if (shapeOf(before) !== shapeOf(after)) return isCommonName(from.name) ? [-1] : NONE
  return hasTwin(before) || hasTwin(after) || isCommonName(from.name) ? [-3] : NONE
}

/** The word that says what kind of thing a field is: a `retryDelay` is a delay. */
function headOf(field: Field): string | undefined {
  return [...meaningOf(field)].at(-1)
}

function onlyChangeClue({ onlyChange }: Position): Clue {
  if (onlyChange === 'field') return [1.5, 'nothing else changes there']
  return onlyChange ? [0.5, 'no other field of its type changes there'] : NONE
}

function mentionClue(from: Field, to: Field): Clue {
  const mentions = (field: Field, other: Field): boolean =>
    !isCommonName(other.name) && shared(meaningOf(other), openingWords(field)) === meaningOf(other).size
  return mentions(from, to) || mentions(to, from) ? [1, "one's description has the other's name"] : NONE
}

/**
 * Two fields of one version that look alike are usually two uses of one type, so a likeness of descriptions or shapes
 * proves nothing here.
 */
function existingClues(from: Field, to: Field, position: Position): Clue[] {
  const [name, description] = [nameClue(from, to, position, undefined), descriptionClue(from, to)]
  const fits =
    shared(childNames(from), childNames(to)) >= 0.8 * from.children.size && (to.collection || !from.collection)
  const against: Clue = [Math.min(0, description[0]) - (fits ? 0 : 1)]
  const distance = distanceOf(position)
  if (distance <= 1 && isSamePhrase(position)) return [[CERTAIN, 'the names say the same'], against]
  if (distance === 0 && isRespelling(from.name, to.name)) return [[CERTAIN, name[1]], against]
  if (distance === 0 && isSpecialCase(from, to)) return [[CERTAIN, 'the new field describes it as one of its cases']]
  if (name[0] < 2 || !formOf(from, to) || distance > (name[0] < 3 ? 0 : 2)) return []
  const reason = squash(from.name) === squash(to.name) ? namesakeReason(from, position) : undefined
  return [reason ? [CERTAIN, `the name is the same, and ${reason}`] : [POSSIBLE + 1, name[1]], against]
}

/** Why a namesake that the old version already has is more than a coincidence. */
function namesakeReason(from: Field, { newLine, hasCompany, ...position }: Position): string | undefined {
  if (isDeprecated(from)) return successorsOf(from).length === 0 ? 'the old field is deprecated' : undefined
  const [parent] = newLine
  if (!parent || position.oldLine.length > 1 || newLine.length !== 2) return undefined
  if (shared(meaningOf(from), meaningOf(parent)) === meaningOf(from).size) return 'its new parent is named after it'
  return hasCompany && nameWords(from).length > 1 ? 'its neighbours move there too' : undefined
}

/** `rulesByHost` beside the list `rules`, whose descriptions speak of "by host". */
function isSpecialCase(from: Field, to: Field): boolean {
  if (from.collection !== 'list' || to.collection !== 'list' || !squash(from.name).startsWith(squash(to.name)))
    return false
  const rest = wordsOf(from.name.slice(to.name.length)).join(' ')
  const texts = [to, ...to.children.values()].map(({ description }) => ` ${wordsOf(description).join(' ')} `)
  return rest.includes(' ') && texts.some((text) => text.includes(` ${rest} `))
}

function distanceOf({ oldLine, newLine }: Position): number {
  return oldLine.length + newLine.length - 2
}

function statedClue(from: Field, to: Field, position: Position): Clue {
  const points = (length: number): number => (length > 1 ? 8 : ([7, 6, 4.5][distanceOf(position)] ?? 3))
  const [forwards, backwards] = [namedBy(successorsOf(from), to), namedBy(predecessorsOf(to), from)]
  if (forwards > 0) return [points(forwards), 'its description names the new field as its successor']
  if (backwards > 0) return [points(backwards), 'the description of the new field says that it replaces this one']
  const isInside = position.newLine.slice(0, -1).some((parent) => namedBy(successorsOf(from), parent) > 0)
  return isInside ? [1.5, "its description names the new field's parent as its successor"] : NONE
}

const phraseOf = (line: readonly Field[]): Set<string> => meaningful(line.flatMap(nameWords))

/** `tlsSecretName` and `tls.secretRef.name`. */
function isSamePhrase({ oldLine, newLine }: Position): boolean {
  return overlap(phraseOf(oldLine), phraseOf(newLine)) === 1
}

function nameClue(from: Field, to: Field, position: Position, form: Form | undefined): Clue {
  const { oldLine, newLine } = position
  const isSame = squash(from.name) === squash(to.name)
  if (isSamePhrase(position)) return [4, isSame ? 'the name is the same' : 'the names say the same']
  if (form?.carrier === 'split') return [distanceOf(position) === 0 ? 5 : 0, 'a reference names a group, not a version']
  // The old field has become an object, or the reverse, and only this field of the object has the value's type.
  const [single, object] = oldLine.length === 1 ? [oldLine, newLine] : [newLine, oldLine]
  const [value, outer, inner] = [single[0], object[0], object[1]]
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
  return points > common[0] ? [points, 'the names are alike'] : common
}

function likeness(a: ReadonlySet<string>, b: ReadonlySet<string>): number {
  const [common, ratio] = [shared(a, b), overlap(a, b)]
  if (ratio === 1) return common > 1 ? 3.5 : 3
  return common > 0 && common === Math.min(a.size, b.size) && ratio >= 0.5 ? 2 : ratio >= 0.5 ? 1 : 0
}

/** The only field of a reference is described by the reference. */
function described(field: Field): Field {
  const { parent } = field
  return parent?.children.size === 1 && isCommonName(field.name) && parent.depth > 1 ? parent : field
}

function descriptionClue(from: Field, to: Field): Clue {
  const pairs: [Field, Field][] = [[from, to]]
  if (!from.children.size && !to.children.size) pairs.push([described(from), described(to)])
  return pairs.map((pair) => compareDescriptions(...pair)).reduce((a, b) => (b[0] > a[0] ? b : a))
}

function compareDescriptions(from: Field, to: Field): Clue {
  const [before, after] = [descriptionWords(from), descriptionWords(to)]
  const fewest = Math.min(before.size, after.size)
  const opening =
    Math.min(openingWords(from).size, openingWords(to).size) >= 3 ? overlap(openingWords(from), openingWords(to)) : 0
  const ratio = Math.max(overlap(before, after), 0.9 * opening)
  if (fewest < 2) return NONE
  if (ratio < 0.1) return [fewest >= 4 ? -1 : -0.5]
  const contained = fewest >= 4 ? shared(before, after) / fewest : 0
  const points = ratio >= 0.85 ? 3 : ratio >= 0.6 || contained >= 0.85 ? 2 : ratio >= 0.35 ? 1 : 0
  // "The lowest count" and "the highest count" are alike, and differ just where the names do.
  const isContrast = hasOwnWord(from, to) && hasOwnWord(to, from)
  if (isContrast) return NONE
  const most = from.name === to.name ? (isCommonName(from.name) ? 1.5 : 3) : describeOneType(from, to) ? 0.5 : 3
  return [Math.min(points, most), ratio === 1 ? 'the description is the same' : 'the descriptions are alike']
}

/** For each description in a schema, the names of the fields that have it. */
const namesByDescription = perField((root) => {
  const names = new Map<string, Set<string>>()
  for (const { name, description } of descendants(root, true))
    names.set(description, (names.get(description) ?? new Set<string>()).add(name))
  return names
})

/** A description is that of a type if fields of several names share it, or if it begins with a name that is neither field's. */
function describeOneType(from: Field, to: Field): boolean {
  const isShared = (field: Field): boolean =>
    (namesByDescription(lineOf(field)[0]?.parent ?? field).get(field.description)?.size ?? 0) > 1
  const [subject] = /^[A-Z]\w*[a-z][A-Z]\w*/.exec(from.description) ?? []
  const isOwn = (field: Field): boolean => shared(meaningful(wordsOf(subject ?? '')), meaningOf(field)) > 0
  return (
    isShared(from) ||
    isShared(to) ||
    (subject !== undefined && to.description.startsWith(subject) && !isOwn(from) && !isOwn(to))
  )
}

/** Whether a word of the field's name is in its description, and in neither the other's name nor its description. */
function hasOwnWord(field: Field, other: Field): boolean {
  return nameWords(field).some(
    (word) =>
      descriptionWords(field).has(word) && !descriptionWords(other).has(word) && !nameWords(other).includes(word),
  )
}

const childNames = perField(({ children }) => new Set([...children.keys()].map(squash)))

const childWords = perField(({ children }) => new Set([...children.values()].flatMap((it) => [...meaningOf(it)])))

const shapeOf = perField((field) => [...childNames(field)].sort().join())

/** How many of an object's fields have each shape. */
const shapeCounts = perField(({ children }) => {
  const counts = new Map<string, number>()
  for (const child of children.values()) counts.set(shapeOf(child), (counts.get(shapeOf(child)) ?? 0) + 1)
  return counts
})

/** An object with a twin beside it is one use of a type among several. */
function hasTwin(field: Field): boolean {
  return field.parent !== undefined && shapeCounts(field.parent).get(shapeOf(field)) !== 1
}

function shapeClue(from: Field, to: Field, form: Form | undefined): Clue {
  if (from.children.size === 0 || to.children.size === 0 || form?.isWhole) return NONE
  const [before, after] = [childNames(from), childNames(to)]
  const common = [...before].filter((name) => after.has(name))
  if (common.length === 0) return [shared(childWords(from), childWords(to)) > 0 ? -1 : -2]
  const telling = common.filter((name) => !isCommonName(name)).length + (sizeOf(from) > 2 * before.size ? 1 : 0)
  const ratio = Math.max(overlap(before, after), (0.8 * common.length) / Math.min(before.size, after.size))
  const most = Math.min(
    telling >= 2 ? 3 : telling === 1 && common.length > 1 ? 2 : 1,
    hasTwin(from) || hasTwin(to) ? 1.5 : 3,
  )
  const points = ratio >= 0.8 ? most : ratio >= 0.5 ? most / 2 : -1
  return [points, overlap(before, after) === 1 ? 'it has the same fields' : `it shares ${common.length} of its fields`]
}

const sizeOf = perField((field) => [...descendants(field, true)].length)

const valuesOf = perField((field) => new Set(enumOf(field).map(squash)))

function valuesClue(from: Field, to: Field): Clue {
  const [before, after] = [valuesOf(from), valuesOf(to)]
  if (before.size > 0 && after.size > 0) {
    const ratio = overlap(before, after)
    const isSwitch = [...before].every((value) => /^(enabled|disabled|true|false|)$/.test(value))
    return ratio >= 0.6 ? [isSwitch ? 0.5 : 2.5, 'the enum has the same values'] : [ratio === 0 ? -1.5 : 0]
  }
  const { default: fallback } = from.schema
  const isTelling = fallback !== undefined && typeof fallback !== 'boolean' && fallback !== '' && fallback !== 0
  return isTelling && equal(fallback, to.schema.default) ? [1, 'the default is the same'] : NONE
}

function placeClue(position: Position): Clue {
  const distance = distanceOf(position)
  if (distance === 0) return [1, 'the parent is the same']
  if (position.crossed === 0) return [distance <= 2 ? 0.5 : 0]
  return [position.crossed === 1 && distance === 1 ? 0.5 : position.crossed > 3 ? -0.5 : 0]
}

/** Whether a value would stay in `spec`, or in `status`. */
export function isSameSection(from: Field, to: Field): boolean {
  return (lineOf(from)[0]?.name === 'status') === (lineOf(to)[0]?.name === 'status')
}
