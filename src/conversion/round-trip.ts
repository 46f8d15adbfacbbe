import { versionOf } from '../object/crd.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { findLosses, type Loss } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import type { Converter, ConvertOptions } from './converter.js'
import { Trail } from './trail.js'

interface Options extends ConvertOptions {
  /** Measures only what the steps lose, and not what the target's schema prunes. */
  keepsUnknown?: boolean
}

export interface RoundTrip {
  /** With no remainder, and pruned if the target's schema is known. */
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
  const { schemas, file } = options
  const trail = new Trail()
  const whole = converter.applySteps(object, to, { ...options, trail })
  const schema = schemas?.get(to)
  // Types are not checked: in a file, `${REPLICAS}` is text where an integer will be.
  const converted = schema && !options.keepsUnknown ? prune(whole, schema) : whole
  const quiet = file && { ask: (): void => undefined, implied: (): void => undefined }
  const returned = converter.applySteps(converted, from, { schemas, trail, file: quiet })
  return {
    converted,
    returned,
    losses: findLosses(object, returned, schemas?.get(from) ?? {}, converter.conversion.bookkeeping),
    trace: (path) => converter.tracePath(path, from, to, { schemas, trail }),
  }
}
