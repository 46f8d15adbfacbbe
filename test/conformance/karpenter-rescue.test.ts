import { expect, test } from 'vitest'
import { useCluster } from '../support/cluster.js'
import { crdState, planFlags } from '../support/plans.js'
import type { Loose } from '../support/servers.js'
import { applyRelease, CRD_NAMES, karpenter } from './karpenter.js'

const cluster = useCluster()

test('a Karpenter v1.1.10 cluster whose objects are still stored as v1beta1 is rescued through the pack', async () => {
  const [beta, v1] = [karpenter(cluster, 'v1beta1'), karpenter(cluster, 'v1')]
  await applyRelease(cluster, 'v0.37.8')
  await beta.pools.apply(beta.pool('old', {}, { consolidateAfter: 'Never', expireAfter: '168h' }), {
    manager: 'gitops',
  })
  await beta.classes.apply(beta.nodeClass('default'), { manager: 'gitops' })
  await beta.claims.create(beta.claim('node', 'old'))
  await beta.claims.patch({ name: 'node' }, { status: { providerID: 'aws:///i-123' } }, { subresource: 'status' })
  await applyRelease(cluster, 'v1.0.14')
  for (const name of CRD_NAMES) await cluster.trimByHand(name, ['v1'])
  await applyRelease(cluster, 'v1.1.10')
  await v1.pools.create(v1.pool('new', { expireAfter: '1h', terminationGracePeriod: '5m' }))
  const [healthy] = await cluster.sandbox.stored('nodepools.karpenter.sh')
  await expect(v1.pools.page()).rejects.toThrow('invalid group/version')

  expect(await cluster.cli(['rescue', '--pack=karpenter', ...planFlags()])).toMatchObject({ code: 0 })

  for (const name of CRD_NAMES)
    expect(await crdState(cluster, name)).toEqual({ versions: ['v1'], strategy: 'None', stored: ['v1'], traces: [] })
  const [[nodeClass], [claim], [untouched, pool]]: Loose[][] = await Promise.all(
    CRD_NAMES.map((name) => cluster.sandbox.stored(name)),
  )
  expect(untouched).toEqual(healthy)
  expect(pool).toMatchObject({
    apiVersion: 'karpenter.sh/v1',
    spec: {
      template: { spec: { expireAfter: '168h', nodeClassRef: { group: 'karpenter.k8s.aws' } } },
      disruption: { consolidateAfter: 'Never', consolidationPolicy: 'WhenEmptyOrUnderutilized' },
    },
  })
  expect(claim).toMatchObject({
    apiVersion: 'karpenter.sh/v1',
    spec: { expireAfter: '168h' },
    status: { providerID: 'aws:///i-123' },
  })
  expect(nodeClass.spec).toMatchObject({ role: 'node', amiSelectorTerms: [{ alias: 'al2@latest' }] })
  expect(JSON.stringify([nodeClass, claim, pool])).not.toContain('crdshiftStoredAs')
  await expect(v1.pools.apply(v1.pool('old', { expireAfter: '1h' }), { manager: 'rival' })).rejects.toThrow(
    /conflict with "gitops".*expireAfter/,
  )
})
