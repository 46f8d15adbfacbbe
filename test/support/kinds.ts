import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { JsonObject, KubeObject } from '../../src/index.js'
import { scratch } from './cli.js'

export const ANYTHING = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }

interface Kind {
  group: string
  kind: string
  scope?: 'Namespaced' | 'Cluster'
  /** The root schema of each version. The first is stored. */
  versions?: Record<string, JsonObject>
}

/** A small CRD with a status subresource. By default it has only `v1`, which holds anything. */
export function crdOf({ group, kind, scope = 'Namespaced', versions = { v1: ANYTHING } }: Kind): KubeObject {
  const plural = kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's')
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { plural, kind },
      versions: Object.entries(versions).map(([name, openAPIV3Schema], index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        schema: { openAPIV3Schema },
      })),
    },
  }
}

/** A file that goes when the test ends. */
export function fileOf(name: string, text: string) {
  const file = join(scratch(), name)
  writeFileSync(file, text)
  return file
}

/** One of `./packs` for an API group, as a file for `--pack`. */
export function packFile(name: 'pipelines' | 'recipes', group: string) {
  const source = JSON.stringify(fileURLToPath(new URL(`packs/${name}.ts`, import.meta.url)))
  return fileOf('pack.ts', `import { ${name} } from ${source}\nexport default ${name}('${group}')\n`)
}
