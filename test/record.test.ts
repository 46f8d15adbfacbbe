import { setTimeout } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { ANYTHING } from './support/kinds.js'
import { bundleOf, crdState, killedAtCrdWrite, planFlags } from './support/plans.js'
import { isConversion, killedAt } from './support/reshaped.js'
import { packFor, startServe } from './support/serve.js'
import { conversionWebhook, type Loose } from './support/servers.js'
import { checkOf, findingsIn, storedAsV1, upgradeTo, wholeCrd } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const PLAIN = object({ size: integer, note: text })

const nextFor = async (name: string): Promise<string> =>
  (await cluster.cli(['status', name, '-o', 'json'])).json.crds[0].next.at(-1)
const follow = (command: string) => cluster.cli([...command.split(' ').slice(1), ...planFlags()])

describe('a rescue with a pack that is killed midway', () => {
  async function broken() {
    const mode = object({ mode: text })
    const w = await widgets(cluster, { specs: { v1: mode, v2: mode } }).switched(
      Object.fromEntries(['a', 'b', 'c', 'd'].map((id) => [id, { mode: 'Fast' }])),
    )
    await cluster.trimByHand(w.name, ['v2'])
    await w.removeOld()
    const pack = packFor(w.group, "{ mapValues: { path: 'spec.mode', values: { Fast: 'Burst' } } }")
    const modes = async () => (await cluster.sandbox.stored(w.name)).map(({ spec }) => spec)
    return { ...w, mode, pack, modes }
  }
  const CONVERTED = Array(4).fill({ mode: 'Burst' })

  test('is not finished without the pack, by rescue or by migrate, and status gives the whole command', async () => {
    const w = await broken()
    expect(await killedAt(cluster, 1, ['rescue', w.name, '--pack', w.pack, ...planFlags()], isConversion)).toBe(true)

    expect((await cluster.cli(['rescue', w.name, ...planFlags()])).json).toMatchObject({ ok: false, plan: [] })
    expect((await w.migrate()).code).toBe(1)
    expect(await w.inEtcd()).toEqual({ v1: 3, v2: 1 })

    const command = await nextFor(w.name)
    expect(command).toBe(`crdshift rescue ${w.name} --pack ${w.pack}`)
    expect((await follow(command)).code).toBe(0)
    expect(await w.modes()).toEqual(CONVERTED)
  })

  test('needs its pack even if its record is of format 1', async () => {
    const w = await broken()
    // A rescue of that format served the removed version, with a marker and no schema.
    const crd: Loose = w.crd('v2', { specs: { v2: w.mode } })
    const openAPIV3Schema = { ...ANYTHING, properties: { crdshiftStoredAs: { type: 'string', default: 'v1' } } }
    crd.spec.versions.push({ name: 'v1', served: true, storage: false, schema: { openAPIV3Schema } })
    await cluster.applyCrd(crd)
    await cluster.trimByHand(w.name, ['v1', 'v2'])
    await w.at('v2').patch(w.ref('a'), { spec: { mode: 'Burst' } })
    const annotations = { 'crdshift.dev/rescue': '{"format":1,"added":["v1"],"conversion":{"strategy":"None"}}' }
    await crdsOf(cluster.client).patch({ name: w.name }, { metadata: { annotations } })

    expect(await nextFor(w.name)).toBe(`crdshift rescue ${w.name} --pack PACK`)
    expect((await cluster.cli(['rescue', w.name, ...planFlags()])).code).toBe(1)
    expect((await cluster.cli(['rescue', w.name, '--pack', w.pack, ...planFlags()])).code).toBe(0)
    expect(await w.modes()).toEqual(CONVERTED)
  })
})

