import pMap from 'p-map'
import { ApiError } from '../../kube/errors.js'
import { crdsOf, Resource } from '../../kube/resource.js'
import { migrate } from '../../migration/migrate.js'
import { findWindow } from '../../migration/settle.js'
import { storedVersions, type Crd } from '../../object/crd.js'
import { CrdshiftError } from '../../object/errors.js'
import { equal } from '../../object/json.js'
import type { Sandbox } from '../../sandbox/sandbox.js'
import { print } from '../output.js'
import { renderMigration } from '../render/migration.js'
import { followMigration } from '../render/progress.js'
import { GROUP, NAME, widget, widgetCrd } from './widgets.js'

const WIDGETS = 300

/** A version's life, from the first object to its removal. Every figure that it prints is read back from the cluster. */
export async function tellStory(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const { client } = sandbox
  const crds = crdsOf(client, { signal })
  const widgets = (version: string): Resource =>
    new Resource(client, { group: GROUP, version, plural: 'widgets' }, { signal })
  let steps = 0
  const step = (title: string): void => print('', { text: `${++steps}. ${title}`, style: 'bold' })

  async function install(...versions: Parameters<typeof widgetCrd>): Promise<Crd> {
    const crd = await crds.apply(widgetCrd(...versions), { manager: 'demo' })
    await findWindow(client, crd, 0, signal)
    return crd
  }

  async function showEtcd(): Promise<void> {
    const held = (await sandbox.stored(NAME)).map(({ apiVersion }) => apiVersion)
    const totals = [...new Set(held)].map(
      (version) => `${held.filter((each) => each === version).length} as ${version}`,
    )
    print(
      `   etcd holds:     ${totals.join(', ')}`,
      `   storedVersions: ${storedVersions(await crds.get({ name: NAME })).join(', ')}`,
    )
  }

  step(`On Kubernetes ${sandbox.version}, create ${WIDGETS} Widgets at v1alpha1`)
  await install(['v1alpha1'], 'v1alpha1')
  const all = Array.from({ length: WIDGETS }, (_, index) => widget(index))
  await pMap(all, (each) => widgets('v1alpha1').apply(each, { manager: 'demo' }), { concurrency: 8 })
  await showEtcd()

  step('Add v1 and make it the storage version. No object moves')
  await install(['v1alpha1', 'v1'], 'v1')
  await showEtcd()

  step('Try to remove v1alpha1 now')
  const refusal = await install(['v1'], 'v1').catch((error: unknown) => error)
  if (!(refusal instanceof ApiError))
    throw new CrdshiftError('the API server did not refuse to remove a stored version')
  print({
    text: `   Refused: ${refusal.status.details?.causes?.[0]?.message?.split(';')[0] ?? refusal.message}`,
    style: 'yellow',
  })

  step(`crdshift migrate ${NAME} --settle 2s`)
  const results = await followMigration(migrate(client, { resources: [NAME], settleMs: 2000, signal }))
  print(...renderMigration(results, false, null))
  await showEtcd()

  step('Remove v1alpha1, and read every Widget back')
  await install(['v1'], 'v1')
  const { items } = await widgets('v1').page({ limit: WIDGETS })
  const specs = new Map(items.map(({ metadata, spec }) => [metadata.name, spec]))
  const whole = all.filter(({ metadata, spec }) => equal(specs.get(metadata.name ?? ''), spec)).length
  print(`   ${whole} of ${WIDGETS} read back at v1 with every field.`)
  if (whole !== WIDGETS) throw new CrdshiftError('some Widgets did not come back whole')
}
