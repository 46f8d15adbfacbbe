import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import tls from 'node:tls'
import { describe, expect, test } from 'vitest'
import { hasStatus, isUnreachable } from '../src/kube/errors.js'
import { crdsOf } from '../src/kube/resource.js'
import { createAuthority, issue } from '../src/kube/x509.js'
import { Writer } from '../src/serve/runtime/writer.js'
import { scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { replicasOf, type Replica } from './support/replicas.js'
import { packFor, startServe } from './support/serve.js'
import { conversionWebhook, gateway, isWrite, type Loose } from './support/servers.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const leases = () => cluster.resource('coordination.k8s.io/v1', 'leases')
const eventsOf = async (name: string) =>
  (
    (await cluster.resource('v1', 'events').page({ fieldSelector: `involvedObject.name=${name}` })).items as Loose[]
  ).map(({ reason, message }) => `${reason}: ${message}`)

describe('the migration controller', () => {
  test('follows a switch and a rollback, leaves other CRDs alone, and is then idle', async () => {
    const [w, other] = [widgets(cluster), await widgets(cluster).switched(1)]
    const { seen, kubeconfig } = await gateway(cluster)
    const serve = await startServe(cluster, [
      `--migrate=*.${w.group}`,
      '--settle=1s',
      '--name=follows',
      '--kubeconfig',
      kubeconfig,
    ])

    await w.switched(3)
    await until(async () => String(await w.storedVersions()) === 'v2')
    expect(await w.inEtcd()).toEqual({ v2: 3 })
    await w.store('v1')
    await until(async () =>
      (await eventsOf(w.name)).includes('MigrationFinished: 3 objects stored as v1; storedVersions is trimmed'),
    )
    expect([await w.inEtcd(), await w.storedVersions(), await other.inEtcd()]).toEqual([{ v1: 3 }, ['v1'], { v1: 1 }])
    expect(await serve.metrics()).toContain(`crdshift_migration_rewritten_objects_total{crd="${w.name}"} 6`)

    seen.length = 0
    await until(() => seen.filter(isWrite).length >= 2)
    expect(seen.filter(({ url }) => !url.includes('/leases/'))).toEqual([])

    serve.child.kill('SIGTERM')
    expect((await serve.done).code).toBe(0)
    expect((await leases().get({ namespace: 'default', name: 'follows' })).spec).not.toHaveProperty('holderIdentity')
    for (const line of serve.output.stderr.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('msg')
  })

  test('never accepts loss, says what blocks it, and finishes once that is mended', async () => {
    const specs = { v1: object({ size: integer, legacy: text }), v2: object({ size: integer }) }
    const w = await widgets(cluster, { specs }).switched({ lossy: { legacy: 'x' } })
    const serve = await startServe(cluster, [`--migrate=${w.name}`, '--settle=0s'])

    await until(async () =>
      (await eventsOf(w.name)).some((event) => /^MigrationBlocked: .*default\/lossy: .*spec\.legacy/.test(event)),
    )
    expect(await serve.metrics()).toContain(`crdshift_migration_blocked_objects{crd="${w.name}"} 1`)
    expect(await w.inEtcd()).toEqual({ v1: 1 })

    await w.at('v1').patch(w.ref('lossy'), { spec: { legacy: null } })
    await until(async () => String(await w.storedVersions()) === 'v2')
  })

  test.each(['is taken', 'cannot be renewed'])('stops writing when its Lease %s', async (fate) => {
    const w = await widgets(cluster).switched(3)
    const name = `deposed-${w.group}`
    const held = { reached: false, released: false }
    const { seen, kubeconfig } = await gateway(cluster, async (request) => {
      if (held.reached && fate !== 'is taken' && request.url.includes('/leases/')) return { status: 500, body: 'down' }
      if (!isWrite(request) || !request.url.includes('/widgets/')) return undefined
      held.reached = true
      await until(() => held.released)
      return undefined
    })
    const serve = await startServe(cluster, [
      `--migrate=${w.name}`,
      '--settle=0s',
      `--name=${name}`,
      '--kubeconfig',
      kubeconfig,
    ])
    await until(() => held.reached)

    if (fate === 'is taken')
      await leases().patch(
        { namespace: 'default', name },
        { spec: { holderIdentity: 'rival', leaseDurationSeconds: 3600 } },
      )
    await serve.printed('lost the lease')
    seen.length = 0
    held.released = true

    await until(() => seen.length >= 1)
    expect(seen.filter(isWrite)).toEqual([])
    expect(await w.storedVersions()).toEqual(['v1', 'v2'])
  })
})

describe('certificates', () => {
  const rename = "{ move: { from: 'spec.size', to: 'spec.replicas' } }"
  async function converted() {
    const w = widgets(cluster, { specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) } })
    await w.store('v1')
    await w.apply('v1', 'a', { size: 1 })
    const crds = crdsOf(cluster.client)
    return {
      pack: packFor(w.group, rename),
      works: () =>
        w
          .at('v2')
          .get(w.ref('a'), { attempts: 1 })
          .then(
            ({ spec }) => (spec as Loose).replicas === 1,
            () => false,
          ),
      bundle: async () =>
        Buffer.from(
          (await crds.get({ name: w.name })).spec.conversion?.webhook?.clientConfig.caBundle ?? '',
          'base64',
        ).toString(),
      overwrite: (ca: string) =>
        crds.patch(
          { name: w.name },
          { spec: { conversion: { webhook: { clientConfig: { caBundle: Buffer.from(ca).toString('base64') } } } } },
        ),
    }
  }
  const authority = () => createAuthority(new Date(Date.now() + 3_600_000))

  test('replicas that start at the same moment share one, and either can serve', async () => {
    const { pack, works, bundle } = await converted()
    let waiting = 0
    // Both find no Secret, and both try to create it.
    const { kubeconfig } = await gateway(cluster, async ({ method, url }) => {
      if (method === 'POST' && url.endsWith('/secrets') && ++waiting) await until(() => waiting === 2)
    })
    const replicas = await Promise.all(
      [1, 2].map(() => startServe(cluster, ['--pack', pack, '--name=twins', '--kubeconfig', kubeconfig])),
    )
    const secret: Loose = await cluster.resource('v1', 'secrets').get({ namespace: 'default', name: 'twins-tls' })
    expect(await bundle()).toBe(Buffer.from(secret.data['ca.crt'], 'base64').toString())

    await until(() => replicas.some(({ output }) => output.stderr.includes('elected leader')))
    const leader = replicas.find(({ output }) => output.stderr.includes('elected leader'))
    await until(works)
    leader?.child.kill('SIGTERM')
    await leader?.done
    await until(works)
    expect(await bundle()).toBe(Buffer.from(secret.data['ca.crt'], 'base64').toString())
  })

  test('an overwritten caBundle is restored, until that keeps happening', async () => {
    const { pack, bundle, overwrite } = await converted()
    const serve = await startServe(cluster, ['--pack', pack])
    const [ours, theirs] = [await bundle(), (await authority()).cert]

    const hasGivenWay = () => serve.output.stderr.includes('no longer restoring it')
    const registrations = () => serve.output.stderr.split('registered the conversion webhook').length
    let restored = 0
    for (let round = 0; round < 20 && !hasGivenWay(); round++) {
      const before = registrations()
      await overwrite(theirs)
      // A registration is two writes, and the second would undo an overwrite that came between them.
      await until(async () => hasGivenWay() || (registrations() > before && (await bundle()) === ours))
      if (!hasGivenWay()) restored += 1
    }

    // The log and the CRD are read at different moments, so the exact count varies.
    expect([restored > 1, hasGivenWay(), await bundle()]).toEqual([true, true, theirs])
  })

  async function certificateAt(port: number) {
    const socket = tls.connect({ host: '127.0.0.1', port, rejectUnauthorized: false })
    await once(socket, 'secureConnect')
    const certificate = socket.getPeerX509Certificate()?.toString()
    socket.destroy()
    return certificate
  }

  /** Reads through new connections until the condition holds. Returns how many reads failed. */
  async function failuresUntil(works: () => Promise<boolean>, disconnect: () => void, holds: () => Promise<boolean>) {
    let failures = 0
    await until(async () => {
      const isOver = await holds()
      for (const _ of ['one replica', 'the other']) {
        disconnect()
        // The API server has to notice that, or it would send its review into a closed connection.
        await sleep(100)
        if (!(await works())) failures++
      }
      return isOver
    })
    return failures
  }

  test("no request fails as --cert-dir gets another authority, whichever replica's files change first", async () => {
    const { pack, works, bundle } = await converted()
    const folders = [scratch(), scratch()]
    async function issued() {
      const ca = await authority()
      const { cert, key } = await issue(ca, ['127.0.0.1'])
      return { 'tls.key': key, 'tls.crt': cert, 'ca.crt': ca.cert }
    }
    const put = (folder: string, files: Record<string, string>) =>
      Object.entries(files).forEach(([file, pem]) => writeFileSync(join(folder, file), pem))
    const [first, second] = [await issued(), await issued()]
    for (const folder of folders) put(folder, first)
    const service = await replicasOf(cluster, ['--pack', pack, '--name=mounted'])
    const leader = await service.start('--cert-dir', folders[0])
    await leader.printed('elected leader')
    const other = await service.start('--cert-dir', folders[1])
    await until(works)
    expect(await bundle()).toBe(first['ca.crt'])
    const failures = (holds: () => Promise<boolean>) => failuresUntil(works, service.disconnect, holds)
    const isRenewed = async ({ port }: Replica) => (await certificateAt(port))?.trim() === second['tls.crt'].trim()

    put(folders[1], { ...second, 'ca.crt': first['ca.crt'] })
    expect(await failures(async () => other.output.stderr.includes('no authority in ca.crt'))).toBe(0)
    for (const folder of folders.toReversed()) put(folder, second)
    expect(await failures(async () => (await isRenewed(leader)) && isRenewed(other))).toBe(0)
  })

  test('no request fails as a replica starts with no Secret, and so makes another authority', async () => {
    const { pack, works } = await converted()
    const service = await replicasOf(cluster, ['--pack', pack, '--name=emptied'])
    const leader = await service.start()
    await leader.printed('elected leader')
    await until(works)
    await cluster.resource('v1', 'secrets').delete({ namespace: 'default', name: 'emptied-tls' })

    const other = await service.start()
    await until(works)

    const agree = async () => (await certificateAt(leader.port)) === (await certificateAt(other.port))
    expect(await failuresUntil(works, service.disconnect, agree)).toBe(0)
  })
})

