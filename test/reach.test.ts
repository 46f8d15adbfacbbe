import { expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { freePort } from '../src/sandbox/launch.js'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { packFor, startServe } from './support/serve.js'
import { conversionWebhook, gateway, type Loose } from './support/servers.js'
import { integer, object, widgets, type Shape } from './support/widgets.js'

const cluster = useCluster()
const WITHDRAWN = 'crdshift.dev/conversion-withdrawn'
const REACHED = 'the API server reaches the conversion webhook'

async function story(shape: Shape = {}, objects = 1) {
  const w = widgets(cluster, { specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) }, ...shape })
  const { spec } = await w.store('v1')
  if (objects) await w.apply('v1', 'a', { size: 1 })
  const pack = packFor(w.group, "{ move: { from: 'spec.size', to: 'spec.replicas' } }")
  const port = await freePort()
  const crd = () => crdsOf(cluster.client).get({ name: w.name })
  const serve = (...args: string[]) =>
    startServe(cluster, ['--pack', pack, `--url=https://127.0.0.1:${port}`, '--settle=0s', ...args])
  /** Starts a replica that listens somewhere other than where the API server calls. */
  const astray = async (...args: string[]) => serve(`--listen=127.0.0.1:${await freePort()}`, ...args)
  return {
    w,
    spec,
    crd,
    serve,
    strategy: async () => (await crd()).spec.conversion?.strategy,
    astray,
    /** Starts one astray and then another. The first one's dry runs wait, so its grace period cannot pass meanwhile. */
    pair: async (startSecond: typeof serve) => {
      let isHeld = true
      const { kubeconfig } = await gateway(cluster, async ({ url }) => {
        if (url.startsWith(`/apis/${w.group}/`)) await until(() => !isHeld)
      })
      const replicas = [await astray('--kubeconfig', kubeconfig), await startSecond()]
      isHeld = false
      return replicas
    },
    event: async (reason: string): Promise<string> => {
      const fieldSelector = `involvedObject.name=${w.name},reason=ConversionWebhook${reason}`
      const first = async (): Promise<Loose> =>
        (await cluster.resource('v1', 'events').page({ fieldSelector })).items[0]
      await until(first)
      return (await first()).message
    },
  }
}

test('with no objects, a dry run that meets the schema is the proof, and stores nothing', async () => {
  const { w, serve } = await story({ roots: { v2: { required: ['spec'] } } }, 0)
  await (await serve()).printed(REACHED)
  expect(await w.inEtcd()).toEqual({})
})

test('an answer from another replica is proof', async () => {
  const { w, serve, pair } = await story()
  const stored = await w.stored('a')
  const [first] = await pair(serve)
  await first.printed(REACHED)
  expect(await w.stored('a')).toEqual(stored)
})

test('a webhook that is never reached is withdrawn, no replica puts it back, and a new one tries again', async () => {
  const { w, spec, crd, serve, astray, pair, event } = await story({}, 0)
  const [first, second] = await pair(astray)

  expect(await event('Withdrawn')).toMatch(/never reached .* Restored strategy None.*connection refused/)
  await first.printed('withdrew the conversion webhook')
  const { metadata } = await crd()
  // Becoming the leader makes a replica look at every registration again.
  first.child.kill('SIGTERM')
  await second.printed('elected leader')
  second.child.kill('SIGTERM')
  await Promise.all([first.done, second.done])
  expect(await crd()).toMatchObject({ metadata: { generation: metadata.generation } })
  expect((await crd()).spec).toEqual(spec)
  expect(await w.inEtcd()).toEqual({})

  await (await serve()).printed(REACHED)
  expect((await crd()).metadata.annotations?.[WITHDRAWN]).toBeUndefined()
})

test('a webhook that was taken over comes back exactly, and nothing is migrated meanwhile', async () => {
  const { w, crd, astray, event } = await story({ conversion: (await conversionWebhook(() => undefined)).conversion })
  const { spec } = await w.store('v2')
  const serve = await astray('--take-over')

  expect(await event('Withdrawn')).toContain('Restored the earlier webhook')
  expect((await crd()).spec).toEqual(spec)
  expect(serve.output.stderr).not.toContain('migration started')
  expect(await w.stored('a')).toMatchObject({ spec: { size: 1 } })
})

test('a restarted replica leaves the registration that it found', async () => {
  const { serve, astray, event, strategy } = await story()
  const first = await serve()
  await first.printed(REACHED)
  first.child.kill('SIGTERM')
  await first.done

  await astray()
  expect(await event('Unreachable')).toContain('this process did not add it')
  expect(await strategy()).toBe('Webhook')
})

test('a webhook that worked stays while it is down', async () => {
  const { serve, astray, pair, event, strategy } = await story()
  const [registrar, answering] = await pair(serve)
  await registrar.printed(REACHED)
  answering.child.kill('SIGKILL')
  await answering.done

  // This replica's report shows that a whole grace period has passed.
  await astray()
  await event('Unreachable')
  expect(await strategy()).toBe('Webhook')
})

test('an unserved version allows no proof, and serving it does not bring back None', async () => {
  const { w, astray, event, strategy } = await story({ unserved: ['v2'] })
  await astray()
  expect(await event('Unproven')).toContain('no version other than the storage version is served')

  const patch = [{ op: 'replace', path: '/spec/versions/1/served', value: true }]
  await crdsOf(cluster.client).patch({ name: w.name }, patch, { type: 'json' })
  expect(await event('Unreachable')).toContain('versions have changed')
  expect(await strategy()).toBe('Webhook')
})

test('a role that may not send the dry run is told so, and keeps its registration', async () => {
  const { w, astray, event, strategy } = await story({}, 0)
  await cluster.grant('modest', [
    { apiGroups: ['coordination.k8s.io', 'apiextensions.k8s.io', ''], resources: ['*'], verbs: ['*'] },
    { apiGroups: [w.group], resources: ['widgets'], verbs: ['get', 'list', 'patch'] },
  ])
  await astray('--as=modest')
  expect(await event('Unproven')).toContain('cannot create resource "widgets"')
  expect(await strategy()).toBe('Webhook')
})
