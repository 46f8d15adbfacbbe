import type { Route } from '../../core/conversion/routes.js'
import { groupOf, versionOf } from '../../core/object/crd.js'
import type { KubeObject, TypeMeta } from '../../core/object/types.js'
import { finding } from '../../core/findings/finding.js'
import { goRegex } from '../../core/schema/regex.js'
import type { Context, Located, Scope } from '../context.js'
import { link } from '../result.js'
import type { Site } from '../site.js'

const TYPE_FIELDS = ['group', 'version', 'kind'] as const

/** Each field is a regular expression for the whole value. One that is absent matches anything. */
export type Selector = Partial<Record<(typeof TYPE_FIELDS)[number] | 'name' | 'namespace' | 'labelSelector', string>>

export interface Selection {
  objects: Located[]
  /** One for each selected type. Undefined stands for those that stay as they are. */
  routes: (Route | undefined)[]
  /** What it selects, if anything, is not in the files, and so does not change with them. */
  isElsewhere: boolean
  /** The routes that such objects may have to take, if the selector does not say which version they are in. */
  possible?: Route[]
  /** The types of such objects, if the selector names their kind and they need no conversion. */
  unseenTypes?: TypeMeta[]
  /** The selector names neither group nor kind, so such objects may be of any type. */
  isOfAnyType?: boolean
  /** Beside `objects`, it may select some that are not in the files. */
  isOpen?: boolean
}

export function fieldsOf({ apiVersion, kind }: TypeMeta): Record<(typeof TYPE_FIELDS)[number], string> {
  return { group: groupOf(apiVersion), version: versionOf(apiVersion), kind }
}

/** Has a kustomize selector select the same objects after their conversion. Only a `var` may have an `apiVersion`. */
export function convertSelector(site: Site, scope: Scope, context: Context, hasApiVersion = false): Selection {
  const keys = [...TYPE_FIELDS, 'name', 'namespace', 'labelSelector']
  const apiVersion = hasApiVersion ? site.at('apiVersion').text : undefined
  const selector: Selector = {
    ...Object.fromEntries(keys.map((key) => [key, site.field(key).text])),
    ...(apiVersion && { group: groupOf(apiVersion), version: versionOf(apiVersion) }),
  }
  const selection = select(site, selector, scope, context)
  if (selection.isElsewhere) return selection

  const converted = { ...selector }
  const types = selection.objects.length > 0 ? selection.objects.map(({ object }) => object) : []
  const targets = [
    ...types.map((type) => context.routes.of(type)?.to ?? type),
    ...selection.routes.flatMap((route) => route?.to ?? []),
  ]
  for (const field of TYPE_FIELDS) {
    const values = [...new Set(targets.map((type) => fieldsOf(type)[field]))]
    if (values.every((value) => matches(selector[field], value))) continue
    converted[field] = values[0]
    if (values.length > 1)
      return refuse(
        site.field(field),
        selection,
        `what it selects will have the ${field}s ${values.join(' and ')}. Give each its own entry`,
      )
  }

  const isChanged = TYPE_FIELDS.some((field) => converted[field] !== selector[field])
  const added =
    scope.extent === 'unknown'
      ? []
      : scope.objects.filter(({ object }) => isAdded(object, selector, converted, scope, context))
  if (added[0]) {
    const { kind, metadata } = added[0].object
    const reason = `it does not select the ${kind} ${metadata.name} now, and would after the conversion. Take its version out, or narrow it, so that it says what you mean`
    return refuse(site, { ...selection, objects: [...selection.objects, ...added] }, reason)
  }
  if (isChanged && selection.isOpen)
    return refuse(
      site,
      selection,
      'it may also select objects that are not in these files. Take its version out, or give it a name',
    )
  if (!isChanged) return selection
  if (apiVersion) site.at('apiVersion').setReference(`${converted.group}/${converted.version}`)
  for (const field of TYPE_FIELDS) if (site.field(field).text) site.field(field).setReference(converted[field] ?? '')
  bind(site, selection)
  return selection
}