describe("a controller's writer", () => {
  const signal = new AbortController().signal
  function writerFor(group: string, version: string) {
    const logged: Loose[] = []
    const log = { info: (fields: Loose, message: string) => logged.push({ ...fields, message }) } as Loose
    return { logged, writer: new Writer<Loose>(cluster.client, { group, version, plural: 'widgets' }, log, undefined) }
  }

  test('writes through a version that holds the whole object, or not at all', async () => {
    const ports = (more: Loose) => ({ type: 'array', items: object({ port: integer, ...more }) })
    const v2 = object({ size: integer, note: text, ports: ports({ name: text }) })
    const w = widgets(cluster, { specs: { v1: object({ size: integer, ports: ports({}) }), v2 }, status: true })
    await w.store('v2')
    const spec = { size: 1, note: 'only in v2', ports: [{ port: 80, name: 'only in v2' }] }
    await w.apply('v2', 'a', spec)
    const { writer } = writerFor(w.group, 'v1')
    const seen = await w.at('v1').get(w.ref('a'))

    const resized = await writer.edit(seen, (draft) => void (draft.spec.size = 2), signal)
    const reported = await writer.edit(resized, (draft) => void (draft.status = { phase: 'Ready' }), signal)

    await expect(writer.edit(reported, (draft) => draft.spec.ports.push({ port: 81 }), signal)).rejects.toThrow(
      /cannot change .*default\/a: .*spec.ports/,
    )
    const stale = writer.edit(seen, (draft) => void (draft.spec.size = 3), signal)
    expect(hasStatus(await stale.catch((error) => error), 409)).toBe(true)
    expect(await w.stored('a')).toMatchObject({ spec: { ...spec, size: 2 }, status: { phase: 'Ready' } })
  })

  test('deletes only what it has seen to be unused and unchanged, and says why', async () => {
    const w = widgets(cluster)
    await w.store('v1')
    const { writer, logged } = writerFor(w.group, 'v1')
    const seen = await w.apply('v1', 'a', { size: 1 })
    const remove = (object: Loose, usersOf: () => Loose) =>
      writer.deleteUnused(object, { reason: 'spare', usersOf }, signal)

    expect(await remove(seen, () => ['Pod a'])).toEqual(['Pod a'])
    await expect(remove(seen, () => Promise.reject(new Error('forbidden')))).rejects.toThrow('forbidden')
    await expect(remove(seen, () => w.apply('v1', 'a', { size: 2 }).then(() => []))).rejects.toThrow('precondition')
    expect([logged, await w.inEtcd()]).toEqual([[], { v1: 1 }])

    expect(await remove(await w.at('v1').get(w.ref('a')), () => [])).toEqual([])
    expect(logged).toEqual([{ message: 'deleted', resource: w.name, object: 'default/a', reason: 'spare' }])
    expect(await w.inEtcd()).toEqual({})
  })
})

