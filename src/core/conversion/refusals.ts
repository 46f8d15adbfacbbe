import { versionOf, type Schema } from '../object/crd.js'
import { getIn } from '../object/edit.js'
import { stringifyJson } from '../object/json.js'
import { atPath, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { applyDefaults } from '../schema/defaults.js'
import { prune } from '../schema/prune.js'
import { validate } from '../schema/validate.js'
import type { ValidationError } from '../schema/verdict.js'
import { STAND_IN } from './stand-in.js'
import type { Route } from './successor.js'

/** Keywords about what an object or list holds. A patch, which is only a part of an object, need not meet them. */
const ABOUT_THE_WHOLE = ['required', 'minProperties', 'minItems', 'anyOf', 'oneOf', 'x-kubernetes-validations']

/** What the target's schema refuses in a converted manifest, at the paths of the manifest as it was. */
export function findRefusals(
  before: KubeObject,
  after: KubeObject,
  route: Route,
  isKnownPatch: boolean,
): { path: Path; message: string }[] {
  const { converter, version: to, schemas } = route
  const from = versionOf(before.apiVersion)
  const target = schemas.get(to)
  if (!target) return []
  const isPatch = isKnownPatch || lacksRequired(before, route)
  return errorsIn(after, target)
    .filter(({ keyword }) => !(isPatch && ABOUT_THE_WHOLE.includes(keyword)))
    .map(({ path, message }) => {
      const origin = converter.tracePath(path, to, from, { schemas }) ?? path
      return { path: origin, message: String(origin) === String(path) ? message : atPath({ path, message }) }
    })
}

/** Such a manifest is taken for a patch. */
export function lacksRequired(manifest: KubeObject, { schemas }: Route): boolean {
  const source = schemas.get(versionOf(manifest.apiVersion))
  return source !== undefined && errorsIn(manifest, source).some(({ keyword }) => keyword === 'required')
}

function errorsIn(manifest: KubeObject, schema: Schema): ValidationError[] {
  const object = applyDefaults(prune({ ...manifest, metadata: { ...manifest.metadata } }, schema), schema)
  return validate(object, schema).errors.filter(({ path, keyword }) => {
    // Tools fill in the name, and the server ignores the status of a new object.
    if (keyword === 'metadata' || path[0] === 'status') return false
    const value = getIn(object, path)
    const isJudged = typeof value === 'string' || keyword === 'x-kubernetes-validations'
    return !(isJudged && value !== undefined && STAND_IN.test(stringifyJson(value)))
  })
}
