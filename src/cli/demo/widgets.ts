import type { Schema } from '../../object/crd.js'
import type { KubeObject } from '../../object/types.js'

export const GROUP = 'demo.crdshift.dev'
export const NAME = `widgets.${GROUP}`

type Version = 'v1alpha1' | 'v1'

const SCHEMA: Schema = {
  type: 'object',
  properties: { spec: { type: 'object', properties: { size: { type: 'integer' }, host: { type: 'string' } } } },
}

export function widgetCrd(versions: Version[], storage: Version): KubeObject {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: NAME },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { plural: 'widgets', kind: 'Widget' },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === storage,
        schema: { openAPIV3Schema: SCHEMA },
      })),
    },
  }
}

export function widget(index: number): KubeObject {
  return {
    apiVersion: `${GROUP}/v1alpha1`,
    kind: 'Widget',
    metadata: { namespace: 'default', name: `widget-${index}` },
    spec: { size: 1 + (index % 5), host: `host-${index}.example.com` },
  }
}
