import type { Cluster } from '../support/cluster.js'
import type { Loose } from '../support/servers.js'
import { upstream } from './upstream.js'

export const NODE_POOLS = 'nodepools.karpenter.sh'
export const CRD_NAMES = ['ec2nodeclasses.karpenter.k8s.aws', 'nodeclaims.karpenter.sh', NODE_POOLS]

const requirements = [{ key: 'kubernetes.io/arch', operator: 'In', values: ['amd64'] }]
const refs: Loose = {
  v1beta1: { name: 'default' },
  v1: { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'default' },
}

/** Small valid objects, and the resources that hold them. */
export function karpenter(cluster: Cluster, version: string) {
  const [core, aws] = [`karpenter.sh/${version}`, `karpenter.k8s.aws/${version}`]
  const nodeSpec = { requirements, nodeClassRef: refs[version] }
  const terms = [{ tags: { team: 'a' } }]
  const images = version === 'v1' ? { amiSelectorTerms: [{ alias: 'al2@latest' }] } : { amiFamily: 'AL2' }
  return {
    pools: cluster.resource(core, 'nodepools'),
    claims: cluster.resource(core, 'nodeclaims'),
    classes: cluster.resource(aws, 'ec2nodeclasses'),
    pool: (name: string, node: Loose = {}, disruption?: Loose): Loose => ({
      apiVersion: core,
      kind: 'NodePool',
      metadata: { name },
      spec: { template: { spec: { ...nodeSpec, ...node } }, disruption },
    }),
    claim: (name: string, pool: string): Loose => ({
      apiVersion: core,
      kind: 'NodeClaim',
      metadata: { name, labels: { 'karpenter.sh/nodepool': pool } },
      spec: nodeSpec,
    }),
    nodeClass: (name: string, spec: Loose = {}): Loose => ({
      apiVersion: aws,
      kind: 'EC2NodeClass',
      metadata: { name },
      spec: { role: 'node', subnetSelectorTerms: terms, securityGroupSelectorTerms: terms, ...images, ...spec },
    }),
  }
}

/** A release's CRDs without upstream's own webhook stanza, so that applying them leaves ours in place. */
export async function applyRelease(cluster: Cluster, release: string) {
  for (const crd of upstream(`karpenter/crds/${release}`))
    await cluster.applyCrd({ ...crd, spec: { ...crd.spec, conversion: undefined } })
}
