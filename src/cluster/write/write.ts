import { ApiError } from '../../kube/errors.js'
import { finding } from '../../core/findings/finding.js'
import { usesWebhook } from '../../core/object/crd.js'
import type { LiveObject } from '../../core/object/types.js'
import type { Change } from './change.js'
import {
  hiddenValues,
  lossInStorage,
  lostDefaults,
  lostPaths,
  valuesInRemainder,
  type Changed,
  type Comparison,
} from './guard.js'
import type { Kind } from './kind.js'
import { failed, ignoreRefusal, outcomeOf, wereErased, written, type Outcome } from './outcome.js'
import { chooseRoute, send } from './route.js'

export interface WriteOptions {
  dryRun?: boolean
  /** Present when some loss is accepted. `backup` must have stored the object by the time it resolves. */
  consent?: { accepts(path: string): boolean; backup(change: Changed): Promise<unknown> }
  /** Told of each write that was stored, with the object's metadata before and after. */
  onWritten?: (before: LiveObject, after: LiveObject) => void
}

/**
 * The guarded write. It goes through a version that holds the whole object, only after showing that nothing but the
 * change itself is lost, and only if the object still has the resourceVersion given.
 */
export async function write(
  kind: Kind,
  object: LiveObject,
  change: Change,
  options: WriteOptions = {},
): Promise<Outcome> {
  const first = await attempt(kind, object, change, options).catch((error: unknown) => outcomeOf(error, kind, object))
  const isErased = first.state !== 'failed' && wereErased(object, first.object) && !options.dryRun
  const outcome = isErased ? await withEntriesBack(kind, object, first) : first
  if (outcome.state === 'written' && !options.dryRun) options.onWritten?.(object, outcome.object)
  return outcome
}

/** The server erases `managedFields` if it cannot convert them, as when the CRD or its webhook has just changed. */
async function withEntriesBack(kind: Kind, { metadata }: LiveObject, erased: Outcome): Promise<Outcome> {
  const route = { version: erased.route?.version ?? kind.main, managedFields: metadata.managedFields }
  const after = await send(kind, route, erased.object, { metadataOnly: true }).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error
  })
  if (!after?.metadata.managedFields?.length) return erased
  return { ...erased, object: after, finding: finding('ownership/would-erase', {}) }
}

async function attempt(kind: Kind, object: LiveObject, change: Change, options: WriteOptions): Promise<Outcome> {
  const { dryRun = false, consent } = options
  const hidden = hiddenValues(kind, object) ?? valuesInRemainder(kind, object)
  if (hidden) return failed(object, hidden)

  // The schemas prove that storing the object again loses nothing, so it costs one request.
  if (!change.edits && kind.guarded.length === 0 && !usesWebhook(kind.crd) && !kind.mayBeMutated) {
    const route = { ...change, version: kind.main }
    const after = await send(kind, route, object, { dryRun, metadataOnly: true }).catch(ignoreRefusal)
    if (after) return written(object, after, dryRun)
  }

  // A patch that moves the entries may start from a stale copy in the watch cache, so it tests that copy. One that changes
  // nothing is sure to start from etcd, and leaves the entries for afterwards.
  const expected = change.edits || dryRun ? undefined : kind.proved.get(object)
  for (const route of expected ? [{ ...change, expected }, {}] : []) {
    const sent = send(kind, { ...route, version: kind.main }, object, { metadataOnly: true })
    const after = await sent.catch(ignoreRefusal)
    if (after) return written(object, after, false)
  }

  const comparisons: Comparison[] = []
  const unaccepted = (): string[] => lostPaths(comparisons).filter((path) => !consent?.accepts(path))
  for (const version of kind.guarded) comparisons.push(...(await lossInStorage(kind, version, object)))
  const chosen = unaccepted().length > 0 ? undefined : await chooseRoute(kind, object, change)
  if (chosen && 'code' in chosen) return failed(object, chosen)
  comparisons.push(...(chosen?.comparisons ?? []))
  if (!chosen || unaccepted().length > 0) return failed(object, finding('loss/rewrite', { paths: unaccepted() }))

  const losses = { acceptedLoss: lostPaths(comparisons), droppedDefaults: lostDefaults(comparisons) }
  if (dryRun) return { ...written(object, object, true), ...losses }
  const lossy = comparisons.filter((comparison) => lostPaths([comparison]).length > 0)
  for (const { view, after = view } of new Map(lossy.map((each) => [each.view.apiVersion, each])).values())
    await consent?.backup({ object: view, after })
  const after = await send(kind, chosen.route, object, { metadataOnly: true })
  return { ...written(object, after, false), ...losses, route: chosen.route }
}
