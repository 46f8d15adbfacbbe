import { copy } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { entries, equal, isObject, own, type Json } from '../object/json.js'
import { anyItem, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { finding, type Finding } from '../report/finding.js'
import { applyDefaults } from '../schema/defaults.js'
import { findLosses, REMAINDER_ANNOTATION } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { validate } from '../schema/validate.js'
import type { Unchecked } from '../schema/verdict.js'
import type { Direction } from './direction.js'
import { isAtOrUnder, placeOf } from './place.js'

export interface Examination {
  findings: Finding[]
  /** The `stricter` paths that excused a refusal. */
  excused: Set<string>
  /** Of the target version. */
  unchecked: Unchecked[]
}

/** Puts one valid, defaulted object through every check. */
export function examine(object: KubeObject, direction: Direction): Examination {
  const examination: Examination = { findings: [], excused: new Set(), unchecked: [] }
  const { converter, schemas, from, to, target } = direction
  let doing = `converting to ${to}`
  try {
    // Each call gets a copy, so that a function that edits its input cannot alter what it is compared with.
    examination.findings.push(...checkFit(converter.applySteps(copy(object), to), direction))
    const converted = converter.convert(copy(object), to, { schemas })
    const stored = applyDefaults(prune(converted, target), target)
    checkValidity(stored, direction, examination)

    doing = `converting back to ${from}`
    const changes = checkRoundTrip(object, converter.convert(converted, from, { schemas }), direction)
    examination.findings.push(...changes)
    if (changes.length === 0)
      examination.findings.push(...checkDefaults(object, converter.convert(stored, from, { schemas }), direction))
  } catch (error) {
    examination.findings.push(finding('throws', { doing, reason: messageOf(error) }))
  }
  return examination
}

/** The remainder would save these values, but the target version's clients would never see them. */
function checkFit(result: KubeObject, { to, target }: Direction): Finding[] {
  const pruned = prune(result, target)
  const mistyped = validate(applyDefaults(pruned, target), target).errors.filter(({ keyword }) => keyword === 'type')
  return [
    ...differences(result, pruned, []).map(({ path, before }) =>
      finding('pruned', { version: to, isNull: before === null }, { path: placeOf(path, target) }),
    ),
    ...mistyped.map(({ path, message }) =>
      finding('wrong-type', { version: to, demand: message }, { path: placeOf(path, target) }),
    ),
  ]
}

function checkValidity(stored: KubeObject, { converter, to, target }: Direction, examination: Examination): void {
  const { errors, unchecked } = validate(stored, target)
  const misfits = new Set(examination.findings.map(({ path }) => path))
  examination.unchecked = unchecked
  for (const { path, message } of errors) {
    const place = placeOf(path, target)
    const excuse = converter.conversion.stricter?.find(
      (stricter) => isAtOrUnder(place, stricter.path) || isAtOrUnder(anyItem(path), stricter.path),
    )
    if (excuse) examination.excused.add(excuse.path)
    else if (!misfits.has(place))
      examination.findings.push(finding('invalid-result', { version: to, reason: message }, { path: place }))
  }
}

function checkRoundTrip(object: KubeObject, returned: KubeObject, { converter, to, source }: Direction): Finding[] {
  const ignored = [REMAINDER_ANNOTATION, ...(converter.conversion.bookkeeping ?? [])]
  const content = ({ metadata, ...rest }: KubeObject): Json => {
    const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !ignored.includes(key))
    return {
      ...rest,
      metadata: { ...metadata, labels: { ...metadata.labels }, annotations: Object.fromEntries(annotations) },
    }
  }
  return differences(content(object), content(returned), []).map(({ path, before, after }) =>
    finding('round-trip', { version: to, before, after }, { path: placeOf(path, source) }),
  )
}

function checkDefaults(object: KubeObject, returned: KubeObject, { converter, to, source }: Direction): Finding[] {
  return findLosses(object, applyDefaults(returned, source), source, converter.conversion.bookkeeping).map(({ path }) =>
    finding('defaults', { version: to }, { path: placeOf(path, source) }),
  )
}

/** Equal for the findings of different objects that have one cause, so it leaves out what may quote the object. */
export function causeOf({ code, path, facts, message }: Finding): string {
  return `${code} ${path} ${'reason' in facts ? message.replace(/"(?:[^"\\]|\\.)*"|-?\d+/g, '') : ''}`
}

interface Difference {
  path: Path
  before: Json | undefined
  after: Json | undefined
}

function differences(before: Json | undefined, after: Json | undefined, path: Path): Difference[] {
  if (equal(before, after)) return []
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, index) => differences(item, after[index], [...path, index]))
  if (!isObject(before) || !isObject(after)) return [{ path, before, after }]
  const keys = new Set([...entries(before), ...entries(after)].map(([key]) => key))
  return [...keys].flatMap((key) => differences(own(before, key), own(after, key), [...path, key]))
}