/** What a selector selects before the conversion. One for an old version of something out of sight is reported. */
export function select(site: Site, selector: Selector, scope: Scope, context: Context): Selection {
  const { routes } = context
  const named = scope.objects.filter(({ object }) => matchesName(selector, object, scope))
  const objects = named.filter(({ object }) => matchesType(selector, object))
  if (objects.length > 0) {
    const isOpen = scope.extent === 'partial' && !selector.name
    return { objects, routes: [...new Set(objects.map(({ object }) => routes.of(object)))], isElsewhere: false, isOpen }
  }

  // With no object to go by, only a selector that names something old says which version its patch is written for.
  const spelt = routes.types.map(({ apiVersion, kind }) => ({
    apiVersion: `${routes.from ?? groupOf(apiVersion)}/${selector.version ?? versionOf(apiVersion)}`,
    kind,
  }))
  const isOfAnyType = (selector.group ?? selector.kind) === undefined
  const types = isOfAnyType ? [] : [...routes.types, ...spelt]
  const possible = [
    ...new Set(types.filter((type) => matchesType(selector, type)).flatMap((type) => routes.of(type) ?? [])),
  ]
  const old = possible.filter(({ to }) => !matchesType(selector, to))
  const hasArrived = named.some(({ object }) =>
    old.some(({ to }) => to.kind === object.kind && to.apiVersion === object.apiVersion),
  )
  // A part that is out of sight is a likelier home for its object than some other folder.
  if (!hasArrived && scope.wider && scope.extent === 'whole') return select(site, selector, scope.wider, context)
  const isElsewhere = scope.extent !== 'whole' && !hasArrived
  if (isElsewhere && old[0])
    site.file.findings.push(finding('mention/selects-elsewhere', old[0].from, { line: site.field('version').line }))
  // Even in a whole overlay, an earlier patch may have given an object the name that is selected.
  const isStaying = selector.kind !== undefined && possible.length === 0
  const unseenTypes = isStaying ? routes.knownTypes.filter((type) => matchesType(selector, type)) : []
  const unseen = { objects, isElsewhere, possible: old[0] ? [] : possible, unseenTypes }
  if (isElsewhere) return { ...unseen, routes: [], isOfAnyType }
  return { ...unseen, routes: old, isOpen: scope.extent === 'partial' && !selector.name }
}

/** Reports a patch or path for an object out of sight, if it is written for the fields of an old version. */
export function reportIfForOldFields(site: Site, { possible }: Selection, changes: (route: Route) => boolean): void {
  const route = possible?.find(changes)
  if (route) site.file.findings.push(finding('mention/selects-elsewhere', route.from, { line: site.line }))
}

/** The types of the selected objects that are not converted. Where those are out of sight, a patch's own type may say which. */
export function stayingTypes(
  { objects, unseenTypes = [] }: Selection,
  { routes }: Context,
  own?: TypeMeta,
): TypeMeta[] {
  const types = [
    ...unseenTypes.filter((type) => !isNamesake(type, own)),
    ...(own && objects.length === 0 ? [own] : []),
    ...objects.map(({ object: { apiVersion, kind } }) => ({ apiVersion, kind })),
  ]
  const distinct = new Map(types.map((type) => [`${type.kind} ${type.apiVersion}`, type]))
  return [...distinct.values()].filter((type) => !routes.of(type))
}

/** Whether a patch says that it is for another group's kind of the same name. */
export function isNamesake({ apiVersion, kind }: TypeMeta, patch: TypeMeta | undefined): boolean {
  return kind === patch?.kind && groupOf(apiVersion) !== groupOf(patch.apiVersion)
}

/** Has a site's file converted together with those of the objects that it was rewritten for. */
export function bind(site: Site, { objects, routes, isOpen }: Selection): void {
  if (isOpen) site.refuse('this may also be for objects that are not in these files. Give its target a name')
  const leaving = routes.flatMap((route) => route?.from ?? [])
  for (const { file, object } of objects)
    if (leaving.some(({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind))
      link(file, site.file, 'reference')
}

/** Holds back a site's file, and with it the objects that it selects. */
export function refuse(site: Site, selection: Selection, reason: string): Selection {
  site.refuse(reason, selection.routes.find(Boolean)?.from)
  for (const { file } of selection.objects) link(file, site.file, 'reference')
  return selection
}

function isAdded(object: KubeObject, before: Selector, after: Selector, scope: Scope, { routes }: Context): boolean {
  if (matchesType(before, object) || !matchesType(after, routes.of(object)?.to ?? object)) return false
  const { namespace, labels } = object.metadata
  const required = [...(before.labelSelector ?? '').matchAll(/(?:^|,)\s*([\w./-]+)\s*==?\s*([\w.-]*)/g)]
  return (
    matchesName(before, object, scope) &&
    (typeof namespace !== 'string' || matches(before.namespace, namespace)) &&
    required.every(([, key = '', value]) => labels?.[key] === value)
  )
}

function matchesType(selector: Selector, type: TypeMeta): boolean {
  const fields = fieldsOf(type)
  return TYPE_FIELDS.every((field) => matches(selector[field], fields[field]))
}

/** kustomize tries both the name in the file and the name with its prefixes and suffixes. */
function matchesName(
  { name: pattern }: Selector,
  { metadata: { name } }: KubeObject,
  { affixes = [] }: Scope,
): boolean {
  if (typeof name !== 'string' || matches(pattern, name)) return true
  const around = pattern?.includes(name) ? pattern.replace(name, '') : undefined
  return affixes.length > 0 && affixes.reduce((rest, affix) => rest?.replace(affix, ''), around) === ''
}

function matches(pattern: string | undefined, value: string): boolean {
  if (!pattern || pattern === value) return true
  if (/^[\w-]*$/.test(pattern)) return false
  try {
    return goRegex(pattern).matches(value)
  } catch {
    return false
  }
}
