import { converterFor, type Converter } from '../conversion/converter.js'
import { compareVersions, groupOf, hasVersion, versionOf, type CrdSpec } from '../object/crd.js'
import type { KubeObject } from '../object/types.js'
import { finding, type Finding, type Subject } from '../report/finding.js'

/** Why an object of a group that the packs convert stays in an old version, if it does. No plan was made for it. */
export function leftBehind(
  { apiVersion, kind }: KubeObject,
  to: string,
  converters: readonly Converter[],
  crds: readonly { spec: CrdSpec }[],
  subject: Subject,
): Finding | undefined {
  const [group, version, target] = [groupOf(apiVersion), versionOf(apiVersion), versionOf(to)]
  if (version === target || ![group, ''].includes(groupOf(to))) return undefined
  const converter = converterFor(converters, group, kind)
  if (converter) {
    const [newest = version] = converter.versions.toSorted(compareVersions)
    const isOld = compareVersions(version, newest) > 0
    return isOld ? finding('other-target', { apiVersion, target, newest }, subject) : undefined
  }
  const siblings = converters.filter(
    ({ conversion, versions }) => conversion.group === group && versions.includes(target),
  )
  const own = crds.filter(({ spec }) => spec.group === group && spec.names.kind === kind)
  // A group may well keep one kind in an older version, and its CRD shows that.
  const isCurrent = own.length > 0 && own.every((crd) => hasVersion(crd, version) && !hasVersion(crd, target))
  if (siblings.length === 0 || isCurrent) return undefined
  const isCertain = own.length > 0 || siblings.some(({ versions }) => versions.includes(version))
  if (!isCertain && compareVersions(version, target) < 0) return undefined
  return finding('unnamed-kind', { apiVersion, kind, isCertain }, subject)
}
