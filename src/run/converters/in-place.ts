import { isHalfWritten } from '../../cluster/write/half-written.js'
import { convertInPlace } from '../../cluster/write/in-place.js'
import { failed, type Outcome } from '../../cluster/write/outcome.js'
import { write } from '../../cluster/write/write.js'
import { finding } from '../../core/findings/finding.js'
import { usesWebhook, versionOf, type Crd } from '../../core/object/crd.js'
import { setIn } from '../../core/object/edit.js'
import { equal } from '../../core/object/json.js'
import type { LiveObject } from '../../core/object/types.js'
import { recordOf } from '../../core/record/record.js'
import { declared, losesNothing, targetBridge } from '../bridge.js'
import { InPlaceConversion } from '../in-place/conversion.js'
import { isUnconverted, PackConversion, type ConversionContext, type Convert } from '../pack-conversion.js'
import { storedPages } from '../pause/stored.js'
import { checkConverted, packJudge } from '../proof/converted.js'
import { sourceVersions, unconvertedByApply, type Route } from '../route.js'
import { byPack, convertAccepted } from './by-pack.js'
import type { CrdConverter } from './converter.js'
import { insisting, storingRewriter } from './storing.js'

/**
 * A pack converts each object under the widened bridge, while the kind stays served. That is possible where the old schema
 * holds the pack's result, as when a field was deprecated beside its successor.
 */
export function inPlaceConverter(route: Route): CrdConverter {
  const { live, target } = route
  const convert = (context: ConversionContext, crd: Crd): Convert => {
    const shapes = new InPlaceConversion(context, { ...route, live: crd }, oldVersionOf(route))
    return (object, source) => shapes.convert(object, source)
  }
  return {
    ...byPack(route, convert),
    name: 'in-place',
    specs: { switch: (crd) => targetBridge(route, crd) },
    isLossless: losesNothing,

    findings: () => [finding('in-place', {}), ...unconvertedByApply({ ...route, live: declared(live) })],
    inspect(inspection) {
      const { client, route: now, signal } = inspection
      const shapes = new InPlaceConversion(inspection, now, oldVersionOf(route))
      const plain = new PackConversion(inspection, now)
      async function* pages(): AsyncGenerator<LiveObject[]> {
        for await (const { objects } of storedPages(client, now.live, { signal }))
          yield objects.map(({ object }) => shapes.inOwnShape(object))
      }
      const onPage = (views: LiveObject[]): Promise<void> | void =>
        inspection.onPage(views.map((view) => shapes.forBackup(view)))
      return checkConverted(
        { ...inspection, onPage },
        pages(),
        packJudge(inspection, (object) => shapes.convert(object)),
        // Under the bridge, each value goes by its writer.
        recordOf(now.live).converter === 'in-place' ? undefined : (object) => plain.convert(object),
      )
    },

    async rewriter(rewriting) {
      const { run, crd, phase } = rewriting
      const storing = await storingRewriter(rewriting)
      const { kind, kindFor, options } = storing
      const shapes = new InPlaceConversion(run, { ...route, live: crd }, oldVersionOf(route))
      const save = await run.ledger.saver(crd, true)

      async function convertOne(listed: LiveObject): Promise<Outcome> {
        const object = shapes.inOwnShape(listed)
        if (versionOf(object.apiVersion) === route.to || isHalfWritten(listed)) return storing.rewrite(listed)
        const conversion = shapes.convert(object)
        const result = await convertAccepted(rewriting, () => conversion, object)
        const values = 'state' in result ? [] : shapes.valuesFor(object, result.converted)
        // An old client would write the old field again beside its successor, and values go only in `apply`.
        const waits =
          phase !== 'apply' &&
          ('state' in result || result.losses.length > 0 || (phase === 'rewrite' && values.length > 0))
        // Its old entries stay, to show that it is unconverted.
        if (waits) return write(kindFor(listed), listed, {}, options)
        if ('state' in result) return { ...result, object: listed }
        if ((await conversion).isDoubtful && !run.consent.accepts('unknown-shape'))
          return failed(listed, finding('unchecked/mixed-shape', { to: route.to }))
        const { converted, acceptedLoss, droppedDefaults } = result
        const lost = { acceptedLoss, droppedDefaults }
        const managedFields = shapes.entriesOf(object)
        if (values.length === 0) return write(kindFor(listed), listed, { managedFields }, options)
        const change = { object: shapes.forBackup(object), after: converted }
        await save([change.object])
        await run.ledger.saveChange(crd, acceptedLoss.length > 0 ? 'given-up' : 'converted', change)
        const whole = setIn(converted, ['metadata', 'managedFields'], managedFields)
        const outcome = await convertInPlace(kind, listed, { values, converted: whole }, options)
        return outcome.state === 'written' ? { ...outcome, ...lost } : outcome
      }
      const isUnfinished = (object: LiveObject): boolean =>
        storing.isUnfinished?.(object) === true || isUnconverted(object, target)
      return {
        pages: () => storing.pages(true),
        reread: storing.reread,
        isUnfinished,
        rewrite: insisting(storing.reread, async (listed) => {
          const outcome = await convertOne(listed)
          // A client may have written the old shape again while the object was half written.
          return isHalfWritten(listed) && outcome.state === 'written' ? { ...outcome, state: 'conflict' } : outcome
        }),
      }
    },
  }
}

/** The version whose shape an unconverted object has. */
function oldVersionOf(route: Route): string {
  const { converter, from, to } = recordOf(route.live)
  const recorded = converter === 'in-place' ? (to === route.to ? from : to) : undefined
  return recorded ?? sourceVersions(route)[0] ?? route.to
}

/** Whether all these objects can be converted in place, from whichever old version they are stored in. */
export async function fitInPlace(
  context: ConversionContext,
  route: Route,
  objects: AsyncIterable<LiveObject> | Iterable<LiveObject>,
): Promise<boolean> {
  const { live } = route
  const conversions = sourceVersions(route).map((from) => new InPlaceConversion(context, route, from))
  // Without its webhook, the clients of one version would read objects that are stored in another unconverted.
  const needsWebhook = usesWebhook(live) && live.spec.versions.length > 1
  for await (const object of objects) {
    if (needsWebhook) return false
    const results = await Promise.all(conversions.map((each) => each.asIfStored(object).catch(() => undefined)))
    if (results.some((result) => !result || !equal(result, results[0]))) return false
  }
  return true
}
