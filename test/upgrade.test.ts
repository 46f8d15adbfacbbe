import { expect, onTestFinished, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { killPoints, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, crdState, hiddenBehindWebhook, killedAtCrdWrite, planFlags } from './support/plans.js'
import { conversionWebhook, gateway, isWrite, type Loose } from './support/servers.js'
import { packFor, startServe } from './support/serve.js'
import { storedAsV1, upgradeTo } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const PLAIN = object({ size: integer, note: text })
const ARRIVED = { versions: ['v2'], strategy: 'None', stored: ['v2'], traces: [] }

/** Objects under a CRD that has only v1, and a bundle that has only v2. */
async function onlyV1(next = PLAIN, specs: Loose = { a: { size: 1 }, b: { size: 9007199254740993n } }) {
  const w = widgets(cluster)
  await w.store('v1', { specs: { v1: PLAIN } })
  for (const [id, spec] of Object.entries<Loose>(specs)) await w.apply('v1', id, spec)
  const target = w.crd('v2', { specs: { v2: next } })
  return { ...w, target, file: bundleOf(target) }
}

test('killed after each of its writes to the CRD in turn, it finishes on the next run with the same result', async () => {
  for (const nth of killPoints(5)) {
    const w = await onlyV1()
    const args = ['upgrade', '-f', w.file, ...planFlags()]
    expect(await killedAtCrdWrite(cluster, nth, args)).toBe(true)

    expect(await cluster.cli(args)).toMatchObject({ code: 0 })

    expect(await crdState(cluster, w.name)).toEqual(ARRIVED)
    const apiVersion = `${w.group}/v2`
    expect(await cluster.sandbox.stored(w.name)).toMatchObject(
      [1, 9007199254740993n].map((size) => ({
        apiVersion,
        spec: { size },
        metadata: { managedFields: [{ manager: 'owner', apiVersion }] },
      })),
    )
  }
})

test('nothing is written by check, by a dry run, without --yes, or if any CRD in the bundle is blocked', async () => {
  const [fine, lossy] = [await onlyV1(), await onlyV1(object({ note: text }))]
  const { seen, kubeconfig } = await gateway(cluster)
  const run = (...args: string[]) => cluster.cli([...args, '--kubeconfig', kubeconfig])
  const readOnly = [
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
    { apiGroups: [fine.group], resources: ['widgets'], verbs: ['list'] },
  ]
  await cluster.grant('reader', readOnly)

  expect((await run('check', '-f', fine.file, '--as=reader', '-o', 'json')).json).toMatchObject({
    safeToApply: false,
    upgrade: 'safe',
  })
  expect(seen.filter(({ method, url }) => method !== 'GET' && !url.includes('dryRun=All'))).toEqual([])
  expect(await run('upgrade', '-f', fine.file, '--dry-run')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Plan: back up and prove; migrate the objects'),
  })
  expect(await run('upgrade', '-f', fine.file)).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') })
  expect(await run('upgrade', '-f', fine.file, '--yes', '--as=reader')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('missing permissions'),
  })
  expect((await run('upgrade', '-f', bundleOf(fine.target, lossy.target), ...planFlags())).code).toBe(1)
  const malformed = widgets(cluster).crd('v1', { specs: { v1: { type: 'nonsense' } } })
  expect(
    (await run('upgrade', '-f', bundleOf(fine.target, malformed), ...planFlags())).json.check.crds[1].findings[0].code,
  ).toBe('refused')

  expect(seen.filter(isWrite)).toEqual([])
})