describe('an upgrade that is killed at its bridge', () => {
  async function killed(...flags: string[]) {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, { a: { size: 1, note: 'dead' } })
    const file = bundleOf(w.crd('v2', { specs: { v2: object({ size: integer }) } }))
    expect(await killedAtCrdWrite(cluster, 1, ['upgrade', '-f', file, ...planFlags(), ...flags])).toBe(true)
    await until(async () => (await w.storedVersions())?.length === 2)
    return { ...w, file, rerun: (...more: string[]) => cluster.cli(['upgrade', '-f', file, ...planFlags(), ...more]) }
  }

  test('refuses a rerun that lacks its pack, its consent or its target', async () => {
    const pack = packFor('elsewhere.example.com', '')
    const w = await killed('--pack', pack, '--give-up', 'spec.note')
    const command = `crdshift upgrade -f ${w.file} --pack ${pack} --give-up spec.note`
    expect(await nextFor(w.name)).toBe(command)

    const elsewhere = upgradeTo(cluster, [w.crd('v3', { specs: { v3: PLAIN } })], '--pack', pack, '--allow-loss')
    for (const { code, json } of [await w.rerun('--allow-loss'), await w.rerun('--pack', pack), await elsewhere])
      expect([code, findingsIn(json.check, 'busy')]).toMatchObject([1, [{ next: command }]])

    expect((await follow(command)).code).toBe(0)
    expect(await crdState(cluster, w.name)).toEqual({ versions: ['v2'], strategy: 'None', stored: ['v2'], traces: [] })
  })

  test('can be taken back with no flag', async () => {
    const w = await killed('--allow-loss')
    expect((await upgradeTo(cluster, [w.crd('v1')])).code).toBe(0)
    expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v1`, spec: { note: 'dead' } })
  })

  test('goes on from a record of format 1', async () => {
    const w = await killed('--allow-loss')
    const annotations = { 'crdshift.dev/upgrade': '{"format":1,"to":"v2"}' }
    await crdsOf(cluster.client).patch({ name: w.name }, { metadata: { annotations } })
    expect(await nextFor(w.name)).toBe('crdshift upgrade -f NEW_CRDS')
    expect((await w.rerun('--allow-loss')).code).toBe(0)
    expect(await w.inEtcd()).toEqual({ v2: 1 })
  })
})

describe('serve', () => {
  const TIERED = object({ size: integer, tier: { ...text, default: 'standard' } })

  async function served(
    specs = { v1: object({ size: integer }), v2: TIERED },
    steps = "{ add: { path: 'spec.tier', default: 'standard' } }",
  ) {
    const w = await storedAsV1(cluster, { specs }, {})
    const pack = packFor(w.group, steps)
    const start = () => startServe(cluster, ['--pack', pack, '--settle=1h'])
    return { ...w, start, serve: await start(), target: w.crd('v2', { specs: { v2: specs.v2 } }) }
  }

  test('that is down for a moment is not taken for a dead webhook, and a remainder counts even without it', async () => {
    const w = await served()
    await until(
      async () =>
        (await w.apply('v2', 'a', { size: 1, tier: 'gold' }).catch(() => undefined)) &&
        (await w.stored('a'))?.metadata.annotations,
    )
    w.serve.child.kill('SIGKILL')
    await w.serve.done
    const before = await wholeCrd(cluster, w.name)

    const { code, json } = await upgradeTo(cluster, [w.target], '--allow-loss')
    expect([code, findingsIn(json.check, 'no-converter').length]).toEqual([1, 1])
    for (const names of [[], [w.name]]) expect((await cluster.cli(['rescue', ...names, ...planFlags()])).code).toBe(1)
    expect(await wholeCrd(cluster, w.name)).toEqual(before)

    await crdsOf(cluster.client).patch({ name: w.name }, { spec: { conversion: { strategy: 'None', webhook: null } } })
    await cluster.client.request({ method: 'DELETE', path: '/apis/coordination.k8s.io/v1/namespaces/default/leases' })
    expect(findingsIn(await checkOf(cluster, w.target), 'no-converter')).toMatchObject([
      { path: 'spec.tier', objects: [{ name: 'a' }] },
    ])
    await w.store('v2')
    expect((await w.migrate()).json.resources[0].failures).toMatchObject([{ name: 'a', paths: ['spec.tier'] }])

    await w.start()
    await until(async () => (await checkOf(cluster, w.target)).upgrade === 'safe')
    expect(await upgradeTo(cluster, [w.target])).toMatchObject({ code: 0 })
    expect((await w.stored('a'))?.spec).toEqual({ size: 1, tier: 'gold' })
  })

  test('lets the old version go although it cannot hold a large value of an object that is stored as new', async () => {
    const w = await served(
      { v1: object({ size: integer }), v2: object({ size: integer, blob: text }) },
      "{ add: { path: 'spec.blob' } }",
    )
    await w.apply('v1', 'old', { size: 1 })
    await crdsOf(cluster.client).patch(
      { name: w.name },
      { spec: { versions: (w.crd('v2').spec as { versions: [] }).versions } },
    )
    const spec = { size: 2, blob: 'x'.repeat(300_000) }
    await until(() => w.apply('v2', 'large', spec).catch(() => undefined))
    // Just after the switch, a result in v1 could still be on its way to etcd, so it must not leave the value out.
    await expect(w.at('v1').get(w.ref('large'), { attempts: 1 })).rejects.toThrow('too large for an annotation')

    expect(await upgradeTo(cluster, [w.target])).toMatchObject({ code: 0 })

    expect(await w.inEtcd()).toEqual({ v2: 2 })
    expect((await w.stored('large'))?.spec).toEqual(spec)
  })
})

test('a rerun does not drop a webhook that died after converting some objects', async () => {
  const { conversion, close } = await conversionWebhook(
    ({ spec }, to) => spec?.size && (spec.size *= to === 'v2' ? 1000 : 0.001),
  )
  const w = await storedAsV1(cluster, { conversion }, { a: { size: 30 } })
  const args = ['upgrade', '-f', bundleOf(w.crd('v2', { specs: { v2: PLAIN }, conversion: undefined })), ...planFlags()]
  expect(await killedAtCrdWrite(cluster, 1, args)).toBe(true)
  await until(async () => (await w.storedVersions())?.length === 2)
  close()

  const { code, json } = await cluster.cli(args)

  expect([code, findingsIn(json.check, 'no-converter').length, await w.inEtcd()]).toEqual([1, 1, { v1: 1 }])
})

describe('a rescue that is given its pack only later', () => {
  async function broken() {
    const specs = { v1: object({ mode: text, old: text }), v2: object({ mode: text }) }
    const w = await widgets(cluster, { specs }).switched({ a: { mode: 'Fast', old: 'x' }, b: { mode: 'Fast' } })
    await cluster.trimByHand(w.name, ['v2'])
    await w.removeOld()
    const pack = packFor(w.group, "{ mapValues: { path: 'spec.mode', values: { Fast: 'Burst' } } }")
    const args = ['rescue', w.name, ...planFlags()]
    const withPack = (...flags: string[]) => cluster.cli([...args, '--pack', pack, '--give-up=spec.old', ...flags])
    return { ...w, args, withPack }
  }

  test('converts every object if the first run had stopped at a loss', async () => {
    const w = await broken()
    expect((await cluster.cli(w.args)).code).toBe(1)
    expect((await w.withPack()).code).toBe(0)
    expect(await cluster.sandbox.stored(w.name)).toMatchObject(Array(2).fill({ spec: { mode: 'Burst' } }))
  })

  test('converts an object that a client has stored in the old shape, and names one whose shape it cannot tell', async () => {
    const w = await broken()
    expect((await cluster.cli(w.args)).code).toBe(1)
    for (const id of ['a', 'b']) await w.at('v2').patch(w.ref(id), { metadata: { labels: { written: 'meanwhile' } } })

    const { code, json } = await w.withPack()

    expect([code, json.stopped.message]).toEqual([1, expect.stringMatching(/ default\/b: it is stored as v2, but/)])
    // The first backup shows that it was old after all, so the audit does not let it pass.
    const accepted = await w.withPack('--accept=unknown-shape')
    expect([accepted.code, accepted.json.migrations[0].failures]).toMatchObject([
      1,
      [{ name: 'b', paths: ['spec.mode'] }],
    ])
    // managedFields tell the time in whole seconds.
    await setTimeout(1100)
    await cluster.kubectl(['patch', w.name, 'b', '--type=merge', '--patch={"spec":{"mode":"Burst"}}'])
    expect((await w.withPack('--accept=unknown-shape')).code).toBe(0)
    expect((await cluster.sandbox.stored(w.name)).map(({ spec }) => spec)).toEqual([
      { mode: 'Burst' },
      { mode: 'Burst' },
    ])
  })
})
