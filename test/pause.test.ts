import { dirname } from 'node:path'
import { describe, expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { privateVersionName } from '../src/core/record/pause.js'
import { killPoints, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, planFlags } from './support/plans.js'
import { isConversion, isSwitch, killedAt, NEW_SPEC, OLD_SPEC, reshaped, STEPS } from './support/reshaped.js'
import { fileOf } from './support/kinds.js'
import { packFor } from './support/serve.js'
import { admissionWebhook, conversionWebhook, type Loose } from './support/servers.js'
import { findingsIn, interposing, savedIn, wholeCrd } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const configMaps = () => cluster.resource('v1', 'configmaps')
const FAST = { size: 1, mode: 'Fast' }
const BURST = { scale: { replicas: 1 }, mode: 'Burst' }

async function dependentOf(w: Loose, id: string) {
  const { uid } = (await w.stored(id)).metadata
  const metadata = { namespace: 'default', name: w.group }
  const ownerReferences = [{ apiVersion: `${w.group}/v1`, kind: 'Widget', name: id, uid }]
  await configMaps().create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...metadata, ownerReferences } })
  return async () => (await configMaps().get(metadata)).metadata.ownerReferences?.[0].apiVersion
}

const updatesOf = ({ group }: Loose) => ({ group, resources: ['widgets'], operation: 'UPDATE' })
const privately = async (w: Loose) => w.at(privateVersionName(await crdsOf(cluster.client).get({ name: w.name })))

test('a change of shape takes one command, and keeps uid, status, finalizers and ownership', async () => {
  const w = await reshaped(cluster, { a: { size: 9007199254740993n, mode: 'Fast', note: 'n' } })
  await w.at('v1').patch(w.ref('a'), { metadata: { finalizers: ['example.com/x'] } }, { manager: 'controller' })
  await w.at('v1').patch(w.ref('a'), { status: { phase: 'Up' } }, { subresource: 'status', manager: 'controller' })
  const [before, reference] = [await w.stored('a'), await dependentOf(w, 'a')]
  const blocked = await cluster.cli(w.args.filter((arg) => arg !== '--pause-api'))
  expect(findingsIn(blocked.json.check, 'no-converter')[0].next).toMatch(/^Run "crdshift upgrade" with .* --pause-api/)

  const { code, json } = await w.upgrade()

  expect([code, json.migrations[0].objects]).toMatchObject([0, { total: 1, rewritten: 1 }])
  expect(json.plan).toContainEqual(
    expect.objectContaining({ summary: 'stop serving the kind for about 4 seconds (stop its old controller first)' }),
  )
  const { uid, finalizers, creationTimestamp } = before?.metadata ?? {}
  expect(await w.stored('a')).toMatchObject({
    metadata: { uid, finalizers, creationTimestamp },
    spec: { scale: { replicas: 9007199254740993n }, mode: 'Burst', note: 'n' },
    status: { phase: 'Up' },
  })
  await w.expectNoTrace()
  expect(await reference()).toBe(`${w.group}/v2`)
  await expect(w.apply('v2', 'a', { scale: { replicas: 5 } }, 'rival')).rejects.toThrow('conflict with "owner"')
  expect((await w.apply('v2', 'a', { scale: { replicas: 2 } })).spec).toEqual({ scale: { replicas: 2 } })
  expect((await w.apply('v2', 'a', { mode: 'Slow' })).spec).toEqual({ mode: 'Slow' })
  expect((await w.upgrade()).json).toMatchObject({ ok: true, plan: [] })
})