test('a loss that shows only after the switch stops at the bridge, from which there is a way back', async () => {
  // The new version shows the value, so only the way back from it can show the loss.
  const { conversion } = await conversionWebhook((widget, to) => to === 'v1' && delete widget.spec?.note)
  const w = widgets(cluster, { conversion })
  await w.store('v1')
  await w.apply('v1', 'noted', { note: 'keep me' })
  const file = bundleOf(w.crd('v2', { specs: { v2: PLAIN }, conversion: undefined }))

  const run = await cluster.cli(['upgrade', '-f', file, ...planFlags(), '-o', 'text'])

  expect(run).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/default\/noted: the rewrite would lose spec\.note[^]*Stopped at/),
  })
  expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v1', 'v2'], stored: ['v1', 'v2'] })
  expect((await cluster.cli(['status', w.name])).stdout).toContain('An upgrade is unfinished')

  const [, old] = /To go back: crdshift restore (\S+)/.exec(run.stdout) ?? []
  // Nothing shows that the object is still stored as v1, so the guard fears the same loss in this direction.
  expect(await cluster.cli(['restore', old, ...planFlags(), '--give-up=spec.note'])).toMatchObject({ code: 0 })
  expect(await crdState(cluster, w.name)).toEqual({
    versions: ['v1', 'v2'],
    strategy: 'Webhook',
    stored: ['v1'],
    traces: [],
  })
  expect((await w.stored('noted'))?.spec).toEqual({ note: 'keep me' })
})

test('where the releases share no version and a field moves, it refuses without a converter, and uses serve when that runs', async () => {
  const w = await onlyV1(object({ replicas: integer }), { a: { size: 3 } })
  const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")
  const upgrade = () => cluster.cli(['upgrade', '-f', w.file, '--pack', pack, ...planFlags(), '--allow-loss'])

  const refused = await upgrade()
  expect(refused.code).toBe(1)
  expect(refused.json.check.crds[0].findings).toContainEqual(
    expect.objectContaining({ code: 'no-converter', next: expect.stringContaining('crdshift serve') }),
  )

  const serve = await startServe(cluster, ['--pack', pack, '--settle=0s'])
  await serve.printed('elected leader')
  expect(await upgrade()).toMatchObject({ code: 0 })

  expect(await crdState(cluster, w.name)).toEqual(ARRIVED)
  expect(await w.stored('a')).toMatchObject({
    spec: { replicas: 3 },
    metadata: { managedFields: [{ fieldsV1: { 'f:spec': { 'f:replicas': {} } } }] },
  })
  expect(serve.output.stderr).not.toContain('migration started')
})

test('a version that is only added is not served before serve has registered', async () => {
  const w = await onlyV1(PLAIN, { a: { size: 3 } })
  const both = bundleOf(w.crd('v1', { specs: { v1: PLAIN, v2: object({ replicas: integer }) } }))
  const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")
  const serve = await startServe(cluster, ['--pack', pack])
  await serve.printed('elected leader')
  serve.child.kill('SIGSTOP')
  onTestFinished(() => void serve.child.kill('SIGCONT'))
  const v2 = async () =>
    (await crdsOf(cluster.client).get({ name: w.name })).spec.versions.find(({ name }) => name === 'v2')

  const run = cluster.cli(['upgrade', '-f', both, '--pack', pack, ...planFlags()])
  await until(v2)
  expect(await v2()).toMatchObject({ served: false })
  serve.child.kill('SIGCONT')

  expect(await run).toMatchObject({ code: 0 })
  expect(await w.at('v2').get(w.ref('a'))).toMatchObject({ spec: { replicas: 3 } })
})

