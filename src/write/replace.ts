import { ApiError } from '../kube/errors.js'
import { schemaOf, type CrdVersion } from '../object/crd.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import { finding } from '../report/finding.js'
import { findLosses } from '../schema/loss.js'
import { lostPaths } from './guard.js'
import type { Kind } from './kind.js'
import { moveEntries } from './managed-fields.js'
import { failed, hasChanged, outcomeOf, type Outcome } from './outcome.js'
import { send } from './route.js'

/**
 * Replaces an object with its converted form, which must carry the resourceVersion that was read. `kind.main` must be a
 * version that keeps every field and has no status subresource, so that one write takes the whole object.
 */
export async function replaceConverted(kind: Kind, object: LiveObject, converted: KubeObject): Promise<Outcome> {
  const { crd, main, storage } = kind
  const managedFields = moveEntries(object, kind) ?? object.metadata.managedFields
  const intended = { ...converted, apiVersion: object.apiVersion, metadata: { ...converted.metadata, managedFields } }
  try {
    const after = await kind.at(main).put(intended, { dryRun: true })
    const losses = findLosses(intended, after, schemaOf(crd, storage), kind.bookkeeping)
    const paths = lostPaths([{ view: object, losses }])
    if (paths.length > 0) return failed(object, finding('would-lose', { paths }))

    const stored = await kind.at(main).put(intended, { metadataOnly: true })
    if (!managedFields) return { state: 'written', object: stored }
    // That write made us the owner of every field that moved. If someone else has written since, their entries stand.
    const restore = (version: CrdVersion): Promise<LiveObject> =>
      send(kind, { version, managedFields }, stored, { metadataOnly: true })
    const restored = await restore(storage)
      .catch((error: unknown) => (error instanceof ApiError ? restore(main) : Promise.reject(error as Error)))
      .catch((error: unknown) => (hasChanged(error) ? stored : Promise.reject(error as Error)))
    return { state: 'written', object: restored }
  } catch (error) {
    return outcomeOf(error, kind, object)
  }
}
