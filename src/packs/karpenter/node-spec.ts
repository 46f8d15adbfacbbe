import type { FunctionStep, JsonObject } from '../../index.js'
import { annotate, KUBELET, readStruct, REFERENCE, take, writeStruct, type Annotated } from './annotations.js'

export const AWS_GROUP = 'karpenter.k8s.aws'

type Reference = { name?: string; kind?: string; apiVersion?: string; group?: string }

/** A NodeClaim's `spec`, which is also a NodePool's `spec.template.spec`, in either version. */
export interface NodeSpec {
  kubelet?: JsonObject
  nodeClassRef?: Reference
  expireAfter?: string
}

const KUBELET_FIELDS = [
  'clusterDNS',
  'maxPods',
  'podsPerCore',
  'systemReserved',
  'kubeReserved',
  'evictionHard',
  'evictionSoft',
  'evictionSoftGracePeriod',
  'evictionMaxPodGracePeriod',
  'imageGCHighThresholdPercent',
  'imageGCLowThresholdPercent',
  'cpuCFSQuota',
]
const REFERENCE_FIELDS = ['kind', 'name', 'apiVersion']

/** The step that NodePool and NodeClaim share. `specOf` finds what `at` names. */
export function nodeSpecStep<T extends Annotated>(
  at: string,
  specOf: (object: T) => NodeSpec | undefined,
): FunctionStep<T> {
  return {
    forward(object, { file }) {
      const spec = specOf(object)
      if (!spec) return
      kubeletToAnnotation(object, spec)
      if (!spec.nodeClassRef) return
      // With the reference as it was written, a 0.3x controller sees no drift after a round trip.
      if (!file) annotate(object, REFERENCE, writeStruct(spec.nodeClassRef, REFERENCE_FIELDS))
      file?.implied(`${at}.nodeClassRef.apiVersion`)
      spec.nodeClassRef = referenceToV1(spec.nodeClassRef)
    },
    backward(object) {
      const spec = specOf(object)
      if (!spec) return
      kubeletFromAnnotation(object, spec)
      const written = readStruct(take(object, REFERENCE) ?? '', REFERENCE_FIELDS)
      if (spec.nodeClassRef) spec.nodeClassRef = referenceToBeta(spec.nodeClassRef, written)
    },
    renames: {
      [`${at}.nodeClassRef.apiVersion`]: `${at}.nodeClassRef.group`,
      [`${at}.kubelet`]: `metadata.annotations["${KUBELET}"]`,
    },
  }
}

function kubeletToAnnotation(object: Annotated, spec: NodeSpec): void {
  const leftover = object.metadata.annotations?.[KUBELET]
  if (spec.kubelet) annotate(object, KUBELET, writeStruct(spec.kubelet, KUBELET_FIELDS))
  else if (!leftover || readStruct(leftover, KUBELET_FIELDS)) take(object, KUBELET)
  delete spec.kubelet
}

/** An annotation that cannot be read stays where it is, in both directions, for its author to mend. */
function kubeletFromAnnotation(object: Annotated, spec: NodeSpec): void {
  const text = object.metadata.annotations?.[KUBELET]
  const kubelet = text ? readStruct(text, KUBELET_FIELDS) : undefined
  if (kubelet) spec.kubelet = kubelet
  if (kubelet || !text) take(object, KUBELET)
}

function referenceToV1({ apiVersion, kind, ...rest }: Reference): Reference {
  return Object.assign(rest, meaningOf({ apiVersion, kind }))
}

function meaningOf({ apiVersion = '', kind }: Reference): Reference {
  const isBareVersion = /^v\d+((alpha|beta)\d+)?$/.test(apiVersion)
  return { group: (!isBareVersion && apiVersion.split('/')[0]) || AWS_GROUP, kind: kind || 'EC2NodeClass' }
}

/** Restores the reference as the annotation recorded it, unless the spec has since been edited to name another kind. */
function referenceToBeta({ group, kind, ...rest }: Reference, written: JsonObject | undefined): Reference {
  if (written?.name !== undefined && Object.values(written).every((value) => typeof value === 'string')) {
    const { name: _name, ...spelling } = written as Reference
    const meant = meaningOf(spelling)
    if (meant.group === group && meant.kind === kind) return Object.assign(spelling, rest)
  }
  // The version is not known. Both converters read an apiVersion without a slash as the group.
  return { ...(group && group !== AWS_GROUP && { apiVersion: group }), ...(kind !== undefined && { kind }), ...rest }
}
