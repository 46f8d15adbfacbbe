import { formatRef, type Metadata } from '../../../core/object/types.js'
import type { Installer } from '../installer.js'

export type ReleaseRef = { namespace: string; name: string }

const NAME = 'meta.helm.sh/release-name'
const NAMESPACE = 'meta.helm.sh/release-namespace'
const MANAGED_BY = 'app.kubernetes.io/managed-by'
const POLICY = 'helm.sh/resource-policy'

/** On a live object, this keeps `helm upgrade` and `helm rollback` from deleting it. */
export const KEEP = { [POLICY]: 'keep' }

export function isKept({ annotations }: Metadata): boolean {
  return annotations?.[POLICY] === 'keep'
}

/** Helm refuses to manage an object that it did not create, unless that carries these. */
export function ownershipOf({ namespace, name }: ReleaseRef): Required<Pick<Metadata, 'labels' | 'annotations'>> {
  return { labels: { [MANAGED_BY]: 'Helm' }, annotations: { [NAME]: name, [NAMESPACE]: namespace } }
}

export function releaseOf({ annotations = {} }: Metadata): ReleaseRef | undefined {
  const { [NAME]: name, [NAMESPACE]: namespace } = annotations
  return name && namespace ? { namespace, name } : undefined
}

export function isOwnedBy(metadata: Metadata, release: ReleaseRef): boolean {
  const owner = releaseOf(metadata)
  return owner !== undefined && formatRef(owner) === formatRef(release) && metadata.labels?.[MANAGED_BY] === 'Helm'
}

/** A CRD from a chart's `crds/` bears no sign of its release. */
export function helmRelease(crd: Metadata): Installer | undefined {
  const release = releaseOf(crd)
  if (!release) return undefined
  return {
    tool: 'Helm',
    source: { kind: 'release', ...release },
    isIdle: true,
    suspend: `Let nobody run "helm upgrade" or "helm rollback" on ${formatRef(release)} until the run has ended.`,
    resume: `Upgrade the release to the chart that has these CRDs, or roll it back to that. With --release and --chart, "crdshift check" shows what Helm would do to them.`,
  }
}
