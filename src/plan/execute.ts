import { servedVersions, untilServed } from '../check/probe.js'
import type { Client } from '../kube/client.js'
import { ApiError, ignoreGone } from '../kube/errors.js'
import { Resource, resourceName, typeOf } from '../kube/resource.js'
import type { MigrationEvent, MigrationResult } from '../migration/events.js'
import { migrate } from '../migration/migrate.js'
import type { MigrateOptions } from '../migration/options.js'
import { storedVersions, usesWebhook, versionOf, type Crd } from '../object/crd.js'
import { formatRef } from '../object/types.js'
import { findDependents, repairDependent } from '../references/owners.js'
import { CrdWriter, Stopped } from './crd-writer.js'
import type { ExecuteOptions, Outcome, Run } from './run.js'
import { awaitWebhook } from './steps/await-webhook.js'
import { convertStranded } from './steps/convert.js'
import { reAdd, takeOut } from './steps/removed-versions.js'
import type { Step } from './step.js'

export type PlanEvent = MigrationEvent | { type: 'step'; step: Step }

/** Runs a plan that was made for these CRDs, and stops at the first step that cannot be finished. */
export async function* execute(
  client: Client,
  crds: readonly Crd[],
  steps: readonly Step[],
  options: ExecuteOptions,
): AsyncGenerator<PlanEvent, Outcome> {
  const run: Run = {
    ...options,
    client,
    writer: new CrdWriter(client, crds, options.signal),
    stranded: new Set(),
    outcome: { stopped: null, migrations: [], todo: [] },
  }
  for (const step of steps) {
    yield { type: 'step', step }
    try {
      if (step.action === 'migrate') yield* migrateAll(run, step)
      else if (step.action === 'repair-owners') await repairOwners(run, step)
      else for (const name of step.crds) await act(run, step, name)
    } catch (error) {
      // A CRD that was only waiting for its objects to be readable has now been deleted.
      if (crds.some(({ metadata }) => metadata.deletionTimestamp) && (await areGone(run, step.crds)))
        return { ...run.outcome, migrations: [] }
      if (!(error instanceof Stopped || error instanceof ApiError)) throw error
      return { ...run.outcome, stopped: { step: step.summary, message: error.message } }
    }
  }
  return run.outcome
}

async function areGone({ writer }: Run, names: string[]): Promise<boolean> {
  const found = await Promise.all(
    names.map((name) => writer.api.get({ name }, { metadataOnly: true }).catch(ignoreGone)),
  )
  return found.every((crd) => !crd)
}

async function act(
  run: Run,
  step: Exclude<Step, { action: 'migrate' | 'repair-owners' }>,
  name: string,
): Promise<unknown> {
  switch (step.action) {
    case 'back-up':
      return backUp(run, await run.writer.read(name))
    case 'back-up-crd':
      return run.backup.saveCrd(await run.writer.read(name))
    case 'create':
      return run.writer.create(step.manifest)
    case 'write':
      return run.writer.write(name, step)
    case 'await-webhook':
      return awaitWebhook(run, step, name)
    case 're-add':
      return reAdd(run, name, step)
    case 'convert':
      return convertStranded(run, name)
    case 'take-out':
      return takeOut(run, name)
    case 'release':
      return run.writer.release(name)
  }
}

/** Saves the CRD, and its objects through each version that they may be stored in. */
async function backUp({ client, backup, signal }: Run, crd: Crd): Promise<void> {
  await backup.saveCrd(crd)
  const served = servedVersions(crd)
  // Under a webhook, one view shows all that can be read.
  const views = served.filter(
    ({ name }, index) => index === 0 || (!usesWebhook(crd) && storedVersions(crd).includes(name)),
  )
  for (const { name } of views) {
    const resource = new Resource(client, typeOf(crd, name), { signal })
    await untilServed(resource, signal)
    await backup.saveAll(`${crd.metadata.name}.${name}`, resource.list({ limit: 250 }))
  }
}

async function* migrateAll(run: Run, step: Step & { action: 'migrate' }): AsyncGenerator<MigrationEvent> {
  const { client, backup, packs = [], builtInPacks = [], signal, outcome } = run
  for (const name of step.crds) await run.writer.read(name)
  const allowLoss: MigrateOptions['allowLoss'] = {
    // An object may be saved through several versions. In one file, restoring the last view would undo the others.
    backup: (resource, object) => backup.save(`${resource}.${versionOf(object.apiVersion)}.given-up`, object),
  }
  const results: MigrationResult[] = []
  // A built-in pack describes its project's renames, whoever's webhook performs them.
  const options = {
    packs: [...packs, ...builtInPacks],
    allowLoss: run.allowLoss ? allowLoss : undefined,
    settleMs: step.settleMs,
    signal,
  }
  for await (const event of migrate(client, { ...options, resources: step.crds, isSecondLook: step.isSecondLook })) {
    if (event.type === 'finished') results.push(event.result)
    yield event
  }
  for (const result of results) {
    const earlier = outcome.migrations.findIndex(({ resource }) => resource === result.resource)
    if (earlier === -1) outcome.migrations.push(result)
    else if (!result.ok || result.acceptedLosses.length > 0) outcome.migrations[earlier] = result
  }
  const blocked = results.filter((result) => !result.ok).map(({ resource }) => resource)
  if (blocked.length > 0) throw new Stopped(`not every object of ${blocked.join(', ')} could be rewritten`)
}

async function repairOwners(
  { client, signal, outcome }: Run,
  { targets }: Step & { action: 'repair-owners' },
): Promise<void> {
  for await (const found of findDependents(client, targets, signal)) {
    const refusal = 'unlisted' in found ? undefined : await repairDependent(found)
    if (!refusal || 'unlisted' in found) continue
    const what = `${resourceName(found.resource.type)} ${formatRef(found.object.metadata)}`
    outcome.todo.push(
      `Set the ownerReferences of ${what} to ${found.stale[0]?.apiVersion}. The server refused: ${refusal}`,
    )
  }
}
