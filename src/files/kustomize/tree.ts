import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path'
import { getIn } from '../../core/object/edit.js'
import type { Json } from '../../core/object/json.js'
import { LIMITS } from '../../core/yaml/syntax.js'
import { decodeFile, STDIN } from '../files.js'
import { documentsOf, resultFor, type FileResult } from '../result.js'
import { isInline, isRemote, namedPaths, type Role } from './named-paths.js'

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']

/** A folder with a kustomization: a base, an overlay or a component. */
export interface Overlay {
  file: FileResult
  folder: string
  isComponent: boolean
  /** What its kustomization and its plugins name. `path` is as they spell it, and `real` has no links. */
  named: { role: Role; path: string; real: string }[]
  bases: Overlay[]
  users: Overlay[]
  /** It has objects that no local file holds. */
  hasOthers: boolean
  /** Why a build of it could reach the network, or would fail. */
  unbuildable?: string
}

/** The files of a run, and how kustomizations tie them together. Files that `-f` does not name are read when needed. */
export class Tree {
  readonly overlays = new Map<string, Overlay>()
  /** By real path. */
  readonly files = new Map<string, FileResult>()

  constructor(inputs: readonly FileResult[], otherKustomizations: readonly string[]) {
    for (const input of inputs) this.files.set(realPathOf(input.source.file) ?? input.source.file, input)
    for (const file of [...inputs.map(({ source }) => source.file), ...otherKustomizations])
      if (KUSTOMIZATION_NAMES.includes(basename(file))) this.overlayIn(dirname(file))
  }

  overlayIn(path: string): Overlay | undefined {
    const folder = realPathOf(path)
    if (!folder || this.overlays.has(folder)) return folder ? this.overlays.get(folder) : undefined
    const name = KUSTOMIZATION_NAMES.map((each) => join(folder, each)).find((each) => existsSync(each))
    const file = name === undefined ? undefined : this.fileAt(name)
    const value = file && (documentsOf(file)[0]?.value ?? (file.fault && guessedFrom(file, folder)))
    // A Flux Kustomization is sometimes kept in a file of this name.
    const apiVersion = getIn(value, ['apiVersion'])
    const isOther = typeof apiVersion === 'string' && !apiVersion.startsWith('kustomize.config.k8s.io/')
    if (!name || !file || value === undefined || isOther) return undefined
    const named = [{ role: 'kustomization' as const, path: name, real: realPathOf(name) ?? name }]
    const overlay: Overlay = {
      file,
      folder,
      isComponent: getIn(value, ['kind']) === 'Component',
      named,
      bases: [],
      users: [],
      hasOthers: file.fault !== undefined,
      unbuildable: file.fault && 'its kustomization cannot be read',
    }
    this.overlays.set(folder, overlay)
    if (['helmCharts', 'helmChartInflationGenerator'].some((key) => getIn(value, [key])))
      Object.assign(overlay, { hasOthers: true, unbuildable: 'it renders a Helm chart' })
    this.#follow(overlay, value)
    return overlay
  }

  fileAt(path: string): FileResult | undefined {
    const real = this.files.has(path) ? path : realPathOf(path)
    if (!real || this.files.has(real)) return real ? this.files.get(real) : undefined
    const bytes = bytesOf(real)
    if (bytes) this.files.set(real, resultFor(decodeFile(relative('.', real), bytes), true))
    return this.files.get(real)
  }

  /** The files that an overlay itself takes for one thing. */
  filesOf({ named }: Overlay, role: Role): FileResult[] {
    return named.flatMap((each) => (each.role === role ? (this.fileAt(each.real) ?? []) : []))
  }

