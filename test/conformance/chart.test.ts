import { readFileSync } from 'node:fs'
import pMap from 'p-map'
import { expect, test } from 'vitest'
import { crdsOf } from '../../src/kube/resource.js'
import { until } from '../support/cli.js'
import { useCluster } from '../support/cluster.js'
import { helmRelease } from '../support/helm.js'
import { admissionWebhook, type Loose } from '../support/servers.js'
import { CRD_NAMES, karpenter, NODE_POOLS } from './karpenter.js'
import { upstream, upstreamPath } from './upstream.js'

const cluster = useCluster()

const NAMESPACE = 'crdshift-system'
const MARKER = 'karpenter.sh/stored-version-migrated'
const NODE_CLAIMS = 'nodeclaims.karpenter.sh'
/** More than a migration has in flight at once. */
const CLAIMS = 50

/** A release's CRDs as they are published, with upstream's own webhook in them. */
async function applyAsPublished(release: string) {
  for (const crd of upstream(`karpenter/crds/${release}`)) await cluster.applyCrd(crd)
}

async function markedPools() {
  const pools = await cluster.sandbox.stored(NODE_POOLS)
  return pools.filter(({ metadata }) => metadata.annotations?.[MARKER]).map(({ metadata }) => metadata.name)
}

const succeeds = (attempt: Promise<unknown>) => attempt.then(Boolean, () => false)