test.each([
  ['v1', 'v2', 'Fast'],
  ['v2', 'v1', 'Burst'],
])(
  'with no webhook, a value that is stored as %s and was written through %s is not guessed at',
  async (stored, written, mode) => {
    const w = widgets(cluster, { specs: { v1: OLD_SPEC, v2: OLD_SPEC } })
    await w.store('v1')
    await w.apply('v1', 'plain', { mode: 'Fast' })
    await w.store(stored)
    await w.apply(written, 'crossed', { mode: written === 'v1' ? 'Fast' : 'Burst' })
    const file = bundleOf(w.crd('v2', { specs: { v2: NEW_SPEC } }))
    const upgrade = () =>
      cluster.cli(['upgrade', '-f', file, '--pack', packFor(w.group, STEPS), '--pause-api', ...planFlags()])
    const before = await cluster.sandbox.stored(w.name)

    expect(await upgrade()).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`write its ${stored} value through ${stored}`),
    })

    expect(await cluster.sandbox.stored(w.name)).toEqual(before)
    await until(() =>
      w
        .at(stored)
        .patch(w.ref('crossed'), { spec: { mode } }, { manager: 'person' })
        .catch(() => false),
    )
    expect((await upgrade()).code).toBe(0)
    expect(await cluster.sandbox.stored(w.name)).toMatchObject(Array(2).fill({ spec: { mode: 'Burst' } }))
  },
)

test('nor is one where every object is stored in the new version already', async () => {
  const w = widgets(cluster, { specs: { v1: OLD_SPEC, v2: OLD_SPEC } })
  await w.store('v2')
  await w.apply('v1', 'a', { mode: 'Fast' })
  const file = bundleOf(w.crd('v2', { specs: { v2: NEW_SPEC } }))

  const { code, json } = await cluster.cli(['upgrade', '-f', file, '--pack', packFor(w.group, STEPS), ...planFlags()])

  expect([code, findingsIn(json.check, 'unknown-shape')]).toMatchObject([1, [{ path: 'spec.mode' }]])
})

test('objects in two old versions each take their own way, also under a dead webhook', async () => {
  const pack = (group: string) =>
    fileOf(
      'pack.ts',
      `export default { name: 'two', conversions: [{ group: '${group}', kind: 'Widget', hops: [
        { from: 'v1alpha1', to: 'v1', steps: [{ mapValues: { path: 'spec.mode', values: { Quick: 'Fast' } } }] },
        { from: 'v1', to: 'v2', steps: [${STEPS}] }] }] }`,
    )
  for (const hasWebhook of [false, true]) {
    const webhook = await conversionWebhook(() => undefined)
    const conversion = hasWebhook ? webhook.conversion : undefined
    const w = widgets(cluster, { specs: { v1alpha1: OLD_SPEC, v1: OLD_SPEC }, conversion })
    for (const version of ['v1alpha1', 'v1']) {
      await w.store(version)
      await w.apply(version, version, { size: 1, mode: 'Quick' })
    }
    webhook.close()
    // A change of the CRD empties the watch cache, which would otherwise answer some lists in the webhook's place.
    await w.store('v1', { roots: { v1: { description: 'changed' } } })
    const file = bundleOf(w.crd('v2', { specs: { v2: NEW_SPEC }, conversion: undefined }))

    const run = await cluster.cli(['upgrade', '-f', file, '--pack', pack(w.group), '--pause-api', ...planFlags()])

    expect(run).toMatchObject({ code: 0 })
    expect([(await w.stored('v1alpha1'))?.spec, (await w.stored('v1'))?.spec]).toEqual([
      BURST,
      { ...BURST, mode: 'Quick' },
    ])
  }
})

describe('before anything is changed', () => {
  test('a value with no place needs consent, and goes to the backup and not into a remainder', async () => {
    const w = await reshaped(cluster, { a: { ...FAST, legacy: 'precious' } })
    const before = await wholeCrd(cluster, w.name)

    const refused = await w.upgrade()

    expect([refused.code, findingsIn(refused.json.check, 'loss')]).toMatchObject([1, [{ path: 'spec.legacy' }]])
    expect(await wholeCrd(cluster, w.name)).toEqual(before)
    const { code, json } = await w.upgrade('--give-up', 'spec.legacy')
    expect([code, json.migrations[0].acceptedLosses]).toMatchObject([0, [{ name: 'a', paths: ['spec.legacy'] }]])
    expect(savedIn(json.backup, '.given-up.yaml')).toMatchObject([{ spec: { legacy: 'precious' } }])
    expect(await w.specs()).toEqual([BURST])
    await w.expectNoTrace()
  })

  test.each([
    ['throws', `{ forward() { throw new Error('boom') }, backward() {} }`, NEW_SPEC, 'unconvertible'],
    ['makes an invalid object', STEPS, { ...NEW_SPEC, required: ['note'] }, 'invalid'],
  ])('a pack that %s is found', async (_fault, steps, spec, code) => {
    const w = await reshaped(cluster, { a: FAST }, steps, spec)
    const { json } = await w.upgrade('--allow-loss')
    expect([json.plan, findingsIn(json.check, code)]).toMatchObject([[], [{ upgrade: 'blocked' }]])
  })
})

