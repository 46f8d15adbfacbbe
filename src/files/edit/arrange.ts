import { isAlias } from 'yaml'
import { groupBy } from '../../core/object/groups.js'
import { equal, isObject, own, type Json } from '../../core/object/json.js'
import { mergedFields } from '../../core/yaml/parse.js'
import { faultAt } from '../../core/yaml/syntax.js'
import { firstOrigin, staysWithParent, targetOf, type Target } from './match.js'
import { endsOpen } from './outline.js'
import type { Slot } from './outline.js'
import type { Printer } from './printer.js'

/** An entry to write, or the old place of one that was moved or removed. */
export type Piece = { target: Target } | { vacated: Slot }

/**
 * A collection's contents in the order of writing. Each piece must be written before the next is asked for, since
 * whether a `<<` can stay depends on the anchors written so far.
 */
export function arrange(parent: Target, printer: Printer): Iterable<Piece> {
  return Array.isArray(parent.value) ? items(parent) : fields(parent, printer)
}

function* items(parent: Target): Generator<Piece> {
  const staying = new Set(parent.children.filter(staysWithParent).map(({ origin }) => origin))
  const vacated = (parent.origin?.children ?? []).filter((slot) => !staying.has(slot)).reverse()
  for (const target of parent.children) {
    const here = staying.has(target.origin) ? (target.origin?.start ?? 0) : 0
    for (let slot = vacated.at(-1); slot && slot.start < here; slot = vacated.at(-1)) {
      vacated.pop()
      yield { vacated: slot }
    }
    yield { target }
  }
  for (const slot of vacated.reverse()) yield { vacated: slot }
}

/** Fields keep the order of the text, whatever order the conversion gave them. */
function* fields(parent: Target, printer: Printer): Generator<Piece> {
  const slots = parent.origin?.children ?? []
  for (const [, second] of groupBy(slots, ({ key, isMerge }) => (isMerge ? undefined : key)).values())
    if (second) throw faultAt(second.syntax, second.start, 'a key is given twice; remove one')

  const staying = new Map(parent.children.filter(staysWithParent).map((target) => [target.origin, target]))
  const places = placeAddedFields(parent, staying, printer)
  const written = new Map<string | number, Json>()
  const merged = new Map<string | number, Json>()
  const addedFields = (place: Slot | 'first'): Piece[] =>
    (places.get(place) ?? [])
      .filter((target) => !equal(merged.get(target.key), target.value) || firstOrigin([target]))
      .map((target) => ({ target }))

  yield* addedFields('first')
  for (const slot of slots) {
    const target = slot.isMerge ? keptMerge(parent, slot, written, printer) : staying.get(slot)
    if (endsOpen(slot)) yield* addedFields(slot)
    yield target ? { target } : { vacated: slot }
    if (target && !slot.isMerge) written.set(target.key, target.value)
    else if (target) for (const [key, value] of mergedFields(target.value) ?? []) merged.set(key, value)
    if (!endsOpen(slot)) yield* addedFields(slot)
  }
}

/** For each slot, the new fields that follow it. */
function placeAddedFields(
  parent: Target,
  staying: Map<Slot | undefined, Target>,
  printer: Printer,
): Map<Slot | 'first', Target[]> {
  const slots = parent.origin?.children ?? []
  // A field overrides a `<<` in every reader only if it comes after it.
  const afterMerge = slots.some(({ isMerge }) => isMerge) ? slots.at(-1) : undefined
  // A wholly new field most often stands in for one that is gone, so it takes that place.
  const gaps = slots.filter((slot) => !printer.matching.isTaken(slot))
  let previous: Slot | 'first' = 'first'
  return groupBy(parent.children, (target) => {
    if (target.origin && staying.has(target.origin)) {
      previous = target.origin
      return undefined
    }
    let source = firstOrigin([target])
    while (source && source.parent !== parent.origin) source = source.parent
    previous = afterMerge ?? (parent.origin && source) ?? gaps.shift() ?? previous
    return previous
  })
}

/** A `<<` stays unless it would bring in a field that must go, or override one that is already written. */
function keptMerge(
  parent: Target,
  slot: Slot,
  written: Map<string | number, Json>,
  printer: Printer,
): Target | undefined {
  const value = isAlias(slot.node) ? printer.anchored(slot.node.source) : slot.value
  const intended = parent.value
  if (value === undefined || !isObject(intended)) return undefined
  const isWanted = ([key, field]: [string, Json]): boolean =>
    own(intended, key) !== undefined && (!written.has(key) || equal(written.get(key), field))
  if (!mergedFields(value)?.every(isWanted)) return undefined
  const target = { ...targetOf(value, slot.key, parent), origin: slot }
  for (const child of target.children) child.parent = target
  printer.matching.descend(target)
  return target
}
