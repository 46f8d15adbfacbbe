import pMap from 'p-map'
import { lostDefaults, lostPaths } from '../cluster/write/guard.js'
import type { Outcome } from '../cluster/write/outcome.js'
import { finding, type Finding } from '../core/findings/finding.js'
import { withoutValues } from '../core/findings/samples.js'
import { schemaOf, servedVersions, storageVersion, type Crd } from '../core/object/crd.js'
import { messageOf } from '../core/object/errors.js'
import { equal } from '../core/object/json.js'
import { formatPaths } from '../core/object/path.js'
import { refOf, type LiveObject } from '../core/object/types.js'
import { lostValuesOf, type LostValues } from '../core/record/lost-values.js'
import { applyDefaults } from '../core/schema/defaults.js'
import { findLosses, type Loss } from '../core/schema/loss.js'
import { prune } from '../core/schema/prune.js'
import { withLentDefaults } from '../core/schema/widen.js'
import type { Pace } from '../kube/client.js'
import { waitFor } from '../kube/wait.js'
import { storingRewriter } from './converters/storing.js'
import type { Work } from './goal.js'
import { recordLosses } from './ledger/lost.js'
import { relabelled } from './pack-conversion.js'
import { migrationOf, originOf, requireRewritten } from './passes.js'
import { lossFinding } from './proof/converted.js'
import { mistypedFindings } from './proof/stored.js'
import { storageSchema } from './route.js'
import type { Run } from './run.js'

/** What applying the target would do to one object. */
export interface Doom {
  /** It holds something that the target does not, even if that is no loss. */
  isDoomed: boolean
  losses: Loss[]
  findings: Finding[]
}

/** Gives the function that judges an object, as the CRD holds it now, against the target. */
export function doomJudge(run: Run, { route, converter }: Work, crd: Crd): (object: LiveObject) => Promise<Doom> {
  const source = withLentDefaults(schemaOf(crd, storageVersion(crd)))
  const target = storageSchema(route)
  const bookkeeping = run.packs.bookkeepingOf(crd)
  const convert = converter.convert?.(run, crd)
  return async (object) => {
    const pruned = prune(object, target)
    const isPruned = !equal(pruned, object)
    let losses: Loss[] = []
    try {
      if (convert) ({ losses } = await convert(object))
      else if (isPruned) losses = findLosses(object, applyDefaults(pruned, target), source, bookkeeping)
    } catch (error) {
      run.signal?.throwIfAborted()
      return {
        isDoomed: true,
        losses,
        findings: [finding('unconvertible', { reason: withoutValues(messageOf(error), object) })],
      }
    }
    const findings = [
      ...losses.filter(({ wasDefault }) => !wasDefault).map((loss) => lossFinding(loss, relabelled(pruned, route.to))),
      ...(convert ? [] : mistypedFindings(object, source, pruned, target)),
    ]
    return { isDoomed: isPruned || losses.length > 0, losses, findings }
  }
}

/** Saves an object whose values are about to go, and returns their paths for its outcome. */
export async function giveUp(
  run: Run,
  work: Work,
  object: LiveObject,
  losses: Loss[],
): Promise<Pick<Outcome, 'acceptedLoss' | 'droppedDefaults'>> {
  const chosen = losses.filter(({ wasDefault }) => !wasDefault).map(({ path }) => path)
  const change = { object, after: prune(object, storageSchema(work.route)) }
  const origin = originOf(run, work)
  if (chosen.length > 0) await run.ledger.giveUp(origin, change, chosen)
  // An empty value is no loss, but `restore` returns it too.
  else if (!equal(applyDefaults(change.after, schemaOf(origin.crd, storageVersion(origin.crd))), object))
    await run.ledger.saveChange(origin.crd, 'converted', {
      ...change,
      object: relabelled(object, origin.from ?? work.route.to),
    })
  return { acceptedLoss: formatPaths(chosen), droppedDefaults: lostDefaults([{ view: object, losses }]) }
}

const LAGGING_MS = 10_000

/**
 * Stores these objects again under the target. That only hides what it has no place for, which would otherwise stay in
 * etcd, and show again under a later release that has the field.
 */
export async function sweep(run: Run, work: Work, objects: readonly LiveObject[]): Promise<void> {
  if (objects.length === 0) return
  const { holder, ledger, signal } = run
  const crd = await holder.read(work.name)
  if (servedVersions(crd).length === 0) return
  const pace: Pace = { beforeAttempt: holder.fence([work.name]), throttled: () => undefined }
  const storing = await storingRewriter({ run, crd, phase: 'apply', pace, origin: originOf(run, work) })
  const deadline = performance.now() + LAGGING_MS
  async function store(object: LiveObject): Promise<void> {
    // A write that changes nothing went to a server that has not seen the target yet.
    const attempt = async (): Promise<Outcome | false> => {
      const outcome = await storing.rewrite(object)
      return outcome.state !== 'unchanged' && outcome
    }
    let outcome = await waitFor(attempt, { timeoutMs: deadline - performance.now(), intervalMs: 50, signal })
    if (outcome?.state === 'conflict') {
      const now = await storing.reread(object)
      outcome = now && (await storing.rewrite(now))
    }
    if (outcome) ledger.tallyOf(work.name).add(outcome)
  }
  await pMap(objects, store, { concurrency: 8 })
  requireRewritten([migrationOf(run, work)])
}

/** Deals with the values that clients wrote between the last list and the target. They are hidden now, and only the watch has them. */
export async function settleLate(run: Run, work: Work): Promise<void> {
  const { client, ledger, consent, signal } = run
  const { name, route, bridge } = work
  if (!bridge) return
  const judge = doomJudge(run, { ...work, converter: { ...work.converter, convert: undefined } }, bridge)
  const tally = ledger.tallyOf(name)
  const accepted: LiveObject[] = []
  const lost: Omit<LostValues, 'time'>[] = []
  for (const object of work.late.values()) {
    const { losses } = await judge(object)
    const paths = lostPaths([{ view: object, losses }]).filter((path) => !consent.covers(name, path))
    if (paths.length === 0) {
      tally.accept(object.metadata, (await giveUp(run, work, object, losses)).acceptedLoss ?? [])
      accepted.push(object)
    } else {
      const location = await ledger.saveChange(bridge, 'lost', {
        object: relabelled(object, originOf(run, work).from ?? route.to),
        after: prune(object, storageSchema(route)),
      })
      lost.push({
        uid: object.metadata.uid,
        ...refOf(object.metadata),
        version: route.to,
        paths,
        changed: [],
        location,
      })
    }
  }
  work.late.clear()
  const crd = lost.length > 0 ? await run.holder.read(name) : undefined
  if (crd) await recordLosses({ client, crd, signal }, lostValuesOf(crd), lost)
  await sweep(run, work, accepted)
}
