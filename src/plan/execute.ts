import pMap from 'p-map'
import { ApiError, ignoreGone } from '../kube/errors.js'
import { crdsOf } from '../kube/resource.js'
import { repairDependents } from '../references/owners.js'
import { Stopped, type Run } from './run.js'
import { awaitWebhook } from './steps/await-webhook.js'
import { backUp } from './steps/back-up.js'
import { convertStranded } from './steps/convert.js'
import { migrateAll } from './steps/migrate.js'
import { reAdd, takeOut } from './steps/removed-versions.js'
import { describeStep, type Plan, type Step } from './step.js'
import type { PlanEvent } from './types.js'

export interface Stop {
  step: string
  message: string
}

/** Runs a plan, and stops at the first step that cannot be finished. */
export async function* execute(run: Run, { crds, steps }: Plan): AsyncGenerator<PlanEvent, Stop | undefined> {
  for (const step of steps) {
    yield { type: 'step', step: describeStep(step) }
    const hadBackup = run.backup.isUsed
    try {
      if (step.action === 'migrate') yield* migrateAll(run, step)
      else await act(run, step)
    } catch (error) {
      // A CRD that was only waiting for its objects to be readable has now been deleted.
      if (crds.some(({ metadata }) => metadata.deletionTimestamp) && (await areGone(run, step.crds))) {
        run.migrations.length = 0
        return undefined
      }
      if (!(error instanceof Stopped || error instanceof ApiError)) throw error
      return { step: step.summary, message: error.message }
    } finally {
      if (run.backup.isUsed && !hadBackup) yield { type: 'backed-up', folder: run.backup.folder }
    }
  }
  return undefined
}

async function areGone({ client, signal }: Run, names: string[]): Promise<boolean> {
  const crds = crdsOf(client, { signal })
  const found = await pMap(names, (name) => crds.get({ name }, { metadataOnly: true }).catch(ignoreGone))
  return found.every((crd) => !crd)
}

async function act(run: Run, step: Exclude<Step, { action: 'migrate' }>): Promise<unknown> {
  const { client, writer, packs, signal } = run
  const forEach = (work: (name: string) => Promise<unknown>): Promise<unknown> =>
    pMap(step.crds, work, { concurrency: 1 })
  switch (step.action) {
    case 'back-up':
      return forEach((name) => backUp(run, name))
    case 'back-up-crd':
      return forEach(async (name) => run.backup.saveCrd(await writer.read(name)))
    case 'create':
      return writer.create(step.manifest)
    case 'write':
      return forEach((name) => writer.write(name, step))
    case 'await-webhook':
      return forEach((name) => awaitWebhook(run, step, name))
    case 'repair-owners':
      return run.todo.push(...(await repairDependents(client, step.targets, { packs, signal })).map(({ next }) => next))
    case 're-add':
      return forEach((name) => reAdd(run, name, step))
    case 'convert':
      return forEach((name) => convertStranded(run, name))
    case 'take-out':
      return forEach((name) => takeOut(run, name))
    case 'release':
      return forEach((name) => writer.release(name))
  }
}
