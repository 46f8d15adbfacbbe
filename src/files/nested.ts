import { planObject } from '../core/conversion/files.js'
import { keepsAnyValue } from '../core/conversion/path-moves.js'
import { isRename, type Route } from '../core/conversion/routes.js'
import { groupOf, versionOf } from '../core/object/crd.js'
import { entries, isObject, stringifyJson, type Json, type JsonObject } from '../core/object/json.js'
import type { TypeMeta } from '../core/object/types.js'
import { finding } from '../core/findings/finding.js'
import type { Context } from './context.js'
import { movesPointer } from './kustomize/pointers.js'
import { carryOut, judgeStaying, objectAt, reportIfLeftBehind, reportUnplaced } from './objects.js'
import { link, waitFor } from './result.js'
import { reportRule } from './rules.js'
import type { Site } from './site.js'

export const PATCH_LISTS = ['patches', 'patchesJson6902', 'patchesStrategicMerge']
const REFERENCE_FIELDS = ['apiVersion', 'kind', 'name', 'namespace', 'uid', 'resourceVersion']
/** What a server or kubectl wrote into an object that was saved from a cluster. */
export const RECORDS = ['managedFields', 'kubectl.kubernetes.io/last-applied-configuration']

/** Converts the objects, references and patches inside an object, and reports every other mention of an old version. */
export function convertInside(owner: Site, context: Context, handled: readonly string[] = []): void {
  if (isOpaque(owner.value)) return
  const skipped = [...handled, ...(owner.type ? ['apiVersion', 'status'] : [])]
  for (const child of owner.children())
    if (!skipped.includes(String(child.path.at(-1)))) convertValue(child, owner, context)
}

/** A CRD and a pack describe the old versions, and do not use them. */
export function isOpaque(value: Json | undefined): boolean {
  return isObject(value) && (value.kind === 'CustomResourceDefinition' || value.apiVersion === 'crdshift.dev/v1')
}