test("a pack's controller follows a resource that comes, goes and comes again, and an API server restart", async () => {
  const w = widgets(cluster)
  const pack = join(scratch(), 'pack.ts')
  writeFileSync(
    pack,
    `import { definePack } from 'crdshift'
    export default definePack({ name: 'greeter', controllers(manager) {
      const type = { group: '${w.group}', version: 'v1', plural: 'widgets' }
      const queue = manager.controller('greet', { async reconcile(name, signal) {
        await manager.resource(type).patch({ namespace: 'default', name }, { spec: { note: 'hello' } }, { signal })
      } })
      manager.informer(type).onChange((widget, gone) => widget ? queue.add(widget.metadata.name) : manager.log.info({}, 'gone ' + gone.metadata.name))
    } })`,
  )
  const serve = await startServe(cluster, ['--pack', pack])
  async function expectGreeted(id: string) {
    await until(() => w.apply('v1', id, { size: 1 }).catch(() => false))
    await expect.poll(async () => (await w.stored(id))?.spec, { timeout: 60_000 }).toEqual({ size: 1, note: 'hello' })
  }

  await w.store('v1')
  await expectGreeted('first')
  await crdsOf(cluster.client).delete({ name: w.name })
  await serve.printed('gone first')
  await until(() =>
    crdsOf(cluster.client)
      .get({ name: w.name })
      .then(
        () => false,
        () => true,
      ),
  )
  await w.store('v1')
  await expectGreeted('second')
  await cluster.sandbox.restartApiServer()
  await expectGreeted('third')
})

