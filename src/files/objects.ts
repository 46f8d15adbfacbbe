import { planFiles, type FilePlan } from '../core/conversion/files.js'
import { unplacedIn } from '../core/conversion/partial.js'
import { changesParts, schemasOf } from '../core/conversion/path-moves.js'
import { sampleAt } from '../core/findings/samples.js'
import { isRename, type Route, type Routes } from '../core/conversion/routes.js'
import { STAND_IN } from '../core/conversion/stand-in.js'
import { judge } from '../core/findings/verdict.js'
import { resourceName, typeOf } from '../kube/resource.js'
import { groupOf, versionOf, type Schema } from '../core/object/crd.js'
import { entries, isObject, type Json, type JsonObject } from '../core/object/json.js'
import { formatPath, type Path } from '../core/object/path.js'
import type { KubeObject, TypeMeta } from '../core/object/types.js'
import type { Consent } from '../core/findings/consent.js'
import { finding, type Finding, type Subject } from '../core/findings/finding.js'
import type { Edit } from './edit/edit.js'
import { leftBehind } from './left-behind.js'
import { objectsIn } from './read.js'
import { holdBack, link } from './result.js'
import type { Site } from './site.js'

/** What to convert, and which losses to accept. */
export interface Rules {
  routes: Routes
  allowLoss?: boolean
  consent?: Consent
  /** Each converted object is kept in the result, which takes memory. */
  keepsManifests?: boolean
}

/** The objects of a document: itself, or the items of a `List`. */
export function objectSites(root: Site): Site[] {
  return objectsIn(root.document, '').flatMap(({ at, written }) => (written.kind ? [root.at(...at)] : []))
}

/** With an empty `metadata` if the file gives it none. */
export function objectAt({ value }: Site): KubeObject {
  const object = value as KubeObject
  return isObject(object.metadata) ? object : { ...object, metadata: {} }
}

/** Converts whole objects together, since a value may move from one to another. */
export function convertObjects(sites: Site[], rules: Rules): void {
  const files = sites.map(({ file }) => file.source.file)
  const plans = planFiles(sites.map(objectAt), rules.routes, files)
  for (const [index, site] of sites.entries()) {
    const plan = plans[index]
    if (!plan) {
      judgeStaying(site, rules)
      continue
    }
    const imports = plan.imports.map(({ object, from, to }) => {
      const giver = sites[object] as Site
      link(site.file, giver.file, 'value')
      return { document: giver.document, from: [...giver.path, ...from], to }
    })
    carryOut(site, plan, rules, imports)
  }
}

export function reportIfLeftBehind(site: Site, routes: Routes): void {
  const left = site.type && leftBehind(site.type, routes, { ...subjectOf(site), line: site.line })
  if (left) site.file.findings.push(left)
}

/** An object that is not converted may be left behind, or have values that its own version has no place for. */
export function judgeStaying(site: Site, rules: Rules): void {
  reportIfLeftBehind(site, rules.routes)
  if (site.type) reportUnplaced(site, site.value as JsonObject, site.type, rules)
}

/** Reports the values of an object, or of a part of one, that the server would prune in the version that they stay in. */
export function reportUnplaced(site: Site, part: JsonObject, type: TypeMeta, rules: Rules): void {
  const schema = rules.routes.schemaIfStaying(type)
  const lost = (schema ? unplacedIn(part, schema) : []).map((path) => ({ path, cause: 'no-place' as const }))
  if (lost.length > 0) weigh(site, lossFindings(site, part, lost, { from: type, to: type }, schema), type, rules)
}

/** Reports findings, and holds the file back for each that is not accepted. */
export function weigh({ file }: Site, findings: Finding[], { apiVersion, kind }: TypeMeta, rules: Rules): void {
  if (findings.length === 0) return
  for (const each of findings) file.findings.push(each)
  const [crd] = rules.routes.crdsOf(groupOf(apiVersion), kind)
  const name = crd && resourceName(typeOf(crd, ''))
  // Every loss in a file is shown. And whoever gives a path up has settled what else was found there.
  const isSettled = ({ effect, path }: Finding): boolean =>
    (effect === 'needs-allow-loss' && rules.allowLoss === true) ||
    (path !== null && rules.consent?.covers(name, path) === true)
  const open = findings.filter((each) => !isSettled(each))
  if (!judge(open, rules.consent).ok) holdBack(file)
}

