import { getIn, setIn } from '../core/object/edit.js'
import { isObject, type Json, type JsonObject } from '../core/object/json.js'
import type { KubeObject } from '../core/object/types.js'

/** The fields that Crossplane adds to every schema. They are the same for each release of a definition. */
const ADDED = {
  spec: [
    'claimRef',
    'compositeDeletePolicy',
    'compositionRef',
    'compositionRevisionRef',
    'compositionRevisionSelector',
    'compositionSelector',
    'compositionUpdatePolicy',
    'crossplane',
    'environmentConfigRefs',
    'publishConnectionDetailsTo',
    'resourceRef',
    'resourceRefs',
    'writeConnectionSecretToRef',
  ],
  status: ['claimConditionTypes', 'conditions', 'connectionDetails', 'crossplane'],
}

export function isCompositeDefinition({ apiVersion, kind }: KubeObject): boolean {
  return kind === 'CompositeResourceDefinition' && apiVersion.startsWith('apiextensions.crossplane.io/')
}

/** The CRDs that Crossplane makes of a CompositeResourceDefinition: one for the composite, and one for its claim. */
export function crdsOfComposite({ apiVersion, spec }: KubeObject): KubeObject[] {
  const { group, names, claimNames, versions, conversion, scope } = isObject(spec) ? spec : ({} as JsonObject)
  const isNamespaced = (scope ?? (apiVersion.endsWith('/v1') ? 'LegacyCluster' : 'Namespaced')) === 'Namespaced'
  const crd = (own: Json | undefined, ownScope: string): KubeObject => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: [getIn(own, ['plural']), group].filter((part) => typeof part === 'string').join('.') },
    spec: {
      group,
      names: own,
      scope: ownScope,
      conversion,
      versions: Array.isArray(versions) ? versions.map(asVersion) : [],
    },
  })
  return [crd(names, isNamespaced ? 'Namespaced' : 'Cluster'), ...(claimNames ? [crd(claimNames, 'Namespaced')] : [])]
}

function asVersion(version: Json): Json {
  const { name, served, referenceable, deprecated } = isObject(version) ? version : ({} as JsonObject)
  let schema = setIn(getIn(version, ['schema', 'openAPIV3Schema']) ?? {}, ['type'], 'object')
  for (const [part, fields] of Object.entries(ADDED)) {
    schema = setIn(schema, ['properties', part, 'type'], 'object')
    for (const field of fields)
      schema = setIn(schema, ['properties', part, 'properties', field], {
        'x-kubernetes-preserve-unknown-fields': true,
      })
  }
  const storage = referenceable === true
  return { name, served, deprecated, storage, subresources: { status: {} }, schema: { openAPIV3Schema: schema } }
}
