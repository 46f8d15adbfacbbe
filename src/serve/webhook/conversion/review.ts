import { MAX_DEPTH } from '../../../core/conversion/remainder/annotation.js'
import { nestsDeeperThan } from '../../../core/object/edit.js'
import { messageOf } from '../../../core/object/errors.js'
import { isObject, type Json, type JsonObject } from '../../../core/object/json.js'
import { formatRef, type KubeObject } from '../../../core/object/types.js'
import type { Route } from '../../runtime/http.js'
import { BadReview, reviewRoute } from '../review.js'

export type Convert = (object: KubeObject, apiVersion: string) => KubeObject | Promise<KubeObject>

/** Answers ConversionReviews, v1 and v1beta1. */
export function conversionRoute(convert: Convert, onFailure: (message: string) => void): Route {
  function convertAll(
    objects: KubeObject[],
    to: string,
    convertedObjects: KubeObject[],
  ): JsonObject | Promise<JsonObject> {
    for (let next; (next = objects[convertedObjects.length]);) {
      const object = next
      const fail = (error: unknown): JsonObject => {
        const message = `cannot convert ${object.kind} ${formatRef({ name: '', ...object.metadata })} to ${to}: ${messageOf(error)}`
        onFailure(message)
        return { result: { status: 'Failure', message } }
      }
      try {
        if (nestsDeeperThan(object, MAX_DEPTH)) throw new Error(`it is nested more than ${MAX_DEPTH} levels deep`)
        const converted = convert(object, to)
        if (converted instanceof Promise) {
          return converted.then((result) => {
            convertedObjects.push(result)
            return convertAll(objects, to, convertedObjects)
          }, fail)
        }
        convertedObjects.push(converted)
      } catch (error) {
        return fail(error)
      }
    }
    return { result: { status: 'Success' }, convertedObjects }
  }

  return reviewRoute('ConversionReview', 'apiextensions.k8s.io', ({ objects, desiredAPIVersion }) => {
    if (typeof desiredAPIVersion !== 'string') throw new BadReview('request.desiredAPIVersion is missing')
    if (!Array.isArray(objects) || !objects.every(isResource))
      throw new BadReview('request.objects must be a list of Kubernetes objects')
    return convertAll(objects, desiredAPIVersion, [])
  })
}

/** A fragment from server-side apply may have no metadata at all. It is given an empty one. */
function isResource(value: Json): value is KubeObject {
  if (!isObject(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') return false
  return isObject((value.metadata ??= {}))
}