/** Whether a value inside an object is an object itself, and no mere reference to one. */
export function isManifest(value: Json | undefined): value is JsonObject & TypeMeta {
  if (!isObject(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') return false
  return isObject(value.metadata) || isObject(value.spec)
}

/** The same as `convertInside` for any value. `owner` is the nearest object around it. */
export function convertValue(site: Site, owner: Site, context: Context): void {
  const { value, path } = site
  const key = String(path.at(-1))
  if (RECORDS.includes(key)) return
  for (const { name } of context.mentions.in(key))
    site.file.findings.push(finding('mention', { name }, { line: site.line }))
  if (isPatchEntry(site, value)) return context.convertPatch(site, owner)
  if (typeof value === 'string') return reportText(site, owner, context)
  if (typeof value !== 'object') return
  if (isManifest(value)) return convertNested(site, context)
  const { type } = site
  if (isObject(value)) reportPointers(site, context)
  // Beside a group of its own, `apiVersion` is only the version.
  const hasGroup = site.at('apiGroup').text ?? site.at('group').text
  const handled = !isObject(value)
    ? []
    : type && (!hasGroup || type.apiVersion.includes('/'))
      ? convertReference(site, owner, context)
      : [...reportRule(site, owner, context), ...convertGroupAndKind(site, context)]
  for (const child of site.children())
    if (!handled.includes(String(child.path.at(-1)))) convertValue(child, owner, context)
}

function isPatchEntry(site: Site, value: Json | undefined): boolean {
  const [list, index] = site.path.slice(-2)
  const isListed = typeof index === 'number' && PATCH_LISTS.includes(String(list))
  if (isListed && list === 'patchesStrategicMerge') return site.type !== undefined || /\n/.test(site.text ?? '')
  return isObject(value) && value.patch !== undefined && (isListed || isObject(value.target))
}

function convertNested(site: Site, context: Context): void {
  convertInside(site, context)
  const route = context.routes.of(objectAt(site))
  if (route) carryOut(site, planObject(objectAt(site), route), context)
  else judgeStaying(site, context)
}

/** Converts `{ apiVersion, kind, name }`. Returns the fields that need no further look. */
function convertReference(site: Site, owner: Site, context: Context): string[] {
  const route = site.type && context.routes.of(site.type)
  if (!route) reportIfLeftBehind(site, context.routes)
  else if (isLeftByPack(route.from.apiVersion, owner, context)) {
    const fields = entries(site.value as JsonObject)
    // Another field may hold a path or an expression. A copy in another group has another UID.
    const saysMore = fields.some(([key, value]) => !REFERENCE_FIELDS.includes(key) && typeof value !== 'boolean')
    if ((saysMore && !keepsAnyValue(route, ['spec'])) || (isRename(route) && site.at('uid').text))
      site.file.findings.push(finding('mention', { name: route.from.apiVersion }, { line: site.at('apiVersion').line }))
    else {
      site.at('apiVersion').setReference(route.to.apiVersion)
      follow(site, route, context)
    }
  }
  return ['apiVersion']
}

/** Converts a reference such as `extensionRef: { group, kind, name }`. Any other use of these fields is reported. */
function convertGroupAndKind(site: Site, context: Context): string[] {
  const field = site.at('apiGroup').text ? 'apiGroup' : 'group'
  const versionField = site.at('version').text || !site.at(field).text ? 'version' : 'apiVersion'
  const group = site.at(field).text
  const version = site.at(versionField).text
  const kind = site.at('kind').text
  if (!version && !(group && kind)) return reportRenamedKind(site, context)
  const [route] = context.routes.types
    .filter((type) => (kind ? type.kind === kind : group !== undefined))
    .map((type) => ({
      apiVersion: `${group ?? groupOf(type.apiVersion)}/${version ?? versionOf(type.apiVersion)}`,
      kind: type.kind,
    }))
    .flatMap((type) => context.routes.of(type) ?? [])
  if (!route || !(version || isRename(route))) return []
  const name = version ? route.from.apiVersion : `${route.from.kind}.${group}`
  if (kind && /Refs?$/.test(String(site.path.findLast((step) => typeof step === 'string')))) {
    if (group) site.at(field).setReference(groupOf(route.to.apiVersion))
    if (version) site.at(versionField).setReference(versionOf(route.to.apiVersion))
    follow(site, route, context)
  } else if (kind || context.mentions.isOld(name, ''))
    site.file.findings.push(finding('mention', { name }, { line: site.at(version ? versionField : field).line }))
  return [field]
}

/** `{ kind, name }` may be a reference to an object of these files whose kind is renamed. */
function reportRenamedKind(site: Site, { objectsNamed, routes }: Context): string[] {
  if (!routes.from) return []
  const kind = site.at('kind').text ?? ''
  const name = site.at('name').text ?? ''
  if (objectsNamed(kind, name).some(({ object }) => (routes.of(object)?.to.kind ?? kind) !== kind))
    site.file.findings.push(finding('mention', { name: `the kind ${kind}` }, { line: site.at('kind').line }))
  return []
}

/** The fields that Argo CD's `ignoreDifferences` and Flux's `driftDetection` pass over. */
function reportPointers(site: Site, { routes }: Context): void {
  const isFlux = Boolean(site.at('target').value)
  const selector = isFlux ? site.at('target') : site
  for (const pointer of site.at(isFlux ? 'paths' : 'jsonPointers').items()) {
    const group = selector.at('group').text
    const kind = selector.at('kind').text
    const moving = routes.types
      .filter((type) => type.kind === kind && [undefined, groupOf(type.apiVersion)].includes(group))
      .flatMap((type) => routes.of(type) ?? [])
      .find((route) => movesPointer(pointer.value, route))
    if (moving) site.file.findings.push(finding('mention/old-path', moving.from, { line: pointer.line }))
  }
}

/** A reference waits for its object. A renamed object also waits for its references, which would no longer find it. */
function follow(site: Site, route: Route, context: Context): void {
  site.at('kind').setReference(route.to.kind)
  const namespace = site.at('namespace').text
  for (const { file, object } of context.objectsNamed(route.from.kind, site.at('name').text ?? '')) {
    const isElsewhere = namespace !== undefined && (object.metadata.namespace ?? namespace) !== namespace
    if (isElsewhere || groupOf(object.apiVersion) !== groupOf(route.from.apiVersion) || !context.routes.of(object))
      continue
    if (isRename(route)) link(file, site.file, 'reference')
    else waitFor(site.file, file)
  }
}

function reportText(site: Site, owner: Site, context: Context): void {
  // An object that is kept as text is never converted, but its own version may have lost a field.
  if (/^apiVersion:/m.test(site.text ?? ''))
    site.editText((documents) => {
      for (const each of documents) if (each.type) reportUnplaced(each, each.value as JsonObject, each.type, context)
    })
  for (const { name, line } of context.mentions.in(site.text ?? '')) {
    if (isLeftByPack(name, owner, context))
      site.file.findings.push(finding('mention', { name }, { line: site.lineInText(line) }))
  }
}

/** False where the owner's own conversion takes the mention away, as Karpenter's does with a `nodeClassRef`. */
function isLeftByPack(mention: string, owner: Site, { routes }: Context): boolean {
  const route = owner.type && routes.of(owner.type)
  if (!route?.converter.conversion.hops.some(({ steps }) => steps.length > 0)) return true
  const { after } = planObject(objectAt(owner), route)
  return stringifyJson({ ...after, apiVersion: undefined }).includes(mention)
}
