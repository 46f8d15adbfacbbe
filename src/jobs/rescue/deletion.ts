import { advice, kubectl } from '../../core/findings/command.js'
import { Stopped } from '../../core/findings/stopped.js'
import type { LiveObject } from '../../core/object/types.js'
import { ignoreGone } from '../../kube/errors.js'
import { crdsOf } from '../../kube/resource.js'
import { waitFor } from '../../kube/wait.js'
import type { Change, JobStep } from '../../run/goal.js'
import { readStored } from '../../run/proof/objects.js'
import { readingRemoved } from '../../run/removed-versions.js'
import { reshape } from '../../run/reshape.js'
import type { Run } from '../../run/run.js'
import type { Diagnosis } from './diagnose.js'
import { canHold } from './hold.js'

// A pending deletion takes its objects as soon as they can be read, so they have to be saved before that.

/** Whether objects are about to be deleted, and can each be saved before that through the version that it is stored in. */
export function savesFirst({ crd, terminating }: Diagnosis): boolean {
  return (crd.metadata.deletionTimestamp !== undefined || terminating.length > 0) && canHold(crd)
}

/** The step that takes the place of the phases if the CRD itself is being deleted. */
export function freeingStep(change: Change): JobStep {
  return {
    action: 'await-deletion',
    summary: 'let the objects be read, and wait while the API server deletes them and the CRD',
    changes: [change],
    act: (run) => free(run, change),
  }
}

async function free(run: Run, change: Change): Promise<void> {
  const { client, holder, ledger, signal } = run
  const { name, original, route } = change
  await run.backup.saveCrd(original)
  if (!route.isUnreadable) await readStored(run, route.live, await ledger.saver(route.live, false))
  const isDeleted = async (): Promise<boolean> =>
    !(await crdsOf(client, { signal }).get({ name }, { metadataOnly: true }).catch(ignoreGone))
  const freeing = async (): Promise<void> => {
    await reshape(run, [change], route.isUnreadable ? 'prepare' : 'switch')
  }
  async function read(): Promise<true> {
    const save = await ledger.saver(route.live, true)
    const isUnsaved = ({ metadata }: LiveObject): boolean =>
      !ledger.baseline
        .of(name)
        .get(metadata.uid)
        ?.some((each) => each.resourceVersion === metadata.resourceVersion)
    await readStored(run, await holder.read(name), (views) => save(views.filter(isUnsaved)))
    return true
  }
  // The CRD can go at any moment now.
  await freeing()
    .then(() => readingRemoved(run, name, { putBack: freeing, read }))
    .catch(async (error: unknown) => {
      if (!(await isDeleted())) throw error
    })
  if (await waitFor(isDeleted, { timeoutMs: 60_000, intervalMs: 250, signal })) return
  throw new Stopped(`${name} is still being deleted`, [
    advice`Its objects can be read again. See whether finalizers hold them: ${kubectl('get', name, '-A')}`,
  ])
}
