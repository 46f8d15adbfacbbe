import pMap from 'p-map'
import { beforeAll, describe, expect, test } from 'vitest'
import { crdsOf } from '../../src/kube/resource.js'
import { cli, start, until } from '../support/cli.js'
import { useCluster } from '../support/cluster.js'
import { blocks, reader } from '../support/docs.js'
import { gateway, type Loose } from '../support/servers.js'
import { conditionOf, isCreate, kaitoOn, podOn, TYPE } from './kaito.js'
import { upstream } from './upstream.js'

const cluster = useCluster()
const kaito = kaitoOn(cluster)
const install = (file: string) => cluster.applyCrd(upstream(file)[0])
const ready = (name: string) => kaito.reaches(name, 'ResourceReady', { status: 'True' })
const pending = (name: string) => kaito.reaches(name, 'ResourceReady', { reason: 'workspaceResourceStatusPending' })
const gone = (name: string) => until(async () => !(await kaito.get(name)))
const kindsOf = async (name: string) => (await kaito.claimsOf(name)).map(({ kind }) => kind)
const eventsOf = async (name: string) =>
  (await cluster.resource('v1', 'events').page({ fieldSelector: `involvedObject.name=${name}` })).items.map(
    ({ reason }) => reason,
  )
const pods = () => cluster.resource('v1', 'pods')
const ofType = { 'node.kubernetes.io/instance-type': TYPE }

async function uninstall(name: string) {
  await crdsOf(cluster.client).delete({ name })
  await until(async () => !(await crdsOf(cluster.client).page()).items.some(({ metadata }) => metadata.name === name))
}

/** Takes a new Workspace to ready and away again, and returns the claim that it had. */
async function liveAndDie(name: string) {
  await kaito.add(name)
  const [claim] = await kaito.claimed(name, 1)
  const node = await kaito.provision(claim)
  expect((await ready(name)).status.workerNodes).toEqual([node])
  expect((await kaito.nodes().get({ name: node })).metadata.labels).toMatchObject({ accelerator: 'nvidia' })
  await kaito.remove(name)
  await gone(name)
  expect(await kaito.claimsOf(name)).toEqual([])
  await kaito.nodes().delete({ name: node })
  return claim
}

function expectLike(claim: Loose, sample: string) {
  const [{ apiVersion, metadata, spec }] = upstream(`kaito/claims/${sample}`)
  expect(claim).toMatchObject({ apiVersion, metadata: { annotations: metadata.annotations ?? {} } })
  expect(claim.metadata.labels).toEqual({ ...metadata.labels, 'kaito.sh/workspace': 'phi-2', apps: 'phi-2' })
  expect(claim.spec).toEqual(JSON.parse(JSON.stringify(spec).replace(metadata.name, claim.metadata.name)))
}

beforeAll(() => Promise.all([install('kaito/crds/kaito.sh_workspaces.yaml'), kaito.grant()]))

test.each([
  ['Carpenter=true', 'unknown feature gate "Carpenter". The known gates are: Karpenter.'],
  ['Karpenter', 'Give Karpenter=true or Karpenter=false.'],
])('--feature-gates=%s is refused before anything connects', async (gates, message) => {
  const refusal = await cli(['serve', '--pack=kaito', `--feature-gates=${gates}`])
  expect(refusal).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
})

test('with only the Machine CRD it makes Machines, and follows the cluster when NodeClaims arrive', async () => {
  await install('kaito/crds/karpenter.sh_machines.yaml')
  let minor = '28+'
  const { kubeconfig } = await gateway(cluster, ({ url }) =>
    url.startsWith('/version') ? { status: 200, body: JSON.stringify({ major: '1', minor }) } : undefined,
  )
  await kaito.serve(undefined, { KUBECONFIG: kubeconfig })
  expectLike(await liveAndDie('phi-2'), 'machine.yaml')
  await install('kaito/crds/karpenter.sh_nodeclaims.yaml')
  expect((await liveAndDie('on-1-28')).kind).toBe('Machine')
  minor = '29'
  expectLike(await liveAndDie('phi-2'), 'nodeclaim-v0.4.0.yaml')
})

