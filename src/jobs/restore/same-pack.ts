import { withoutValues } from '../../core/findings/samples.js'
import { schemaOf, storageVersion, versionOf } from '../../core/object/crd.js'
import { CrdshiftError, messageOf } from '../../core/object/errors.js'
import { anyItem, formatPath } from '../../core/object/path.js'
import { firstOf } from '../../core/object/text.js'
import { formatRef, type KubeObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import type { State } from '../../run/backup/document.js'
import { statesIn } from '../../run/backup/read.js'
import { convertedInPause } from './released.js'
import { predict } from './round-trip.js'
import type { ValueSources } from './values.js'

/** Throws if a pack does not make of a saved object what the upgrade made of it. It would take wrong values back. */
export async function requireSamePack(sources: ValueSources): Promise<void> {
  const { crd, givenUp, find } = sources
  const { name, old, upgraded = old, converter } = crd
  if (!converter || crd.isReplaced) return
  const to = storageVersion(upgraded)
  const objects = new Set<string>()
  const paths = new Set<string>()
  for await (const { object, after } of convertedByOtherSteps(sources, to.name)) {
    if (!after || versionOf(after.apiVersion) !== to.name || object.apiVersion === after.apiVersion) continue
    const ref = formatRef({ name: '', ...object.metadata })
    const expected = await predict(crd, object, find).catch((error: unknown) => {
      if (givenUp.accepts('changed-pack')) return undefined
      const reason = withoutValues(messageOf(error), object)
      throw new CrdshiftError(
        `the pack could not be compared with the upgrade's, since it fails on ${name} ${ref}, which the upgrade converted: ${reason}. Pass the pack as it was then with --pack, or add --accept changed-pack. Nothing was changed.`,
      )
    })
    for (const { path } of expected ? findLosses(specOf(expected), specOf(after), schemaOf(upgraded, to)) : []) {
      if (givenUp.covers(name, formatPath(path))) continue
      objects.add(ref)
      paths.add(anyItem(path))
    }
  }
  if (objects.size > 0)
    throw new CrdshiftError(
      `the pack does not convert ${name} as the upgrade did, so it would take wrong values back: it gives another ${firstOf([...paths], 3)} for ${firstOf([...objects], 3)}, which the upgrade converted. Pass the pack as it was then with --pack, or accept each such path with --give-up. Nothing was changed.`,
    )
}

/** The objects that the runs converted, unless they had these very steps. */
async function* convertedByOtherSteps({ client, crd, packs, signal }: ValueSources, to: string): AsyncGenerator<State> {
  for (const run of crd.runs) {
    const { packDigest, pauses } = run.summary?.targets.find(({ name }) => name === crd.name) ?? {}
    // An exposed object may have been pruned, which says nothing about the pack.
    if (pauses && !crd.wasExposed) yield* convertedInPause(client, run, { live: crd.live, to }, signal)
    if (packDigest && packDigest !== packs.digestOf(crd.old))
      for await (const state of statesIn(run, crd.name)) if (state.part !== 'lost') yield state
  }
}

/** The part of an object that no client can change without raising its generation. */
function specOf({ status: _status, ...object }: KubeObject): KubeObject {
  return { ...object, metadata: {} }
}