describe('the pause is undone, with its references,', () => {
  async function expectUndone(w: Loose, reason: string, ...flags: string[]) {
    const [before, reference] = [await wholeCrd(cluster, w.name), await dependentOf(w, 'a')]
    const { code, json } = await w.upgrade(...flags)
    expect([code, json.stopped.message]).toEqual([1, expect.stringContaining(reason)])
    expect(json.stopped.next).toContain('Every CRD is as it was, and no object was changed.')
    expect([await wholeCrd(cluster, w.name), await reference()]).toEqual([before, `${w.group}/v1`])
    expect(await w.inEtcd()).toEqual({ v1: 1 })
  }

  test('if a value that would be lost is written at the last moment', async () => {
    const w = await reshaped(cluster, { a: FAST })
    const late = await interposing(
      cluster,
      ({ url, body }) => !url.includes('dryRun') && body.includes('crdshiftStoredAs'),
      () => w.at('v1').patch(w.ref('a'), { spec: { legacy: 'late' } }),
    )
    await expectUndone(w, 'spec.legacy', late)
  })

  test('if admission would refuse a converted object', async () => {
    const w = await reshaped(cluster, { a: FAST })
    const probe = () => w.at('v1').patch(w.ref('a'), {}, { dryRun: true })
    await admissionWebhook(cluster, { ...updatesOf(w), kind: 'Validating', probe }, () => ({ allowed: false }))
    await expectUndone(w, 'denied the request')
  })
})

