import { planPartial } from '../../core/conversion/partial.js'
import type { Route } from '../../core/conversion/routes.js'
import {
  entries,
  equal,
  isObject,
  own,
  parseJson,
  stringifyJson,
  type Json,
  type JsonObject,
} from '../../core/object/json.js'
import { finding } from '../../core/findings/finding.js'
import type { Context, Scope } from '../context.js'
import { convertInside } from '../nested.js'
import { carryOut, lossFindings, reportIfLeftBehind, reportUnplaced, weigh } from '../objects.js'
import { waitFor } from '../result.js'
import type { Site } from '../site.js'
import {
  bind,
  fieldsOf,
  isNamesake,
  refuse,
  reportIfForOldFields,
  select,
  stayingTypes,
  type Selection,
} from './selector.js'
import { findMisfit, firstDifference } from './try-patch.js'

/** Converts a strategic-merge patch that has no target, and so selects by its own type and name. */
export function convertUntargetedPatch(site: Site, scope: Scope, context: Context): void {
  const { type } = site
  if (!type) return convertInside(site, context)
  const selection = select(site, { ...fieldsOf(type), name: site.at('metadata', 'name').text }, scope, context)
  if (selection.isElsewhere && context.routes.of(type)) return
  convertMergePatch(site, selection, context)
  if (context.routes.of(type)) bind(site, selection)
}

/** kustomize gives a patch the `apiVersion` of each object that it selects, so its fields are those of their version. */
export function convertMergePatch(site: Site, selection: Selection, context: Context): void {
  const { type } = site
  const ownRoute = type && context.routes.of(type)
  if (selection.isElsewhere && ownRoute)
    return void site.file.findings.push(finding('mention/selects-elsewhere', ownRoute.from, { line: site.line }))
  convertInside(site, context)
  if (!ownRoute) reportIfLeftBehind(site, context.routes)
  const before = site.value as JsonObject
  for (const staying of stayingTypes(selection, context, type)) reportUnplaced(site, before, staying, context)
  reportIfForOldFields(site, selection, (route) => {
    if (type?.apiVersion === route.to.apiVersion || isNamesake(route.from, type)) return false
    const { after, error } = planPartial(before, route)
    return error === undefined && firstDifference({ ...before, ...route.to }, after) !== undefined
  })
  const routes = [...new Set([...(ownRoute ? [ownRoute] : []), ...selection.routes])]
  const plans = routes.flatMap((route) => (route ? [planPartial(before, route)] : []))
  const [plan] = plans
  if (!plan) return
  function refuseWithLosses(reason: string): void {
    for (const { lost, route } of plans) weigh(site, lossFindings(site, before, lost, route), route.from, context)
    refuse(site, selection, reason)
  }

  const withType = (fields: JsonObject): JsonObject => ({
    ...fields,
    ...(ownRoute?.to ?? { apiVersion: before.apiVersion, kind: before.kind }),
  })
  const results = [...plans.map(({ after }) => after), ...(routes.includes(undefined) ? [before] : [])].map(withType)
  const [after = before] = results
  if (!results.every((result) => equal(result, after)))
    return refuseWithLosses('this patch is for objects that are converted in different ways. Give each its own patch')

  // Where the patch adds a whole map, the defaults in that map belong to it.
  const misfitOf = (candidate: JsonObject): string | undefined =>
    findMisfit(selection, context, (object: JsonObject, route?: Route) => merged(object, route ? candidate : before))
  const misfit = misfitOf(after)
  const fitting = misfit === undefined ? after : [withType(plan.filled)].find((filled) => !misfitOf(filled))
  if (!fitting) return refuseWithLosses(misfit ?? '')
  if (equal(fitting, before) && plan.lost.length + plan.decisions.length + plan.refusals.length === 0) return
  carryOut(site, { ...plan, after: fitting as typeof plan.after }, context)
  if (!equal(fitting, withType(before))) bind(site, selection)
  else for (const { file, object } of selection.objects) if (context.routes.of(object)) waitFor(site.file, file)
}

/** kustomize has no schema for a custom resource, so it merges maps and replaces lists. */
function merged(object: JsonObject, part: JsonObject): JsonObject | undefined {
  const merge = (base: Json | undefined, change: Json): Json | undefined => {
    if (!isObject(change)) return change ?? undefined
    if (change.$patch === 'delete') return undefined
    const kept = isObject(base) && change.$patch !== 'replace' ? base : {}
    const changed = entries(change).map(([key, value]) => [key, merge(own(kept, key), value)] as const)
    return { ...kept, ...Object.fromEntries(changed), $patch: undefined }
  }
  const result = merge(object, { ...part, apiVersion: undefined, kind: undefined })
  return isObject(result) ? (parseJson(stringifyJson(result)) as JsonObject) : undefined
}
