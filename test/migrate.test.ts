import { describe, expect, test } from 'vitest'
import { migrate } from '../src/index.js'
import { crdsOf } from '../src/kube/resource.js'
import { useCluster } from './support/cluster.js'
import { admissionWebhook, gateway, isWrite } from './support/servers.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()

describe('a version is added, migrated and removed', () => {
  test('etcd ends with only the new version, and nothing else about the objects changes', async () => {
    const w = await widgets(cluster).switched({ small: { size: 1 }, huge: { size: 9007199254740993n } })
    const before = await w.stored('huge')

    const run = await cluster.cli(['migrate', w.name, '--settle=1s'])

    expect(run.stderr).toMatch(/^Cluster: crdshift-sandbox \(https:\/\/127\.0\.0\.1:\d+\)\n/)
    expect(run.stdout).toMatch(new RegExp(`${w.name} +2 +2 +0 +v2\n`))
    expect(run.code).toBe(0)
    expect(await w.inEtcd()).toEqual({ v2: 2 })
    expect(await w.storedVersions()).toEqual(['v2'])
    const apiVersion = `${w.group}/v2`
    const managedFields = before?.metadata.managedFields?.map((entry) => ({ ...entry, apiVersion }))
    expect(await w.stored('huge')).toEqual({ ...before, apiVersion, metadata: { ...before?.metadata, managedFields } })
    expect(before?.spec).toEqual({ size: 9007199254740993n })
    expect((await w.migrate()).json.resources[0].objects).toMatchObject({ total: 2, rewritten: 0, unchanged: 2 })
  })

  test('ownership outlives the old version, also where a manager wrote through both', async () => {
    const spec = object({ size: integer, note: text, color: text, shape: text })
    const w = await widgets(cluster, { specs: { v1: spec, v2: spec }, status: true }).switched({
      a: { size: 1, note: 'x' },
    })
    await w.at('v1').patch(w.ref('a'), { spec: { color: 'red' } })
    await w.at('v2').patch(w.ref('a'), { spec: { shape: 'round' } })
    await w.at('v1').patch(w.ref('a'), { status: { phase: 'Ready' } }, { subresource: 'status' })

    expect((await w.migrate()).code).toBe(0)
    await w.removeOld()

    for (const change of [{ size: 2 }, { color: 'blue' }, { shape: 'flat' }]) {
      await expect(w.apply('v2', 'a', change, 'rival')).rejects.toThrow(/conflict/)
    }
    const applied = await w.apply('v2', 'a', { size: 3 })
    expect(applied.spec).toEqual({ size: 3, color: 'red', shape: 'round' })
    expect(applied.metadata.managedFields).toContainEqual(expect.objectContaining({ subresource: 'status' }))
  })

  test('a default that only the new version has does not erase managedFields', async () => {
    const specs = {
      v1: object({ size: integer }),
      v2: object({ size: integer, tier: { ...text, default: 'standard' } }),
    }
    const w = await widgets(cluster, { specs }).switched(1)

    expect((await w.migrate()).code).toBe(0)

    expect((await w.stored('w0'))?.metadata.managedFields).toContainEqual(
      expect.objectContaining({ manager: 'owner', apiVersion: `${w.group}/v2` }),
    )
  })

  test('managedFields are repaired even after the old version has gone', async () => {
    const w = await widgets(cluster).switched(1)
    await w.at('v2').patch(w.ref('w0'), {})
    await cluster.trimByHand(w.name, ['v2'])
    await w.removeOld()
    await expect(w.apply('v2', 'w0', { size: 5 })).rejects.toThrow(/invalid group\/version/)

    expect((await w.migrate()).code).toBe(0)

    await expect(w.apply('v2', 'w0', { size: 6 }, 'rival')).rejects.toThrow(/conflict/)
  })

  test('a storage version that is not served is reached through one that is', async () => {
    const w = await widgets(cluster).switched(2, { unserved: ['v2'] })

    const run = await w.migrate('--settle=2s')

    expect(run.json.resources[0]).toMatchObject({ ok: true, notes: [expect.stringContaining('v2 is not served')] })
    expect(await w.inEtcd()).toEqual({ v2: 2 })
  })

  test('the library reports the same migration as events', async () => {
    const w = await widgets(cluster).switched(2)
    const types = new Set<string>()

    for await (const event of migrate(cluster.client, { resources: [w.name], settleMs: 1500 })) types.add(event.type)

    expect([...types].filter((type) => type !== 'settling')).toEqual(['planned', 'progress', 'finished'])
    expect(await w.inEtcd()).toEqual({ v2: 2 })
  })
})

