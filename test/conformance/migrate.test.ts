import { expect, test } from 'vitest'
import { readPrefix } from '../../src/sandbox/etcd.js'
import { useCluster } from '../support/cluster.js'
import type { Loose } from '../support/servers.js'
import { upstream, withOldVersion } from './upstream.js'

const cluster = useCluster()
const apply = (object: Loose, plural: string, manager = 'gitops') =>
  cluster.resource(object.apiVersion, plural).apply(object, { manager })

test('Gateway API goes from v0.7.1 to v1.2.0, and server-side apply goes on working', async () => {
  const [old, next, objects] = ['v0.7.1', 'v1.2.0', 'objects'].map((folder) =>
    upstream(`upgrades/gateway-api/${folder}`),
  )
  const group = 'gateway.networking.k8s.io'
  const plural = ({ kind }: Loose) => `${kind.toLowerCase()}s`
  for (const crd of old) await cluster.applyCrd(crd)
  for (const object of objects) await apply(object, plural(object))
  for (const [index, crd] of next.entries()) await cluster.applyCrd(withOldVersion(crd, old[index], 'v1alpha2'))
  await expect(cluster.applyCrd(next[0])).rejects.toThrow(/storedVersions/)

  expect(await cluster.cli(['migrate', `*.${group}`, '--settle=1s'])).toMatchObject({ code: 0 })

  expect(await cluster.versionsInEtcd(`grpcroutes.${group}`)).toEqual({ v1: 3 })
  expect(await cluster.versionsInEtcd(`referencegrants.${group}`)).toEqual({ v1beta1: 2 })
  for (const crd of next) await cluster.applyCrd(crd)
  const verdicts: Record<string, number> = {}
  for (const object of objects) {
    const apiVersion = `${group}/${object.kind === 'GRPCRoute' ? 'v1' : 'v1beta1'}`
    verdicts[object.metadata.name] = await apply({ ...object, apiVersion }, plural(object)).then(
      () => 200,
      (error) => error.code,
    )
  }
  // Before 1.30 the server validates unchanged fields too.
  const invalid = cluster.minor < 30 ? 422 : 200
  expect(verdicts).toEqual({
    login: 200,
    'no-port': invalid,
    'repeated-parent': invalid,
    'allow-routes': 200,
    'allow-certificates': 200,
  })
})

test("Flux's removed fields hold back their object, byte for byte", async () => {
  const [[old], [next], objects] = ['v0.36.1', 'v1.8.0', 'objects'].map((folder) =>
    upstream(`upgrades/flux-source-controller/${folder}`),
  )
  const { name } = old.metadata
  const bytes = () =>
    readPrefix(cluster.sandbox.etcdUrl, '/registry/source.toolkit.fluxcd.io/gitrepositories/default/removed-fields')
  await cluster.applyCrd(old)
  for (const object of objects) await apply(object, 'gitrepositories')
  await cluster.applyCrd(withOldVersion(next, old, 'v1beta2'))
  const before = await bytes()

  const run = await cluster.cli(['migrate', name, '--settle=1s'])

  expect(run.stdout).toContain(
    'default/removed-fields: the rewrite would lose spec.accessFrom, spec.gitImplementation\n',
  )
  expect(run.stdout).toContain('2 objects lost spec.gitImplementation, which held only its old default')
  expect(run.code).toBe(1)
  expect(before.size).toBe(1)
  expect(await bytes()).toEqual(before)
  expect(await cluster.versionsInEtcd(name)).toEqual({ v1: 2, v1beta2: 1 })
  expect(await cluster.storedVersions(name)).toEqual(['v1beta2', 'v1'])
})