test.each(['forbidden', 'unconvertible'])('an informer whose list is %s holds up only its own pack', async (fault) => {
  const webhook = await conversionWebhook(() => undefined)
  const [hidden, migrated] = [widgets(cluster), await widgets(cluster).switched(1)]
  await hidden.store('v1')
  await hidden.apply('v1', 'a', { size: 1 })
  webhook.close()
  if (fault === 'unconvertible') {
    await hidden.store('v1', { conversion: webhook.conversion })
    await until(() =>
      hidden
        .at('v2')
        .get(hidden.ref('a'))
        .then(() => false, isUnreachable),
    )
  }
  const grant = (...groups: string[]) =>
    cluster.grant(fault, [
      { apiGroups: ['coordination.k8s.io', 'apiextensions.k8s.io', '', ...groups], resources: ['*'], verbs: ['*'] },
    ])
  await grant(migrated.group, ...(fault === 'forbidden' ? [] : [hidden.group]))
  const packWith = (name: string, body: string) => {
    const file = join(scratch(), 'pack.ts')
    writeFileSync(
      file,
      `export default { name: '${name}', controllers(manager) {
      const run = (name, say, more) =>
        manager.controller(name, { ...more, reconcile: async () => manager.log.info({}, name + ' ' + say()) }).add('key')
      ${body}
    } }`,
    )
    return `--pack=${file}`
  }
  const blind = packWith(
    'blind',
    `run('dependent', () => 'sees ' + widgets.list().length)
    const widgets = manager.informer({ group: '${hidden.group}', version: 'v2', plural: 'widgets' })
    run('sibling', () => 'runs', { independentOf: [widgets] })`,
  )
  const other = packWith(
    'other',
    `manager.informer({ group: '', version: 'v1', plural: 'namespaces' })
    run('neighbour', () => 'runs')`,
  )

  const serve = cluster.startCli(['serve', blind, other, `--migrate=${migrated.name}`, '--settle=0s', `--as=${fault}`])

  for (const line of ['neighbour runs', 'sibling runs', 'migration finished']) await serve.printed(line)
  await serve.printed(`"controller":"dependent","resources":["${hidden.name}"]`)
  expect(serve.output.stderr).not.toContain('dependent sees')

  await grant(hidden.group)
  await crdsOf(cluster.client).patch(
    { name: hidden.name },
    { spec: { conversion: { strategy: 'None', webhook: null } } },
  )
  await serve.printed('dependent sees 1')
})
