import { describe, expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf } from './support/plans.js'
import { conversionWebhook, type Loose } from './support/servers.js'
import { checkOf, findingsIn, storedAsV1, upgradeTo, wholeCrd } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const PLAIN = object({ size: integer, note: text })
const checkText = async (crd: unknown, ...flags: string[]) => cluster.cli(['check', '-f', bundleOf(crd), ...flags])
const statusOf = async (...names: string[]) => (await cluster.cli(['status', ...names, '-o', 'json'])).json.crds

describe('a CRD that the server refuses', () => {
  const FAULTS = {
    'a default of the wrong type': { ...integer, default: 'x' },
    'a field with no type': { description: 'untyped' },
    'a misspelt keyword': { ...text, maxLenght: 3 },
    'a rule that does not parse': { ...text, 'x-kubernetes-validations': [{ rule: 'self >' }] },
  }

  test.each(Object.entries(FAULTS))('is no safe apply and no upgrade, even to a reader: %s', async (_name, added) => {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, {})
    const target = w.crd('v1', { specs: { v1: object({ ...PLAIN.properties, added }) } })
    await cluster.grant(w.group, [
      { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
      { apiGroups: [w.group], resources: ['widgets'], verbs: ['list'] },
    ])

    for (const flags of [[], [`--as=${w.group}`]])
      expect(await checkText(target, ...flags)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/apply: +would fail\.\n.*is blocked/),
      })
    expect((await upgradeTo(cluster, [target])).json).toMatchObject({ ok: false, plan: [] })

    const sound = await checkText(w.crd('v1'), `--as=${w.group}`)
    expect(sound).toMatchObject({ code: 0, stdout: expect.stringMatching(/apply: +was not tried/) })
    expect(sound.stdout).not.toContain('safe')
  })

  test('only for its size can still be upgraded to', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, { a: {} })
    const target = w.crd('v1', { specs: { v1: { ...PLAIN, description: 'x'.repeat(270_000) } } })
    expect(await checkOf(cluster, target)).toMatchObject({ safeToApply: false, acceptance: 'refused', upgrade: 'safe' })
    expect((await upgradeTo(cluster, [target])).code).toBe(0)
  })

  test('for a placeholder over its real caBundle keeps the real one in an upgrade', async () => {
    const { conversion } = await conversionWebhook(() => undefined)
    const w = await storedAsV1(cluster, { conversion }, { a: { size: 1 } })
    const target: Loose = structuredClone(w.crd('v2'))
    target.spec.conversion.webhook.clientConfig.caBundle = 'Cg=='

    const report = await checkOf(cluster, target)
    expect([report.safeToApply, findingsIn(report, 'placeholder-ca')]).toMatchObject([false, [{ severity: 'error' }]])
    expect((await upgradeTo(cluster, [target])).code).toBe(0)
    expect([(await wholeCrd(cluster, w.name)).spec.conversion, await w.inEtcd()]).toEqual([conversion, { v2: 1 }])
  })
})

test("upgrade shows the server's warnings", async () => {
  const w = widgets(cluster, { specs: { v1: object({ size: { ...text, format: 'colour' } }) } })
  expect(await upgradeTo(cluster, [w.crd('v1')], '-o', 'text')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/the API server warns: .*"colour"/),
  })
})

