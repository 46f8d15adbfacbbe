import type { Json, JsonObject, KubeObject, LiveObject, RevisionUse } from '../../index.js'

// Up to v0.57, a revision held only a spec, in base64, with no kind, name, uid or generation.

export const GROUP = 'instancetype.kubevirt.io'

const WRAPPER_VERSIONS: (Json | undefined)[] = ['flavor.kubevirt.io/v1alpha1', `${GROUP}/v1alpha1`, '']

interface Matcher {
  name?: string
  kind?: string
}

function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function decodeWrapper(data: Json): KubeObject | undefined {
  if (!isObject(data) || typeof data.spec !== 'string') return undefined
  if (!WRAPPER_VERSIONS.includes(data.apiVersion) || Object.keys(data).length !== 2) return undefined
  let spec: Json = null
  try {
    spec = JSON.parse(Buffer.from(data.spec, 'base64').toString()) as Json
  } catch {
    // Reported below, without the parser's quotation.
  }
  if (!isObject(spec)) throw new Error('its spec is not a JSON object in base64')
  // An instance type must have both. A preference has no memory, and its cpu no guest.
  const isInstanceType = 'memory' in spec || (isObject(spec.cpu) && 'guest' in spec.cpu)
  return {
    apiVersion: `${GROUP}/v1alpha1`,
    kind: isInstanceType ? 'VirtualMachineInstancetype' : 'VirtualMachinePreference',
    metadata: {},
    spec,
  }
}

/** The name, uid and generation survive in the revision's name, and the scope in the VM that refers to it. */
export function completeWrapper(object: KubeObject, { metadata }: LiveObject, uses: RevisionUse[]): KubeObject {
  const role = object.kind === 'VirtualMachineInstancetype' ? 'instancetype' : 'preference'
  const vm = uses.find((use) => use.object.kind === 'VirtualMachine' && use.path.includes(role))?.object
  const matcher = (vm?.spec as Partial<Record<string, Matcher>> | undefined)?.[role]

  const [, head = '', uid, generation] =
    /^(.+)-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-(\d+)$/.exec(metadata.name) ?? []
  const owner = [...(metadata.ownerReferences ?? []), vm?.metadata].find(
    (each) => each && head.startsWith(`${each.name}-`),
  )
  const name = owner ? head.slice(owner.name.length + 1) : matcher?.name
  if (!name) throw new Error(`neither the revision's name nor a VM says which ${role} it holds`)

  // A matcher with no kind means the cluster-wide one. With no matcher at all, KubeVirt assumes the namespaced one.
  const isClusterWide = matcher !== undefined && /^$|cluster/i.test(matcher.kind ?? '')
  return {
    ...object,
    kind: isClusterWide ? object.kind.replace('VirtualMachine', 'VirtualMachineCluster') : object.kind,
    metadata: {
      name,
      namespace: isClusterWide ? undefined : metadata.namespace,
      uid,
      generation: generation ? Number(generation) : undefined,
    },
  }
}
