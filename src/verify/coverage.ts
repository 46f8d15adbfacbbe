import type { Schema } from '../object/crd.js'
import type { Path } from '../object/path.js'
import { literalsOf } from '../schema/generate.js'
import { fieldSchema, isEnvelope, keepsUnknown, mapValueSchema } from '../schema/walk.js'
import type { Direction } from './direction.js'

/**
 * The source version's fields that the steps neither drop nor put anywhere that the target version has.
 * Only running a function shows what it does, so a direction with one yields nothing here.
 */
export function findUncovered({ converter, from, to, source, target }: Direction): Path[] {
  if (converter.hasFunctions(from, to)) return []

  // Steps may take an object apart, so only leaves are traced. An object is named when all of its leaves would be.
  function search(schema: Schema, path: Path): Path[] {
    const children = childrenOf(schema).filter(([step]) => path.length > 0 || !isEnvelope(String(step)))
    const lacksCounterpart = (): boolean => {
      const traced = converter.tracePath(path, from, to)
      return traced !== undefined && !hasPlace(target, traced)
    }
    if (children.length === 0) return lacksCounterpart() ? [path] : []
    const found = children.map(([step, child]) => search(child, [...path, step]))
    const isWhole = found.every(([first]) => first?.length === path.length + 1)
    return isWhole && lacksCounterpart() ? [path] : found.flat()
  }
  return search(source, [])
}

/** The strings that only the target's rules mention for a field: what it refuses and the source accepts, most likely. */
export function newLiterals({ source, target }: Direction): string[] {
  const mentions = (schema: Schema, field: string): [string, string][] => [
    ...literalsOf(schema).map((literal): [string, string] => [`${field} ${literal}`, literal]),
    ...childrenOf(schema).flatMap(([step, child]) => mentions(child, String(step))),
  ]
  const known = new Map(mentions(source, ''))
  return [...new Set(mentions(target, '').flatMap(([mention, literal]) => (known.has(mention) ? [] : [literal])))]
}

function childrenOf(schema: Schema): [string | number, Schema][] {
  if (schema.items) return [[0, schema.items]]
  const values = mapValueSchema(schema)
  return values ? [['*', values]] : Object.entries(schema.properties ?? {})
}

function hasPlace(root: Schema, path: Path): boolean {
  if (isEnvelope(String(path[0]))) return true
  let schema = root
  for (const step of path) {
    const child = typeof step === 'number' ? schema.items : fieldSchema(schema, step)
    if (!child) return keepsUnknown(schema)
    schema = child
  }
  return true
}