describe('while the API is paused', () => {
  test('nobody can store an unconverted object, and one that is deleted keeps its values for its finalizer', async () => {
    const w = await reshaped(cluster, { a: FAST, b: FAST })
    await w.at('v1').patch(w.ref('b'), { metadata: { finalizers: ['example.com/x'] } })
    await killedAt(cluster, 1, w.args, isSwitch)
    const hidden = await privately(w)
    await until(async () => (await w.storedVersions())?.length === 2)

    for (const version of ['v1', 'v2']) await expect(w.apply(version, 'c', {})).rejects.toMatchObject({ code: 404 })
    await expect(hidden.patch(w.ref('a'), { metadata: { labels: { x: 'y' } } })).rejects.toThrow('has paused this API')
    await hidden.delete(w.ref('b'))
    for (const command of [
      ['migrate', w.name],
      ['rescue', w.name, ...planFlags()],
      ['upgrade', '-f', w.file, ...planFlags()],
    ])
      expect(await cluster.cli(command)).toMatchObject({ code: 1, stdout: expect.stringContaining('--pause-api') })

    expect(await w.upgrade()).toMatchObject({ code: 0 })
    expect(await w.specs()).toEqual([BURST, BURST])
    await w.expectNoTrace()
  })

  test('what another client stores through the private version is not pruned without consent', async () => {
    const w = await reshaped(cluster, { a: FAST })
    await killedAt(cluster, 1, w.args, isSwitch)
    const hidden = await privately(w)
    const created = w.manifest(hidden.type.version, 'new', { legacy: 'of a client that went by discovery' })
    await hidden.apply(created, { manager: 'client' })
    await hidden.patch(w.ref('a'), { crdshiftStoredAs: null })

    const refused = await w.upgrade()

    expect([refused.code, findingsIn(refused.json.check, 'loss')]).toMatchObject([
      1,
      [
        { path: 'spec.legacy', objects: [{ name: 'new' }] },
        { path: 'spec.size', objects: [{ name: 'a' }] },
      ],
    ])
    await hidden.patch(w.ref('a'), { spec: { ...BURST, size: null } })
    const { code, json } = await w.upgrade('--give-up=spec.legacy')
    expect([code, await w.specs()]).toEqual([0, [BURST, {}]])
    expect(savedIn(json.backup, '.given-up.yaml')).toContainEqual(expect.objectContaining({ spec: created.spec }))
    await w.expectNoTrace()
  })

  test('status says so, and gives the commands that go on and go back', async () => {
    const w = await reshaped(cluster, { a: FAST })
    await killedAt(cluster, 1, w.args, isConversion)

    const { json } = await cluster.cli(['status', w.name, '-o', 'json'])

    const onwards = `crdshift upgrade -f ${w.file} --pack ${w.pack} --pause-api`
    expect(json.crds[0]).toMatchObject({ paused: true, needsAttention: true })
    expect(json.crds[0].next).toEqual(expect.arrayContaining([expect.stringMatching(/^crdshift restore \//), onwards]))
    expect((await cluster.cli(['status', w.name])).stdout).toContain('the API is paused')
  })

  test('a mutating webhook that would change a value stops the run before that write', async () => {
    const w = await reshaped(cluster, { a: { ...FAST, note: 'mine' } })
    const patch = Buffer.from('[{"op":"remove","path":"/spec/note"}]').toString('base64')
    await killedAt(cluster, 1, w.args, isSwitch)
    const probe = async () => (await privately(w)).patch(w.ref('a'), {}, { dryRun: true })
    const removesNote = () => ({ allowed: true, patchType: 'JSONPatch', patch })
    await admissionWebhook(cluster, { ...updatesOf(w), kind: 'Mutating', probe }, removesNote)

    const { code, json } = await w.upgrade()

    expect([code, json.stopped.message]).toEqual([1, expect.stringContaining('spec.note')])
    expect(json.stopped.next.join()).toContain('STILL PAUSED')
    expect(await w.specs()).toEqual([{ ...FAST, note: 'mine' }])
  })
})

test('killed at each write in turn, the next run ends with the same result', async () => {
  for (const nth of killPoints(14)) {
    const w = await reshaped(cluster, { a: FAST, b: FAST })
    const reference = await dependentOf(w, 'a')
    expect(await killedAt(cluster, nth, w.args), `write ${nth}`).toBe(true)

    expect(await w.upgrade(), `write ${nth}`).toMatchObject({ code: 0 })

    expect([await w.specs(), await reference()], `write ${nth}`).toEqual([[BURST, BURST], `${w.group}/v2`])
    await w.expectNoTrace()
    for (const id of ['a', 'b'])
      await expect(w.apply('v2', id, { scale: { replicas: 5 } }, 'rival')).rejects.toThrow('conflict with "owner"')
  }
})

describe('rescue --pack', () => {
  async function stranded(objects: Loose) {
    const w = await reshaped(cluster, objects)
    await w.store('v2', { specs: { v1: OLD_SPEC, v2: NEW_SPEC } })
    await cluster.trimByHand(w.name, ['v2'])
    await w.store('v2', { specs: { v2: NEW_SPEC } })
    const args = ['rescue', w.name, '--pack', w.pack, ...planFlags()]
    return { ...w, args, rescue: (...flags: string[]) => cluster.cli([...args, ...flags]) }
  }

  test('loses nothing while a controller writes status', async () => {
    const ids = Array.from({ length: 40 }, (_, index) => `w${index}`)
    const w = await stranded(Object.fromEntries(ids.map((id) => [id, FAST])))
    const rescuing = w.rescue()
    const state = { isOver: false }
    void rescuing.then(() => (state.isOver = true))
    for (let index = 0; !state.isOver; index++)
      await w
        .at('v2')
        .patch(w.ref(ids[index % 40]), { status: { phase: `${index}` } }, { subresource: 'status', attempts: 1 })
        .catch(() => undefined)

    expect(await rescuing).toMatchObject({ code: 0 })
    expect(await w.specs()).toEqual(ids.map(() => BURST))
    await w.expectNoTrace()
  })

  test('names a field that the pack misses, and leaves the CRD as it was', async () => {
    const w = await stranded({ a: { ...FAST, legacy: 'precious' } })
    const before = await wholeCrd(cluster, w.name)

    const { code, json } = await w.rescue()

    expect([code, json.stopped.next[0]]).toEqual([1, expect.stringContaining('--give-up spec.legacy')])
    expect([await wholeCrd(cluster, w.name), await w.inEtcd()]).toEqual([before, { v1: 1 }])
    expect((await w.rescue('--allow-loss')).json.migrations[0].acceptedLosses).toMatchObject([
      { paths: ['spec.legacy'] },
    ])
    await w.expectNoTrace()
  })

  test('killed at each write in turn, keeps ownership and ends with the CRD as it was', async () => {
    for (const nth of killPoints(11)) {
      const w = await stranded({ a: FAST })
      const { spec } = await wholeCrd(cluster, w.name)
      expect(await killedAt(cluster, nth, w.args), `write ${nth}`).toBe(true)

      expect(await w.rescue(), `write ${nth}`).toMatchObject({ code: 0 })

      expect([await w.specs(), (await wholeCrd(cluster, w.name)).spec], `write ${nth}`).toEqual([[BURST], spec])
      await w.expectNoTrace()
      await expect(w.apply('v2', 'a', { scale: { replicas: 5 } }, 'rival')).rejects.toThrow('conflict with "owner"')
    }
  })
})

describe('--keep-old', () => {
  const keep = (...args: string[]) => cluster.cli(['upgrade', '--keep-old', ...planFlags(), ...args])

  test('stops with the old version served, and the same command without it finishes', async () => {
    const w = widgets(cluster, { specs: { v1: object({ size: integer }) } })
    await w.store('v1')
    await w.apply('v1', 'a', { size: 1 })
    const file = bundleOf(w.crd('v2', { specs: { v2: object({ size: integer, note: text }) } }))

    const { code, json } = await keep('-f', file)

    expect([code, await w.inEtcd(), await w.storedVersions()]).toEqual([0, { v2: 1 }, ['v2']])
    expect(json.todo.join()).toContain('any write through v1 removes them')
    expect((await w.apply('v1', 'a', { size: 2 })).spec).toEqual({ size: 2 })
    const finished = await cluster.cli(['upgrade', '-f', file, ...planFlags(), '--backup-dir', dirname(json.backup)])
    expect(finished).toMatchObject({ code: 0 })
    expect((await cluster.cli(['restore', finished.json.backup, '--dry-run', '-o', 'json'])).json.notes).toEqual([
      `The objects of ${w.name} stay in v2. To store them in v1 again, restore ${json.backup}.`,
    ])
    expect((await wholeCrd(cluster, w.name)).spec.versions).toMatchObject([{ name: 'v2' }])
    await expect(w.apply('v2', 'a', { size: 5 }, 'rival')).rejects.toThrow('conflict with "owner"')
  })

  test('keeps a webhook that the new CRD drops', async () => {
    const { conversion } = await conversionWebhook((widget, to) => {
      if (widget.spec) widget.spec = to === 'v2' ? { replicas: widget.spec.size } : { size: widget.spec.replicas }
    })
    const v2 = object({ replicas: integer })
    const w = widgets(cluster, { conversion, specs: { v1: object({ size: integer }), v2 } })
    await w.store('v1')
    await w.apply('v1', 'a', { size: 1 })

    const run = await keep('-f', bundleOf(w.crd('v2', { specs: { v2 }, conversion: undefined })))

    expect(run).toMatchObject({ code: 0 })
    expect([(await w.stored('a'))?.spec, (await w.at('v1').get(w.ref('a'))).spec]).toEqual([
      { replicas: 1 },
      { size: 1 },
    ])
  })

  test('is refused where nothing would convert for the old version', async () => {
    const w = await reshaped(cluster, { a: { mode: 'Fast' } })
    for (const flags of [['--allow-loss'], ['--pack', w.pack, '--pause-api']]) {
      const { json } = await keep('-f', w.file, ...flags)
      expect([json.plan, findingsIn(json.check, 'keep-old')]).toMatchObject([[], [{ upgrade: 'blocked' }]])
    }
  })
})