test('a webhook that is going first converts what a trim by hand had hidden', async () => {
  const w = await hiddenBehindWebhook(cluster)
  const target = w.crd('v3', { specs: { v3: object({ replicas: integer }) }, conversion: undefined })
  expect(await cluster.cli(['upgrade', '-f', bundleOf(target), ...planFlags()])).toMatchObject({ code: 0 })
  expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v3`, spec: { replicas: 3 } })
})

test('a first webhook is used once an injector has given it its CA', async () => {
  const w = await onlyV1(PLAIN, { a: { size: 3 } })
  const { conversion } = await conversionWebhook(
    (widget, to) => widget.spec && (widget.spec.note = to === 'v2' ? 'converted' : undefined),
  )
  const { caBundle, ...clientConfig } = conversion.webhook.clientConfig
  const target = w.crd('v2', { conversion: { ...conversion, webhook: { ...conversion.webhook, clientConfig } } })
  target.metadata.annotations = { 'example.com/inject-ca': 'true' }
  const crds = crdsOf(cluster.client)

  const run = cluster.cli(['upgrade', '-f', bundleOf(target), ...planFlags()])
  await until(async () => (await crds.get({ name: w.name })).metadata.annotations?.['example.com/inject-ca'])
  await crds.patch({ name: w.name }, { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } })

  expect(await run).toMatchObject({ code: 0 })
  expect((await w.stored('a'))?.spec).toEqual({ size: 3, note: 'converted' })
  expect((await crds.get({ name: w.name })).spec.conversion?.webhook?.clientConfig.caBundle).toBe(caBundle)
})

test('a webhook that is down while an unstored version goes is still there afterwards, with its CA', async () => {
  const { conversion, close } = await conversionWebhook(() => undefined)
  const w = widgets(cluster, { conversion, specs: { v1: PLAIN, v2: PLAIN, v3: PLAIN } })
  await w.store('v2')
  await w.apply('v2', 'a', {})
  close()
  const shipped = {
    ...conversion,
    webhook: { ...conversion.webhook, clientConfig: { url: conversion.webhook.clientConfig.url } },
  }
  const target = w.crd('v2', { specs: { v2: PLAIN, v3: PLAIN }, conversion: shipped })
  expect(await cluster.cli(['upgrade', '-f', bundleOf(target), ...planFlags()])).toMatchObject({ code: 0 })
  expect((await crdsOf(cluster.client).get({ name: w.name })).spec.conversion).toEqual(conversion)
})

test('an unserved version that another migrator left in managedFields is no obstacle', async () => {
  const specs = { v1: PLAIN, v2: object({ size: integer }) }
  const w = await widgets(cluster, { specs }).switched({ a: { size: 1, note: 'long gone' } }, { unserved: ['v1'] })
  await w.at('v2').patch(w.ref('a'), {})
  await cluster.trimByHand(w.name, ['v2'])
  expect(
    await cluster.cli(['upgrade', '-f', bundleOf(w.crd('v2', { specs: { v2: specs.v2 } })), ...planFlags()]),
  ).toMatchObject({ code: 0 })
  expect(await crdState(cluster, w.name)).toEqual(ARRIVED)
})

test("a new CRD joins its siblings' Helm release, and a second run has nothing to do", async () => {
  const [w, fresh] = [await onlyV1(), widgets(cluster)]
  const annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'default' }
  await crdsOf(cluster.client).patch({ name: w.name }, { metadata: { annotations } })
  const args = ['upgrade', '-f', bundleOf(w.target, fresh.crd('v2', { specs: { v2: PLAIN } })), ...planFlags()]

  expect((await cluster.cli(args)).code).toBe(0)

  for (const { name } of [w, fresh]) {
    expect((await crdsOf(cluster.client).get({ name })).metadata.annotations).toEqual(annotations)
    expect(await crdState(cluster, name)).toEqual(ARRIVED)
  }
  expect((await cluster.cli(args)).json).toMatchObject({ ok: true, plan: [] })
})

test('where each version has a field that the other lacks, an object costs one write', async () => {
  const specs = { v1: object({ size: integer, old: text }), v2: object({ size: integer, new: text }) }
  const w = await storedAsV1(cluster, { specs: { v1: specs.v1 } }, { a: { size: 1 }, b: { size: 2 } })
  const { kubeconfig, seen } = await gateway(cluster)
  const next = w.crd('v2', { specs: { v2: specs.v2 } })
  expect(await upgradeTo(cluster, [next], `--kubeconfig=${kubeconfig}`)).toMatchObject({ code: 0 })
  const requests = seen.filter(({ url }) => url.includes('/widgets/b'))
  expect(requests.map(({ method, url }) => [method, url.includes('dryRun')])).toEqual([['PATCH', false]])
  expect(await w.inEtcd()).toEqual({ v2: 2 })
})
