import { resolve } from 'node:path'
import { addTo } from '../../core/object/groups.js'
import { finding } from '../../core/findings/finding.js'
import type { Context, Scope } from '../context.js'
import { convertInside, PATCH_LISTS } from '../nested.js'
import { holdBack, link, type FileResult } from '../result.js'
import type { Site } from '../site.js'
import { convertFieldSpec, convertReplacement, convertVar } from './field-paths.js'
import { isInline, type Role } from './named-paths.js'
import { convertPatch, convertPatchEntry } from './patches.js'
import type { Scopes } from './scopes.js'
import type { Selection } from './selector.js'
import type { Overlay, Tree } from './tree.js'

const PLUGIN_LISTS = ['transformers', 'validators']
const HANDLED = [...PATCH_LISTS, ...PLUGIN_LISTS, 'replacements', 'vars', 'labels']

interface Options extends Context {
  tree: Tree
  scopes: Scopes
  /** A file's documents, or none if it is converted as a manifest. */
  documentsOf(file: FileResult): Site[]
}

/** Converts kustomizations, and the files that configure their builds. Each file is converted once, for all its users. */
export function convertKustomizations(overlays: readonly Overlay[], options: Options): void {
  const { tree, scopes } = options
  const targets = new Map<FileResult, Selection[]>()

  function convertEntry(entry: Site, users: readonly Overlay[], scope: Scope): void {
    if (entry.text !== undefined && !isInline(entry.text)) return
    const selection = convertPatchEntry(entry, scope, options)
    const path = entry.field('path').text
    if (!selection || !path) return
    for (const { folder } of users) {
      const file = tree.fileAt(resolve(folder, path))
      if (file) addTo(targets, file, selection)
    }
  }

  function convertPlugin(site: Site, users: readonly Overlay[]): void {
    if (site.at('kind').text === 'List')
      return site
        .at('items')
        .items()
        .forEach((item) => convertPlugin(item, users))
    if (site.at('apiVersion').text !== 'builtin') return convertInside(site, options)
    const scope = scopes.ofOverlays(users)
    convertEntry(site, users, scope)
    for (const each of site.field('replacements').items()) convertReplacement(each, scope, options)
    for (const each of site.field('fieldSpecs').items()) convertFieldSpec(each, scope, options)
    convertInside(site, options, ['target', 'patch', 'jsonOp', 'patches', 'replacements', 'fieldSpecs'])
  }

  function convertKustomization(site: Site, users: readonly Overlay[]): void {
    const scope = scopes.ofOverlays(users)
    const itemsOf = (keys: string[]): Site[] => keys.flatMap((key) => site.field(key).items())
    for (const entry of itemsOf(PATCH_LISTS)) convertEntry(entry, users, scope)
    for (const each of itemsOf(['replacements'])) convertReplacement(each, scope, options)
    for (const each of itemsOf(['vars'])) convertVar(each, scope, options)
    for (const each of itemsOf(['labels']).flatMap((label) => label.field('fields').items()))
      convertFieldSpec(each, scope, options)
    for (const inline of itemsOf(PLUGIN_LISTS).filter(({ text = '' }) => isInline(text)))
      inline.editText((plugins) => plugins.forEach((plugin) => convertPlugin(plugin, users)))
    convertInside(
      site,
      options,
      HANDLED.map((key) => String(site.field(key).path.at(-1))),
    )
  }

  function eachFile(role: Role, convert: (site: Site, users: Overlay[], file: FileResult) => void): void {
    const usersOf = new Map<FileResult, Overlay[]>()
    for (const overlay of overlays) for (const file of tree.filesOf(overlay, role)) addTo(usersOf, file, overlay)
    for (const [file, users] of usersOf) {
      for (const site of options.documentsOf(file)) convert(site, users, file)
      if (file.fault) {
        // Nothing shows what an unreadable kustomization builds on if no word of it is a path.
        const isUnknown = role === 'kustomization' && users.every(({ named }) => named.length === 1)
        holdBackUnreadable(file, targets.get(file) ?? [], isUnknown ? scopes.all : scopes.ofOverlays(users), options)
      }
    }
  }

  eachFile('kustomization', convertKustomization)
  eachFile('plugin', convertPlugin)
  eachFile('replacements', (site, users) => {
    for (const each of Array.isArray(site.value) ? site.items() : [site])
      convertReplacement(each, scopes.ofOverlays(users), options)
  })
  eachFile('configuration', (site, users) => {
    const scope = scopes.ofOverlays(users, true)
    for (const each of site.children().flatMap((list) => list.items())) convertFieldSpec(each, scope, options)
  })
  eachFile('patch', (site, users, file) => {
    const selections = targets.get(file)
    convertPatch(site, selections && united(selections), scopes.ofOverlays(users), options)
  })
}

function united(selections: Selection[]): Selection {
  return {
    objects: selections.flatMap(({ objects }) => objects),
    routes: [...new Set(selections.flatMap(({ routes }) => routes))],
    isElsewhere: selections.every(({ isElsewhere }) => isElsewhere),
    possible: selections.flatMap(({ possible = [] }) => possible),
    unseenTypes: selections.flatMap(({ unseenTypes = [] }) => unseenTypes),
    isOfAnyType: selections.some(({ isOfAnyType }) => isOfAnyType),
    isOpen: selections.some(({ isOpen }) => isOpen),
  }
}

/** A file that cannot be read may select any object of its overlays, unless a target says which. */
function holdBackUnreadable(file: FileResult, selections: Selection[], scope: Scope, { routes }: Context): void {
  const { objects } = selections.length > 0 ? united(selections) : scope
  const leaving = objects.filter(({ object }) => routes.of(object))
  if (leaving.length === 0 || !file.fault) return
  holdBack(file, finding('unreadable/file', { reason: file.fault.reason }, { line: file.fault.line }))
  for (const { file: other } of leaving) link(other, file, 'reference')
}
