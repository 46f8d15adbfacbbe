import { servedVersions, storageVersion, type CrdVersion } from '../object/crd.js'
import { equal } from '../object/json.js'
import { finding, type Finding } from '../report/finding.js'
import type { ConversionRoute } from './conversion-route.js'

/** What changes outside the schemas that clients rely on: in each version's entry, and in the CRD's names. */
export function* entryFindings({ live, target }: ConversionRoute): Generator<Finding> {
  for (const before of servedVersions(live)) {
    // The clients of a storage version that goes move to the new storage version.
    const after =
      servedVersions({ ...live, spec: target.spec }).find((each) => each.name === before.name) ??
      (before.storage ? storageVersion(target) : undefined)
    if (after) yield* versionFindings(before, after)
  }
  const [was, is] = [live.spec.names, target.spec.names]
  const gone = (key: 'shortNames' | 'categories'): string[] =>
    (was[key] ?? []).filter((name) => !is[key]?.includes(name))
  const singular = is.singular ?? is.kind.toLowerCase()
  const names = [
    ...gone('shortNames'),
    ...gone('categories'),
    ...(was.singular && was.singular !== singular ? [was.singular] : []),
  ]
  if (names.length > 0) yield finding('names-removed', { names })
  const listKind = is.listKind ?? `${is.kind}List`
  if (was.kind === is.kind && was.listKind && was.listKind !== listKind)
    yield finding('list-kind-changed', { from: was.listKind, to: listKind })
}

function* versionFindings(before: CrdVersion, after: CrdVersion): Generator<Finding> {
  const version = after.name
  const [hadStatus, hasStatus] = [before, after].map(({ subresources }) => Boolean(subresources?.status))
  if (hadStatus !== hasStatus) yield finding(hadStatus ? 'status-removed' : 'status-added', { version })
  const [oldScale, newScale] = [before.subresources?.scale, after.subresources?.scale]
  if (oldScale && !equal(oldScale, newScale)) yield finding('scale-changed', { version, isRemoved: !newScale })

  const selectable = (before.selectableFields ?? []).map(({ jsonPath }) => jsonPath)
  const fields = selectable.filter((path) => !after.selectableFields?.some(({ jsonPath }) => jsonPath === path))
  if (fields.length > 0) yield finding('selectable-removed', { version, fields })
  const columns = (before.additionalPrinterColumns ?? [])
    .map(({ name }) => name)
    .filter((name) => !after.additionalPrinterColumns?.some((column) => column.name === name))
  if (columns.length > 0) yield finding('columns-removed', { version, columns })
  if (after.deprecated && !before.deprecated) yield finding('version-deprecated', { version })
}