describe("a CRD's health", () => {
  async function rivals(names: Loose) {
    const w = widgets(cluster)
    const leftover: Loose = w.crd('v1')
    leftover.spec.names.shortNames = ['wd']
    await cluster.applyCrd(leftover)
    const spec = { ...leftover.spec, names: { plural: 'gadgets', kind: 'Gadget', ...names } }
    return { ...w, leftover, gadgets: { ...leftover, metadata: { name: `gadgets.${w.group}` }, spec } }
  }

  test.each([{ shortNames: ['wd'] }, { shortNames: ['widget'] }, { singular: 'widgets' }, { listKind: 'Widget' }])(
    'a clash of names is predicted, and shown by status once it has happened: %j',
    async (names) => {
      const w = await rivals(names)
      expect(findingsIn(await checkOf(cluster, w.gadgets), 'name-taken')).toMatchObject([
        { upgrade: 'blocked', message: expect.stringContaining(w.name) },
      ])

      const { metadata } = await crdsOf(cluster.client).create(w.gadgets)
      await until(async () => (await crdsOf(cluster.client).get(metadata)).status?.conditions?.length)
      expect((await statusOf()).find(({ name }: Loose) => name === metadata.name)).toMatchObject({
        conditions: [{ type: 'NamesAccepted', message: expect.stringContaining('already in use') }],
        next: [expect.stringContaining('another name')],
      })
      expect((await upgradeTo(cluster, [w.gadgets])).code).toBe(1)

      const fixed = {
        ...w.gadgets,
        spec: { ...w.gadgets.spec, names: { plural: 'gadgets', kind: 'Gadget', shortNames: ['gd'] } },
      }
      expect(await upgradeTo(cluster, [fixed])).toMatchObject({ code: 0 })
    },
  )

  test('a name that the same bundle frees is no clash', async () => {
    const w = await rivals({ shortNames: ['wd'] })
    expect(await upgradeTo(cluster, [w.crd('v1'), w.gadgets])).toMatchObject({ code: 0 })
  })

  test('one that a finalizer keeps from being deleted is shown, with the cure', async () => {
    const w = await storedAsV1(cluster, {}, { a: {} })
    await w.at('v1').patch(w.ref('a'), { metadata: { finalizers: ['example.com/hold'] } })
    await crdsOf(cluster.client).delete({ name: w.name })
    expect((await statusOf()).find(({ name }: Loose) => name === w.name)).toMatchObject({
      conditions: [{ type: 'Terminating' }],
      next: [expect.stringContaining('finalizers')],
    })
  })

  test('a stored value of the wrong type is an error in check, and is found by status afterwards', async () => {
    const listOf = (items: Loose) => ({
      v1: { properties: { spec: PLAIN, status: object({ hosts: { type: 'array', items } }) } },
    })
    const w = await storedAsV1(
      cluster,
      { specs: { v1: PLAIN }, roots: listOf(text), status: true },
      { a: {}, fine: {} },
    )
    await w.at('v1').patch(w.ref('a'), { status: { hosts: ['one'] } }, { subresource: 'status' })
    const changes = { roots: listOf(object({ name: text })) }

    const report = await checkOf(cluster, w.crd('v1', changes))
    expect(report).toMatchObject({ safeToApply: false, upgrade: 'blocked' })
    expect(findingsIn(report, 'invalid')).toMatchObject([
      { severity: 'error', path: 'status.hosts[*]', objects: [w.ref('a')] },
    ])

    await w.store('v1', changes)
    expect(await statusOf(w.name)).toMatchObject([
      { needsAttention: true, wrongTypes: [{ path: 'status.hosts[*]', objects: [w.ref('a')] }] },
    ])
    await w.at('v1').patch(w.ref('a'), { status: { hosts: null } }, { subresource: 'status' })
    expect(await statusOf(w.name)).toMatchObject([{ needsAttention: false }])
  })

  test('the verdict counts the objects that would be invalid, each once', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, { a: {}, b: { size: 1 }, c: { size: 1, note: 'x' } })
    const { stdout } = await checkText(w.crd('v1', { specs: { v1: { ...PLAIN, required: ['size', 'note'] } } }))
    expect(stdout).toMatch(/apply: .*2 objects would be invalid\.\ncrdshift upgrade: .*2 objects would be invalid\./)
    expect(stdout).not.toContain('safe')
  })
})

test('what changes outside the schema is found', async () => {
  const w = widgets(cluster, { specs: { v1: PLAIN }, status: true })
  const [before, after]: Loose[] = [w.crd('v1'), w.crd('v1', { status: false })]
  before.spec.names = { ...before.spec.names, shortNames: ['wd'], categories: ['all'] }
  Object.assign(before.spec.versions[0], {
    subresources: { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } },
    additionalPrinterColumns: [{ name: 'Size', type: 'integer', jsonPath: '.spec.size' }],
    selectableFields: [{ jsonPath: '.spec.note' }],
  })
  after.spec.versions[0].deprecated = true
  await cluster.applyCrd(before)

  const report = await checkOf(cluster, after)

  expect(report.safeToApply).toBe(false)
  expect(report.crds[0].findings.map(({ severity, code }: Loose) => `${severity} ${code}`)).toEqual([
    'error subresource-changed',
    'error subresource-changed',
    'warning names-changed',
    'warning selectable-removed',
    'info columns-removed',
    'info version-deprecated',
  ])
  const moved = await checkOf(cluster, {
    ...before,
    spec: { ...before.spec, scope: 'Cluster', names: { plural: 'widgets', kind: 'Gizmo' } },
  })
  expect(findingsIn(moved, 'immutable')).toMatchObject([
    { message: expect.stringContaining('from Widget to Gizmo'), next: expect.stringContaining('If you only install') },
    { message: expect.stringContaining('from Namespaced to Cluster') },
  ])
})

