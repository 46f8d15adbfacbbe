import { schemasOf } from '../conversion/converter.js'
import { storageVersion, versionOf, type Crd } from '../object/crd.js'
import { formatPath } from '../object/path.js'
import type { LiveObject } from '../object/types.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { ownedOutside } from '../write/managed-fields.js'

/** The values of an object, read in the version that it is stored in, that only a webhook can bring into the storage version. */
export function pathsNeedingWebhook(crd: Crd, stored: LiveObject): string[] {
  const [schemas, version, to] = [schemasOf(crd), versionOf(stored.apiVersion), storageVersion(crd).name]
  if (version === to) return []
  const schema = schemas.get(version) ?? {}
  const pruned = findLosses(stored, prune(stored, schemas.get(to) ?? {}), schema).filter(
    ({ wasDefault }) => !wasDefault,
  )
  // Someone set these through another version, so the webhook keeps them elsewhere, as in an annotation.
  const hidden = (stored.metadata.managedFields ?? [])
    .filter(({ apiVersion }) => apiVersion !== stored.apiVersion)
    .flatMap((entry) => ownedOutside(entry, schema))
  return [...new Set([...pruned.map(({ path }) => path), ...hidden].map((path) => formatPath(path)))]
}
