import { join, relative, sep } from 'node:path'
import { glob } from 'tinyglobby'
import { isLocal } from '../core/object/sources.js'
import { findFiles, readTextFile, SEARCH, type TextFile } from './files.js'
import type { Role } from './kustomize/named-paths.js'
import { KUSTOMIZATION_NAMES, realPathOf, repositoryOf, Tree, withBases, type Overlay } from './kustomize/tree.js'
import { resultFor, type FileResult } from './result.js'
import { readSources } from './sources.js'
import { unlessTemplate } from './template.js'

/** The files that a command was given, and what each is for. `check`, `convert` and `validate` all read them this way. */
export interface Repository {
  /** The files and folders among the sources. */
  paths: string[]
  inputs: FileResult[]
  /** The inputs that hold objects, as opposed to those that tell kustomize what to do with them. */
  manifests: FileResult[]
  tree: Tree
  /** The overlays that the inputs are part of. */
  overlays: Overlay[]
  /** Their kustomizations, patches and the like. */
  settings: Set<FileResult>
}

/** These are not manifests, but have a say in what is applied. */
const OTHER_FILES = ['**/Kustomization', '**/templates/**/*.tpl']

interface ReadOptions {
  signal?: AbortSignal
  /** Keeps what has been read, since standard input cannot be read again. */
  texts?: Map<string, TextFile>
  /** Leaves out the bases and components that lie outside of the sources. */
  staysInside?: boolean
}

export async function readRepository(sources: readonly string[], options: ReadOptions = {}): Promise<Repository> {
  const { signal, texts = new Map<string, TextFile>(), staysInside } = options
  const paths = sources.filter(isLocal)
  const inputs: FileResult[] = []
  for (const file of await findFiles(paths, OTHER_FILES)) {
    signal?.throwIfAborted()
    const text = texts.get(file) ?? (await readTextFile(file, signal))
    texts.set(file, text)
    inputs.push(unlessTemplate(resultFor(text)))
  }
  const remote = sources.filter((source) => !isLocal(source))
  for await (const text of readSources(remote, signal)) inputs.push(resultFor(text))
  const others = await otherKustomizations(paths)
  let tree = new Tree(inputs, others)
  const unlisted = namedByKustomizations(tree, paths, staysInside)
  for (const file of unlisted) inputs.push(resultFor(await readTextFile(file, signal)))
  if (unlisted.length > 0) tree = new Tree(inputs, others)
  const overlays = [...tree.overlays.values()].filter((overlay) => touchesInputs(overlay, tree))
  const settings = settingsOf(overlays, tree)
  return { paths, inputs, manifests: inputs.filter((file) => !settings.has(file)), tree, overlays, settings }
}

/** Whether a file lies outside of all the given paths, so that only a symbolic link has led to it. */
export function isBehindLink({ source }: FileResult, { paths }: Repository): boolean {
  const real = realPathOf(source.file)
  const roots = paths.flatMap((path) => realPathOf(path) ?? [])
  return real !== undefined && !roots.some((root) => real === root || real.startsWith(join(root, sep)))
}

/** kustomize takes resources and patches from any folder and from files of any name, which a search does not find. */
function namedByKustomizations(tree: Tree, paths: readonly string[], staysInside = false): string[] {
  const folders = paths.map((path) => ({ path, real: realPathOf(path) }))
  const overlays = [...tree.overlays.values()]
  const parts = new Set(staysInside ? [] : overlays.filter(({ file }) => !file.isOutside).flatMap(withBases))
  const named = overlays.flatMap((overlay) =>
    overlay.named.flatMap(({ role, real: file }) => {
      if (role === 'data' || !tree.fileAt(file)?.isOutside) return []
      const folder = folders.find(({ real }) => real && file.startsWith(real + sep))
      if (folder?.real) return [join(folder.path, relative(folder.real, file))]
      return parts.has(overlay) ? [relative('.', file)] : []
    }),
  )
  return [...new Set(named)]
}

/** An overlay that `-f` does not name still breaks if its base changes, so the whole Git repository is searched. */
async function otherKustomizations(paths: readonly string[]): Promise<string[]> {
  const reals = paths.flatMap((path) => (path === '-' ? [] : (realPathOf(path) ?? [])))
  const roots = new Set(reals.flatMap((path) => repositoryOf(path) ?? []).filter((root) => !reals.includes(root)))
  const patterns = KUSTOMIZATION_NAMES.map((name) => `**/${name}`)
  const found = [...roots].map(async (cwd) =>
    (await glob(patterns, { ...SEARCH, cwd, followSymbolicLinks: false })).map((file) => join(cwd, file)),
  )
  return (await Promise.all(found)).flat().sort()
}

/** Whether an overlay has a file that `-f` names, or is a component of one that has. */
function touchesInputs(overlay: Overlay, tree: Tree): boolean {
  const hasInput = ({ named }: Overlay): boolean => named.some(({ real }) => tree.files.get(real)?.isOutside === false)
  return [overlay, ...(overlay.isComponent ? overlay.users : [])].some((each) => withBases(each).some(hasInput))
}

/** The files that tell kustomize what to do, as opposed to the objects that it does it to. */
function settingsOf(overlays: Overlay[], tree: Tree): Set<FileResult> {
  const filesOf = (...roles: Role[]): FileResult[] =>
    roles.flatMap((role) => overlays.flatMap((overlay) => tree.filesOf(overlay, role)))
  const plugins = new Set(filesOf('plugin'))
  const resources = new Set(filesOf('resource').filter((file) => !plugins.has(file)))
  return new Set(
    filesOf('kustomization', 'patch', 'replacements', 'configuration', 'plugin').filter((file) => !resources.has(file)),
  )
}
