import { runMigration } from '../../migration/migrate.js'
import { versionOf } from '../../object/crd.js'
import type { KubeObject } from '../../object/types.js'
import { Stopped, type Run } from '../run.js'
import type { Step } from '../step.js'
import type { PlanEvent } from '../types.js'

export async function* migrateAll(run: Run, step: Step & { action: 'migrate' }): AsyncGenerator<PlanEvent> {
  const { client, backup, signal, migrations } = run
  const { crds: resources, settleMs, unservedAreGuarded } = step
  for (const name of resources) await run.writer.read(name)
  // An object may be saved through several versions. In one file, restoring the last view would undo the others.
  const save = (resource: string, object: KubeObject): Promise<void> =>
    backup.save(`${resource}.${versionOf(object.apiVersion)}.given-up`, object)
  // A built-in pack describes its project's renames, whoever's webhook performs them.
  const [packs, allowLoss] = [run.packs.allNamed(), run.allowLoss ? { backup: save } : undefined]
  const unfinished: string[] = []
  for await (const event of runMigration(client, {
    resources,
    packs,
    allowLoss,
    settleMs,
    unservedAreGuarded,
    signal,
  })) {
    yield { type: 'migration', event }
    if (event.type !== 'finished') continue
    const { result } = event
    const earlier = migrations.findIndex(({ resource }) => resource === result.resource)
    if (earlier === -1) migrations.push(result)
    else if (!result.ok || result.acceptedLosses.length > 0) migrations[earlier] = result
    if (!result.ok) unfinished.push(result.resource)
  }
  if (unfinished.length > 0) throw new Stopped(`not every object of ${unfinished.join(', ')} could be rewritten`)
}
