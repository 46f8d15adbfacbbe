import { definePack, type Conversion, type FunctionStep, type Referrer } from '../../index.js'
import { completeWrapper, decodeWrapper, GROUP } from './wrapper.js'

/** In the alpha versions these fields could not be unset. KubeVirt's own conversion spells that out, and its VMs rely on it. */
const explicitCpu: FunctionStep<{ spec?: { cpu?: object } }> = {
  forward({ spec }) {
    if (spec?.cpu) spec.cpu = { model: '', dedicatedCPUPlacement: false, isolateEmulatorThread: false, ...spec.cpu }
  },
  backward: () => undefined,
}

const conversions = ['VirtualMachineInstancetype', 'VirtualMachineClusterInstancetype'].map((kind): Conversion => ({
  group: GROUP,
  kind,
  hops: [
    { from: 'v1alpha1', to: 'v1alpha2', steps: [] },
    { from: 'v1alpha2', to: 'v1beta1', steps: [explicitCpu] },
  ],
}))

const ROLES = ['instancetype', 'preference']
const inSpec = (at: string): string[] => ROLES.map((role) => `${at}spec.${role}.revisionName`)
const inVm = (at: string): string[] => [
  ...inSpec(at),
  ...ROLES.map((role) => `${at}status.${role}Ref.controllerRevisionRef.name`),
]

const referrers: Referrer[] = [
  { group: 'kubevirt.io', plural: 'virtualmachines', paths: inVm('') },
  {
    group: 'snapshot.kubevirt.io',
    plural: 'virtualmachinesnapshotcontents',
    paths: inVm('spec.source.virtualMachine.'),
    immutable: true,
  },
  // Editing a pool's template would restart its VMs.
  {
    group: 'pool.kubevirt.io',
    plural: 'virtualmachinepools',
    paths: inSpec('spec.virtualMachineTemplate.'),
    immutable: true,
  },
  // A running VM and a pool each keep their own spec in a revision.
  {
    group: 'apps',
    plural: 'controllerrevisions',
    paths: [...inVm('data.'), ...inSpec('data.virtualMachineTemplate.')],
    immutable: true,
  },
]

/** The instance types and preferences that KubeVirt pins for each VM. Their CRDs share one schema and need no webhook. */
export default definePack({
  name: 'kubevirt',
  revisions: [
    {
      labelPrefix: GROUP,
      group: GROUP,
      version: 'v1beta1',
      conversions,
      decode: decodeWrapper,
      complete: completeWrapper,
      name: (owner, { apiVersion, metadata }) =>
        [owner, metadata.name, apiVersion.split('/')[1], metadata.uid, metadata.generation ?? 0].join('-'),
      referrers,
      frozenOwners: ['VirtualMachineSnapshot'],
      dedupeWarning:
        "Sharing breaks KubeVirt's snapshots: a snapshot of a VM whose revision is named after another VM records no revision. " +
        'A restore, or the reference policy expandAll, may also delete a revision that other VMs use.',
    },
  ],
})
