import { finding, type Finding } from '../../core/findings/finding.js'
import type { Schema } from '../../core/object/crd.js'
import { copy, getIn, leavesOf, setIn } from '../../core/object/edit.js'
import { equal, stringifyJson, type Json } from '../../core/object/json.js'
import type { KubeObject } from '../../core/object/types.js'
import { applyDefaults } from '../../core/schema/defaults.js'
import { prune } from '../../core/schema/prune.js'
import { validate } from '../../core/schema/validate.js'
import { schemaAt } from '../../core/schema/walk.js'
import { isSameToGo } from './differences.js'
import type { Direction } from './direction.js'
import { placeOf } from './place.js'

/**
 * A client reads the converted object, changes or removes one value, and writes it back. It must then read what it wrote.
 * That fails where a converter lets what it has put aside overwrite the edit.
 */
export function checkEdits(converted: KubeObject, direction: Direction): Finding[] {
  const { from, target } = direction
  const leaves = leavesOf({ ...converted, apiVersion: {}, kind: {}, metadata: {} })
    .filter(({ value }) => typeof value !== 'object')
    .map(({ path }) => path)
  // The same object gets the same edit, so that a failure can be shrunk.
  const path = leaves[stringifyJson(leaves).length % leaves.length]
  if (!path) return []
  const changed = another(getIn(converted, path), schemaAt(target, path))
  const values = typeof path.at(-1) === 'string' ? [changed, undefined] : [changed]
  return values.flatMap((value) => {
    const edited = applyDefaults(setIn(converted, path, value), target)
    if (equal(edited, converted) || validate(edited, target).errors.length > 0) return []
    const returned = afterStoring(edited, direction)
    const after = getIn(returned, path)
    const isUndone = returned && !isSameToGo(getIn(edited, path), after) && equal(after, getIn(converted, path))
    return isUndone
      ? [finding('edit', { version: from, before: getIn(edited, path), after }, { path: placeOf(path, target) })]
      : []
  })
}

/** Undefined if a conversion throws, which the other checks report. */
function afterStoring(
  edited: KubeObject,
  { converter, schemas, from, to, source, target }: Direction,
): KubeObject | undefined {
  try {
    // The stored version's defaults are left out, since it is no fault of a converter that one replaces a removed value.
    const stored = prune(converter.convert(copy(edited), from, { schemas }), source)
    return applyDefaults(converter.convert(stored, to, { schemas }), target)
  } catch {
    return undefined
  }
}

function another(value: Json | undefined, schema: Schema | undefined): Json | undefined {
  if (schema?.enum) return schema.enum.find((each) => each !== value) ?? value
  if (typeof value === 'boolean') return !value
  if (typeof value === 'number') return value + 1
  return typeof value === 'string' ? `${value}a` : value
}