describe('with both CRDs', () => {
  test('a Workspace keeps its Machine as the gate flips, and takes both kinds with it when it goes', async () => {
    let run = await kaito.serve(false)
    await kaito.add('mixed', {}, { metadata: { finalizers: ['example.com/other'] } })
    await kaito.add('bystander')
    const first = await kaito.provision((await kaito.claimed('mixed', 1))[0])
    const bystanders = await kaito.claimed('bystander', 1)
    expect(conditionOf(await ready('mixed'), 'MachineReady').status).toBe('True')

    await run.kill()
    run = await kaito.serve(true)
    await kaito.edit('mixed', { resource: { count: 2 } })
    const [machine, nodeClaim] = await kaito.claimed('mixed', 2)
    expect([machine.kind, nodeClaim.kind]).toEqual(['Machine', 'NodeClaim'])
    const second = await kaito.provision(nodeClaim)
    const { status } = await ready('mixed')
    expect(status.workerNodes).toEqual([first, second].sort())
    expect(status.conditions.map(({ type }: Loose) => type).sort()).toEqual(['NodeClaimReady', 'ResourceReady'])

    expect((await cluster.cli(['status', '--pack=kaito', '--output=json'])).json.successions).toMatchObject([
      {
        from: { kind: 'Machine', objects: 2, owners: { 'default/mixed': 1, 'default/bystander': 1 } },
        to: { kind: 'NodeClaim', objects: 1, owners: { 'default/mixed': 1 } },
      },
    ])
    expect((await cluster.cli(['status', '--pack=kaito'])).stdout).toContain('1 of default/bystander')

    await run.kill()
    await kaito.serve(false)
    const hold = (finalizers: string[]) =>
      kaito.apiOf(nodeClaim).patch(nodeClaim.metadata, { metadata: { finalizers } })
    await hold(['karpenter.sh/termination'])
    await kaito.remove('mixed')
    await until(async () => (await kaito.claimsOf('mixed')).every(({ metadata }) => metadata.deletionTimestamp))
    expect((await kaito.reaches('mixed', 'WorkspaceDeleting', { status: 'True' })).metadata.finalizers).toHaveLength(2)
    await hold([])
    await until(async () => (await kaito.get('mixed')).metadata.finalizers.length === 1)
    expect((await kaito.get('mixed')).metadata.finalizers).toEqual(['example.com/other'])
    expect(await kaito.allClaims()).toEqual(bystanders)
  })

  test.each(['has landed', 'is still on its way'])(
    'killed when a create %s, and restarted with the gate flipped, it makes no second claim',
    async (fate) => {
      const name = fate.replaceAll(' ', '-')
      const { kubeconfig, seen } = await gateway(cluster, (request) =>
        isCreate(request) ? new Promise(() => undefined) : undefined,
      )
      const run = await kaito.serve(false, { KUBECONFIG: kubeconfig })
      await kaito.add(name)
      await until(() => seen.some(isCreate))
      const machine = JSON.parse(seen.filter(isCreate)[0].body)
      const land = () => kaito.apiOf(machine).create(machine).catch(String)
      if (fate === 'has landed') await land()
      await run.kill()
      await kaito.serve(true)
      await pending(name)
      expect(await land()).toContain('already exists')
      expect(await kindsOf(name)).toEqual(['Machine'])
    },
  )

  test('lost replies and a cache that never hears of claims yield no more than count', async () => {
    const { kubeconfig, seen } = await gateway(cluster, async (request) => {
      if (/karpenter\.sh.*watch=true/.test(request.url)) await new Promise(() => undefined)
      if (!isCreate(request)) return undefined
      const claim = JSON.parse(request.body)
      await kaito.apiOf(claim).create(claim)
      return { status: 504, body: 'the reply was lost' }
    })
    await kaito.serve(true, { KUBECONFIG: kubeconfig })
    await kaito.add('deaf', { count: 2 })
    await pending('deaf')
    await kaito.edit('deaf', { resource: { preferredNodes: ['another-pass'] } })
    await pending('deaf')
    expect(seen.filter(isCreate)).toHaveLength(2)
    expect(await kindsOf('deaf')).toEqual(['NodeClaim', 'NodeClaim'])
    await kaito.remove('deaf')
    await gone('deaf')
    expect(await kindsOf('deaf')).toEqual([])
  })

  test('existing nodes are qualified and ranked, go to one Workspace, and are missed when lost', async () => {
    const labels = { ...ofType, apps: 'ranked', tier: 'gold' }
    await kaito.addNode('a-cordoned', labels, { unschedulable: true })
    await kaito.addNode('b-untyped', { apps: 'ranked', tier: 'gold' })
    await kaito.addNode('c-tin', { ...labels, tier: 'tin' })
    await kaito.addNode('d-plain', labels)
    await kaito.addNode('e-pooled', { ...labels, 'karpenter.sh/nodepool': 'some' })
    await kaito.addNode('f-preferred', labels)
    await kaito.serve(true)
    const matchExpressions = [{ key: 'tier', operator: 'In', values: ['gold'] }]
    const labelSelector = { matchLabels: { apps: 'ranked' }, matchExpressions }
    await kaito.add('ranked', { count: 2, labelSelector, preferredNodes: ['a-cordoned', 'f-preferred'] })
    expect((await ready('ranked')).status.workerNodes).toEqual(['e-pooled', 'f-preferred'])
    await kaito.add('rival', { labelSelector })
    expect((await ready('rival')).status.workerNodes).toEqual(['d-plain'])

    await kaito.nodes().delete({ name: 'd-plain' })
    const [claim] = await kaito.claimed('ranked', 1)
    await pending('rival')
    const node = await kaito.provision(claim)
    expect((await ready('rival')).status.workerNodes).toEqual([node])

    const conditions = [{ type: 'Ready', status: 'False' }]
    await kaito.nodes().patch({ name: node }, { status: { conditions } }, { subresource: 'status' })
    await kaito.reaches('rival', 'NodeClaimReady', { reason: 'checkNodeClaimStatusFailed' })
    expect(await kindsOf('ranked')).toHaveLength(1)
    await kaito.edit('rival', { resource: { count: 0 } })
    await kaito.claimed('ranked', 0)
  })

  test('of two Workspaces that KAITO left on one node, the elder keeps it', async () => {
    const labelSelector = { matchLabels: { apps: 'shared' } }
    await kaito.addNode('shared', { ...ofType, apps: 'shared' })
    for (const name of ['elder', 'younger']) {
      await kaito.add(name, { labelSelector })
      await kaito.setStatus(await kaito.get(name), { workerNodes: ['shared'] })
    }
    await kaito.serve(true)
    expect((await ready('elder')).status.workerNodes).toEqual(['shared'])
    expect((await pending('younger')).status.workerNodes).toEqual([])
    expect(await kindsOf('shared')).toEqual(['NodeClaim'])
    await pMap(['elder', 'younger'], (name) => kaito.remove(name).then(() => gone(name)))
  })

  /** A Workspace with a node for each of its claims. */
  async function provisioned(name: string, count: number) {
    await kaito.add(name, { count })
    const claims = await kaito.claimed(name, count)
    const nodes = await pMap(claims, (claim) => kaito.provision(claim))
    await ready(name)
    return { names: claims.map(({ metadata }) => metadata.name), nodes }
  }
  const cordon = (name: string) => kaito.nodes().patch({ name }, { spec: { unschedulable: true } })

  test('of one claim too many, that whose node has gone is deleted, and not the cordoned worker', async () => {
    const first = await kaito.serve(true)
    const { names, nodes } = await provisioned('shrunk', 2)
    await first.kill()
    await kaito.nodes().delete({ name: nodes[0] })
    await cordon(nodes[1])
    await kaito.edit('shrunk', { resource: { count: 1 } })

    const run = await kaito.serve(true)

    expect((await kaito.claimed('shrunk', 1))[0].metadata.name).toBe(names[1])
    await run.printed(`"object":"${names[0]}","reason":"Workspace default/shrunk has enough nodes without it"`)
    await run.printed(`NodeClaim ${names[1]} is kept, although its node ${nodes[1]} is not one of the Workspace's`)
    await until(async () => (await eventsOf('shrunk')).includes('IdleClaim'))
    await kaito.remove('shrunk').then(() => gone('shrunk'))
  })

  test('a claim stays while its node runs a pod, or while pods cannot be listed', async () => {
    let isBlind = false
    const { kubeconfig } = await gateway(cluster, ({ url }) =>
      isBlind && url.startsWith('/api/v1/pods') ? { status: 403, body: 'no pods' } : undefined,
    )
    const run = await kaito.serve(true, { KUBECONFIG: kubeconfig })
    const { names, nodes } = await provisioned('busy', 2)
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'driver', uid: 'driver' }]
    await pods().create(podOn(nodes[0], { namespace: 'default', name: 'driver', ownerReferences }))
    const model = await pods().create(podOn(nodes[0], { namespace: 'default', name: 'model' }, 'busy'))
    await cordon(nodes[0])

    await kaito.edit('busy', { resource: { count: 1 } })
    await run.printed(`NodeClaim ${names[0]} is not wanted, but stays until its node ${nodes[0]} is drained`)
    isBlind = true
    await pods().delete({ namespace: 'default', name: model.metadata.name })
    await kaito.edit('busy', { resource: { preferredNodes: [nodes[1]] } })
    await run.printed('no pods')
    expect(await kaito.claimsOf('busy')).toHaveLength(2)

    isBlind = false
    expect((await kaito.claimed('busy', 1))[0].metadata.name).toBe(names[1])
    await pods().create(podOn(nodes[1], { namespace: 'default', name: 'own' }, 'busy'))
    await kaito.remove('busy').then(() => gone('busy'))
    expect(await kaito.claimsOf('busy')).toEqual([])
  })

  test('a claim that does not name its node yet stays too, and no notice says to delete a node in use', async () => {
    const first = await kaito.serve(true)
    const { names, nodes } = await provisioned('early', 2)
    await first.kill()
    for (const node of nodes) await pods().create(podOn(node, { namespace: 'default', name: node }, 'early'))
    const [claim] = (await kaito.claimsOf('early')).filter(({ metadata }) => metadata.name === names[1])
    await kaito.setStatus(claim, { nodeName: null, providerID: 'cloud://early' })
    await kaito.nodes().patch({ name: nodes[1] }, { spec: { providerID: 'cloud://early' } })
    await pMap(nodes, cordon)
    await kaito.edit('early', { resource: { count: 1 } })

    const run = await kaito.serve(true)

    await run.printed(`NodeClaim ${names[1]} is not wanted, but stays until its node cloud://early is drained`)
    await run.printed(`Its node is used by Pod default/${nodes[0]}, so do not delete it`)
    expect(await kaito.claimsOf('early')).toHaveLength(2)
    await kaito.remove('early').then(() => gone('early'))
  })

  test("after the guide's commands, KAITO makes no claim, and none leaks when it takes the finalizer off early", async () => {
    const role = 'workspace-clusterrole'
    const verbs = ['get', 'list', 'watch', 'create', 'delete', 'update', 'patch']
    await cluster.grant(role, [
      { apiGroups: ['kaito.sh'], resources: ['workspaces'], verbs },
      { apiGroups: ['karpenter.sh'], resources: ['machines', 'nodeclaims'], verbs },
    ])
    const input = blocks('docs/packs/kaito.md', 'sh').find((script) => script.includes(role))
    expect(await start('sh', ['-e'], { ...reader(cluster).options, input }).done).toMatchObject({ code: 0 })
    const may = async (verb: string) =>
      (await cluster.kubectl(['auth', 'can-i', verb, 'nodeclaims', `--as=${role}`])).code === 0
    await until(async () => !(await may('create')))
    expect([await may('delete'), await may('watch')]).toEqual([false, true])

    // KAITO 0.4.1 looks only at NodeClaims, and so finds nothing to wait for.
    let isHeld = false
    const { kubeconfig } = await gateway(cluster, async ({ url }) => {
      if (url.includes('/workspaces/hasty')) await until(() => !isHeld)
    })
    await kaito.serve(false, { KUBECONFIG: kubeconfig })
    await provisioned('hasty', 1)
    isHeld = true
    await kaito.remove('hasty')
    await kaito.edit('hasty', { metadata: { finalizers: [] } })
    isHeld = false
    expect(await kaito.claimed('hasty', 0)).toEqual([])
  })

  test('the presets of later releases get their disks', async () => {
    await kaito.serve(true)
    const disks = {
      'phi-3-medium-128k-instruct': '50Gi',
      'phi-3.5-mini-instruct': '50Gi',
      'qwen2.5-coder-7b-instruct': '100Gi',
    }
    await pMap(Object.entries(disks), async ([name, disk]) => {
      await kaito.add(name, {}, { inference: { preset: { name } } })
      expect((await kaito.claimed(name, 1))[0].spec.resources.requests).toEqual({ 'ephemeral-storage': disk })
      await kaito.remove(name).then(() => gone(name))
    })
  })

  test('an unavailable instance type is reported, and not asked for again at once', async () => {
    const { kubeconfig, seen } = await gateway(cluster)
    await kaito.serve(true, { KUBECONFIG: kubeconfig })
    await kaito.add('scarce')
    const [claim] = await kaito.claimed('scarce', 1)
    const message = 'all requested instance types were unavailable during launch'
    await kaito.setStatus(claim, { conditions: [{ type: 'Launched', status: 'False', message }] })
    await kaito.reaches('scarce', 'NodeClaimReady', { status: 'False', reason: 'nodeClaimFailedCreation', message })
    await kaito.apiOf(claim).delete({ name: claim.metadata.name })
    await until(async () => conditionOf(await kaito.get('scarce'), 'NodeClaimReady').message.includes('after a pause'))
    expect(seen.filter(isCreate)).toHaveLength(1)
    await kaito.remove('scarce')
    await gone('scarce')
  })

  test('claims stay linked to the right Workspace, and one that cannot be served gets none', async () => {
    const [legacy] = upstream('kaito/claims/machine.yaml')
    const labels = (name: string) => ({ ...legacy.metadata.labels, 'kaito.sh/workspace': name, apps: name })
    const annotations = { 'crdshift.dev/owner-uid': 'an-earlier-workspace' }
    await kaito.apiOf(legacy).create({ ...legacy, metadata: { name: 'by-kaito', labels: labels('adopter') } })
    await kaito.apiOf(legacy).create({ ...legacy, metadata: { name: 'orphan', labels: labels('reborn'), annotations } })
    const run = await kaito.serve(true)
    await run.printed('Machine orphan belongs to an earlier Workspace of this name')
    await pMap(['adopter', 'reborn'], (name) => kaito.add(name).then(() => pending(name)))
    await until(async () => (await eventsOf('reborn')).includes('ClaimLeftBehind'))
    expect([await kindsOf('adopter'), await kindsOf('reborn')]).toEqual([['Machine'], ['Machine', 'NodeClaim']])
    await pMap(['adopter', 'reborn'], (name) => kaito.remove(name).then(() => gone(name)))
    expect([await kindsOf('adopter'), await kindsOf('reborn')]).toEqual([[], ['Machine']])
    await liveAndDie('long'.repeat(20))

    const before = await kaito.allClaims()
    const cases: [Loose, Loose, string][] = [
      [{ count: -1 }, {}, 'must not be negative'],
      [{ labelSelector: { matchLabels: { 'kaito.sh/workspace': 'other' } } }, {}, 'no new node could meet'],
      [{ labelSelector: { matchExpressions: [{ key: 'a', operator: 'Near' }] } }, {}, 'the operator "Near"'],
      [{}, { inference: { preset: { name: 'gpt' } } }, 'gpt is not registered for workspace default/bad-3'],
    ]
    for (const [index, [resource, rest, message]] of cases.entries()) {
      await kaito.add(`bad-${index}`, resource, rest)
      const workspace = await kaito.reaches(`bad-${index}`, 'ResourceReady', { status: 'False' })
      expect(conditionOf(workspace, 'ResourceReady').message).toContain(message)
    }
    expect(await kaito.allClaims()).toEqual(before)
  })
})

