import { groupOf, versionOf } from '../object/crd.js'
import { getIn } from '../object/edit.js'
import { addTo } from '../object/groups.js'
import { equal, stringifyJson, type Json } from '../object/json.js'
import { formatPath, parsePath, type Path } from '../object/path.js'
import type { KubeObject, TypeMeta } from '../object/types.js'
import type { Routes } from './routes.js'
import type { Route } from './successor.js'

export interface HandOvers {
  moves: { source: number; from: Path; target: number; to: Path; value: Json }[]
  questions: { source: number; path: Path; message: string }[]
}

interface Referrer {
  index: number
  from: Path
  to: Path
  value: Json | undefined
  /** It is already in the later version, so it uses whatever value the referenced object has. */
  isConverted: boolean
}

/** Whether objects of a type may give a value to another object, or take one, so that they are converted together. */
export function tradesValues({ apiVersion, kind }: TypeMeta, { converters }: Pick<Routes, 'converters'>): boolean {
  const isOwn = (type: { group: string; kind: string }): boolean =>
    type.kind === kind && type.group === groupOf(apiVersion)
  return converters.some(({ conversion }) => conversion.handOver && [conversion, conversion.handOver.to].some(isOwn))
}

/** Decides which fields can move from one manifest to another, as conversions declare with `handOver`. */
export function planHandOvers(
  objects: readonly KubeObject[],
  routes: readonly (Route | undefined)[],
  files: readonly string[],
): HandOvers {
  const result: HandOvers = { moves: [], questions: [] }
  if (!routes.some((route) => route?.converter.conversion.handOver)) return result
  const find = finder(objects, files)
  const referrers = new Map<number, Referrer[]>()
  objects.forEach((object, index) => {
    const handOver = routes[index]?.converter.conversion.handOver
    const toVersion = routes[index]?.version
    if (!handOver || handOver.version !== toVersion) return
    const from = parsePath(handOver.path)
    const to = parsePath(handOver.to.path)
    const isConverted = versionOf(object.apiVersion) === toVersion
    const value = isConverted ? undefined : getIn(object, from)
    const name = handOver.to.name(object) ?? ''
    const candidates = find(handOver.to.group, handOver.to.kind, name, index)
    // An ambiguous reference counts as a disagreement, so that no candidate is changed.
    for (const target of candidates.slice(0, 2)) {
      const referrer = { index, from, to, isConverted, value: candidates.length === 1 ? value : undefined }
      addTo(referrers, target, referrer)
    }
    const [target = -1] = candidates
    const canReceive = routes[target] !== undefined || versionOf(objects[target]?.apiVersion ?? '') === toVersion
    if (value !== undefined && (candidates.length !== 1 || !canReceive)) {
      const why =
        candidates.length > 1 ? 'several inputs have that name' : 'it is not among the manifests being converted'
      const message = `in ${toVersion} this belongs at ${handOver.to.path} of the ${handOver.to.kind} "${name}", but ${why}`
      result.questions.push({ source: index, path: from, message })
      if (!canReceive) referrers.delete(target)
    }
  })

  for (const [target, all] of referrers) {
    const { kind, metadata } = objects[target] as KubeObject
    for (const { index: source, from, to, value } of all) {
      const toVersion = routes[source]?.version
      if (value === undefined) continue
      const present = getIn(objects[target], to)
      const agreed =
        (present === undefined || equal(present, value)) &&
        all.every((other) => equal(other.isConverted ? present : other.value, value))
      const message = `in ${toVersion} this belongs at ${formatPath(to)} of the ${kind} "${metadata.name}", but its users do not agree on it. Give each setting its own ${kind}`
      if (agreed) result.moves.push({ source, from, target, to, value })
      else result.questions.push({ source, path: from, message })
    }
  }
  return result
}

/** Finds objects by name, nearest first: in the referrer's file, else in the closest parent folder that has any. */
function finder(
  objects: readonly KubeObject[],
  files: readonly string[],
): (group: string, kind: string, name: string, near: number) => number[] {
  const scopes = (index: number): string[] => {
    const parts = (files[index] ?? '').split(/[\\/]/)
    return [...parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join('/')), '']
  }
  const index = new Map<string, number[]>()
  objects.forEach(({ apiVersion, kind, metadata }, at) => {
    for (const scope of new Set(scopes(at))) {
      const key = stringifyJson([groupOf(apiVersion), kind, getIn(metadata, ['name']), scope])
      addTo(index, key, at)
    }
  })
  return (group, kind, name, near) =>
    scopes(near)
      .map((scope) => index.get(JSON.stringify([group, kind, name, scope])))
      .find(Boolean) ?? []
}
