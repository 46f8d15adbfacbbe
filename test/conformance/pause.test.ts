import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { check } from '../../src/index.js'
import { crdsOf } from '../../src/kube/resource.js'
import { resultOf } from '../../src/api/result.js'
import { freePort } from '../../src/sandbox/launch.js'
import { REMAINDER_ANNOTATION } from '../../src/core/schema/loss.js'
import { until } from '../support/cli.js'
import { useCluster, type Cluster } from '../support/cluster.js'
import { bundleOf, crdState, planFlags } from '../support/plans.js'
import { startServe } from '../support/serve.js'
import type { Loose } from '../support/servers.js'
import { contentInEtcd } from '../support/upgrades.js'
import { applyRelease, CRD_NAMES, karpenter } from './karpenter.js'
import { backupIn, expectPage, expectSameFromFiles } from './pages.js'
import { upstream, upstreamPath } from './upstream.js'

const [cluster, withWebhook] = [useCluster(), useCluster()]
const GITOPS = { manager: 'gitops' }

/** Karpenter v0.34.13 with its controller stopped, so that nothing answers for its webhook. */
async function installKarpenter(each: Cluster) {
  await applyRelease(each, 'v0.34.13')
  await createKarpenterObjects(each)
  for (const crd of upstream('karpenter/crds/v0.34.13')) {
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}/convert` }
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } }
    await each.applyCrd({ ...crd, spec: { ...crd.spec, conversion } })
  }
}

async function createKarpenterObjects(each: Cluster) {
  const beta = karpenter(each, 'v1beta1')
  const disruption = { consolidationPolicy: 'WhenEmpty', consolidateAfter: '30s', expireAfter: '168h' }
  const pool = await beta.pools.apply(beta.pool('old', {}, disruption), GITOPS)
  await beta.classes.apply(beta.nodeClass('default'), GITOPS)
  for (const name of ['old', 'gone']) {
    const claim = beta.claim(`of-${name}`, name)
    const owner = { apiVersion: pool.apiVersion, kind: 'NodePool', name, uid: pool.metadata.uid }
    Object.assign(claim.metadata, { finalizers: ['karpenter.sh/termination'], ownerReferences: [owner] })
    await beta.claims.apply(claim, { manager: 'karpenter' })
    await beta.claims.patch(
      claim.metadata,
      { status: { providerID: 'aws:///i-123' } },
      { subresource: 'status', manager: 'karpenter' },
    )
  }
}

async function storedKarpenterObjects(each: Cluster) {
  const objects: Loose[] = (await Promise.all(CRD_NAMES.map((name) => each.sandbox.stored(name)))).flat()
  return objects.map(({ metadata: { name, labels, annotations, finalizers, ownerReferences }, ...content }) => ({
    ...content,
    metadata: {
      name,
      labels,
      finalizers,
      annotations: { ...annotations, [REMAINDER_ANNOTATION]: undefined },
      owners: ownerReferences?.map(({ apiVersion }: Loose) => apiVersion),
    },
  }))
}

test('Karpenter goes from v0.34.13 to v1.1.10 with no webhook, to the objects that the webhook gives', async () => {
  const args = ['upgrade', '-f', upstreamPath('karpenter/crds/v1.1.10'), '--pack=karpenter']
  await Promise.all([cluster, withWebhook].map(installKarpenter))
  await startServe(withWebhook, ['--pack=karpenter', '--take-over'])
  await until(async () => (await karpenter(withWebhook, 'v1').claims.page()).items.length > 0)
  expect(await withWebhook.cli([...args, ...planFlags()])).toMatchObject({ code: 0 })

  await expectPage('karpenter.check', await cluster.cli(['check', ...args.slice(1)]))
  const run = await cluster.cli([...args, '--pause-api', ...planFlags(), '-o', 'text'])
  expect(run).toMatchObject({ code: 0 })
  await expectPage('karpenter.upgrade', run)

  const objects = await storedKarpenterObjects(cluster)
  expect(objects).toEqual(await storedKarpenterObjects(withWebhook))
  expect(objects.slice(1, 3).map(({ spec }) => spec.expireAfter)).toEqual(['Never', '168h'])
  for (const name of CRD_NAMES)
    expect(await crdState(cluster, name)).toEqual({ versions: ['v1'], strategy: 'None', stored: ['v1'], traces: [] })
  const v1 = karpenter(cluster, 'v1')
  const expiry = async (node: Loose, options = GITOPS) =>
    ((await v1.pools.apply(v1.pool('old', node), options)) as Loose).spec.template.spec.expireAfter
  await expect(expiry({ expireAfter: '1h' }, { manager: 'rival' })).rejects.toThrow(
    /conflict with "gitops".*expireAfter/,
  )
  expect([await expiry({ expireAfter: '1h' }), await expiry({})]).toEqual(['1h', '720h'])
})

const ref = (kind: string) => ({ kind, name: 'app' })
const PATCH = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec: { replicas: 3 } }
const FLUX_SPECS: Loose = {
  Alert: { providerRef: { name: 'app' }, eventSources: [ref('Kustomization')] },
  Bucket: { interval: '1m', bucketName: 'b', endpoint: 's3.example.com' },
  GitRepository: { interval: '1m', url: 'https://example.com/app' },
  HelmChart: { interval: '1m', chart: 'app', sourceRef: ref('HelmRepository'), valuesFile: 'prod.yaml' },
  HelmRelease: {
    interval: '1m',
    chart: { spec: { chart: 'app', sourceRef: ref('HelmRepository'), valuesFile: 'prod.yaml' } },
    values: { replicas: 2 },
  },
  HelmRepository: { interval: '1m', url: 'https://example.com/charts' },
  ImagePolicy: { imageRepositoryRef: { name: 'app' }, policy: { semver: { range: '1.x' } } },
  ImageRepository: { interval: '1m', image: 'example.com/app' },
  ImageUpdateAutomation: { interval: '1m', sourceRef: ref('GitRepository') },
  Kustomization: { interval: '1m', prune: true, sourceRef: ref('GitRepository'), patchesStrategicMerge: [PATCH] },
  OCIRepository: { interval: '1m', url: 'oci://example.com/app' },
  Provider: { type: 'slack' },
  Receiver: { type: 'github', secretRef: { name: 'token' }, resources: [ref('GitRepository')] },
}

/** Reads one object of each kind over and over. A kind is unserved if no version answers, in either order of trying them. */
function keepReading(old: Loose[], next: Loose[]) {
  const seen = { isOver: false, rounds: 0, unserved: [] as string[] }
  async function read({ metadata, spec }: Loose) {
    const versions = [spec, next.find((crd) => crd.metadata.name === metadata.name).spec].map(
      ({ versions: all }) => all.find(({ storage }: Loose) => storage).name,
    )
    for (const version of [...versions, versions[0]]) {
      const resource = cluster.resource(`${spec.group}/${version}`, spec.names.plural)
      if (await resource.get({ namespace: 'default', name: 'app' }).catch(() => undefined)) return
    }
    seen.unserved.push(metadata.name)
  }
  const reading = (async () => {
    for (; !seen.isOver; seen.rounds++) await Promise.all([...old.map(read), sleep(100)])
  })()
  const stop = async () => {
    seen.isOver = true
    await reading
    return seen
  }
  onTestFinished(async () => {
    await stop()
  })
  return stop
}

test('all of Flux goes from its old release to its new in one command, and back, and is served throughout', async () => {
  const [old, next] = ['old', 'new'].map((release) => upstream(`upgrades/flux/${release}`))
  const storageOf = ({ spec }: Loose) => spec.versions.find(({ storage }: Loose) => storage).name
  const apply = ({ spec: { group, names } }: Loose, version: string, spec: Loose, options = GITOPS): Promise<Loose> => {
    const object = {
      apiVersion: `${group}/${version}`,
      kind: names.kind,
      metadata: { namespace: 'default', name: 'app' },
    }
    return cluster.resource(object.apiVersion, names.plural).apply({ ...object, spec }, options)
  }
  await Promise.all(old.map((crd) => cluster.applyCrd(crd)))
  for (const crd of old) await apply(crd, storageOf(crd), FLUX_SPECS[crd.spec.names.kind])
  for (const crd of old) {
    const resource = cluster.resource(`${crd.spec.group}/${storageOf(crd)}`, crd.spec.names.plural)
    await resource.patch(
      { namespace: 'default', name: 'app' },
      { status: { observedGeneration: -1 } },
      { subresource: 'status' },
    )
  }
  const objects = () => Promise.all(old.map(({ metadata }) => contentInEtcd(cluster, metadata.name)))
  const before = await objects()

  const bundle = upstreamPath('upgrades/flux/new')
  // As they were applied, since a default that a manifest spells out counts as a value.
  const manifests = bundleOf(...before.map(({ app }) => ({ ...app, spec: FLUX_SPECS[app.kind], status: undefined })))
  const live = await resultOf(check(cluster.client, { crds: bundle }))
  await expectSameFromFiles(live, 'upgrades/flux/old', 'upgrades/flux/new', manifests)

  const stopReading = keepReading(old, next)
  const run = await cluster.cli(['upgrade', '-f', bundle, '--pack=flux', ...planFlags(), '-o', 'text'])

  expect(run).toMatchObject({ code: 0 })
  await expectPage('flux.upgrade', run)
  expect((run.stdout + run.stderr).trimEnd().split('\n').length).toBeLessThanOrEqual(60)
  for (const crd of next) {
    const { name } = crd.metadata
    expect(await crdState(cluster, name)).toMatchObject({ stored: [storageOf(crd)], traces: [] })
    expect((await crdsOf(cluster.client).get({ name })).spec.versions).toEqual(crd.spec.versions)
    expect(await cluster.versionsInEtcd(name)).toEqual(crd.spec.names.kind in FLUX_SPECS ? { [storageOf(crd)]: 1 } : {})
  }
  const [releases, kustomizations] = ['HelmRelease', 'Kustomization'].map((kind) =>
    next.find(({ spec }) => spec.names.kind === kind),
  )
  const [[release], [{ spec }]]: Loose[][] = await Promise.all(
    [releases, kustomizations].map(({ metadata }) => cluster.sandbox.stored(metadata.name)),
  )
  expect(release.spec).toMatchObject({ chart: { spec: { valuesFiles: ['prod.yaml'] } }, values: { replicas: 2 } })
  expect(spec.patches).toMatchObject([{ patch: expect.stringContaining('replicas: 3') }])
  const { patches: _moved, ...rest } = spec
  await expect(apply(kustomizations, 'v1', { ...rest, patches: [] }, { manager: 'rival' })).rejects.toThrow('"gitops"')
  expect((await apply(kustomizations, 'v1', rest)).spec).toEqual(rest)

  await apply(kustomizations, 'v1', spec)
  // The old field must not come back beside the list that has replaced it.
  const edit = { spec: { valuesFiles: ['edited.yaml'] } }
  await cluster.resource('source.toolkit.fluxcd.io/v1', 'helmcharts').patch({ namespace: 'default', name: 'app' }, edit)
  const chart = before.find(({ app }) => app.kind === 'HelmChart').app
  chart.spec = { ...chart.spec, ...edit.spec, valuesFile: undefined }
  expect(await cluster.cli(['restore', backupIn(run), ...planFlags()])).toMatchObject({ code: 0 })
  expect(await objects()).toEqual(before)
  const { rounds, unserved } = await stopReading()
  expect([rounds > 10, unserved]).toEqual([true, []])
})