/** Puts a plan's result in the object's place. */
export function carryOut(site: Site, plan: FilePlan, rules: Rules, imports?: Edit['imports']): void {
  const { after, route } = plan
  weigh(site, findingsOf(site, plan), route.from, rules)

  const { metadata } = site.value as KubeObject
  // A patch that has a target need not say what it is.
  const to = site.type ? after : route.to
  site.file.objects.push({
    kind: to.kind,
    namespace: after.metadata?.namespace,
    name: after.metadata?.name,
    line: site.line,
    from: route.from.apiVersion,
    to: to.apiVersion,
    manifest: rules.keepsManifests
      ? { ...after, apiVersion: to.apiVersion, kind: to.kind, metadata: after.metadata ?? {} }
      : undefined,
  })
  // An empty `metadata` must not appear in a file that had none.
  const isInvented = !metadata && Object.keys(after.metadata ?? {}).length === 0
  site.set(isInvented ? { ...after, metadata } : after, { trace: plan.trace, imports })
}

function subjectOf(site: Site): Subject {
  const { kind, metadata } = objectAt(site)
  return { kind, ...(typeof metadata.name === 'string' && { name: metadata.name, namespace: metadata.namespace }) }
}

function findingsOf(site: Site, plan: FilePlan): Finding[] {
  const { route } = plan
  const object = { type: route.from, ...subjectOf(site) }
  const version = versionIn(route)
  if (plan.error !== undefined) return [finding('error', { reason: plan.error }, { ...object, line: site.line })]
  const at = (path: Path): Subject & { path: string } => ({
    ...object,
    line: site.at(...path).line,
    path: formatPath(path),
  })
  return [
    ...lossFindings(site, site.value as JsonObject, plan.lost, route, schemasOf(route)[0]),
    ...(route.faults ?? []).map((fault) => ({ ...fault, subject: { ...object, line: site.line } })),
    ...plan.refusals.map(({ path, message }) => finding('invalid/manifest', { version, reason: message }, at(path))),
    ...plan.decisions.map(({ path, message }) => finding('decision', { question: message }, at(path))),
    ...unseenBlocks(site.value, route, []).map((path) => finding('decision', { question: UNSEEN }, at(path))),
    ...plan.keptDefaults.map((path) => finding('kept-default', { version }, at(path))),
  ].sort((a, b) => Number(a.subject.line) - Number(b.subject.line))
}

const UNSEEN = 'is filled in later, and what it holds has to change. Convert it where it is set'

/** The placeholders that stand for a whole object or list, of which the conversion would change a part. */
function unseenBlocks(value: Json | undefined, route: Route, path: Path): Path[] {
  if (typeof value === 'string') return STAND_IN.test(value) && changesParts(route, path) ? [path] : []
  if (Array.isArray(value)) return value.flatMap((item, index) => unseenBlocks(item, route, [...path, index]))
  return isObject(value) ? entries(value).flatMap(([key, child]) => unseenBlocks(child, route, [...path, key])) : []
}

type Ends = Pick<Route, 'from' | 'to'>

/** `part` is the site's value, or what that says of an object, as an operation of a JSON patch does. */
export function lossFindings(
  site: Site,
  part: JsonObject,
  lost: FilePlan['lost'],
  ends: Ends,
  schema?: Schema,
): Finding[] {
  const subject = { type: ends.from, ...subjectOf(site) }
  return lost.map(({ path, cause }) =>
    finding(
      'loss/in-file',
      { version: versionIn(ends), cause },
      {
        ...subject,
        line: site.at(...path).line,
        path: formatPath(path),
        sample: sampleAt(part as KubeObject, path, schema),
      },
    ),
  )
}

function versionIn(ends: Ends): string {
  return isRename(ends) ? ends.to.apiVersion : versionOf(ends.to.apiVersion)
}
