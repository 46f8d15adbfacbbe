import { statSync } from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'
import { getIn } from '../../core/object/edit.js'
import { groupBy } from '../../core/object/groups.js'
import type { KubeObject } from '../../core/object/types.js'
import type { ParsedFile } from '../../core/yaml/parse.js'
import type { Located, Scope } from '../context.js'
import { STDIN } from '../files.js'
import { nestedIn } from '../manifests.js'
import { parsePiece } from '../pieces.js'
import { objectsIn } from '../read.js'
import { documentsOf, piecesOf, type FileResult } from '../result.js'
import type { Site } from '../site.js'
import { templatesIn } from '../template.js'
import { realPathOf, withBases, withUsers, type Overlay, type Tree } from './tree.js'

/** What is built from another repository. */
const ELSEWHERE: Scope = { objects: [], extent: 'partial' }

/** Works out which objects a selector chooses from, by where it stands. */
export class Scopes {
  readonly #objects = new Map<FileResult, Located[]>()
  #all: Scope | undefined
  #byName: Map<string, Located[]> | undefined

  constructor(
    private readonly tree: Tree,
    private readonly manifests: readonly FileResult[],
  ) {}

  /** Every object of the files that `-f` names. They are read for this only when something selects or names one. */
  get all(): Scope {
    return (this.#all ??= { objects: this.manifests.flatMap((file) => this.objectsIn(file)), extent: 'unknown' })
  }

  objectsIn(file: FileResult): Located[] {
    const objects = this.#objects.get(file) ?? [...locate(file)]
    this.#objects.set(file, objects)
    return file.fault ? [] : objects
  }

  named(kind: string, name: string): Located[] {
    this.#byName ??= groupBy(this.all.objects, ({ object }) => `${object.kind} ${object.metadata.name}`)
    return this.#byName.get(`${kind} ${name}`) ?? []
  }

  /** A component changes the objects of the overlays that use it, and a transformer's configuration passes up to them. */
  ofOverlays(overlays: readonly Overlay[], withItsUsers = false): Scope {
    const tops = new Set(overlays.flatMap((overlay) => (withItsUsers ? withUsers(overlay) : [overlay])))
    for (const overlay of tops) if (overlay.isComponent) for (const user of overlay.users) tops.add(user)
    // Flux can add a component to any folder.
    if ([...tops].some((overlay) => overlay.isComponent && overlay.users.length === 0)) return this.all
    return this.#of([...tops], [])
  }

  /** For the patches inside an object: a Flux Kustomization's, a HelmRelease's, or any other tool's. */
  ofOwner(entry: Site, owner: Site): Scope {
    if (entry.path.includes('postRenderers')) return this.#ofRelease(owner)
    const path = sourcePathOf(entry, owner)
    if (path === undefined || owner.file.source.file === STDIN) return this.all
    if (!isSubfolder(path)) return this.#isFromHere(owner) ? this.all : ELSEWHERE
    const folder = folderAt(path, owner.file)
    if (!folder) return ELSEWHERE
    const own = this.tree.overlayIn(folder)
    if (own) return { ...this.#of([own], []), wider: this.all }
    const isInside = (path: string): boolean => path.startsWith(folder + sep)
    const overlays = [...this.tree.overlays.values()].filter((overlay) => isInside(overlay.folder))
    const inside = new Set([...this.tree.files].flatMap(([path, file]) => (isInside(path) ? [file] : [])))
    const files = this.manifests.filter((file) => inside.has(file))
    return { ...this.#of(overlays, files), wider: this.all }
  }

  /** A chart renders the objects in its values, and those of its templates, which the files may hold if it comes from Git. */
  #ofRelease(release: Site): Scope {
    const chart = release.at('spec', 'chart', 'spec')
    const isLocal = ['GitRepository', 'Bucket'].includes(chart.at('sourceRef', 'kind').text ?? '')
    const templates = join(sep, chart.at('chart').text ?? '', 'templates', sep)
    const files = this.manifests.filter(({ source }) => isLocal && resolve(source.file).includes(templates))
    const values = nestedIn(getIn(release.document.value, [...release.path, 'spec', 'values']))
    const own = values.map(({ object }) => ({ object, whole: () => object, file: release.file }))
    return { objects: [...own, ...files.flatMap((file) => this.#withRendered(file))], extent: 'unknown' }
  }

  /**
   * Whether a Flux Kustomization's source is this repository, as far as the files show: it is the one that Flux was
   * installed from, or no file defines it, or some Kustomization builds one of these folders from it.
   */
  #isFromHere(owner: Site): boolean {
    const kind = owner.at('spec', 'sourceRef', 'kind').text
    const name = owner.at('spec', 'sourceRef', 'name').text
    const { objects } = this.all
    const isDefined = objects.some(({ object }) => object.kind === kind && object.metadata.name === name)
    const buildsLocalFolder = ({ object, whole, file }: Located): boolean => {
      if (object.kind !== 'Kustomization') return false
      const path = getIn(whole(), ['spec', 'path'])
      const isSame = getIn(whole(), ['spec', 'sourceRef', 'name']) === name
      return isSame && typeof path === 'string' && isSubfolder(path) && folderAt(path, file) !== undefined
    }
    return !isDefined || name === 'flux-system' || objects.some(buildsLocalFolder)
  }

  #of(tops: Overlay[], more: FileResult[]): Scope {
    const overlays = [...new Set(tops.flatMap(withBases))]
    const files = new Set([...more, ...overlays.flatMap((overlay) => this.tree.filesOf(overlay, 'resource'))])
    const affixes = overlays.flatMap(({ file }) =>
      ['namePrefix', 'nameSuffix'].map((key) => getIn(documentsOf(file)[0]?.value, [key])),
    )
    return {
      objects: [...files].flatMap((file) => this.#withRendered(file)),
      extent: overlays.some(({ hasOthers }) => hasOthers) ? 'partial' : 'whole',
      affixes: affixes.filter((affix) => typeof affix === 'string'),
    }
  }

  /** Of a Helm template's objects, only the types are known. */
  #withRendered(file: FileResult): Located[] {
    const objects = this.objectsIn(file)
    if (!file.fault) return objects
    return templatesIn(file).map(({ type }) => {
      const object = { ...type, metadata: {} }
      return { object, whole: () => object, file }
    })
  }
}

function* locate(file: FileResult): Generator<Located> {
  for (const { syntax, ...piece } of piecesOf(file)) {
    let all: KubeObject[] | undefined
    const wholeAt = (index: number): KubeObject =>
      (all ??= objectsOf(parsePiece(file.source, piece).syntax))[index] as KubeObject
    for (const [index, { apiVersion, kind, metadata }] of objectsOf(syntax).entries()) {
      const { name, namespace, labels } = metadata
      yield { object: { apiVersion, kind, metadata: { name, namespace, labels } }, whole: () => wholeAt(index), file }
    }
  }
}

function objectsOf({ documents }: ParsedFile): KubeObject[] {
  return documents.flatMap((document) => objectsIn(document, '')).map(({ object }) => object)
}

/** What a Flux Kustomization or an Argo CD source builds, from the root of its repository. */
function sourcePathOf(entry: Site, owner: Site): string | undefined {
  if (owner.type?.kind === 'Kustomization') return owner.at('spec', 'path').text ?? '.'
  const inner = entry.path.slice(owner.path.length)
  return inner.at(-3) === 'kustomize' ? owner.at(...inner.slice(0, -3), 'path').text : undefined
}

/** A path with a placeholder may be any folder. */
function isSubfolder(path: string): boolean {
  return /^(\.?\/)?[^./]/.test(path) && !/\$\{|\{\{/.test(path)
}

/** The folder at a path that starts at the root of a file's repository, wherever that is. */
function folderAt(path: string, { source }: FileResult): string | undefined {
  for (let root = dirname(realPathOf(source.file) ?? sep); root !== dirname(root); root = dirname(root)) {
    const folder = realPathOf(join(root, path))
    if (folder && statSync(folder).isDirectory()) return folder
    if (realPathOf(join(root, '.git'))) break
  }
  return undefined
}
