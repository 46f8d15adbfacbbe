import { expect, test } from 'vitest'
import { ignoreGone } from '../src/kube/errors.js'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { hasControllerManager, useControllerManager } from './support/controller-manager.js'
import { isSwitch, reshaped } from './support/reshaped.js'
import type { Loose } from './support/servers.js'
import { interposing } from './support/upgrades.js'

const cluster = useCluster()
const startCollector = useControllerManager(cluster, { isStarted: false })

test.runIf(await hasControllerManager())(
  'a dependent with two owners survives a pause during which its other owner is deleted',
  async () => {
    const w = await reshaped(cluster, { owner: { size: 1 }, canary: { size: 1 } })
    const maps = cluster.resource('v1', 'configmaps')
    const create = (id: string, ...owners: Loose[]) => {
      const ownerReferences = owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
        apiVersion,
        kind,
        name,
        uid,
      }))
      return maps.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...w.ref(id), ownerReferences } })
    }
    const find = (id: string) => maps.get(w.ref(id)).catch(ignoreGone)
    const other = await create('other')
    await create('shared', await w.stored('owner'), other)
    await create('of-other', other)
    await create('of-canary', await w.stored('canary'))
    // The danger is a collector that remembers the old version, and this shows that it does.
    await startCollector()
    await w.at('v1').delete(w.ref('canary'))
    await until(async () => !(await find('of-canary')))
    const deletesOther = await interposing(cluster, isSwitch, async () => {
      await maps.delete(w.ref('other'))
      await until(async () => !(await find('of-other')))
    })

    expect(await w.upgrade(deletesOther)).toMatchObject({ code: 0 })

    expect((await find('shared'))?.metadata.ownerReferences?.[0]).toMatchObject({ apiVersion: `${w.group}/v2` })
  },
)
