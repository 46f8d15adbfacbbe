import { add, type Conversion, type FunctionStep } from '../../index.js'
import { MIGRATED, REFERENCE, dropMigrated, type Annotated } from './annotations.js'
import type { NodePool } from './node-pool.js'
import { nodeSpecStep, type NodeSpec } from './node-spec.js'
import { combineSteps } from './combine-steps.js'

interface NodeClaim extends Annotated {
  spec?: NodeSpec
}

/** A claim from v1beta1 expires as its pool says. Once it has a value of its own, the remainder keeps that. */
const expireAfter: FunctionStep<NodeClaim> = {
  forward({ spec }, { lookedUp }) {
    if (!spec || lookedUp === undefined) return
    // Left out, it would get the CRD's default, and a claim with no pool would start to expire.
    spec.expireAfter = (lookedUp as NodePool | null)?.spec?.template?.spec?.expireAfter ?? 'Never'
  },
  backward({ spec }) {
    delete spec?.expireAfter
  },
}

export const nodeClaim: Conversion = {
  group: 'karpenter.sh',
  kind: 'NodeClaim',
  hops: [
    {
      from: 'v1beta1',
      to: 'v1',
      steps: [
        combineSteps<NodeClaim>(
          expireAfter,
          nodeSpecStep('spec', (claim) => claim.spec),
          dropMigrated,
        ),
        add({ path: 'spec.terminationGracePeriod' }),
        add({ path: 'status.lastPodEventTime' }),
      ],
    },
  ],
  bookkeeping: [REFERENCE, MIGRATED],
  lookup({ metadata, spec }, toVersion) {
    const name = metadata.labels?.['karpenter.sh/nodepool']
    return name && spec && toVersion === 'v1' ? { apiVersion: 'karpenter.sh/v1', plural: 'nodepools', name } : undefined
  },
}
