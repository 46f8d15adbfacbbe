import { dirname } from 'node:path'
import { tradesValues } from '../core/conversion/hand-over.js'
import { isRename } from '../core/conversion/routes.js'
import { finding } from '../core/findings/finding.js'
import { groupOf } from '../core/object/crd.js'
import { groupBy } from '../core/object/groups.js'
import { concernOf } from './concern.js'
import type { Context } from './context.js'
import { STDIN } from './files.js'
import { compareBuilds } from './kustomize/compare-builds.js'
import { convertKustomizations } from './kustomize/kustomizations.js'
import { convertPatchEntry } from './kustomize/patches.js'
import { Scopes } from './kustomize/scopes.js'
import { withBases } from './kustomize/tree.js'
import { Mentions } from './mentions.js'
import { convertInside, convertValue } from './nested.js'
import { convertObjects, objectAt, objectSites, type Rules } from './objects.js'
import { isBehindLink, type Repository } from './repository.js'
import { holdBack, holdBackDependents, piecesOf, type FileResult } from './result.js'
import { assemble, open, rewrite, type Opened } from './rewrite.js'
import { scriptsWithMentions } from './scripts.js'
import type { Site } from './site.js'
import { convertUnparsed } from './template.js'

export type { FileResult }

/** Works out each file's new text, and writes nothing. A file is converted whole or not at all. */
export async function convertFiles(repository: Repository, rules: Rules, signal?: AbortSignal): Promise<FileResult[]> {
  const { paths, inputs, tree, overlays } = repository
  const context = judgeFiles(repository, rules, (pieces) => rewrite(pieces, rules.routes))
  for (const file of inputs) {
    assemble(file)
    if (file.status === 'converted' && isBehindLink(file, repository))
      holdBack(file, finding('error/behind-link', {}, { line: file.objects[0]?.line }))
  }
  holdBackDependents([...tree.files.values()])
  reportOutsideObjects(repository, rules)
  await compareBuilds(overlays, tree, context, signal)

  for (const file of inputs) tidy(file)
  // Other files are left out of the result, unless there is something to say about them.
  const isWanted = ({ source: { file }, status, findings }: FileResult): boolean =>
    /\.(ya?ml|json)$/i.test(file) ||
    paths.includes(file) ||
    file === STDIN ||
    (status !== 'skipped' && (status !== 'unchanged' || findings.length > 0))
  return [...inputs.filter(isWanted), ...(await scriptsWithMentions(paths, tree, context.mentions, signal))]
}

/**
 * Converts every value of a repository that has to change, and gives each file its findings. `check` takes those as they
 * are. `settle` gets the pieces that are done, which are then let go.
 */
export function judgeFiles(repository: Repository, rules: Rules, settle?: (pieces: Opened[]) => void): Context {
  const { inputs, manifests, settings, tree, overlays } = repository
  const { routes } = rules
  const scopes = new Scopes(tree, manifests)
  const context: Context = {
    ...rules,
    mentions: new Mentions(routes),
    objectsNamed: (kind, name) => scopes.named(kind, name),
    convertPatch: (entry, owner) => void convertPatchEntry(entry, scopes.ofOwner(entry, owner), context),
  }
  const isWanted = concernOf(routes.knownTypes, routes)

  const traders: (Opened & { objects: Site[] })[] = []
  for (const file of manifests) {
    for (const piece of piecesOf(file, isWanted)) {
      const opened = open(piece, file)
      // The inside comes first, since an object's own conversion may move it, or turn it into text.
      const objects = opened.roots.flatMap((root) => convertInsideDocument(root, context))
      for (const object of objects) holdBackIfSuccessorExists(object, context)
      if (objects.some((object) => tradesValues(objectAt(object), routes))) traders.push({ ...opened, objects })
      else {
        convertObjects(objects, rules)
        settle?.([opened])
      }
    }
  }

  const configuration = [...settings].flatMap((file) => Array.from(piecesOf(file), (piece) => open(piece, file)))
  for (const file of inputs) if (file.fault) convertUnparsed(file, file.fault, context)
  const isReadable = ({ file }: Opened): boolean => !file.fault
  const objects = traders.filter(isReadable).flatMap((each) => each.objects)
  convertObjects(objects, rules)
  const byFile = groupBy(configuration.filter(isReadable), ({ file }) => file)
  const documentsOf = (file: FileResult): Site[] => (byFile.get(file) ?? []).flatMap(({ roots }) => roots)
  convertKustomizations(overlays, { ...context, tree, scopes, documentsOf })

  holdBackDependents([...tree.files.values()])
  const left = [...traders, ...configuration].filter(isReadable)
  for (const pieces of groupBy(left, ({ file }) => file.group).values()) settle?.(pieces)
  return context
}

/** An overlay is not done while a base that `-f` does not name has objects of an old version. */
function reportOutsideObjects({ overlays, manifests, tree }: Repository, { routes }: Rules): void {
  const scopes = new Scopes(tree, manifests)
  const reported = new Set<FileResult>()
  for (const overlay of overlays.filter(({ file }) => file.status !== 'held-back')) {
    const outside = withBases(overlay).flatMap((each) =>
      tree.filesOf(each, 'resource').filter((file) => file.isOutside),
    )
    for (const file of outside.filter((each) => !reported.has(each))) {
      reported.add(file)
      const old = scopes.objectsIn(file).find(({ object }) => routes.of(object))
      const facts = old && { apiVersion: old.object.apiVersion, file: file.source.file }
      if (facts) overlay.file.findings.push(finding('unconverted/outside', facts, { line: 1 }))
    }
  }
}

/** Returns the document's objects. One that has none, such as a chart's values, may still hold some further in. */
function convertInsideDocument(root: Site, context: Context): Site[] {
  const objects = objectSites(root)
  for (const object of objects) convertInside(object, context)
  const { type } = root
  const items = type?.kind.endsWith('List') && context.routes.of({ ...type, kind: type.kind.slice(0, -'List'.length) })
  if (
    items &&
    root
      .at('items')
      .items()
      .some((item) => !item.type)
  )
    root.refuse(`an item of this ${type?.kind} has no apiVersion and kind of its own. Add them`)
  else if (items) {
    root.at('apiVersion').setReference(items.to.apiVersion)
    root.at('kind').setReference(`${items.to.kind}List`)
  } else if (objects.length === 0) convertValue(root, root, context)
  return objects
}

/** A repository may keep an object in both groups for a while. Two of one name would overwrite each other when applied. */
function holdBackIfSuccessorExists(site: Site, { routes, objectsNamed }: Context): void {
  const route = site.type && routes.of(site.type)
  if (!route || !isRename(route)) return
  const { name = '', namespace } = objectAt(site).metadata
  const successor = objectsNamed(route.to.kind, name).find(
    ({ object, file }) =>
      groupOf(object.apiVersion) === groupOf(route.to.apiVersion) &&
      object.metadata.namespace === namespace &&
      dirname(file.source.file) === dirname(site.file.source.file),
  )
  if (successor)
    site.refuse(`${successor.file.source.file} already has the ${route.to.kind} ${name}. Remove one of the two`)
}

/** Puts findings and references in the order of their lines, each once. */
function tidy(file: FileResult): void {
  const distinct = new Map(file.findings.map((each) => [JSON.stringify([each.subject, each.path, each.message]), each]))
  file.findings = [...distinct.values()].sort((a, b) => (a.subject.line ?? 1) - (b.subject.line ?? 1))
  if (file.status !== 'converted') Object.assign(file, { objects: [], references: [] })
  file.references = [...new Set(file.references)].sort((a, b) => a - b)
}
