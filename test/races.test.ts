import { once } from 'node:events'
import net, { type AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../src/index.js'
import { Resource } from '../src/kube/resource.js'
import { killPoints, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { admissionWebhook, conversionWebhook, gateway, isWrite, type Seen } from './support/servers.js'
import { widgets } from './support/widgets.js'

const cluster = useCluster()

const isObjectWrite = (request: Seen) => isWrite(request) && request.url.includes('/widgets/')

test('a create that is held open across the switch is caught', async () => {
  const w = widgets(cluster)
  await w.store('v1')
  await w.apply('v1', 'early', { size: 1 })
  // The server delays creates on a young CRD, and fails them if it changes meanwhile.
  await sleep(5000)
  const hold = { reached: false, released: false }
  const probe = () => w.at('v1').create(w.manifest('v1', 'probe', {}), { dryRun: true })
  await admissionWebhook(
    cluster,
    { kind: 'Validating', group: w.group, resources: ['widgets'], operation: 'CREATE', probe },
    async ({ name }) => {
      hold.reached ||= name === 'held'
      if (name === 'held') await until(() => hold.released)
      return { allowed: true }
    },
  )
  const create = w.at('v1').create(w.manifest('v1', 'held', { size: 2 }))
  await until(() => hold.reached)
  await w.store('v2')

  const run = cluster.startCli(['migrate', w.name, '--settle=6s'])
  await run.printed('waiting')
  hold.released = true
  await create
  expect((await w.stored('held'))?.apiVersion).toBe(`${w.group}/v1`)

  expect((await run.done).code).toBe(0)
  expect(await w.inEtcd()).toEqual({ v2: 2 })
  expect(await w.storedVersions()).toEqual(['v2'])
})

/** A way to etcd on which news of CRDs can be held up, which is what makes an API server lag. */
async function slowEtcd() {
  const aboutCrds = new Set<net.Socket>()
  const server = net.createServer((client) => {
    const etcd = net.connect(Number(new URL(cluster.sandbox.etcdUrl).port), '127.0.0.1')
    client.on('data', (chunk) => chunk.includes('customresourcedefinitions') && aboutCrds.add(etcd)).pipe(etcd)
    etcd.on('data', (chunk) => client.write(chunk)).on('error', () => client.destroy())
    client.on('error', () => etcd.destroy()).on('close', () => etcd.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    hold: () => aboutCrds.forEach((socket) => socket.pause()),
    release: () => aboutCrds.forEach((socket) => socket.resume()),
  }
}

test('a second API server that lags leaves no old object, even if our own writes go to it', async () => {
  const etcd = await slowEtcd()
  const second = await cluster.sandbox.addApiServer(etcd.url)
  onTestFinished(() => second.process.kill())
  const client = await connect({ kubeconfig: second.kubeconfig })
  onTestFinished(() => client.close())
  const w = widgets(cluster)
  const lagging = new Resource(client, w.at('v1').type)
  await w.store('v1')
  await until(() => lagging.create(w.manifest('v1', 'early', { size: 1 })).catch(() => false))
  etcd.hold()
  await w.store('v2')
  await w.at('v2').patch(w.ref('early'), {})
  // The worst load balancer: discovery goes to the server that has switched, and every write to the other.
  const { kubeconfig } = await gateway(cluster, (request) =>
    isObjectWrite(request) ? { kubeconfig: second.kubeconfig } : undefined,
  )

  const run = cluster.startCli(['migrate', w.name, '--settle=10s', '--kubeconfig', kubeconfig])
  await run.printed('waiting')
  await lagging.create(w.manifest('v1', 'late', { size: 2 }))
  // Such a write changes the resourceVersion like any other, which is why none before the window's end can count.
  await lagging.patch(w.ref('early'), {})
  expect(await w.inEtcd()).toEqual({ v1: 2 })
  etcd.release()

  expect((await run.done).code).toBe(0)
  expect(await w.inEtcd()).toEqual({ v2: 2 })
  expect(await w.storedVersions()).toEqual(['v2'])
})

test.each(['the first write', 'the trim'])('a switch there and back at %s prevents a false trim', async (moment) => {
  const w = await widgets(cluster).switched(3)
  let switched = false
  const { kubeconfig } = await gateway(cluster, async (request) => {
    if (switched || !isWrite(request) || request.url.endsWith('/status') !== (moment === 'the trim')) return
    switched = true
    await w.store('v1')
    await until(
      async () =>
        (await w.apply('v1', 'between', { size: Date.now() })) &&
        (await w.stored('between'))?.apiVersion.endsWith('/v1'),
    )
    await w.store('v2')
  })

  const run = await w.migrate('--kubeconfig', kubeconfig, '--settle=1s')

  expect(run).toMatchObject({ code: 0, stderr: expect.stringContaining('the CRD changed, starting again') })
  expect(await w.inEtcd()).toEqual({ v2: 4 })
})

test.each(['None', 'Webhook'])(
  'kill -9 at each write in turn never leaves a false storedVersions (%s)',
  async (strategy) => {
    const conversion = strategy === 'Webhook' ? (await conversionWebhook(() => undefined)).conversion : undefined
    for (const fatal of killPoints(strategy === 'Webhook' ? 5 : 3)) {
      const w = await widgets(cluster, { conversion }).switched(2)
      let writes = 0
      // The fatal write is already on its way, so it lands after the process is gone.
      const { kubeconfig } = await gateway(cluster, (request) => {
        if (isWrite(request) && ++writes === fatal) run.child.kill('SIGKILL')
      })
      const run = cluster.startCli(['migrate', w.name, '--settle=0s', '--kubeconfig', kubeconfig])
      expect((await run.done).code).toBeNull()

      const claimed = await w.storedVersions()
      expect(claimed).toEqual(expect.arrayContaining(Object.keys(await w.inEtcd())))
      expect((await w.migrate()).code).toBe(0)
      expect(await w.storedVersions()).toEqual(['v2'])
      const apiVersion = `${w.group}/v2`
      expect(await cluster.sandbox.stored(w.name)).toMatchObject(
        [0, 1].map((size) => ({ apiVersion, spec: { size }, metadata: { managedFields: [{ apiVersion }] } })),
      )
    }
  },
)

test('objects that are deleted, recreated or edited just before our write stay as their users left them', async () => {
  const w = await widgets(cluster).switched({ deleted: {}, recreated: { size: 1 }, edited: { size: 1 } })
  const remove = (id: string) => cluster.client.request({ method: 'DELETE', path: w.at('v2').path(w.ref(id)) })
  const interference = new Map<string, () => Promise<unknown>>([
    ['deleted', () => remove('deleted')],
    ['recreated', () => remove('recreated').then(() => w.apply('v2', 'recreated', { size: 7 }, 'newcomer'))],
    ['edited', () => w.at('v1').patch(w.ref('edited'), { spec: { note: 'mine' } })],
  ])
  const { kubeconfig } = await gateway(cluster, async (request) => {
    const id = isObjectWrite(request) ? (request.url.split('/').at(-1) ?? '') : ''
    const interfere = interference.get(id)
    interference.delete(id)
    await interfere?.()
  })

  expect((await w.migrate('--kubeconfig', kubeconfig)).code).toBe(0)

  const apiVersion = `${w.group}/v2`
  expect(await cluster.sandbox.stored(w.name)).toMatchObject([
    {
      apiVersion,
      spec: { size: 1, note: 'mine' },
      metadata: { name: 'edited', managedFields: [{ apiVersion }, { apiVersion }] },
    },
    { apiVersion, spec: { size: 7 }, metadata: { name: 'recreated', managedFields: [{ manager: 'newcomer' }] } },
  ])
})

test('it ends although a controller writes before each of our requests', async () => {
  const w = await widgets(cluster).switched(1)
  const labels: Record<string, string> = {}
  const { kubeconfig } = await gateway(cluster, async ({ url }) => {
    if (!url.includes('/widgets')) return
    labels[`beat-${Object.keys(labels).length}`] = 'x'
    await w.at('v2').patch(w.ref('w0'), { metadata: { labels } })
  })

  expect((await w.migrate('--kubeconfig', kubeconfig, '--settle=2s')).code).toBe(0)

  const apiVersion = `${w.group}/v2`
  expect(await w.stored('w0')).toMatchObject({
    apiVersion,
    metadata: { labels, managedFields: [{ apiVersion }, { apiVersion }] },
  })
})
