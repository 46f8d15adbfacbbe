import { describe, expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { start, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { hasControllerManager, useControllerManager } from './support/controller-manager.js'
import { commandsIn, reader } from './support/docs.js'
import { crdOf } from './support/kinds.js'
import { bundleOf } from './support/plans.js'
import { manifestOf, record } from './support/releases.js'
import { renamed } from './support/renamed.js'
import type { Loose } from './support/servers.js'
import { checkOf, findingsIn, storedAsV1, upgradeTo } from './support/upgrades.js'
import { integer, object, widgets } from './support/widgets.js'

const cluster = useCluster()
const SPEC = object({ size: integer })

type Widgets = ReturnType<typeof widgets>
const onlyV2 = (w: Widgets) => w.crd('v2', { specs: { v2: SPEC } })

/** Widgets whose CRD has this metadata, and was applied by this manager. */
async function installed(metadata: Loose, manager = 'test') {
  const w = await storedAsV1(cluster, { specs: { v1: SPEC, v2: SPEC } }, { a: { size: 1 } })
  await crdsOf(cluster.client).apply({ ...w.crd('v1'), metadata: { name: w.name, ...metadata } }, { manager })
  return w
}

/** An object of an installer's own kind, under a CRD that holds anything. */
async function create(group: string, kind: string, name: string, { status, ...fields }: Loose) {
  const { spec } = await cluster.applyCrd(crdOf({ group, kind }))
  const api = cluster.resource(`${group}/v1`, spec.names.plural)
  const metadata = { namespace: 'default', name }
  await api.create({ apiVersion: `${group}/v1`, kind, metadata, ...fields })
  if (status) await api.patch(metadata, { status }, { subresource: 'status' })
  return (spec: Loose) => api.patch(metadata, { spec })
}

/** Runs the kubectl command that ends a sentence. */
function follow(advice: string) {
  const command = advice.replace(/^.*?kubectl /, `${cluster.sandbox.kubectl ?? 'kubectl'} `)
  const { kubeconfig } = cluster.sandbox
  return start('sh', ['-c', command], { env: { KUBECONFIG: kubeconfig, KUBECACHEDIR: `${kubeconfig}.cache` } }).done
}

describe('Flux', () => {
  test('a Kustomization is named before the upgrade, and again for resuming it', async () => {
    const group = 'kustomize.toolkit.fluxcd.io'
    const w = await installed({ labels: { [`${group}/name`]: 'infra', [`${group}/namespace`]: 'default' } })
    const edit = await create(group, 'Kustomization', 'infra', { spec: {} })

    const { stdout } = await cluster.cli(['check', '-f', bundleOf(onlyV2(w)), '--as-group=system:masters', '--as=me'])
    expect(stdout).toMatch(/To do first\n.*Flux's Kustomization default\/infra applies the CRD/)
    expect(stdout).toContain("Next: flux suspend kustomization infra -n default --as me --as-group 'system:masters'")
    await edit({ suspend: true })
    const { json } = await upgradeTo(cluster, [onlyV2(w)])

    expect(json.check.crds[0].installer).toEqual({
      tool: 'Flux',
      source: { kind: 'Kustomization', namespace: 'default', name: 'infra' },
    })
    expect(findingsIn(json.check, 'installer')).toMatchObject([{ severity: 'info' }])
    expect(json.todo).toContainEqual(expect.stringContaining('flux resume kustomization infra -n default'))
  })

  test('a record is not converted while its HelmRelease, which has another name, is not suspended', async () => {
    const w = await installed({})
    const edit = await create('helm.toolkit.fluxcd.io', 'HelmRelease', 'shop', { spec: { targetNamespace: 'team' } })
    const stored = await record(cluster, 'team-shop', 1, 'deployed', {
      manifest: manifestOf(w.manifest('v1', 'a', {})),
    })

    const stopped = await upgradeTo(cluster, [onlyV2(w)])

    expect([stopped.code, await w.inEtcd()]).toEqual([1, { v1: 1 }])
    const next = expect.stringContaining('flux suspend helmrelease shop -n default')
    expect(findingsIn(stopped.json.check, 'helmrelease-active')).toMatchObject([{ severity: 'error', next }])
    expect((await upgradeTo(cluster, [onlyV2(w)], '--dry-run', '--accept=helmrelease-active')).code).toBe(0)
    await edit({ suspend: true })
    expect((await upgradeTo(cluster, [onlyV2(w)])).code).toBe(0)
    expect((await stored.read()).manifest).toContain(`${w.group}/v2`)
  })
})

describe('Argo CD', () => {
  test('the Application is found by its list of resources', async () => {
    const w = await installed({}, 'argocd-controller')
    const status = { resources: [{ kind: 'CustomResourceDefinition', name: w.name }] }
    await create('argoproj.io', 'Application', 'crds', { spec: { syncPolicy: { automated: {} } }, status })

    expect(findingsIn(await checkOf(cluster, onlyV2(w)), 'installer')).toMatchObject([
      { severity: 'warning', next: 'argocd app set default/crds --sync-policy manual' },
    ])
  })

  test('a copy lacks the label by which it would be pruned, which stays on what Argo CD does not apply', async () => {
    const r = await renamed(cluster)
    await r.install()
    const labels = { 'app.kubernetes.io/instance': 'shop', team: 'a' }
    await r.originals.apply(r.manifest(r.from, 'tracked', {}, { labels }), { manager: 'argocd-controller' })
    await r.create('other', {}, { labels })

    expect((await r.copy()).code).toBe(0)

    const { tracked, other } = await r.stored()
    expect([tracked.metadata.labels, other.metadata.labels]).toEqual([{ team: 'a' }, labels])
    expect((await r.copy()).code).toBe(0)
  })
})

test("OLM's two refusals are predicted, and its Subscription can be held as advised", async () => {
  const annotations = { 'operatorframework.io/installed-alongside-1a2b': 'default/shop.v1.0.0' }
  const w = await installed({ labels: { 'olm.managed': 'true' }, annotations })
  await create('operators.coreos.com', 'Subscription', 'shop', { spec: {}, status: { installedCSV: 'shop.v1.0.0' } })
  const withSize = (size: Loose) => w.crd('v2', { specs: { v2: object({ size: { ...integer, ...size } }) } })

  const report = await checkOf(cluster, withSize({ minimum: 2 }))

  expect(findingsIn(report, 'olm-refuses')).toMatchObject([
    { message: expect.stringContaining('error validating existing CRs'), objects: [{ name: 'a' }] },
    { message: expect.stringContaining('risk of data loss'), upgrade: 'proceeds' },
  ])
  expect(await follow(findingsIn(report, 'installer')[0].next)).toMatchObject({ code: 0 })
  const later = await checkOf(cluster, withSize({ 'x-kubernetes-validations': [{ rule: 'self > 1' }] }))
  expect(findingsIn(later, 'installer')).toMatchObject([{ severity: 'info' }])
  expect(findingsIn(later, 'olm-refuses')).toHaveLength(1)
})

test('a CRD that Crossplane makes is not changed without consent', async () => {
  const owner = { apiVersion: 'apiextensions.crossplane.io/v1', kind: 'CompositeResourceDefinition', name: 'shop' }
  const w = await installed({ ownerReferences: [{ ...owner, uid: 'shop', controller: true }] })

  const { code, json } = await upgradeTo(cluster, [onlyV2(w)])

  expect([code, await w.inEtcd()]).toEqual([1, { v1: 1 }])
  expect(findingsIn(json.check, 'installer-reverts')[0].next).toContain('CompositeResourceDefinition shop')
  expect((await upgradeTo(cluster, [w.crd('v1')])).code).toBe(0)
})

test("the objects in Terraform's state are named, with the way out", async () => {
  const w = await installed({}, 'Terraform')
  await w.apply('v1', 'declared', { size: 2 }, 'Terraform')

  const { json } = await upgradeTo(cluster, [onlyV2(w)])

  expect(json.check.crds[0].installer.tool).toBe('Terraform')
  const item = json.todo.find((each: string) => each.startsWith("Terraform's state"))
  expect(item).toContain(`${w.name} default/declared. For each, run "terraform state rm ADDRESS"`)
  expect(item).toContain(`apiVersion=${w.group}/v2,kind=Widget,namespace=NAMESPACE,name=NAME`)
})

test('status shows who still writes a deprecated version, although no CRD needs repair', async () => {
  const w = widgets(cluster)
  const crd: Loose = w.crd('v1')
  crd.spec.versions[0].deprecated = true
  crd.metadata.labels = { 'app.kubernetes.io/version': '1.4.0' }
  crd.metadata.annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'shops' }
  await cluster.applyCrd(crd)
  await w.apply('v1', 'old', {}, 'pipeline')
  await w.apply('v2', 'new', {}, 'modern')

  const { code, json } = await cluster.cli(['status', '-o', 'json'])

  expect([code, json.crds.filter(({ name }: Loose) => name === w.name)]).toEqual([0, []])
  expect(json.overview).toContainEqual({
    project: w.group,
    installer: { tool: 'Helm', source: { kind: 'release', namespace: 'shops', name: 'shop' } },
    releases: ['1.4.0'],
    crds: [w.name],
    versions: [
      { name: 'v2', deprecated: false },
      { name: 'v1', deprecated: true },
    ],
    oldWrites: [{ crd: w.name, version: 'v1', objects: 1, managers: ['pipeline'], namespaces: ['default'] }],
    next: [
      'Make "pipeline" use v2.',
      'Before its next release: crdshift check --release shop --release-namespace shops --chart NEW_CHART',
    ],
  })
  expect((await cluster.cli(['status'])).stdout).toContain(`v1 of ${w.name} (1 object), by pipeline, in default`)
})

test('under protect, a CRD with objects is deleted only as the refusal says, and upgrade works', async () => {
  const w = await installed({ labels: { doomed: 'yes' } })
  const empty = await storedAsV1(cluster, {}, {})
  expect(await reader(cluster).type(commandsIn('docs/installers/helm.md')[2])).toMatchObject({ code: 0 })
  await until(async () => (await cluster.kubectl(['delete', 'crd', w.name, '--dry-run=server'])).code === 1)

  const { stderr } = await cluster.kubectl(['delete', 'crd', w.name])
  const all = { method: 'DELETE', path: crdsOf(cluster.client).path(), query: { labelSelector: 'doomed' } } as const
  await expect(cluster.client.request(all)).rejects.toThrow('deletes all its objects')
  expect((await upgradeTo(cluster, [onlyV2(w)])).code).toBe(0)
  expect(await w.inEtcd()).toEqual({ v2: 1 })

  expect(await follow(stderr)).toMatchObject({ code: 0 })
  expect(await cluster.kubectl(['delete', 'crd', w.name, empty.name])).toMatchObject({ code: 0 })
})

describe.runIf(await hasControllerManager())('kube-controller-manager', () => {
  const manager = useControllerManager(cluster, { isStarted: false, isElected: true })

  test('leaves a deletion hanging after an upgrade, until the printed command restarts it', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: SPEC } }, { a: { size: 1 }, waiting: { size: 1 } })
    const { apiVersion, kind, metadata }: Loose = await w.stored('waiting')
    const ownerReferences = [{ apiVersion, kind, name: 'waiting', uid: metadata.uid, blockOwnerDeletion: true }]
    const dependent = { ...w.ref('dependent'), ownerReferences, finalizers: ['example.com/slow'] }
    const maps = cluster.resource('v1', 'configmaps')
    await maps.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: dependent })
    await manager.start()
    const { json } = await upgradeTo(cluster, [onlyV2(w)])
    await maps.delete(w.ref('dependent'))
    await cluster.kubectl(['delete', `widgets.v2.${w.group}`, 'a', 'waiting', '--cascade=foreground', '--wait=false'])

    const [crd] = (await cluster.cli(['status', w.name, '-o', 'json'])).json.crds
    expect(crd).toMatchObject({ needsAttention: true, hangingDeletions: [w.ref('a')] })
    const command = crd.next[0].replace(/^.*: kubectl/, 'kubectl')
    expect(findingsIn(json.check, 'controller-manager')[0].next).toContain(command)
    expect(json.todo).toContainEqual(expect.stringContaining(command))

    expect(await follow(command)).toMatchObject({ code: 0 })
    await until(manager.hasExited)
    // This is the kubelet's part.
    await manager.start()
    await until(async () => !(await w.stored('a')))
  })
})
