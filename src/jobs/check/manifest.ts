import { schemasOf } from '../../core/conversion/converter.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import {
  isServedBy,
  schemaOf,
  storageVersion,
  usesWebhook,
  versionOf,
  type CrdManifest,
  type CrdVersion,
} from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { isObject, type Json } from '../../core/object/json.js'
import { ANY_STEP, parsePathPattern, type Path, type PathPattern } from '../../core/object/path.js'
import type { KubeObject, LiveObject } from '../../core/object/types.js'
import { applyDefaults } from '../../core/schema/defaults.js'
import { prune } from '../../core/schema/prune.js'
import { type Manifest } from '../../files/read.js'
import type { CrdConverter } from '../../run/converters/converter.js'
import type { Prediction } from '../../run/proof/inspection.js'
import { versionsToRead } from '../../run/proof/predict.js'
import { storedFindings } from '../../run/proof/stored.js'

type FilePrediction = Prediction & { converter: CrdConverter }

/** Judges whole manifests as the live check would their objects. Without a prediction, the CRD is new. */
export function manifestJudge(
  target: CrdManifest,
  prediction?: FilePrediction,
): (manifest: KubeObject) => AsyncGenerator<Finding> {
  const judgeOld = prediction && oldManifestJudge(prediction)
  return async function* (manifest) {
    const name = versionOf(manifest.apiVersion)
    const version = prediction?.route.live.spec.versions.find((each) => each.name === name && each.served)
    if (version && judgeOld) yield* judgeOld(manifest, version)
    else if (!isServedBy(target, name)) yield finding('manifest-unknown', { version: name })
    else {
      // It is written for the new release already, so only that can refuse it.
      const versions = target.spec.versions.map((each) => ({ ...each, storage: each.name === name }))
      const route = { target: { ...target, spec: { ...target.spec, versions } }, to: name }
      const stored = prune(manifest, schemasOf(target).get(name) ?? {})
      yield* storedFindings(route, [], stored, {
        object: manifest as LiveObject,
        source: {},
        serverMinor: undefined,
        nextWrite: [],
      })
    }
  }
}

/** Gives the live check's predictions the views that a server would give of a manifest once it is applied. */
function oldManifestJudge(
  prediction: FilePrediction,
): (manifest: KubeObject, version: CrdVersion) => AsyncGenerator<Finding> {
  const { route, converter } = prediction
  const { live, target, to } = route
  const through = (object: KubeObject, version: CrdVersion): LiveObject => {
    const pruned = prune(object, schemaOf(live, version))
    return { ...pruned, apiVersion: `${live.spec.group}/${version.name}` } as LiveObject
  }
  const defaulted = (object: KubeObject, version: CrdVersion): LiveObject =>
    applyDefaults(through(object, version), schemaOf(live, version))
  return async function* (manifest, version) {
    if (!isServedBy(target, version.name)) yield finding('version-unserved', { from: version.name, to })
    const applied = defaulted(manifest, version)
    // Only the webhook could show it in another version.
    const [stored, views] = usesWebhook(live)
      ? [applied, [version]]
      : [
          defaulted(applied, storageVersion(live)),
          versionsToRead(route, { converts: converter.converts, isLive: false }),
        ]
    for (const [index, view] of views.entries())
      yield* converter.judge(prediction, view, index === 0)(through(stored, view))
  }
}

export function placeOf({ object, file, lineOf }: Manifest, { path }: Finding): Finding['subject'] {
  const { namespace, name = object.metadata.generateName ?? object.kind } = object.metadata
  // A pack's own check may give any text as its path.
  const pattern = path && /^[\w$-]+([.[].*)?$/.test(path) ? parsePathPattern(path) : []
  return { namespace, name, file, line: lineOf(deepestMatch(object, pattern)) }
}

/** The first place in a value that matches the most of a pattern. */
function deepestMatch(value: Json | undefined, [step, ...rest]: PathPattern): Path {
  const any = Array.isArray(value) ? [...value.keys()] : isObject(value) ? Object.keys(value) : []
  const keys = step === ANY_STEP ? any : any.filter((key) => key === step)
  const matches = keys.map((key) => [key, ...deepestMatch(getIn(value, [key]), rest)])
  return matches.reduce<Path>((best, each) => (each.length > best.length ? each : best), [])
}
