import { finding, type Finding } from '../../core/findings/finding.js'
import { versionOf } from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { ownership } from '../../core/object/ownership.js'
import { anyItem, startsWith } from '../../core/object/path.js'
import type { LiveObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import { relabelled, type Convert } from '../pack-conversion.js'
import { storageSchema, type Route } from '../route.js'

/**
 * With no webhook, a value is stored as its client spelt it, whichever version the object is stored in. This finds each value
 * that was written through another version than the object's, where that changes what the pack makes of it.
 */
export async function* writtenElsewhere(route: Route, object: LiveObject, convert: Convert): AsyncGenerator<Finding> {
  const taken = versionOf(object.apiVersion)
  for (const { apiVersion = '', fieldsV1 } of object.metadata.managedFields ?? []) {
    const written = versionOf(apiVersion)
    if (written === taken || !route.pack?.versions.includes(written)) continue
    // The judge reports an object on which the pack fails, and one that is no such version has no such value.
    const [asTaken, asWritten] = await Promise.all(
      [taken, written].map((version) => convert(relabelled(object, version)).catch(() => undefined)),
    )
    if (!asTaken || !asWritten) continue
    for (const { path, isMissing } of findLosses(asWritten.converted, asTaken.converted, storageSchema(route))) {
      const isTheirs = getIn(object, path) !== undefined && ownership(fieldsV1, object, path)
      const isReported = asTaken.losses.some((loss) => startsWith(path, loss.path))
      if (!isMissing && isTheirs && !isReported)
        yield finding('unknown-shape/other-writer', { taken, written }, { path: anyItem(path) })
    }
  }
}
