import type { CrdManifest } from '../core/object/crd.js'
import { getIn } from '../core/object/edit.js'
import { CrdshiftError } from '../core/object/errors.js'
import { isObject, type Json, type JsonObject } from '../core/object/json.js'
import { formatPath, type Path } from '../core/object/path.js'
import type { KubeObject } from '../core/object/types.js'
import { withoutCredentials } from '../core/object/sources.js'
import { ParseError } from '../core/yaml/syntax.js'
import { templateCommand } from './chart.js'
import { crdsOfComposite, isCompositeDefinition } from './composite.js'
import { readSources } from './sources.js'
import { parseDocuments, type ParsedDocument } from '../core/yaml/parse.js'

export interface Manifest {
  object: KubeObject
  file: string
  line: number
  /** The line of the deepest part of the path that exists. */
  lineOf: (path: Path) => number
}

/** The objects in files, folders, `-`, URLs and kustomize builds. `List`s are opened, and other documents are passed over. */
export async function readObjects(sources: readonly string[], signal?: AbortSignal): Promise<Manifest[]> {
  const manifests: Manifest[][] = []
  for await (const { file, text, fault } of readSources(sources, signal)) {
    if (fault) throw fault
    manifests.push(parseDocuments(text, file).flatMap((document) => objectsIn(document, file)))
  }
  return manifests.flat()
}

export interface Placed extends Manifest {
  /** Where it is in its document. */
  at: Path
  /** As the file has it, whereas `object` is given an empty `metadata` and its list's type if it has none. */
  written: JsonObject
}

export function objectsIn(document: ParsedDocument, file: string): Placed[] {
  const visit = (written: Json, at: Path, inherited?: JsonObject): Placed[] => {
    if (!isObject(written)) return []
    // As in kubectl, an item of a typed list need not say what it is.
    const value = inherited && !written.kind && !written.apiVersion ? { ...written, ...inherited } : written
    if (typeof value.kind !== 'string') return []
    if (value.kind.endsWith('List') && Array.isArray(value.items)) {
      const kind = value.kind.slice(0, -'List'.length)
      const type = kind ? { apiVersion: value.apiVersion, kind } : undefined
      return value.items.flatMap((item, index) => visit(item, [...at, 'items', index], type))
    }
    if (typeof value.apiVersion !== 'string' || !isObject(value.metadata ?? {})) return []
    const object = (value.metadata ? value : { ...value, metadata: {} }) as KubeObject
    const lineOf = (path: Path): number => document.lineOf([...at, ...path])
    return [{ object, file, line: lineOf([]), lineOf, at, written }]
  }
  return visit(document.value, [])
}

type CrdSources = string | readonly (string | KubeObject)[]

/**
 * The CRDs among objects, and among those in files, folders and `-`, for a cluster. It is an error if there is none. Only
 * Crossplane may write the CRDs of a CompositeResourceDefinition, so `onComposite` is told of each instead.
 */
export async function readCrds(
  sources: CrdSources,
  signal?: AbortSignal,
  onComposite?: (definition: KubeObject) => void,
): Promise<CrdManifest[]> {
  return crdsIn(sources, signal, (definition) => {
    onComposite?.(definition)
    return []
  })
}

/** The same for judging files, where a CompositeResourceDefinition counts as the CRDs that it stands for. */
export function readDefinitions(sources: CrdSources, signal?: AbortSignal): Promise<CrdManifest[]> {
  return crdsIn(sources, signal, crdsOfComposite)
}

async function crdsIn(
  sources: CrdSources,
  signal: AbortSignal | undefined,
  expand: (definition: KubeObject) => KubeObject[],
): Promise<CrdManifest[]> {
  const paths = [sources].flat().filter((source) => typeof source === 'string')
  const given = [sources].flat().filter((source) => typeof source !== 'string')
  const placed = given.map((object, index) => ({ object, file: 'crds', line: index + 1, lineOf: () => index + 1 }))
  const read = await readObjects(paths, signal).catch(async (error: unknown) => {
    if (error instanceof ParseError) await refuseCharts(paths)
    throw error
  })
  const crds = [...read, ...placed].flatMap((each) => {
    if (isCompositeDefinition(each.object)) return expand(each.object).map((object) => ({ ...each, object }))
    return isMeantAsCrd(each.object) ? [each] : []
  })
  if (crds.length > 0) return crds.map(checkCrd)
  await refuseCharts(paths)
  throw new CrdshiftError(`found no CustomResourceDefinition in ${paths.map(withoutCredentials).join(', ') || 'crds'}`)
}

async function refuseCharts(paths: string[]): Promise<void> {
  for (const path of paths) {
    const command = await templateCommand(path)
    if (command)
      throw new CrdshiftError(
        `${path} is a Helm chart. For check and upgrade, pass it with --chart and --release. Or render it, and pass the result in its place: ${command} > crds.yaml`,
      )
  }
}

/** A misspelt kind or group must not make a CRD drop out of its bundle unnoticed. */
function isMeantAsCrd({ kind, apiVersion, spec }: KubeObject): boolean {
  if (apiVersion.startsWith('apiextensions.k8s.io/')) return kind === 'CustomResourceDefinition' || spec !== undefined
  return kind === 'CustomResourceDefinition' && getIn(spec, ['names', 'plural']) !== undefined
}

function checkCrd({ object, file, lineOf }: Manifest): CrdManifest {
  const demand = (holds: boolean, path: Path, what: string): void => {
    if (holds) return
    const name = object.metadata.name ?? 'without a name'
    throw new CrdshiftError(`${file}:${lineOf(path)}: CRD ${name}: ${formatPath(path)} must ${what}`)
  }
  const fields = (value: Json | undefined): JsonObject => (isObject(value) ? value : {})
  const isName = (value: Json | undefined): boolean => typeof value === 'string' && value !== ''

  demand(object.apiVersion === 'apiextensions.k8s.io/v1', ['apiVersion'], 'be apiextensions.k8s.io/v1')
  demand(object.kind === 'CustomResourceDefinition', ['kind'], 'be CustomResourceDefinition')
  const spec = fields(object.spec)
  demand(isName(spec.group), ['spec', 'group'], 'be a name')
  for (const key of ['kind', 'plural']) demand(isName(fields(spec.names)[key]), ['spec', 'names', key], 'be a name')
  demand(spec.scope === 'Namespaced' || spec.scope === 'Cluster', ['spec', 'scope'], 'be Namespaced or Cluster')
  const versions = Array.isArray(spec.versions) ? spec.versions.map(fields) : []
  for (const [index, { name, schema }] of versions.entries()) {
    const at = ['spec', 'versions', index]
    demand(isName(name), [...at, 'name'], 'be a name')
    demand(versions.findIndex((other) => other.name === name) === index, [...at, 'name'], 'be unique')
    demand(isObject(fields(schema).openAPIV3Schema ?? {}), [...at, 'schema', 'openAPIV3Schema'], 'be a schema')
  }
  const stored = versions.filter(({ storage }) => storage === true)
  demand(stored.length === 1, ['spec', 'versions'], 'list exactly one version with storage: true')
  return object as CrdManifest
}