  #follow(overlay: Overlay, configuration: Json): void {
    for (const { role, name } of namedPaths(configuration)) {
      if (isInline(name)) {
        if (role === 'plugin') this.#followPlugins(overlay, resultFor(decodeFile('', Buffer.from(name))))
        else if (role !== 'patch') overlay.unbuildable ??= 'it has text where a path belongs'
        continue
      }
      const path = resolve(overlay.folder, name)
      const real = isRemote(name) || isAbsolute(name) ? undefined : realPathOf(path)
      const base = real && ['resource', 'plugin'].includes(role) ? this.overlayIn(real) : undefined
      if (!real) {
        // A URL may hold a token.
        overlay.unbuildable ??= isRemote(name) ? 'it has a remote part' : 'it names a path that is absolute or missing'
        overlay.hasOthers ||= role === 'resource'
      } else if (base && role === 'resource') {
        overlay.named.push({ role, path, real })
        overlay.bases.push(base)
        base.users.push(overlay)
      } else if (base) {
        overlay.unbuildable ??= 'it builds its plugins from a folder'
        const files = withBases(base).flatMap(({ named }) =>
          named.filter((each) => each.role === 'resource' && !this.overlays.has(each.real)),
        )
        for (const file of files) this.#add(overlay, { ...file, role })
      } else this.#add(overlay, { role, path, real })
    }
  }

  #add(overlay: Overlay, entry: Overlay['named'][number]): void {
    const isKnown = overlay.named.some(({ role, real }) => role === entry.role && real === entry.real)
    overlay.named.push(entry)
    if (statSync(entry.real).isDirectory()) {
      // Flux makes a kustomization for such a folder, but kustomize itself does not.
      overlay.unbuildable ??= 'it names a folder that has no readable kustomization'
      overlay.hasOthers = true
    } else if (entry.role === 'plugin' && !isKnown) this.#followPlugins(overlay, this.fileAt(entry.real))
  }

  #followPlugins(overlay: Overlay, file: FileResult | undefined): void {
    const values = file ? documentsOf(file).flatMap(({ value }) => itemsOrSelf(value)) : []
    if (!file || file.fault) overlay.unbuildable ??= "a plugin's configuration cannot be read"
    for (const value of values) {
      const isBuiltIn =
        getIn(value, ['apiVersion']) === 'builtin' && getIn(value, ['kind']) !== 'HelmChartInflationGenerator'
      if (isBuiltIn) this.#follow(overlay, value)
      else Object.assign(overlay, { hasOthers: true, unbuildable: 'it runs a plugin' })
    }
  }
}

/** What a kustomization that cannot be read may build on: each of its words that is a path. */
function guessedFrom({ source }: FileResult, folder: string): Json {
  const text = source.text.replaceAll('\0', '')
  const words = new Set(text.replace(/^\s*#.*/gm, '').match(/[^\s"',:=[\]{}#]+/g))
  const resources = [...words].filter((word) => !isAbsolute(word) && word !== '.' && existsSync(join(folder, word)))
  return { kind: /\bkind:\W*Component\b/.test(text) ? 'Component' : 'Kustomization', resources }
}

function itemsOrSelf(value: Json): Json[] {
  const items = getIn(value, ['items'])
  return getIn(value, ['kind']) === 'List' && Array.isArray(items) ? items.flatMap(itemsOrSelf) : [value]
}

/** An overlay, and all that it is built from. */
export function withBases(overlay: Overlay): Overlay[] {
  return closure(overlay, ({ bases }) => bases)
}

export function withUsers(overlay: Overlay): Overlay[] {
  return closure(overlay, ({ users }) => users)
}

function closure(start: Overlay, next: (overlay: Overlay) => Overlay[]): Overlay[] {
  const found = new Set([start])
  for (const overlay of found) for (const each of next(overlay)) found.add(each)
  return [...found]
}

export function realPathOf(path: string): string | undefined {
  try {
    return path === STDIN ? undefined : realpathSync(path)
  } catch {
    return undefined
  }
}

/** The root of the Git repository that holds a folder. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder))
}

function bytesOf(file: string): Buffer | undefined {
  try {
    const stats = statSync(file)
    return stats.isFile() && stats.size <= LIMITS.size ? readFileSync(file) : undefined
  } catch {
    return undefined
  }
}