test('it works with only the NodeClaim CRD, and says so if the gate wants Machines', async () => {
  await uninstall('machines.karpenter.sh')
  const run = await kaito.serve(false)
  await kaito.add('stranded')
  const workspace = await kaito.reaches('stranded', 'MachineReady', { status: 'False' })
  expect(conditionOf(workspace, 'MachineReady').message).toContain('the cluster serves no Machine')
  await run.kill()
  await kaito.serve(undefined, { CLOUD_PROVIDER: 'aws' })
  const { apiVersion, spec } = await liveAndDie('on-aws')
  expect([apiVersion, spec.nodeClassRef.kind]).toEqual(['karpenter.sh/v1beta1', 'EC2NodeClass'])
})

test('it makes v1 NodeClaims where the cluster has only those', async () => {
  await uninstall('nodeclaims.karpenter.sh')
  await install('karpenter/crds/v1.1.10/karpenter.sh_nodeclaims.yaml')
  await kaito.serve(undefined, { CLOUD_PROVIDER: 'aws' })
  expect(await liveAndDie('on-v1')).toMatchObject({
    apiVersion: 'karpenter.sh/v1',
    spec: { nodeClassRef: { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'default' }, expireAfter: 'Never' },
  })
})

test('with 100 Workspaces pending, one more is served and deleted', async () => {
  await kaito.serve(true)
  const names = Array.from({ length: 100 }, (_, index) => `waiting-${index}`)
  await pMap(names, (name) => kaito.add(name), { concurrency: 8 })
  for (const name of names) await pending(name)
  await liveAndDie('one-more')
  await kaito.remove('waiting-0')
  await gone('waiting-0')
  expect((await kaito.allClaims()).filter(({ metadata }) => metadata.labels.apps.startsWith('waiting-'))).toHaveLength(
    99,
  )
})

test('it refuses a newer Workspace API, at the start and when that arrives', async () => {
  const run = await kaito.serve(true)
  await kaito.add('upgraded', { count: 2 })
  const claims = await kaito.claimed('upgraded', 2)
  await pending('upgraded')
  const [crd] = upstream('kaito/crds/kaito.sh_workspaces.yaml')
  const [old] = crd.spec.versions
  const versions = [
    { ...old, storage: false },
    { ...old, name: 'v1beta1' },
  ]
  await cluster.applyCrd({ ...crd, spec: { ...crd.spec, versions } })
  const refusal = 'This cluster serves workspaces.kaito.sh in v1beta1'

  await kaito.edit('upgraded', { resource: { count: 1 } })

  await run.printed(refusal)
  expect(await cluster.cli(['serve', '--pack=kaito'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(refusal),
  })
  expect(await kaito.claimsOf('upgraded')).toEqual(claims)
})
