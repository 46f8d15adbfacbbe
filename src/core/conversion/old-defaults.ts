import { versionOf, type Schema } from '../object/crd.js'
import { setIn } from '../object/edit.js'
import { entries, equal, isEmpty, isObject, own, type Json } from '../object/json.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { applyDefaults, withoutDefaults } from '../schema/defaults.js'
import { prune } from '../schema/prune.js'
import { fieldSchema } from '../schema/walk.js'
import type { Route } from './successor.js'

/** One place in a converted manifest: as it is written, as a server would read it, and as the old manifest meant it. */
interface Readings {
  written: Json | undefined
  read: Json | undefined
  meant: Json
}

/** A converted manifest with the old version's defaults written in, wherever leaving a field out would now mean something else. */
export function withOldDefaults(
  manifest: KubeObject,
  converted: KubeObject,
  { converter, version, schemas }: Route,
): { after: KubeObject; paths: Path[] } {
  const source = schemas.get(versionOf(manifest.apiVersion))
  const target = schemas.get(version)
  const defaulted = source && target ? applyDefaults(manifest, source) : manifest
  if (!target || equal(defaulted, manifest)) return { after: converted, paths: [] }

  const file = { ask: (): void => undefined, implied: (): void => undefined }
  const whole = prune(converter.applySteps(defaulted, version, { schemas, file }), target)
  // The server ignores the status of a manifest.
  const meant = { ...applyDefaults(whole, target), metadata: undefined, status: undefined }
  const gaps = [...gapsIn({ written: converted, read: applyDefaults(converted, target), meant }, target, [])]
  return {
    after: gaps.reduce((object, { path, value }) => setIn(object, path, value), converted),
    paths: gaps.map(({ path }) => path),
  }
}

function* gapsIn(
  { written, read, meant }: Readings,
  schema: Schema | undefined,
  path: Path,
): Generator<{ path: Path; value: Json }> {
  if (equal(read, meant) || (isEmpty(read) && isEmpty(meant))) return
  if (written === undefined || written === null) yield { path, value: withoutDefaults(meant, schema) }
  else if (isObject(written) && isObject(read) && isObject(meant)) {
    for (const [key, child] of entries(meant)) {
      const readings = { written: own(written, key), read: own(read, key), meant: child }
      yield* gapsIn(readings, fieldSchema(schema, key), [...path, key])
    }
  } else if (Array.isArray(written) && Array.isArray(read) && Array.isArray(meant) && meant.length === written.length) {
    for (const [index, item] of meant.entries())
      yield* gapsIn({ written: written[index], read: read[index], meant: item }, schema?.items, [...path, index])
  }
}
