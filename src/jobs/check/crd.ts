import { type Advice } from '../../core/findings/command.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import {
  hasVersion,
  isServedBy,
  notEstablished,
  schemaOf,
  storageVersion,
  storedVersions,
} from '../../core/object/crd.js'
import { anyItem } from '../../core/object/path.js'
import { earlierLosses } from '../../core/record/lost-values.js'
import { oldWritersOf } from '../../core/record/old-writers.js'
import { heldAgainst } from '../../core/record/resume.js'
import { differences } from '../../core/schema/compare.js'
import { crdBytes, declared, MOST_CRD_BYTES } from '../../run/bridge.js'
import type { CrdConverter } from '../../run/converters/converter.js'
import { writerFindings } from '../../run/proof/stored.js'
import { misspeltSteps, needsMigration, removedVersions, storageSchema, type Route } from '../../run/route.js'
import { unconvertedFindings } from './served-versions.js'
import { entryFindings } from './version-entry.js'

/** What the two CRDs show, without looking at any object. */
export function* crdFindings(
  given: Route,
  converter: CrdConverter,
  offeredPack?: string,
  installOrder?: Advice,
): Generator<Finding> {
  const held = heldAgainst(given.live, 'upgrade')
  const own = [...converter.findings(offeredPack, installOrder)]
  if (held) yield held
  yield* own
  // The rest would be said of a CRD that is only half of a pause.
  if (own.some(({ code }) => code === 'busy')) return
  const route = { ...given, live: declared(given.live) }
  yield* declaredFindings(route)
  const unconverted = [...unconvertedFindings(route, converter.final.spec)]
  // Without a converter the upgrade is blocked, and nobody knows yet what would convert.
  yield* own.some(({ code }) => code === 'no-converter') ? unconverted.filter(({ handling }) => handling) : unconverted

  const specs = [converter.specs.prepare, converter.specs.switch].map((specFor) => specFor?.(given.live, ''))
  const bytes = Math.max(0, ...specs.map((spec) => (spec && needsMigration(given) ? crdBytes(given, spec) : 0)))
  if (bytes > MOST_CRD_BYTES) yield finding('too-large', { bytes })
}

function* declaredFindings(route: Route): Generator<Finding> {
  const { live, target, to } = route
  if (live.spec.scope !== target.spec.scope)
    yield finding('immutable', { what: 'scope', from: live.spec.scope, to: target.spec.scope })
  if (live.spec.names.kind !== target.spec.names.kind)
    yield finding('immutable', { what: 'kind', from: live.spec.names.kind, to: target.spec.names.kind })
  const reason = notEstablished(live)
  if (reason) yield finding('not-established', { reason })
  yield* entryFindings(route)
  yield* misspeltSteps(route)
  if (live.metadata.deletionTimestamp) yield finding('busy', { crd: live.metadata.name })
  const lost = earlierLosses(live)
  if (lost) yield lost
  for (const version of storedVersions(live))
    if (!hasVersion(target, version)) yield finding('stored-version-removed', { version })
  for (const { name, served } of live.spec.versions)
    if (served && !isServedBy(target, name))
      yield target.spec.versions.some((each) => each.served)
        ? finding('version-unserved', { from: name, to })
        : finding('version-unserved/all', {})
  for (const writer of oldWritersOf(live)) yield* writerFindings(route, writer)
  for (const version of removedVersions(route))
    if (!storedVersions(live).includes(version)) yield finding('unpredictable/stored-versions', { version })
  if (!hasVersion(live, to)) yield finding('way-back', { version: to })

  for (const { path, change, from, to: after } of differences(
    schemaOf(live, storageVersion(live)),
    storageSchema(route),
  )) {
    // An object's default only repeats its fields', or is too long to read.
    if (change === 'default' && after?.type !== 'object')
      yield finding('default-changed', { before: from?.default, after: after?.default }, { path: anyItem(path) })
  }
}
