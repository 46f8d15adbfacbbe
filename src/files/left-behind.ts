import { converterFor } from '../core/conversion/converter.js'
import { NEWEST, type Routes } from '../core/conversion/routes.js'
import { STAND_IN } from '../core/conversion/stand-in.js'
import { compareVersions, groupOf, hasVersion, isServedBy, versionOf } from '../core/object/crd.js'
import type { TypeMeta } from '../core/object/types.js'
import { finding, type Finding, type Subject } from '../core/findings/finding.js'

/** Why an object of a group that the packs or CRDs know stays in an old version, if it does. It has no route. */
export function leftBehind({ apiVersion, kind }: TypeMeta, routes: Routes, subject: Subject): Finding | undefined {
  const { converters, from, to } = routes
  const group = groupOf(apiVersion)
  const version = versionOf(apiVersion)
  const pack = routes.offerFor({ apiVersion, kind })
  if (pack) return finding('unconverted/other-pack', { apiVersion, pack }, subject)
  if (from) {
    // Where only a kind is renamed, its group lives on.
    const keepsGroup = routes.types.some((type) => groupOf(routes.of(type)?.to.apiVersion ?? '') === from)
    return group === from && !keepsGroup
      ? finding('unconverted/no-successor', { apiVersion, kind }, subject)
      : undefined
  }
  const successor = routes.declaredSuccessor(group, kind) ?? likelySuccessor(group, kind, routes)
  if (successor && [group, groupOf(successor.apiVersion), ''].includes(to.group))
    return finding('unconverted/has-successor', { apiVersion, successor }, subject)
  if (version === to.version || ![group, ''].includes(to.group)) return undefined

  const own = routes.crdsOf(group, kind)
  const inGroup = converters.filter(({ conversion }) => conversion.group === group)
  const converter = converterFor(converters, group, kind)
  const newest = routes.newestOf(group, kind)
  const order = newest === undefined ? 0 : compareVersions(version, newest)
  const isKnown = converter?.versions.includes(version) || own.some((crd) => isServedBy(crd, version))
  if (newest && ((to.version === NEWEST && order <= 0) || STAND_IN.test(version)))
    return isKnown ? undefined : finding('unconverted/unknown-version', { apiVersion, newest }, subject)
  if (inGroup.length === 0 && own.length === 0) {
    const isLeftByOthers = routes.types.some((type) => routes.of({ apiVersion, kind: type.kind }))
    return isLeftByOthers ? finding('unconverted/no-crd', { apiVersion, kind }, subject) : undefined
  }
  if (converter || inGroup.length === 0) {
    const facts = { apiVersion, target: to.version, newest: newest ?? version, hasPack: converter !== undefined }
    return order > 0 ? finding('unconverted/other-target', facts, subject) : undefined
  }

  const targetOf = (sibling: string): string | undefined =>
    to.version === NEWEST ? routes.newestOf(group, sibling) : to.version
  const siblings = inGroup.filter(({ conversion, versions }) => versions.includes(targetOf(conversion.kind) ?? ''))
  const targets = siblings.map(({ conversion }) => targetOf(conversion.kind) ?? '')
  // A group may well keep one kind in an older version, and its CRD shows that.
  const isCurrent =
    own.length > 0 && own.every((crd) => hasVersion(crd, version) && !hasVersion(crd, targetOf(kind) ?? ''))
  if (siblings.length === 0 || isCurrent || (own.length === 0 && targets.includes(version))) return undefined
  const isCertain = own.length > 0 || siblings.some(({ versions }) => versions.includes(version))
  if (!isCertain && targets.every((target) => compareVersions(version, target) < 0)) return undefined
  return finding('unconverted/unnamed-kind', { apiVersion, kind, isCertain }, subject)
}

/**
 * A kind of the same name in the CRDs, in a group that begins with the same word, as Traefik's two do, or that `--to` names.
 * Unrelated projects share names such as Gateway and Provider, so the kind alone says too little.
 */
function likelySuccessor(group: string, kind: string, routes: Routes): TypeMeta | undefined {
  const isKnown = routes.types.some(({ apiVersion }) => groupOf(apiVersion) === group)
  // Flux's Kustomization does not succeed kustomize's.
  if (isKnown || group === 'kustomize.config.k8s.io') return undefined
  const [word] = group.split('.')
  const isRelated = (other: string): boolean =>
    other.split('.')[0] === word || (other === routes.to.group && group.includes('.'))
  const crd = routes.crds.find(({ spec }) => spec.names.kind === kind && isRelated(spec.group))
  return crd && { apiVersion: `${crd.spec.group}/${routes.newestOf(crd.spec.group, kind)}`, kind }
}