describe('what it costs', () => {
  test('with equal schemas and an old switch: no wait, and one request for each object, over several pages', async () => {
    const w = await widgets(cluster).switched(520)
    const crd = await crdsOf(cluster.client).get({ name: w.name })
    const managedFields = crd.metadata.managedFields?.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }))
    // The server ignores a write that changes only these times.
    await crdsOf(cluster.client).patch(crd.metadata, { metadata: { managedFields, labels: { aged: 'true' } } })
    const { seen, kubeconfig } = await gateway(cluster)

    const run = await cluster.cli(['migrate', w.name, '--kubeconfig', kubeconfig])

    expect(run).toMatchObject({ code: 0, stderr: expect.not.stringContaining('waiting') })
    expect(seen.filter(({ url }) => url.includes('/widgets/')).map(isWrite)).toEqual(Array(520).fill(true))
    expect(seen.filter(({ url }) => url.includes('/widgets?'))).toHaveLength(2)
    expect(await w.inEtcd()).toEqual({ v2: 520 })
  })

  test('a CRD with no record of its switch waits in full', async () => {
    const w = await widgets(cluster).switched(1)
    await crdsOf(cluster.client).patch({ name: w.name }, { metadata: { managedFields: [{}] } })

    const run = cluster.startCli(['migrate', w.name, '--settle=1h'])
    await run.printed('waiting')
    run.child.kill('SIGINT')

    expect(await run.done).toMatchObject({
      code: 130,
      stderr: expect.stringMatching(/waiting (1h00m|59m).*\nInterrupted/),
    })
    expect(await w.inEtcd()).toEqual({ v1: 1 })
  })

  test('a server that answers 429 is waited for', async () => {
    const w = await widgets(cluster).switched(20)
    let writes = 0
    const { kubeconfig } = await gateway(cluster, (request) =>
      isWrite(request) && ++writes % 10 === 0
        ? { status: 429, headers: { 'retry-after': '1' }, body: 'Too many requests' }
        : undefined,
    )

    expect((await w.migrate('--kubeconfig', kubeconfig)).code).toBe(0)
    expect(await w.inEtcd()).toEqual({ v2: 20 })
  })
})

describe('choosing resources', () => {
  test('--dry-run stores nothing', async () => {
    const w = await widgets(cluster).switched(3)
    const before = await cluster.sandbox.stored(w.name)

    const run = await w.migrate('--dry-run', '--settle=1h')

    expect(run.json).toMatchObject({
      ok: true,
      dryRun: true,
      resources: [{ objects: { rewritten: 3 }, storedVersions: { after: ['v2'] } }],
    })
    expect(await cluster.sandbox.stored(w.name)).toEqual(before)
    expect(await w.storedVersions()).toEqual(['v1', 'v2'])
  })

  test('--all goes by storedVersions, and a name or a glob does not', async () => {
    const [honest, trimmed] = [await widgets(cluster).switched(1), await widgets(cluster).switched(1)]
    await cluster.trimByHand(trimmed.name, ['v2'])

    await cluster.cli(['migrate', '--all', '--settle=0s'])
    expect([await honest.inEtcd(), await trimmed.inEtcd()]).toEqual([{ v2: 1 }, { v1: 1 }])

    await cluster.cli(['migrate', `*.${trimmed.group}`, '--settle=0s'])
    expect(await trimmed.inEtcd()).toEqual({ v2: 1 })
  })

  test('a version that was removed too early is named, and storedVersions is left alone', async () => {
    const w = await widgets(cluster).switched(1)
    await cluster.trimByHand(w.name, ['v2'])
    await w.removeOld()

    const run = await w.migrate()

    expect(run.code).toBe(1)
    expect(run.json.resources[0].blocker.message).toContain(`from an invalid group/version: ${w.group}/v1`)
    expect(run.json.resources[0].blocker.next).toBe(`crdshift rescue ${w.name}`)
    await w.store('v2')
  })
})

describe('objects that the server refuses', () => {
  const deny = (w: ReturnType<typeof widgets>, resources: string[]) =>
    admissionWebhook(
      cluster,
      {
        kind: 'Validating',
        group: w.group,
        resources,
        operation: 'UPDATE',
        probe: () => w.at('v2').patch(w.ref('w0'), {}, { dryRun: true }),
      },
      ({ name }) => ({ allowed: name !== 'w1', status: { code: 409, message: 'frozen \u001b[2J' } }),
    )

  test('one that admission denies is listed with the reason, and stops the trim but not the others', async () => {
    const w = await widgets(cluster).switched(3)
    await deny(w, ['widgets'])

    const run = await cluster.cli(['migrate', w.name, '--settle=0s'])

    expect(run.stdout).toContain(
      'default/w1: admission webhook "policy.example.com" denied the request: frozen \\u001b[2J',
    )
    expect(run.code).toBe(1)
    expect(await w.inEtcd()).toEqual({ v1: 1, v2: 2 })
    expect(await w.storedVersions()).toEqual(['v1', 'v2'])
  })

  test('/status gets past admission, and the managedFields that it cannot move are reported', async () => {
    const w = await widgets(cluster, { status: true }).switched(2)
    await deny(w, ['widgets'])

    const run = await w.migrate()

    expect(run.json.resources[0].failures).toMatchObject([{ name: 'w1', cause: 'ownership', stored: true }])
    expect(run.code).toBe(1)
    expect(await w.inEtcd()).toEqual({ v2: 2 })
    expect(await w.storedVersions()).toEqual(['v2'])
  })

  test('the old version gets past validation, unless it would prune something', async () => {
    const specs = { v1: object({ size: integer }), v2: object({ size: integer, note: text }) }
    const w = await widgets(cluster, { specs, status: true }).switched({ old: { size: 99 } })
    await w.apply('v2', 'new', { size: 99, note: 'only in v2' })
    await w.store('v2', {
      roots: { v2: { 'x-kubernetes-validations': [{ rule: 'self.spec.size < 10 && oldSelf.spec.size < 10' }] } },
    })
    await expect.poll(() => w.at('v2').patch(w.ref('new'), {}, { dryRun: true }).catch(String)).toContain('is invalid')

    const run = await w.migrate()

    expect(await w.stored('old')).toMatchObject({
      apiVersion: `${w.group}/v2`,
      metadata: { managedFields: [{ apiVersion: `${w.group}/v2` }] },
    })
    expect((await w.stored('new'))?.spec).toEqual({ size: 99, note: 'only in v2' })
    expect(run.json.resources[0].failures).toMatchObject([
      { name: 'new', cause: 'refused', message: expect.stringContaining('is invalid') },
    ])
  })
})
