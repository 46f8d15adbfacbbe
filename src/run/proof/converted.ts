import pMap from 'p-map'
import { excuseFor } from '../../author/verify/examine.js'
import { schemasOf } from '../../core/conversion/converter.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { reasonFor, sampleAt, withoutValues } from '../../core/findings/samples.js'
import { usesWebhook, versionOf, type Schema } from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { messageOf } from '../../core/object/errors.js'
import { anyItem } from '../../core/object/path.js'
import type { KubeObject, LiveObject } from '../../core/object/types.js'
import { applyDefaults } from '../../core/schema/defaults.js'
import type { Loss } from '../../core/schema/loss.js'
import { validate } from '../../core/schema/validate.js'
import { declared } from '../bridge.js'
import type { Convert } from '../pack-conversion.js'
import { withoutPause } from '../pause/specs.js'
import { storageSchema } from '../route.js'
import { checkNamespace, type Inspection, type Prediction } from './inspection.js'
import { nextWriteFindings } from './next-write.js'
import { gravestAtEachPath, managerFindings, storedFindings } from './stored.js'
import { writtenElsewhere } from './writers.js'

/** What a conversion with no webhook makes of an object. `converted` is absent if the pack fails on it. */
export type Judge = (object: LiveObject) => Promise<{ converted?: KubeObject; findings: Finding[] }>

export function packJudge({ route, packs, serverMinor, isProof, changes }: Prediction, convert: Convert): Judge {
  const { live, target, to, pack } = route
  const sources = schemasOf(declared(live))
  const schema = storageSchema(route)
  const checks = packs.checksOf(target)
  const ends = { live: declared(live), target, keepsWebhook: usesWebhook(target), isOnlyPruned: false, serverMinor }

  /** No schema stands between the pack and etcd, so a result that the new version refuses is the pack's fault. */
  function* faults(object: LiveObject, source: Schema, converted: KubeObject): Generator<Finding> {
    // Going back has to work for objects that only the newer version accepts.
    const hops = pack?.route(versionOf(object.apiVersion), to) ?? []
    if (!pack || hops.length === 0 || hops.some(({ isForward }) => !isForward)) return
    const known = validate(object, source, { serverMinor }).errors.map(({ message }) => message)
    for (const error of validate(converted, schema, { serverMinor }).errors) {
      if (!known.includes(error.message) && !excuseFor(pack, error, schema))
        yield finding(
          'invalid/converted',
          { version: to, reason: reasonFor(error, object, converted) },
          { path: anyItem(error.path) },
        )
    }
  }

  return async (object) => {
    try {
      const { converted, losses } = await convert(object)
      const source = sources.get(versionOf(object.apiVersion)) ?? {}
      const nextWrite = isProof ? [] : nextWriteFindings(ends, object, converted)
      const stored = [...storedFindings(route, checks, converted, { object, source, serverMinor, nextWrite })]
      const blockers = stored.some(({ code }) => code === 'invalid') ? [...faults(object, source, converted)] : []
      const findings = [
        ...losses.map((loss) => lossFinding(loss, converted, sampleAt(object, loss.path, source))),
        ...gravestAtEachPath([...blockers, ...stored]),
      ]
      changes?.noteConversion({ object, schema: source }, { object: applyDefaults(converted, schema), schema })
      return { converted, findings }
    } catch (error) {
      if (error instanceof Error && error.name === 'AbortError') throw error
      return { findings: [finding('unconvertible', { reason: withoutValues(messageOf(error), object) })] }
    }
  }
}

export function lossFinding({ path, wasDefault, rival }: Loss, stored: KubeObject, sample?: string): Finding {
  const at = { path: anyItem(path), sample }
  if (wasDefault) return finding('dropped-default', {}, { path: at.path })
  if (rival) return finding('loss/set-twice', { rival: anyItem(rival) }, at)
  const version = versionOf(stored.apiVersion)
  return getIn(stored, path) === undefined ? finding('loss', { version }, at) : finding('loss/replaced', {}, at)
}

/**
 * Judges each object of these pages, each in the version whose shape it has. Returns how many there are. `unguarded` is the
 * conversion, if clients could write through another version with no webhook.
 */
export async function checkConverted(
  inspection: Inspection,
  pages: AsyncIterable<LiveObject[]>,
  judge: Judge,
  unguarded?: Convert,
): Promise<number> {
  const { route, findings } = inspection
  const original = { ...route, live: withoutPause(route.live) }
  async function check(object: LiveObject): Promise<void> {
    await checkNamespace(inspection, object)
    const { findings: judged } = await judge(object)
    for (const found of [...managerFindings(original, object), ...judged]) findings.add(found, object.metadata)
    for await (const found of unguarded ? writtenElsewhere(original, object, unguarded) : [])
      findings.add(found, object.metadata)
  }
  let listed = 0
  for await (const objects of pages) {
    listed += objects.length
    // Only a proof waits for the server, and a report must list its objects in one order.
    await pMap(objects, check, { concurrency: inspection.isProof ? 8 : 1 })
    await inspection.onPage(objects)
  }
  return listed
}
