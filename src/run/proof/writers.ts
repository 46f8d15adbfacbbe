import { finding, type Finding } from '../../core/findings/finding.js'
import { servedVersions, versionOf } from '../../core/object/crd.js'
import { leavesOf, setIn } from '../../core/object/edit.js'
import { ownership } from '../../core/object/ownership.js'
import { anyItem, startsWith, type Path } from '../../core/object/path.js'
import type { LiveObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import type { Stored } from '../../core/conversion/for-storage.js'
import { isEnvelope } from '../../core/schema/walk.js'
import { isUntracked } from '../ledger/unexplained.js'
import { relabelled, type Convert } from '../pack-conversion.js'
import { storageSchema, type Route } from '../route.js'

/**
 * With no webhook, a value is stored as its client spelt it, whichever version the object is stored in. This finds each value
 * that may have been written through another version than the object's, where that changes what the pack makes of it.
 */
export async function* writtenElsewhere(route: Route, object: LiveObject, convert: Convert): AsyncGenerator<Finding> {
  const taken = versionOf(object.apiVersion)
  // The judge reports an object on which the pack fails.
  const from = (version: string, each: LiveObject): Promise<Stored | undefined> =>
    convert(relabelled(each, version)).catch(() => undefined)
  const lacking = (one: Stored, other: Stored): Path[] =>
    findLosses(one.converted, other.converted, storageSchema(route)).flatMap(({ path, wasDefault, isMissing }) =>
      wasDefault && isMissing ? [] : [path],
    )

  for (const written of writersOf(route, object)) {
    if (written === taken || !route.pack?.versions.includes(written)) continue
    const asTaken = await from(taken, object)
    const asWritten = await from(written, object)
    if (!asTaken || !asWritten) continue
    // A value that is lost is reported as that.
    const isLoss = (path: Path): boolean => asTaken.losses.some((loss) => startsWith(path, loss.path))
    const differing = lacking(asWritten, asTaken).filter((path) => !isLoss(path))
    if (differing.length === 0) continue
    // The pack may move a value, so only leaving it out shows what has come of it.
    const given = pathsWrittenThrough(written, object)
    const asOthers = await from(
      written,
      given.reduceRight((rest, path) => setIn(rest, path, undefined), object),
    )
    const theirs = asOthers ? [...given, ...lacking(asWritten, asOthers)] : differing
    for (const path of differing)
      if (theirs.some((each) => startsWith(path, each) || startsWith(each, path)))
        yield finding('unknown-shape/other-writer', { taken, written }, { path: anyItem(path) })
  }
}

/** Writes through versions that differ can erase `managedFields`, and then any served version may have been used. */
function writersOf({ live }: Route, object: LiveObject): Set<string> {
  const served = servedVersions(live).map(({ name }) => name)
  const named = (object.metadata.managedFields ?? []).map(({ apiVersion = '' }) => versionOf(apiVersion))
  return new Set(isUntracked(object) && served.length > 1 ? [...named, ...served] : named)
}

/** A value that nobody owns, such as a default, counts as that version's if no client has used the object's own. */
function pathsWrittenThrough(version: string, object: LiveObject): Path[] {
  const entries = isUntracked(object) ? [] : (object.metadata.managedFields ?? [])
  const hasOwnWriter = entries.some(({ apiVersion }) => apiVersion === object.apiVersion)
  function isTheirs(path: Path): boolean {
    const owners = entries.filter(({ fieldsV1 }) => ownership(fieldsV1, object, path))
    return owners.length === 0 ? !hasOwnWriter : owners.some(({ apiVersion = '' }) => versionOf(apiVersion) === version)
  }
  return leavesOf(object)
    .map(({ path }) => path)
    .filter((path) => !isEnvelope(String(path[0])) && isTheirs(path))
}
