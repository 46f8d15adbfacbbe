import type { KubeObject, UpgradeCheck } from '../../index.js'
import { KUBELET, UBUNTU } from './annotations.js'
import type { NodePool } from './node-pool.js'
import { AWS_GROUP, type NodeSpec } from './node-spec.js'

type Found = ReturnType<UpgradeCheck['check']>

/** What Karpenter 1.1, the first release without v1beta1, cannot run with. */
function before11(group: string, kind: string, check: (object: KubeObject) => Found): UpgradeCheck {
  return { group, kind, check: (object, { versions }) => (versions.includes('v1beta1') ? [] : check(object)) }
}

function incompleteReference(at: string, spec: NodeSpec | undefined): Found {
  return (['group', 'kind', 'name'] as const)
    .filter((field) => !spec?.nodeClassRef?.[field])
    .map((field) => ({
      path: `${at}.nodeClassRef.${field}`,
      message: 'Karpenter 1.1 requires it',
      next: 'Set it first: on a NodePool it then becomes immutable.',
    }))
}

const kubelet = {
  path: `metadata.annotations["${KUBELET}"]`,
  message: 'its kubelet settings are still those of v1beta1, and Karpenter 1.1 exits at start-up over them',
  next:
    "Copy the annotation's fields to spec.kubelet of the pool's EC2NodeClass, then remove the annotation at v1. " +
    'Pools that share a class but differ need a class each, and changing the reference drifts their nodes.',
}

const ubuntu = {
  path: 'spec.amiSelectorTerms',
  message: 'it was Ubuntu with no terms, and selects only ami-placeholder',
  next: 'Give it real terms.',
}

export const checks: UpgradeCheck[] = [
  before11('karpenter.sh', 'NodePool', (pool) => [
    ...(pool.metadata.annotations?.[KUBELET] === undefined ? [] : [kubelet]),
    ...incompleteReference('spec.template.spec', (pool as NodePool).spec?.template?.spec),
  ]),
  before11('karpenter.sh', 'NodeClaim', (claim) => incompleteReference('spec', claim.spec as NodeSpec | undefined)),
  before11(AWS_GROUP, 'EC2NodeClass', ({ metadata, spec }) => {
    const terms = (spec as { amiSelectorTerms?: { id?: string }[] } | undefined)?.amiSelectorTerms ?? []
    const hadNoTerms = metadata.annotations?.[UBUNTU]?.split(',').includes('incompatible')
    return hadNoTerms && terms.every(({ id }) => id === 'ami-placeholder') ? [ubuntu] : []
  }),
]
