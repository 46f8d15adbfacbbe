import { availableParallelism } from 'node:os'
import { dirname } from 'node:path'
import pMap from 'p-map'
import { setIn } from '../../core/object/edit.js'
import { groupBy } from '../../core/object/groups.js'
import { entries, isObject, type Json } from '../../core/object/json.js'
import { formatPath, parsePath } from '../../core/object/path.js'
import { formatRef, type KubeObject } from '../../core/object/types.js'
import { finding } from '../../core/findings/finding.js'
import type { Context } from '../context.js'
import { decodeFile, encode } from '../files.js'
import { convertInside } from '../nested.js'
import { convertObjects, objectAt, objectSites } from '../objects.js'
import { documentsOf, holdBack, holdBackDependents, resultFor, type FileResult } from '../result.js'
import { Site } from '../site.js'
import { offlineBuilder } from './build.js'
import { whyNoBuilder } from './builder.js'
import { withBases, type Overlay, type Tree } from './tree.js'
import { firstDifference } from './try-patch.js'

/**
 * Builds each overlay that has a converted file, before and after. If the results differ by more than the conversion, all
 * its converted files are held back, and the overlays that share one of them are built again.
 */
export async function compareBuilds(
  overlays: readonly Overlay[],
  tree: Tree,
  context: Context,
  signal?: AbortSignal,
): Promise<void> {
  // The content of a generated ConfigMap gives it its name, so such a file goes into both builds as it was.
  const changesOf = (overlay: Overlay): Map<string, FileResult> =>
    new Map(
      withBases(overlay)
        .flatMap(({ named }) => named.filter(({ role }) => role !== 'data'))
        .flatMap(({ real }) => {
          const file = tree.files.get(real)
          return file?.status === 'converted' ? [[real, file]] : []
        }),
    )
  const changed = overlays.filter((overlay) => !overlay.isComponent && changesOf(overlay).size > 0)
  const build = changed.length > 0 ? await offlineBuilder(signal) : undefined
  const unbuilt = new Map<Overlay, string>()
  /** How many changed files each overlay had when it was last built. */
  const built = new Map<Overlay, number>()

  async function compare(overlay: Overlay): Promise<{ overlay: Overlay; difference: string }[]> {
    const changes = changesOf(overlay)
    built.set(overlay, changes.size)
    const obstacle = withBases(overlay).find(({ unbuildable }) => unbuildable)?.unbuildable
    const objectsWith = async (contents: Map<string, Buffer>): Promise<KubeObject[] | undefined> => {
      const text = build && !obstacle ? await build(overlay, contents) : undefined
      return text === undefined ? undefined : comparable(text, context)
    }
    const before = await objectsWith(new Map())
    if (!before) {
      unbuilt.set(overlay, obstacle ?? (build ? 'it does not build as it is' : whyNoBuilder()))
      return []
    }
    const after = await objectsWith(
      new Map([...changes].map(([real, { source, text }]) => [real, encode({ ...source, text })])),
    )
    const difference = after ? differenceOf(before, after) : 'would no longer build'
    return difference ? [{ overlay, difference }] : []
  }

  for (let due = changed; due.length > 0;) {
    const differing = (await pMap(due, compare, { concurrency: Math.min(8, availableParallelism()) })).flat()
    // A base that differs explains its overlays, whose other files may be fine.
    const causes = differing.filter(
      ({ overlay }) =>
        !differing.some((other) => other.overlay !== overlay && withBases(overlay).includes(other.overlay)),
    )
    for (const { overlay, difference } of causes) {
      const facts = { overlay: dirname(overlay.file.source.file), difference }
      for (const file of changesOf(overlay).values())
        holdBack(file, finding('build', facts, { line: file.objects[0]?.line ?? file.references[0] }))
    }
    holdBackDependents([...tree.files.values()])
    due = changed.filter(
      (overlay) => !unbuilt.has(overlay) && ![0, built.get(overlay)].includes(changesOf(overlay).size),
    )
  }
  for (const [overlay, reason] of unbuilt) {
    const [first] = changesOf(overlay).values()
    const facts = { overlay: dirname(overlay.file.source.file), reason }
    if (first) (overlay.file.isOutside ? first : overlay.file).findings.push(finding('unbuilt', facts))
  }
}

/** A build's objects, all converted, so that it does not matter which of them the files have converted. */
function comparable(text: string, context: Context): KubeObject[] | undefined {
  const file = resultFor(decodeFile('build', Buffer.from(text)))
  const sites = documentsOf(file).flatMap((document) => objectSites(Site.of(document, file)))
  if (file.fault) return undefined
  const alone = { ...context, objectsNamed: () => [], convertPatch: () => undefined }
  for (const site of sites) convertInside(site, alone)
  convertObjects(sites, alone)
  // A value that one object hands to another may come from a file that this build does not have.
  const handedOver = context.routes.converters.flatMap(({ conversion }) => conversion.handOver?.to ?? [])
  return sites.map((site) =>
    handedOver
      .filter(({ kind }) => kind === site.type?.kind)
      .reduce(
        (object, { path }) => setIn(object, parsePath(path), undefined),
        countingPatches(objectAt(site)) as KubeObject,
      ),
  )
}

/** The patches inside an object were converted for the objects that they select, which a build need not have. */
function countingPatches(value: Json): Json {
  if (Array.isArray(value)) return value.map(countingPatches)
  if (!isObject(value)) return value
  const isPatches = (key: string): boolean => /^patches(Json6902|StrategicMerge)?$/.test(key)
  return Object.fromEntries(
    entries(value).map(([key, child]) => [
      key,
      isPatches(key) && Array.isArray(child) ? child.length : countingPatches(child),
    ]),
  )
}

/** It names paths, and never values. */
function differenceOf(before: KubeObject[], after: KubeObject[]): string | undefined {
  const nameOf = ({ kind, metadata }: KubeObject): string => `${kind} ${formatRef({ name: '', ...metadata })}`
  const byName = (objects: KubeObject[]): Map<string, KubeObject[]> =>
    groupBy(
      objects.toSorted((a, b) => a.apiVersion.localeCompare(b.apiVersion)),
      nameOf,
    )
  const old = byName(before)
  const now = byName(after)
  for (const name of new Set([...old.keys(), ...now.keys()])) {
    const path = firstDifference(old.get(name), now.get(name))
    if (path?.length === 0)
      return `would ${(old.get(name)?.length ?? 0) > (now.get(name)?.length ?? 0) ? 'lose' : 'gain'} the ${name}`
    if (path) return `would give the ${name} another ${formatPath(path.slice(1))}`
  }
  return undefined
}
