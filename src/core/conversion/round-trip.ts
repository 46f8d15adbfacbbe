import { versionOf, type Schema } from '../object/crd.js'
import { startsWith, type Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { findLosses, type Loss } from '../schema/loss.js'
import type { Converter, ConvertOptions } from './converter.js'
import { Trail } from './trail.js'

interface Options extends Pick<ConvertOptions, 'schemas' | 'lookedUp' | 'file' | 'onStepError'> {
  /** Takes out what the target's schema cannot hold. Without it, only what the steps lose is measured. */
  narrow?: (object: KubeObject, schema: Schema) => KubeObject
}

export interface RoundTrip {
  /** With no remainder. */
  converted: KubeObject
  returned: KubeObject
  /** What `converted` does not hold, at its paths in the given object. */
  losses: Loss[]
  /** Where the value at a path of this very object went. */
  trace: (path: Path) => Path | undefined
}

/** Converts an object with no remainder, and converts the result back to see what it lacks. */
export function roundTrip(converter: Converter, object: KubeObject, to: string, options: Options): RoundTrip {
  const from = versionOf(object.apiVersion)
  const { schemas, lookedUp, file, onStepError, narrow } = options
  const trail = new Trail()
  const kept: Path[] = []
  const implied = (path: Path): void => void kept.push(path)
  const whole = converter.applySteps(object, to, { schemas, lookedUp, file, onStepError, trail, implied })
  const schema = schemas?.get(to)
  const converted = schema && narrow ? narrow(whole, schema) : whole
  const quiet = file && { ask: (): void => undefined, implied: (): void => undefined }
  const returned = converter.applySteps(converted, from, { schemas, trail, file: quiet })
  return {
    converted,
    returned,
    // What the object's own version had pruned into a remainder is part of it.
    losses: findLosses(
      converter.applySteps(object, from),
      returned,
      schemas?.get(from) ?? {},
      converter.conversion.bookkeeping,
    ).filter(({ path }) => !kept.some((prefix) => startsWith(path, prefix))),
    trace: (path) => converter.tracePath(path, from, to, { schemas, trail }),
  }
}
