import { noneIsStoredIn } from '../../cluster/rewriting/probe.js'
import { ownedOutside } from '../../cluster/write/managed-fields.js'
import { schemasOf, type Converter } from '../../core/conversion/converter.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { Stopped } from '../../core/findings/stopped.js'
import {
  oldStoredVersions,
  schemaOf,
  servedVersions,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionOf,
  type CrdVersion,
} from '../../core/object/crd.js'
import { anyItem } from '../../core/object/path.js'
import { holdsEverything, shapeChanges } from '../../core/schema/compare.js'
import {
  declared,
  losesNothing,
  plainTarget,
  servingStored,
  targetBridge,
  widenedBridge,
  withoutWidening,
} from '../bridge.js'
import { PackConversion } from '../pack-conversion.js'
import type { Inspection } from '../proof/inspection.js'
import { checkViews, hiddenVersions } from '../proof/objects.js'
import { predictorFor, type Passage } from '../proof/predict.js'
import { writtenElsewhere } from '../proof/writers.js'
import { needsMigration, sourceVersions, storageSchema, type Route } from '../route.js'
import type { Run } from '../run.js'
import type { CrdConverter } from './converter.js'
import { storingRewriter } from './storing.js'

const PRUNED: Passage = { converts: false, isLive: false }

/** Nothing moves. The bridge holds the fields of every version, and what the target lacks goes only when that is applied. */
export function noConverter(route: Route): CrdConverter {
  const { live, to, webhookIsDead, isUnreadable } = route
  // The webhook that is about to go may be the only thing that can read the oldest objects, whatever `storedVersions` says.
  const rewritesFirst = usesWebhook(live) && !webhookIsDead && live.spec.versions.length > 1
  return {
    name: 'none',
    converts: false,
    rewritesFirst,
    specs: {
      prepare(crd) {
        if (usesWebhook(crd) && !isUnreadable) return servingStored(route, crd)
        const needsOpening = isUnreadable || hiddenVersions({ ...route, live: crd }).length > 0
        return needsOpening ? widenedBridge(route, crd, storageVersion(withoutWidening(crd))) : undefined
      },
      switch: (crd) => targetBridge(route, crd),
    },
    final: { spec: plainTarget(route) },
    isLossless: losesNothing,

    *findings(offeredPack) {
      const from = sourceVersions(route).join(' and ')
      if (from && webhookIsDead) yield finding('unpredictable/dead-webhook', { from, to })
      const storage = storageVersion(declared(live))
      const { removed, retyped } = shapeChanges(schemaOf(live, storage), storageSchema(route))
      if (storage.name !== to && removed.length + retyped.length > 0)
        yield finding('shapes-differ', { from: storage.name, to, removed, retyped, offeredPack })
    },
    keeping: (old, pack) => ({ findings: old.flatMap((version) => keptFindings(route, version, pack)) }),
    judge: (prediction, version, isFirst) => predictorFor(prediction, PRUNED, version, isFirst),
    inspect: (inspection) =>
      checkViews(inspection.route.webhookIsDead ? findingKeptValues(inspection) : findingOldValues(inspection), PRUNED),
    rewriter: storingRewriter,
    prove: (run, crd) =>
      webhookIsDead && usesWebhook(crd) ? requireNoneHidden(run, { ...route, live: crd }) : Promise.resolve(),
  }
}

/** Whether the clients of a version that is kept would still get their values back. */
function keptFindings(route: Route, version: CrdVersion, pack: Converter | undefined): Finding[] {
  const { live, target, to } = route
  const from = version.name
  const schema = schemasOf(target).get(from) ?? schemaOf(live, version)
  const moves = [from, to].every((each) => pack?.versions.includes(each)) && pack?.hasSteps(from, to)
  const { removed, retyped } = shapeChanges(schema, storageSchema(route))
  if (moves || !holdsEverything(schema, storageSchema(route)))
    return [finding('keep-old/untruthful', { from, to, paths: [...removed, ...retyped] })]
  return holdsEverything(storageSchema(route), schema) ? [] : [finding('keep-old/narrower', { from, to })]
}

/** A value that someone set through another version is kept by the webhook elsewhere, as in an annotation. */
function findingKeptValues(inspection: Inspection): Inspection {
  const { route, findings } = inspection
  const schemas = schemasOf(route.live)
  return {
    ...inspection,
    onPage(views) {
      for (const { apiVersion, metadata } of views.filter((view) => versionOf(view.apiVersion) !== route.to)) {
        const others = (metadata.managedFields ?? []).filter((entry) => entry.apiVersion !== apiVersion)
        for (const path of others.flatMap((entry) => ownedOutside(entry, schemas.get(versionOf(apiVersion)) ?? {})))
          findings.add(
            finding('loss/without-webhook', { crd: route.live.metadata.name }, { path: anyItem(path) }),
            metadata,
          )
      }
      return inspection.onPage(views)
    },
  }
}

/** Every object can be stored in the new version already, and still hold what an old client wrote. */
function findingOldValues(inspection: Inspection): Inspection {
  const { route, findings } = inspection
  if (
    !route.pack ||
    usesWebhook(route.live) ||
    sourceVersions(route).length > 0 ||
    servedVersions(route.live).length < 2
  )
    return inspection
  const conversion = new PackConversion(inspection, route)
  return {
    ...inspection,
    async onPage(views) {
      for (const view of views.filter(({ apiVersion }) => versionOf(apiVersion) === route.to))
        for await (const found of writtenElsewhere(route, view, (object) => conversion.convert(object)))
          findings.add(found, view.metadata)
      await inspection.onPage(views)
    },
  }
}

/** A dead webhook is about to be removed. An object that `storedVersions` does not admit to would then be relabelled. */
async function requireNoneHidden({ client, signal }: Run, route: Route): Promise<void> {
  const { live, to } = route
  const unlike = live.spec.versions.filter(
    (version) =>
      !storedVersions(live).includes(version.name) && !holdsEverything(schemaOf(live, version), storageSchema(route)),
  )
  const isMoot = unlike.length === 0 || oldStoredVersions(live).length > 0 || !needsMigration(route)
  if (isMoot || (await noneIsStoredIn(client, live, unlike, signal))) return
  const from = unlike.map(({ name }) => name).join(' and ')
  const { message, next } = finding('no-converter', { from, to, webhookIsDead: true })
  throw new Stopped(`${live.metadata.name}: ${message}`, [next])
}
