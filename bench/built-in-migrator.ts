import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Resource } from '../src/kube/resource.js'
import { findPrograms } from '../src/sandbox/programs.js'
import type { Sandbox } from '../src/testing.js'
import type { Widgets } from './widgets.js'

export const MIGRATOR_FLAGS = [
  '--feature-gates=StorageVersionMigrator=true',
  '--runtime-config=storagemigration.k8s.io/v1alpha1=true',
]

/** The seconds that Kubernetes' own migrator takes from Running to Succeeded, which leaves out its start and its listing. */
export async function timeBuiltInMigrator(sandbox: Sandbox, widgets: Widgets, liftLimits: boolean) {
  const flags = [
    `--kubeconfig=${sandbox.kubeconfig}`,
    '--feature-gates=StorageVersionMigrator=true,InformerResourceVersion=true',
    '--controllers=garbage-collector-controller,storage-version-migrator-controller',
    '--leader-elect=false',
    '--secure-port=0',
    ...(liftLimits ? ['--kube-api-qps=10000', '--kube-api-burst=10000'] : []),
  ]
  const manager = spawn(join(dirname((await findPrograms()).apiServer), 'kube-controller-manager'), flags, {
    stdio: 'ignore',
  })
  const migrations = new Resource(sandbox.client, {
    group: 'storagemigration.k8s.io',
    version: 'v1alpha1',
    plural: 'storageversionmigrations',
  })
  const metadata = { name: randomUUID() }
  try {
    const resource = widgets.at('v2').type
    const spec = { resource: { group: resource.group, version: 'v2', resource: resource.plural } }
    await migrations.create({
      apiVersion: 'storagemigration.k8s.io/v1alpha1',
      kind: 'StorageVersionMigration',
      metadata,
      spec,
    })
    let startedAt: number | undefined
    for (let poll = 0; poll < 6000; poll++, await sleep(100)) {
      const status = (await migrations.get(metadata)).status as
        { resourceVersion?: string; conditions?: { type: string; status: string }[] } | undefined
      const is = (type: string) =>
        status?.conditions?.some((condition) => condition.type === type && condition.status === 'True')
      if (is('Succeeded') && startedAt) return (performance.now() - startedAt) / 1000
      if (is('Running')) startedAt ??= performance.now()
      // It waits for its cache to catch up, which on an idle cluster takes a write.
      else if (status?.resourceVersion && poll % 10 === 0)
        await widgets.at('v1').delete((await widgets.at('v1').create(widgets.widget(-1))).metadata)
    }
    throw new Error('the built-in migrator did not finish')
  } finally {
    manager.kill('SIGKILL')
    await migrations.delete(metadata)
  }
}
