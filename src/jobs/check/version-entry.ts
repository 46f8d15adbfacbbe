import { finding, type Finding } from '../../core/findings/finding.js'
import {
  schemaOf,
  servedVersions,
  storageVersion,
  type CrdSpec,
  type CrdVersion,
  type Schema,
} from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import { keepsUnknown, nearestSchema, schemaAt } from '../../core/schema/walk.js'
import type { Route } from '../../run/route.js'

/** What changes outside the schemas that clients rely on: in each version's entry, and in the CRD's names. */
export function* entryFindings({ live, target }: Route): Generator<Finding> {
  for (const before of servedVersions(live)) {
    // The clients of a storage version that goes move to the new storage version.
    const after =
      servedVersions({ ...live, spec: target.spec }).find((each) => each.name === before.name) ??
      (before.storage ? storageVersion(target) : undefined)
    if (after) yield* versionFindings(before, after)
  }
  const was = live.spec.names
  const is = target.spec.names
  const gone = (key: 'shortNames' | 'categories'): string[] =>
    (was[key] ?? []).filter((name) => !is[key]?.includes(name))
  const singular = is.singular ?? is.kind.toLowerCase()
  const names = [
    ...gone('shortNames'),
    ...gone('categories'),
    ...(was.singular && was.singular !== singular ? [was.singular] : []),
  ]
  if (names.length > 0) yield finding('names-changed/removed', { names })
  const listKind = is.listKind ?? `${is.kind}List`
  if (was.kind === is.kind && was.listKind && was.listKind !== listKind)
    yield finding('names-changed/list-kind', { from: was.listKind, to: listKind })
}

function* versionFindings(before: CrdVersion, after: CrdVersion): Generator<Finding> {
  const version = after.name
  const hadStatus = Boolean(before.subresources?.status)
  if (hadStatus !== Boolean(after.subresources?.status))
    yield finding(hadStatus ? 'subresource-changed/status-removed' : 'subresource-changed/status-added', { version })
  const oldScale = before.subresources?.scale
  const newScale = after.subresources?.scale
  if (oldScale && !equal(oldScale, newScale))
    yield finding('subresource-changed/scale', { version, isRemoved: !newScale })

  const selectable = (before.selectableFields ?? []).map(({ jsonPath }) => jsonPath)
  const fields = selectable.filter((path) => !after.selectableFields?.some(({ jsonPath }) => jsonPath === path))
  if (fields.length > 0) yield finding('selectable-removed', { version, fields })
  const columns = (before.additionalPrinterColumns ?? [])
    .map(({ name }) => name)
    .filter((name) => !after.additionalPrinterColumns?.some((column) => column.name === name))
  if (columns.length > 0) yield finding('columns-removed', { version, columns })
  if (after.deprecated && !before.deprecated) yield finding('version-deprecated', { version })
}

/** The API server takes a CRD without comparing its scale subresource with its schema. */
export function* scaleFindings(target: { spec: CrdSpec }, live: { spec: CrdSpec } | undefined): Generator<Finding> {
  const present = live ? scaleFaults(live) : []
  for (const fault of scaleFaults(target))
    yield finding('scale-unusable', { ...fault, isNew: !present.some((each) => equal(each, fault)) })
}

function scaleFaults(crd: { spec: CrdSpec }): { version: string; setting: string; field: string; type: string }[] {
  return crd.spec.versions.flatMap((version) =>
    (['specReplicasPath', 'statusReplicasPath'] as const).flatMap((setting) => {
      const field = version.subresources?.scale?.[setting]
      if (!version.served || typeof field !== 'string') return []
      const type = scaleFieldType(schemaOf(crd, version), field.split('.').slice(1))
      return type === undefined || type === 'integer' ? [] : [{ version: version.name, setting, field, type }]
    }),
  )
}

/** `pruned` if the schema has no place for the field, and undefined if it leaves the type open. */
function scaleFieldType(root: Schema, path: string[]): string | undefined {
  const schema = schemaAt(root, path)
  if (schema) return schema['x-kubernetes-int-or-string'] ? 'int-or-string' : schema.type
  const parent = nearestSchema(root, path)
  return keepsUnknown(parent) && (parent.type ?? 'object') === 'object' ? undefined : 'pruned'
}