test('the chart takes Karpenter to v1 and guards Blueprints, with only its own RBAC', async () => {
  const [beta, v1] = [karpenter(cluster, 'v1beta1'), karpenter(cluster, 'v1')]
  await applyAsPublished('v0.37.8')
  await cluster.applyCrd(upstream('kanister/crds')[0])

  const release = await helmRelease(cluster, NAMESPACE)
  const serve = { packs: ['karpenter', 'kanister'], takeOver: true, settle: '1s' }
  await release.install({ serve: { ...serve, tls: { validity: '30s' } } })
  const startTwo = () => Promise.all([release.startReplica(), release.startReplica()])
  let replicas = await startTwo()
  const logs = () => replicas.map(({ output }) => output.stderr).join('\n')
  const eventually = (holds: () => unknown) => until(holds, () => `${String(holds)}\n${logs()}`)

  async function expectStoredAs(version: string) {
    for (const name of CRD_NAMES) await eventually(async () => String(await cluster.storedVersions(name)) === version)
    const counts = await pMap(CRD_NAMES, (name) => cluster.versionsInEtcd(name))
    expect(counts).toEqual([1, CLAIMS, 2].map((count) => ({ [version]: count })))
  }

  await eventually(() => succeeds(beta.pools.create(beta.pool('default'))))
  await eventually(() => succeeds(v1.pools.get({ name: 'default' })))
  await beta.pools.create({ ...beta.pool('marked'), metadata: { name: 'marked', annotations: { [MARKER]: 'true' } } })
  await beta.classes.create(beta.nodeClass('default'))
  for (let index = 0; index < CLAIMS; index++) await beta.claims.create(beta.claim(`claim-${index}`, 'default'))
  await expectStoredAs('v1beta1')
  expect(await markedPools()).toEqual(['marked'])

  // Each read at v1 calls the webhook. The burst at the end opens connections that meet the new certificate.
  const secret = async () => (await release.get('v1', 'secrets', 'crdshift-tls')).data
  const first = await secret()
  const failures: unknown[] = []
  const read = () => v1.pools.get({ name: 'default' }, { attempts: 1 }).catch((error) => failures.push(error))
  await eventually(async () => {
    await read()
    return replicas.every((replica) => replica.count('certificate rotated') > 0)
  })
  await Promise.all(Array.from({ length: 20 }, read))
  expect(failures).toEqual([])
  expect((await secret())['tls.crt']).not.toBe(first['tls.crt'])

  // An upgrade of the chart leaves alone what serve has written.
  await pMap(replicas, (replica) => replica.stop('SIGTERM'))
  const configurations = cluster.resource('admissionregistration.k8s.io/v1', 'validatingwebhookconfigurations')
  const written = async () => [await secret(), (await configurations.get({ name: 'crdshift-kanister' })).webhooks]
  const before = await written()
  expect(await release.upgrade({ serve })).toMatchObject({ code: 0 })
  expect(await written()).toEqual(before)
  // The rest of the story has a certificate of the usual validity.
  await cluster.resource('v1', 'secrets').patch({ namespace: NAMESPACE, name: 'crdshift-tls' }, { data: null })
  replicas = await startTwo()

  // The leader is killed while an admission webhook holds back all but its first few rewrites.
  let [rewrites, isHolding] = [0, true]
  const probe = () => beta.claims.patch({ name: 'claim-0' }, { metadata: { labels: { a: 'b' } } }, { dryRun: true })
  const rule = { group: 'karpenter.sh', resources: ['nodeclaims'], operation: 'UPDATE', probe }
  await admissionWebhook(cluster, { kind: 'Validating', ...rule }, async ({ dryRun }: Loose) => {
    if (!dryRun && ++rewrites > 5) await until(() => !isHolding)
    return { allowed: true }
  })
  await applyAsPublished('v1.0.14')
  await eventually(async () => rewrites > 5 && (await cluster.versionsInEtcd(NODE_CLAIMS)).v1)
  const [leader, standby] = replicas[0].count('elected leader') ? replicas : replicas.toReversed()
  expect(standby.count('migration started')).toBe(0)
  await leader.stop('SIGKILL')
  expect(await cluster.storedVersions(NODE_CLAIMS)).toEqual(['v1beta1', 'v1'])
  expect(await cluster.versionsInEtcd(NODE_CLAIMS)).toHaveProperty('v1beta1')
  isHolding = false
  await expectStoredAs('v1')
  await standby.printed('migration finished')
  replicas = [standby, await release.startReplica()]

  // The same processes outlive the API server, and see a rollback and a second upgrade through.
  await cluster.sandbox.restartApiServer()
  await applyAsPublished('v0.37.8')
  await expectStoredAs('v1beta1')
  expect(await markedPools()).toEqual([])
  await applyAsPublished('v1.0.14')
  await expectStoredAs('v1')
  await applyAsPublished('v1.1.10')
  for (const name of CRD_NAMES)
    await eventually(async () => (await crdsOf(cluster.client).get({ name })).spec.conversion?.strategy === 'None')
  expect((await v1.claims.page()).items).toHaveLength(CLAIMS)
  const events = await cluster.resource('v1', 'events').page({ fieldSelector: `involvedObject.name=${NODE_CLAIMS}` })
  expect(events.items).not.toEqual([])

  const mysql = readFileSync(upstreamPath('kanister/blueprints/mysql-blueprint.yaml'), 'utf8')
  const invalid = mysql.replace('func: KubeTask', 'func: KubeTaskInvalid')
  const create = (input: string) => cluster.kubectl(['create', '--filename=-'], { input })
  expect(await create(invalid)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      'admission webhook "blueprints.cr.kanister.io" denied the request: Invalid blueprint, Failed to validate action backup: Requested function {KubeTaskInvalid} has not been registered',
    ),
  })
  expect(await create(mysql)).toMatchObject({ code: 0, stderr: '' })

  // Uninstalling takes the admission webhook away, although the pods are still running.
  const uninstalled = release.uninstall()
  expect(await release.runJob('crdshift-uninstall')).toMatchObject({ code: 0 })
  expect(await uninstalled).toMatchObject({ code: 0 })
  await pMap(replicas, (replica) => replica.stop('SIGTERM'))
  await expect(configurations.get({ name: 'crdshift-kanister' })).rejects.toThrow('not found')
}, 400_000)
