import { copy } from '../object/edit.js'
import { messageOf } from '../object/errors.js'
import { entries, equal, isObject, own, stringifyJson, type Json } from '../object/json.js'
import { anyItem, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { applyDefaults } from '../schema/defaults.js'
import { findLosses, REMAINDER_ANNOTATION } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { validate } from '../schema/validate.js'
import type { Unchecked } from '../schema/verdict.js'
import type { Direction } from './direction.js'
import { isAtOrUnder, placeOf } from './place.js'
import type { VerifyCheck } from './report.js'

export interface Finding {
  check: VerifyCheck
  path: string
  message: string
  /** Equal for the findings of different objects that have one cause. */
  cause: string
}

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
    const message = `${doing} throws: ${messageOf(error)}`
    examination.findings.push(finding('throws', '', message, withoutValues(message)))
  }
  return examination
}

/** The remainder would save these values, but the target version's clients would never see them. */
function checkFit(result: KubeObject, { to, target }: Direction): Finding[] {
  const pruned = prune(result, target)
  const mistyped = validate(applyDefaults(pruned, target), target).errors.filter(({ keyword }) => keyword === 'type')
  return [
    ...differences(result, pruned, []).map(({ path, before }) =>
      finding(
        'pruned',
        placeOf(path, target),
        before === null ? `${to} does not allow null here` : `${to} has no such field`,
      ),
    ),
    ...mistyped.map(({ path, message }) => finding('wrong-type', placeOf(path, target), `in ${to}, it ${message}`)),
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
      examination.findings.push(
        finding('invalid', place, `${to} refuses the result: ${message}`, withoutValues(message)),
      )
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
    finding('round-trip', placeOf(path, source), `${show(before)} comes back from ${to} as ${show(after)}`),
  )
}

function checkDefaults(object: KubeObject, returned: KubeObject, { converter, to, source }: Direction): Finding[] {
  return findLosses(object, applyDefaults(returned, source), source, converter.conversion.bookkeeping).map(({ path }) =>
    finding('defaults', placeOf(path, source), `the value is lost once the server has applied the defaults of ${to}`),
  )
}

function finding(check: VerifyCheck, path: string, message: string, detail = ''): Finding {
  return { check, path, message, cause: `${check} ${path} ${detail}` }
}

/** A message without the parts that are likely to quote the object. */
function withoutValues(message: string): string {
  return message.replace(/"(?:[^"\\]|\\.)*"|-?\d+/g, '')
}

function show(value: Json | undefined): string {
  return value === undefined ? 'no value' : stringifyJson(value)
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
