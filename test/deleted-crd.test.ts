import { describe, expect, test } from 'vitest'
import { ignoreGone } from '../src/kube/errors.js'
import { crdsOf } from '../src/kube/resource.js'
import { scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { hasControllerManager, useControllerManager } from './support/controller-manager.js'
import { planFlags } from './support/plans.js'
import { killedAt } from './support/reshaped.js'
import { conversionWebhook, type Loose, type Seen } from './support/servers.js'
import { contentInEtcd, interposing, storedAsV1, upgradeTo, wholeCrd } from './support/upgrades.js'
import { integer, object, text, type Shape } from './support/widgets.js'

const cluster = useCluster()
const collector = useControllerManager(cluster, { isStarted: false })
const OLD = object({ size: integer, glaze: text })
const NEW = object({ size: integer })
const maps = () => cluster.resource('v1', 'configmaps')
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }: Loose) => ({ apiVersion, kind, name, uid })
const restoreFrom = (backup: string, ...flags: string[]) => cluster.cli(['restore', backup, ...planFlags(), ...flags])
const isObjectWrite = ({ method, url }: Seen) =>
  method !== 'GET' && /\/widgets\b(?!\.)/.test(url) && !url.includes('dryRun')

/** An upgraded bundle of two CRDs, of which one is then deleted. In that one, `parent` owns `child` and a ConfigMap. */
async function worstDay(shape: Shape = {}) {
  const objects = { parent: { size: 1, glaze: 'ash' }, child: { size: 2 } }
  const w = await storedAsV1(cluster, { specs: { v1: OLD }, status: true, ...shape }, objects)
  const kept = await storedAsV1(cluster, { specs: { v1: OLD } }, { a: { glaze: 'salt' }, single: { size: 1 } })
  const parent = await w.at('v1').patch(w.ref('parent'), { status: { phase: 'Fired' } }, { subresource: 'status' })
  const ownerReferences = [referenceTo(parent)]
  await w
    .at('v1')
    .patch(w.ref('child'), { metadata: { ownerReferences, annotations: { by: 'kiln' } } }, { manager: 'kiln' })
  await maps().create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...w.ref(w.group), ownerReferences } })
  const before = { crd: await wholeCrd(cluster, w.name), objects: await contentInEtcd(cluster, w.name) }
  const [next, keptNext] = [w, kept].map((each) => each.crd('v2', { specs: { v2: NEW }, conversion: undefined }))
  const { backup } = (await upgradeTo(cluster, [next, keptNext], '--allow-loss')).json
  await kept.at('v2').delete(kept.ref('single'))
  await crdsOf(cluster.client).delete({ name: w.name })
  await until(async () => !(await crdsOf(cluster.client).get({ name: w.name }).catch(ignoreGone)))

  async function expectBack() {
    const now = await contentInEtcd(cluster, w.name)
    const owners = [referenceTo(now.parent)]
    const renewed = (name: string, metadata = {}) => {
      const { uid, creationTimestamp } = now[name].metadata
      return {
        ...before.objects[name],
        metadata: { ...before.objects[name].metadata, uid, creationTimestamp, ...metadata },
      }
    }
    expect(now).toEqual({ parent: renewed('parent'), child: renewed('child', { ownerReferences: owners }) })
    expect((await maps().get(w.ref(w.group))).metadata.ownerReferences).toEqual(owners)
    expect((await wholeCrd(cluster, w.name)).spec).toEqual(before.crd.spec)
    expect((await cluster.sandbox.stored(kept.name)).map(({ spec }) => spec)).toEqual([{ glaze: 'salt' }])
  }
  return { ...w, next, backup: backup as string, expectBack }
}

test('a deleted CRD is in the plan, and comes back with its objects, their status and their owners', async () => {
  const w = await worstDay()
  const { plan } = (await restoreFrom(w.backup, '--dry-run')).json
  expect(plan).toContainEqual({ action: 'recreate', summary: expect.stringContaining('2 objects'), crds: [w.name] })

  const { code, json } = await restoreFrom(w.backup)

  expect([code, json.values]).toMatchObject([
    0,
    [{ created: [{ name: 'child' }, { name: 'parent' }] }, { deleted: [{ name: 'single' }] }],
  ])
  await w.expectBack()
  await expect(w.apply('v1', 'parent', { size: 5 }, 'rival')).rejects.toThrow('conflict with "owner"')
  expect((await w.apply('v1', 'parent', { size: 5 })).spec).toEqual({ size: 5 })

  await w.at('v1').delete(w.ref('child'))
  expect((await restoreFrom(w.backup)).json).toMatchObject({ ok: true, plan: [] })
  expect(await w.stored('child')).toBeUndefined()
})

