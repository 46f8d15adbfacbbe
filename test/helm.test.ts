import { describe, expect, test } from 'vitest'
import { useCluster } from './support/cluster.js'
import { planFlags } from './support/plans.js'
import { application, expectNoSecret, HELMS } from './support/releases.js'
import { reshaped } from './support/reshaped.js'
import { findingsIn, storedAsV1 } from './support/upgrades.js'

const cluster = useCluster()
const WORKS = { code: 0 }

describe.each(HELMS)('%s', (label, program) => {
  const name = label === 'Helm' ? 'shop' : 'store'

  test('goes on after a change of shape, and after that is undone', async () => {
    const w = await reshaped(cluster, {})
    const app = application(cluster, name, { program })
    const hook = w.manifest('v1', 'hook', { size: 7 })
    hook.metadata.annotations = { 'helm.sh/hook': 'pre-rollback' }
    const specOf = async (id: string) => (await w.stored(id))?.spec
    expect(await app.install(w.manifest('v1', 'a', { size: 1, mode: 'Fast', legacy: 'x' }), hook)).toMatchObject(WORKS)
    expect(await app.install(w.manifest('v1', 'a', { size: 2, note: 'two' }))).toMatchObject(WORKS)

    // Only the first revision still holds the value.
    const blocked = await w.upgrade()
    expect(blocked.code).toBe(1)
    const objects = [{ kind: 'release', namespace: 'default', name }]
    expect(findingsIn(blocked.json.check, 'helm-loss')).toMatchObject([{ path: 'spec.legacy', objects }])
    const upgraded = await w.upgrade('--allow-loss')
    expect(upgraded).toMatchObject(WORKS)
    for (const each of [blocked, upgraded]) expectNoSecret(each)
    expect(await app.revisions()).toBe(2)

    expect(await app.install(w.manifest('v2', 'a', { scale: { replicas: 3 } }))).toMatchObject(WORKS)
    expect(await specOf('a')).toEqual({ scale: { replicas: 3 } })
    expect(await app.rollBack(1)).toMatchObject(WORKS)
    expect(await specOf('a')).toEqual({ scale: { replicas: 1 }, mode: 'Burst' })
    expect(await specOf('hook')).toEqual({ scale: { replicas: 7 } })

    expect(await app.rollBack(3)).toMatchObject(WORKS)
    expect(await cluster.cli(['restore', upgraded.json.backup, ...planFlags()])).toMatchObject(WORKS)
    expect(await app.rollBack(1)).toMatchObject(WORKS)
    expect(await specOf('a')).toEqual({ size: 1, mode: 'Fast', legacy: 'x' })
    expect(await app.uninstall()).toMatchObject(WORKS)
    expect(await specOf('a')).toBeUndefined()
  })

  test('is stuck after a plain apply, until status names the release and rescue frees it', async () => {
    const w = await storedAsV1(cluster, {}, {})
    const app = application(cluster, `${name}-stuck`, { program, driver: 'configmap' })
    const list = { apiVersion: `${w.group}/v1`, kind: 'WidgetList', items: [{ metadata: { name: 'listed' } }] }
    expect(await app.install(w.manifest('v1', 'a', { size: 1 }), list)).toMatchObject(WORKS)
    await w.store('v2')
    await w.migrate()
    await w.removeOld()
    expect((await app.install(w.manifest('v2', 'a', { size: 2 }))).stderr).toContain('current release manifest')
    expect((await app.uninstall()).code).toBe(1)

    const { json } = await cluster.cli(['status', '-o', 'json'])
    expect(json.crds).toMatchObject([
      {
        references: [{ code: 'helm-release', objects: [{ name: `${name}-stuck` }] }],
        next: [`crdshift rescue ${w.name}`],
      },
    ])
    expect(await cluster.cli(['rescue', w.name, ...planFlags()])).toMatchObject(WORKS)
    expect(await app.uninstall()).toMatchObject(WORKS)
    expect(await w.inEtcd()).toEqual({})
  })
})
