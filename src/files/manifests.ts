import { entries, isObject, type Json } from '../core/object/json.js'
import type { Path } from '../core/object/path.js'
import type { KubeObject } from '../core/object/types.js'
import { isManifest, isOpaque, PATCH_LISTS, RECORDS } from './nested.js'
import { objectsIn, type Manifest } from './read.js'
import type { Repository } from './repository.js'
import { piecesOf } from './result.js'

/**
 * Each object that `convert` would take as a whole, those inside others too. A file that turns out to be unreadable has its
 * `fault` afterwards.
 */
export function* manifestsOf({ manifests }: Repository, isWanted?: (text: string) => boolean): Generator<Manifest> {
  for (const result of manifests) {
    const { file } = result.source
    for (const { syntax } of piecesOf(result, isWanted)) {
      for (const document of syntax.documents) {
        const objects = objectsIn(document, file)
        yield* objects
        const owners = objects.length > 0 ? objects : [{ at: [], written: document.value }]
        for (const { object, at } of owners.flatMap((owner) => nestedIn(owner.written, owner.at))) {
          const lineOf = (path: Path): number => document.lineOf([...at, ...path])
          yield { object, file, line: lineOf([]), lineOf }
        }
      }
    }
  }
}

/** The whole objects further inside a value, as in a chart's values. */
export function nestedIn(value: Json | undefined, path: Path = []): { object: KubeObject; at: Path }[] {
  if (typeof value !== 'object' || value === null || isOpaque(value)) return []
  const children = Array.isArray(value) ? [...value.entries()] : entries(value)
  return children.flatMap(([key, child]) => {
    if (typeof child !== 'object' || [...PATCH_LISTS, ...RECORDS, 'patch', 'status'].includes(String(key))) return []
    const at = [...path, key]
    const own = isManifest(child)
      ? [{ object: { ...child, metadata: isObject(child.metadata) ? child.metadata : {} }, at }]
      : []
    return [...own, ...nestedIn(child, at)]
  })
}
