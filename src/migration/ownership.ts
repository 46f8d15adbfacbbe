import { ApiError, hasStatus } from '../kube/errors.js'
import type { LiveObject } from '../object/types.js'
import { detour, hasChanged, isRefusal, lostPaths, type Scope } from './guard.js'
import { entriesPatch, moveEntries, wereErased } from './managed-fields.js'
import { send } from './route.js'

const ATTEMPTS = 8

/** Moves the `managedFields` entries that a rewrite left in an old version, and returns the object's new metadata. */
export async function moveOwnership(scope: Scope, start: LiveObject): Promise<LiveObject> {
  const { main } = scope.plan
  let object = start
  let hasMoved = false
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const moved = moveEntries(object, scope.plan)
    if (!moved) return object
    try {
      // The reply may show an entry that another client has added since we looked.
      object = await scope
        .at(main)
        .patch(object.metadata, entriesPatch(object, moved), { type: 'json', metadataOnly: true })
        .catch((error: unknown) => {
          if (!isRefusal(error) || isFailedTest(error)) throw error
          return throughAnotherVersion(scope, object, error)
        })
      hasMoved = true
    } catch (error) {
      if (!hasChanged(error) && !isFailedTest(error)) throw error
      object = await scope.at(main).get(object.metadata, { metadataOnly: true })
    }
  }
  // A client that still writes the old version adds its entry again, however often we move it.
  if (hasMoved) return object
  throw new ApiError(409, 'other clients keep changing them')
}

/** `/status` is no way out here: it ignores `managedFields`. */
async function throughAnotherVersion(scope: Scope, object: LiveObject, refusal: ApiError): Promise<LiveObject> {
  const { main, others } = scope.plan
  const current = await scope.at(main).get(object.metadata)
  for (const version of others) {
    const route = { version, entries: moveEntries(current, scope.plan) }
    try {
      if (lostPaths([await detour(scope, version, current)], false).length > 0) continue
      if (wereErased(current, await send(scope, route, current, true, true))) continue
      return await send(scope, route, current, false, true)
    } catch (error) {
      if (!isRefusal(error)) throw error
    }
  }
  throw refusal
}

/** A JSON patch whose `test` fails gets a 422 that, unlike a refusal, names no field and no webhook. */
function isFailedTest(error: unknown): boolean {
  return hasStatus(error, 422) && !error.status.details?.causes?.length && !error.message.includes('denied')
}