test('the same backup then still returns values, and does not take a copy of the CRD for the CRD', async () => {
  const w = await worstDay()
  await restoreFrom(w.backup)
  await upgradeTo(cluster, [w.next], '--allow-loss')
  expect(await restoreFrom(w.backup)).toMatchObject({ code: 0 })
  await w.expectBack()

  const { annotations } = await wholeCrd(cluster, w.name)
  await cluster.kubectl(['delete', 'crd', w.name])
  await cluster.applyCrd({ ...w.crd('v1'), metadata: { name: w.name, annotations } })
  expect(await restoreFrom(w.backup)).toMatchObject({ code: 0 })
  expect(await w.inEtcd()).toEqual({ v1: 2 })
})

test('objects of other kinds that were collected with their owners come back too', async () => {
  const [owners, parts] = [
    await storedAsV1(cluster, {}, { a: { size: 1 } }),
    await storedAsV1(cluster, {}, { part: { size: 2 }, sub: { size: 3 }, single: {} }),
  ]
  const own = async (id: string, owner: Loose) =>
    parts.at('v1').patch(parts.ref(id), { metadata: { ownerReferences: [referenceTo(owner)] } })
  await own('sub', await own('part', await owners.stored('a')))
  const { backup } = (await cluster.cli(['backup', owners.name, parts.name, '--backup-dir', scratch(), '-o', 'json']))
    .json
  await cluster.kubectl(['delete', 'crd', owners.name])
  for (const id of ['part', 'sub', 'single']) await parts.at('v1').delete(parts.ref(id))

  const { code, json } = await restoreFrom(backup)

  expect([code, json.values[1]]).toMatchObject([
    0,
    { created: [{ name: 'part' }, { name: 'sub' }], deleted: [{ name: 'single' }] },
  ])
  const [a, part, sub] = [await owners.stored('a'), await parts.stored('part'), await parts.stored('sub')]
  expect([part, sub].map((each) => each?.metadata.ownerReferences)).toEqual([[referenceTo(a)], [referenceTo(part)]])
})

test('a CRD that was installed again comes back, as does one whose webhook is gone', async () => {
  const again = await worstDay()
  await cluster.applyCrd(again.next)
  expect(await restoreFrom(again.backup)).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining('remove the reference'),
  })
  await again.expectBack()

  const { conversion, close } = await conversionWebhook(() => undefined)
  const hooked = await worstDay({ specs: { v1: OLD, v2: OLD }, conversion })
  close()
  expect(await restoreFrom(hooked.backup)).toMatchObject({ code: 0 })
  await hooked.expectBack()
})

test('an object that has taken the name is not overwritten, and what it lacks is named until it is given up', async () => {
  const w = await worstDay()
  await cluster.applyCrd(w.next)
  const { metadata } = await w.apply('v2', 'parent', { size: 1 })

  for (const _run of [1, 2]) {
    const { code, json } = await restoreFrom(w.backup)
    expect([code, json.values[0].left]).toMatchObject([
      1,
      [{ name: 'parent', cause: 'conflict', paths: ['spec.glaze'] }],
    ])
  }

  expect(await restoreFrom(w.backup, '--give-up=spec.glaze')).toMatchObject({ code: 0 })
  expect((await maps().get(w.ref(w.group))).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }])
})

test.each([1, 3, 5])('it finishes after a kill at its write %d to those objects', async (nth) => {
  const w = await worstDay()
  const when = (request: Seen) => isObjectWrite(request) && request.url.includes(`/${w.group}/`)
  expect(await killedAt(cluster, nth, ['restore', w.backup, ...planFlags()], when)).toBe(true)

  expect(await restoreFrom(w.backup)).toMatchObject({ code: 0 })
  await w.expectBack()
})

test('a role that cannot tell which cluster it is in has to say so', async () => {
  const w = await storedAsV1(cluster, { specs: { v1: OLD } }, { a: { size: 1 } })
  await cluster.grant('narrow', [{ apiGroups: [w.group, 'apiextensions.k8s.io'], resources: ['*'], verbs: ['*'] }])
  const { backup } = (await upgradeTo(cluster, [w.crd('v2', { specs: { v2: NEW } })], '--as=narrow')).json
  await cluster.kubectl(['delete', 'crd', w.name])

  expect(await restoreFrom(backup)).toMatchObject({ code: 2, stderr: expect.stringContaining('unknown-cluster') })
  expect(await restoreFrom(backup, '--accept=unknown-cluster')).toMatchObject({ code: 0 })
  expect(await w.inEtcd()).toEqual({ v1: 1 })
})

describe.runIf(await hasControllerManager())('with the garbage collector', () => {
  test('a dependent survives the moment at which the kind is back and its owner is not', async () => {
    const w = await worstDay({ specs: { v1: OLD, v2: OLD } })
    const isCreation = (request: Seen) => request.method === 'POST' && request.url.includes(`/${w.group}/`)
    const collecting = await interposing(cluster, isCreation, collector.start)

    expect(await restoreFrom(w.backup, collecting)).toMatchObject({ code: 0 })

    await collector.caughtUp()
    await w.expectBack()
  })
})
