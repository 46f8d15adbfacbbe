import { add, each, mapValues, move, remove, type Conversion, type FunctionStep } from '../../index.js'
import { MIGRATED, REFERENCE, dropMigrated, type Annotated } from './annotations.js'
import { AWS_GROUP, nodeSpecStep, type NodeSpec } from './node-spec.js'
import { combineSteps } from './combine-steps.js'

export interface NodePool extends Annotated {
  spec?: {
    template?: { spec?: NodeSpec }
    disruption?: { consolidationPolicy?: string; consolidateAfter?: string }
  }
}

/** v1 requires a delay. In v1beta1, WhenUnderutilized takes none, except `Never`, which turns consolidation off. */
const consolidateAfter: FunctionStep<NodePool> = {
  forward({ spec }) {
    if (!spec?.disruption || Object.keys(spec.disruption).length === 0) return
    spec.disruption.consolidateAfter ??= spec.disruption.consolidationPolicy === 'WhenEmpty' ? 'Never' : '0s'
  },
  backward({ spec }, { file }) {
    const { consolidationPolicy, consolidateAfter: delay } = spec?.disruption ?? {}
    if (consolidationPolicy === 'WhenEmpty' || delay === 'Never') return
    if (delay === '0s') file?.implied('spec.disruption.consolidateAfter')
    delete spec?.disruption?.consolidateAfter
  },
}

export const nodePool: Conversion = {
  group: 'karpenter.sh',
  kind: 'NodePool',
  hops: [
    {
      from: 'v1beta1',
      to: 'v1',
      steps: [
        move({ from: 'spec.disruption.expireAfter', to: 'spec.template.spec.expireAfter' }),
        mapValues({
          path: 'spec.disruption.consolidationPolicy',
          values: { WhenUnderutilized: 'WhenEmptyOrUnderutilized' },
        }),
        each({ path: 'spec.disruption.budgets', steps: [add({ path: 'reasons' })] }),
        remove({ path: 'spec.template.spec.resources' }),
        combineSteps<NodePool>(
          consolidateAfter,
          nodeSpecStep('spec.template.spec', (pool) => pool.spec?.template?.spec),
          dropMigrated,
        ),
        add({ path: 'spec.template.spec.terminationGracePeriod' }),
      ],
    },
  ],
  bookkeeping: [REFERENCE, MIGRATED],
  handOver: {
    version: 'v1',
    path: 'spec.template.spec.kubelet',
    to: {
      group: AWS_GROUP,
      kind: 'EC2NodeClass',
      path: 'spec.kubelet',
      name(pool) {
        const { kind, name } = (pool as NodePool).spec?.template?.spec?.nodeClassRef ?? {}
        return !kind || kind === 'EC2NodeClass' ? name : undefined
      },
    },
  },
}