describe('a scale subresource is compared with the schema', () => {
  async function scaled(paths: Loose) {
    const roots = { v1: { properties: { spec: PLAIN, status: PLAIN } } }
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN }, roots }, {})
    await w.at('v1').create({ ...w.manifest('v1', 'a', { size: 1, note: 'x' }), status: { size: 1, note: 'x' } })
    const target: Loose = w.crd('v1')
    const scale = { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size', ...paths }
    target.spec.versions[0].subresources = { scale }
    const path = `/apis/${w.group}/v1/namespaces/default/widgets/a/scale`
    async function scaleUp() {
      await cluster.kubectl(['patch', w.name, 'a', '--subresource=scale', '--type=merge', '-p={"spec":{"replicas":3}}'])
      return cluster.client.request<Loose>({ path, attempts: 1 }).then(
        ({ body }) => `${body.status.replicas} of ${body.spec.replicas}`,
        (error: Error) => error.message,
      )
    }
    return { target, scaleUp }
  }

  test.each([
    [{}, '1 of 3', undefined],
    [{ specReplicasPath: '.spec.note' }, /accessor error|Internal/, 'whose type is string'],
    [{ statusReplicasPath: '.status.note' }, /accessor error|Internal/, 'whose type is string'],
    [{ specReplicasPath: '.spec.replicas' }, 'does not exist', 'scaling has no effect'],
    [{ statusReplicasPath: '.status.replicas' }, '0 of 3', 'always see 0 replicas'],
  ])('%j', async (paths, served, message) => {
    const { target, scaleUp } = await scaled(paths)
    const said = expect.stringContaining(message ?? '')
    const expected = (severity: string) => (message ? [{ severity, message: said }] : [])

    const report = await checkOf(cluster, target)
    expect([report.safeToApply, findingsIn(report, 'scale-unusable')]).toMatchObject([!message, expected('error')])

    await cluster.applyCrd(target)
    await expect.poll(scaleUp).toMatch(served)
    expect(findingsIn(await checkOf(cluster, target), 'scale-unusable')).toMatchObject(expected('warning'))
  })
})

describe('a bundle that kubectl would not leave working is not safe', () => {
  test.each([{ kind: 'CustomResourceDefintion' }, { apiVersion: 'apiextension.k8s.io/v1' }])(
    'with %j',
    async (typo) => {
      const bundle = bundleOf(widgets(cluster).crd('v1'), { ...widgets(cluster).crd('v1'), ...typo })
      expect(await cluster.cli(['check', '-f', bundle])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(`${Object.keys(typo)[0]} must be`),
      })
    },
  )

  test('with a new CRD whose placeholder caBundle nothing replaces', async () => {
    const { conversion } = await conversionWebhook(() => undefined)
    const target: Loose = structuredClone(widgets(cluster, { conversion }).crd('v2'))
    target.spec.conversion.webhook.clientConfig.caBundle = 'Cg=='
    expect(await checkOf(cluster, target)).toMatchObject({ safeToApply: false, upgrade: 'safe' })
  })

  test('with no served version', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, { a: {} })
    const target: Loose = structuredClone(w.crd('v1'))
    target.spec.versions[0].served = false
    expect(findingsIn(await checkOf(cluster, target), 'version-unserved')).toMatchObject([{ severity: 'error' }])
  })

  test('with a short name that moves from a CRD which was not applied', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: PLAIN } }, {})
    await crdsOf(cluster.client).patch({ name: w.name }, { spec: { names: { shortNames: ['z'] } } })
    const taker: Loose = structuredClone(w.crd('v1'))
    taker.metadata.name = `gadgets.${w.group}`
    taker.spec.names = { plural: 'gadgets', kind: 'Gadget', shortNames: ['z'] }

    expect(await cluster.cli(['check', '-f', bundleOf(w.crd('v1'), taker), '--verbose'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('would keep "z"'),
    })
    expect((await upgradeTo(cluster, [w.crd('v1'), taker])).code).toBe(0)
  })
})
