import { hasStatus, type ApiError } from '../kube/errors.js'
import type { CrdVersion } from '../object/crd.js'
import type { LiveObject } from '../object/types.js'
import { hasChanged, isRefusal, lostPaths, type Scope } from './guard.js'
import { entriesPatch, moveEntries } from './managed-fields.js'
import { rehearse, send } from './route.js'

const ATTEMPTS = 8

export class NotMoved extends Error {}

/** Moves the `managedFields` entries that a rewrite left in an old version, and returns the object's new metadata. */
export async function moveOwnership(scope: Scope, start: LiveObject, wasDetoured: boolean): Promise<LiveObject> {
  const { main, others } = scope.plan
  let object = start
  let hasMoved = false
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const moved = moveEntries(object, scope.plan)
    if (!moved) return object
    try {
      // What made the rewrite take a detour applies to this write too.
      if (wasDetoured) return await rehearsed(scope, object, [main, ...others])
      // The reply may show an entry that another client has added since we looked.
      object = await scope
        .at(main)
        .patch(object.metadata, entriesPatch(object, moved), { type: 'json', metadataOnly: true })
        .catch((error: unknown) => {
          if (!isRefusal(error) || isFailedTest(error)) throw error
          return rehearsed(scope, object, others, error)
        })
      hasMoved = true
    } catch (error) {
      if (!hasChanged(error) && !isFailedTest(error)) throw error
      object = await scope.at(main).get(object.metadata, { metadataOnly: true })
    }
  }
  // A client that still writes the old version adds its entry again, however often we move it.
  if (hasMoved) return object
  throw new NotMoved('other clients keep changing them')
}

/** Through the first of these versions at which a dry run loses nothing. `/status` is no way out: it ignores `managedFields`. */
async function rehearsed(
  scope: Scope,
  object: LiveObject,
  versions: CrdVersion[],
  refusal?: ApiError,
): Promise<LiveObject> {
  const current = await scope.at(scope.plan.main).get(object.metadata)
  const entries = moveEntries(current, scope.plan)
  let reason = refusal?.message
  for (const version of versions) {
    const result = await rehearse(scope, { version, entries }, current)
    const lost = 'route' in result ? lostPaths(result.findings) : []
    if ('route' in result && lost.length === 0) return send(scope, result.route, current, false, true)
    reason ??= 'route' in result ? `the write would lose ${lost.join(', ')}` : result.message
  }
  throw new NotMoved(reason)
}

/** A JSON patch whose `test` fails gets a 422 that, unlike a refusal, names no field and no webhook. */
function isFailedTest(error: unknown): boolean {
  return hasStatus(error, 422) && !error.status.details?.causes?.length && !error.message.includes('denied')
}
