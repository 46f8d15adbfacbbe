import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import pMap from 'p-map'
import { describe, expect, test } from 'vitest'
import { ignoreGone } from '../src/kube/errors.js'
import { crdsOf } from '../src/kube/resource.js'
import { killPoints, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { crdState, hiddenBehindWebhook, killedAtCrdWrite, planFlags } from './support/plans.js'
import { conversionWebhook, gateway, type Loose } from './support/servers.js'
import { packFor } from './support/serve.js'
import { interposing, isCrdWrite, savedIn } from './support/upgrades.js'
import { integer, object, text, widgets, type Shape } from './support/widgets.js'

const cluster = useCluster()
const MENDED = { versions: ['v2'], strategy: 'None', stored: ['v2'], traces: [] }
const rescue = (...args: string[]) => cluster.cli(['rescue', ...planFlags(), ...args])

/** What the usual advice does to a cluster. */
async function broken(objects: Loose, shape?: Shape) {
  const w = await widgets(cluster, shape).switched(objects)
  await cluster.trimByHand(w.name, ['v2'])
  await w.removeOld()
  await expect(w.at('v2').page()).rejects.toThrow('request to convert CR from an invalid group/version')
  return w
}

describe('objects stored in a removed version', () => {
  test('are found by status, come back whole, and the CRD is as it was', async () => {
    const w = await broken({ a: { size: 9007199254740993n, note: 'no' }, b: { size: 2 } }, { status: true })
    const [before, { spec }] = [
      await cluster.sandbox.stored(w.name),
      await crdsOf(cluster.client).get({ name: w.name }),
    ]
    expect((await cluster.cli(['status', '-o', 'json'])).json.crds).toMatchObject([
      { name: w.name, next: [`crdshift rescue ${w.name}`] },
    ])

    expect(await rescue()).toMatchObject({ code: 0 })

    const apiVersion = `${w.group}/v2`
    const moved = before.map(({ metadata, ...rest }) => ({
      ...rest,
      apiVersion,
      metadata: { ...metadata, managedFields: metadata.managedFields?.map((entry) => ({ ...entry, apiVersion })) },
    }))
    expect(await cluster.sandbox.stored(w.name)).toEqual(moved)
    expect((await crdsOf(cluster.client).get({ name: w.name })).spec).toEqual(spec)
    expect(await crdState(cluster, w.name)).toEqual(MENDED)
    expect((await rescue()).json).toMatchObject({ ok: true, plan: [] })
  })

  test('in two removed versions, and in a namespace that is being deleted, can be deleted again', async () => {
    const plain = object({ size: integer })
    const w = widgets(cluster, { specs: { v1alpha1: plain, v1: plain, v2: plain } })
    const namespaces = cluster.resource('v1', 'namespaces')
    await namespaces.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'leaving' } })
    for (const version of ['v1alpha1', 'v1']) {
      await w.store(version)
      await w
        .at(version)
        .create({ ...w.manifest(version, '', { size: 1 }), metadata: { namespace: 'leaving', name: version } })
    }
    await w.store('v2')
    await cluster.trimByHand(w.name, ['v2'])
    await w.removeOld()
    await namespaces.delete({ name: 'leaving' })
    // What the namespace controller sends.
    const empty = () =>
      cluster.client.request({ method: 'DELETE', path: w.at('v2').path({ namespace: 'leaving' }), attempts: 1 })
    await expect(empty()).rejects.toThrow(/invalid group\/version|initializing/)

    expect(await rescue(w.name)).toMatchObject({ code: 0 })

    expect(await w.inEtcd()).toEqual({ v2: 2 })
    await until(() => empty().catch(() => false))
    expect(await w.inEtcd()).toEqual({})
  })

  test('of a CRD that is being deleted no longer hold that up', async () => {
    const w = await broken({ a: { size: 1 } })
    await crdsOf(cluster.client).delete({ name: w.name })
    const live = () => crdsOf(cluster.client).get({ name: w.name }).catch(ignoreGone)
    expect((await live())?.metadata.deletionTimestamp).toBeDefined()

    expect(await rescue(w.name)).toMatchObject({ code: 0, json: { stopped: null } })

    await until(async () => !(await live()))
    expect(await w.inEtcd()).toEqual({})
  })

  test('that would lose a value keep their version in the CRD and in storedVersions, until --allow-loss', async () => {
    const specs = { v1: object({ size: integer, legacy: text }), v2: object({ size: integer }) }
    const w = await broken({ plain: { size: 1 }, lossy: { legacy: 'precious' } }, { specs })

    const blocked = await rescue(w.name)

    expect(blocked.code).toBe(1)
    expect(blocked.json.migrations[0].failures).toMatchObject([{ name: 'lossy', paths: ['spec.legacy'] }])
    expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v2', 'v1'], stored: ['v1', 'v2'] })
    await w.at('v2').patch(w.ref('lossy'), { metadata: { labels: { written: 'meanwhile' } } })
    expect((await w.stored('lossy'))?.spec).toEqual({ legacy: 'precious' })

    const { json } = await rescue(w.name, '--allow-loss')
    expect(await crdState(cluster, w.name)).toEqual(MENDED)
    expect(
      readdirSync(json.backup)
        .map((file) => readFileSync(join(json.backup, file), 'utf8'))
        .join(),
    ).toContain('legacy: precious')
  })

  test('whose values may have moved stay unreadable without a pack, and each printed way on works', async () => {
    const shape = { specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) } }
    const [converted, givenUp] = [await broken({ a: { size: 3 } }, shape), await broken({ a: { size: 3 } }, shape)]
    const before = await crdState(cluster, converted.name)
    const maps = cluster.resource('v1', 'configmaps')
    const owner = {
      apiVersion: `${converted.group}/v1`,
      kind: 'Widget',
      name: 'a',
      uid: (await converted.stored('a'))?.metadata.uid ?? '',
    }
    const { metadata } = await maps.create({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { ...converted.ref('dependent'), ownerReferences: [owner] },
    })
    const reads = new Set()
    const read = () => converted.at('v2').get(converted.ref('a'), { attempts: 1 })
    const { kubeconfig } = await gateway(cluster, async () => void reads.add(await read().catch(({ code }) => code)))

    const { code, json } = await rescue(converted.name, '--kubeconfig', kubeconfig)

    expect([code, [...reads], await crdState(cluster, converted.name)]).toEqual([1, [500], before])
    expect((await maps.get(metadata)).metadata.ownerReferences).toMatchObject([{ apiVersion: `${converted.group}/v2` }])
    expect(json.stopped.next.join()).toMatch(/--pack PACK.*--give-up spec.size/)
    const misspelt = packFor(converted.group, "{ move: { from: 'spec.size', to: 'spec.replcas' } }")
    expect(await rescue(converted.name, '--pack', misspelt, '--allow-loss')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('none converts spec.replicas'),
    })
    const pack = packFor(converted.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")
    expect(await rescue(converted.name, '--pack', pack)).toMatchObject({ code: 0 })
    expect(await rescue(givenUp.name, '--give-up', 'spec.size')).toMatchObject({ code: 0 })
    expect([(await converted.stored('a'))?.spec, (await givenUp.stored('a'))?.spec]).toEqual([{ replicas: 3 }, {}])
  })

  test('that a client edits through the new version between two runs are neither overwritten nor left paused', async () => {
    const specs = { v1: object({ size: integer }), v2: object({ replicas: integer }) }
    const w = await broken({ a: { size: 3 } }, { specs, status: true })
    expect((await rescue(w.name, '--allow-loss')).code).toBe(1)
    await w.at('v2').patch(w.ref('a'), { spec: { replicas: 7 } }, { manager: 'person' })
    const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")

    const { code, json } = await rescue(w.name, '--pack', pack)

    expect([code, json.stopped.message]).toEqual([1, expect.stringContaining('puts another in its place')])
    expect(json.stopped.next.join()).not.toContain('PAUSED')
    const { spec } = await crdsOf(cluster.client).get({ name: w.name })
    expect(spec.versions.map(({ subresources }) => subresources)).toEqual([{ status: {} }, { status: {} }])
    await w.at('v2').patch(w.ref('a'), { spec: { size: null } }, { manager: 'person' })
    expect((await rescue(w.name, '--pack', pack)).code).toBe(0)
    expect((await w.stored('a'))?.spec).toEqual({ replicas: 7 })
  })

  test('do not hide from a pack that another object holds an old field under the new version', async () => {
    const old = object({ size: integer })
    const w = await widgets(cluster, { specs: { v1: old, v2: old } }).switched({ a: { size: 3 } })
    await w.apply('v1', 'hidden', { size: 4242 })
    await cluster.trimByHand(w.name, ['v2'])
    await w.store('v2', { specs: { v2: object({ replicas: integer }) } })
    const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")

    const { code, json } = await rescue(w.name, '--pack', pack)

    expect([code, json.stopped.message]).toEqual([1, expect.stringContaining('default/hidden: spec.replicas')])
    expect(savedIn(json.backup, '.v2.yaml').at(-1).spec).toEqual({ size: 4242 })
    const accepted = [w.name, '--pack', pack, '--accept=unknown-shape']
    expect((await rescue(...accepted)).json.stopped.message).toContain('default/hidden: spec.size')
    expect((await rescue(...accepted, '--give-up=spec.size')).code).toBe(0)
  })

  test('that own each other have their references moved before a version goes, and so do those of a sound owner', async () => {
    const [first, second, sound] = await pMap([1, 2, 3], () => widgets(cluster).switched({ a: { size: 1 } }))
    const ownerReferences = await pMap([first, sound], async (w) => {
      return { apiVersion: `${w.group}/v1`, kind: 'Widget', name: 'a', uid: (await w.stored('a'))?.metadata.uid }
    })
    await second.store('v1')
    await second.at('v1').patch(second.ref('a'), { metadata: { ownerReferences } })
    await second.store('v2')
    await sound.migrate()
    for (const w of [first, second, sound]) {
      await cluster.trimByHand(w.name, ['v2'])
      await w.removeOld()
    }
    const named = async () => (await second.stored('a'))?.metadata.ownerReferences?.map(({ apiVersion }) => apiVersion)
    const atUnserving: unknown[] = []
    const watching = await interposing(
      cluster,
      (request) =>
        isCrdWrite(request) && request.url.includes(first.name) && /"name":"v1","served":false/.test(request.body),
      async () => atUnserving.push((await named())?.[0]),
    )

    const { code, json } = await rescue(first.name, second.name, sound.name, watching)

    expect([code, json.todo.join()]).toEqual([0, expect.not.stringContaining('not checked')])
    expect([atUnserving, await named()]).toEqual([[`${first.group}/v2`], [`${first.group}/v2`, `${sound.group}/v2`]])
  })

  test('cannot be written by another client before the pack has converted them', async () => {
    const w = await broken(
      { a: { size: 3 } },
      { specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) } },
    )
    const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")
    const answers = new Set()
    const { kubeconfig } = await gateway(cluster, async ({ method }) => {
      if (method === 'PUT')
        answers.add(
          await w
            .at('v2')
            .patch(w.ref('a'), {})
            .catch(({ code }) => code),
        )
    })

    expect(await rescue(w.name, '--pack', pack, '--kubeconfig', kubeconfig)).toMatchObject({ code: 0 })

    expect([...answers, (await w.stored('a'))?.spec]).toEqual([404, { replicas: 3 }])
  })

  test('are rescued all the same if the command is killed after each of its writes to the CRD', async () => {
    for (const nth of killPoints(5)) {
      const w = await broken({ a: { size: 1 } })
      expect(await killedAtCrdWrite(cluster, nth, ['rescue', w.name, ...planFlags()])).toBe(true)

      expect(await rescue(w.name)).toMatchObject({ code: 0 })

      expect(await crdState(cluster, w.name)).toEqual(MENDED)
      expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v2`, spec: { size: 1 } })
    }
  })
})

test('managedFields that name a removed version are mended, with ownership kept', async () => {
  const w = await widgets(cluster).switched(1)
  await w.at('v2').patch(w.ref('w0'), {})
  await cluster.trimByHand(w.name, ['v2'])
  await w.removeOld()
  await expect(w.apply('v2', 'w0', { size: 5 })).rejects.toThrow('to an invalid group/version')
  expect((await cluster.cli(['status', w.name])).stdout).toContain(`crdshift rescue ${w.name}`)

  expect(await rescue(w.name)).toMatchObject({ code: 0 })

  await expect(w.apply('v2', 'w0', { size: 5 }, 'rival')).rejects.toThrow('conflict with "owner"')
})

describe('a dead webhook', () => {
  async function dead(v2: Loose, storage: string) {
    const webhook = await conversionWebhook(() => undefined)
    const w = widgets(cluster, { conversion: webhook.conversion, specs: { v1: object({ size: integer }), v2 } })
    await w.store(storage)
    await w.apply(storage, 'a', {})
    await w.store('v2')
    webhook.close()
    expect((await cluster.cli(['status', w.name])).stdout).toContain(`crdshift rescue ${w.name}`)
    return w
  }

  test('between versions of one shape is removed', async () => {
    const w = await dead(object({ size: integer }), 'v1')
    expect(await rescue(w.name)).toMatchObject({ code: 0 })
    expect(await crdState(cluster, w.name)).toEqual({
      ...MENDED,
      versions: ['v1', 'v2'],
      traces: ['crdshift.dev/OldWriters'],
    })
    expect(await w.inEtcd()).toEqual({ v2: 1 })
  })

  test('that only an old served version needs is removed if the CRD is named, and that version closed', async () => {
    const w = await dead(object({ replicas: integer }), 'v2')
    expect((await rescue()).json).toMatchObject({ ok: false, plan: [] })
    expect(await rescue(w.name)).toMatchObject({ code: 0 })
    expect((await crdsOf(cluster.client).get({ name: w.name })).spec).toMatchObject({
      conversion: { strategy: 'None' },
      versions: [{ served: false }, { served: true }],
    })
  })

  test('that turns out to work converts what a trim by hand had hidden, before it goes', async () => {
    const w = await hiddenBehindWebhook(cluster)
    expect(await rescue(w.name)).toMatchObject({ code: 0 })
    expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v2`, spec: { replicas: 3 } })
  })

  test('that fails in only one direction is kept for the objects that need it', async () => {
    const { conversion } = await conversionWebhook((_widget, to) => {
      if (to === 'v1') throw new Error('broken')
    })
    const w = await widgets(cluster, {
      conversion,
      specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) },
    }).switched({ b: { size: 1 } })
    await w.apply('v2', 'a', {})
    await cluster.trimByHand(w.name, ['v2'])
    expect((await rescue(w.name)).json).toMatchObject({ ok: false, plan: [] })
  })

  test('that stored objects still need is kept', async () => {
    const w = await dead(object({ replicas: integer }), 'v1')
    expect((await rescue(w.name)).json).toMatchObject({
      ok: false,
      plan: [],
      // It may also name a kind that another test has left unreadable.
      todo: expect.arrayContaining([expect.stringContaining('still need converting')]),
    })
  })
})
