import { changesValue, movedPath, nest, schemasOf } from '../../core/conversion/path-moves.js'
import type { Route } from '../../core/conversion/routes.js'
import { getIn } from '../../core/object/edit.js'
import { equal, isObject } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'
import { schemaAt } from '../../core/schema/walk.js'
import type { Context, Scope } from '../context.js'
import { reportUnplaced } from '../objects.js'
import type { Site } from '../site.js'
import { bind, convertSelector, refuse, reportIfForOldFields, stayingTypes, type Selection } from './selector.js'

/** A key of a map, or the way in which a path chooses among a list's items. */
type Step = { key: string } | { item: string }

/** kustomize has three ways to write a path. */
interface Notation {
  parse(text: string): Step[]
  format(steps: Step[]): string
  /** A path goes through a list without saying so. */
  skipsLists?: boolean
}

/** `spec.ports.[name=http].port`, `spec.ports.0.port`, `metadata.labels.[a.b/c]` */
const REPLACEMENT: Notation = {
  parse: (text) =>
    (text.match(/\[[^\]]*\]|(?:\\\.|[^.])+/g) ?? []).map((part) =>
      /^(\d+|\*|-|\[.*=.*\])$/.test(part)
        ? { item: part }
        : { key: part.replace(/^\[(.*)\]$/, '$1').replaceAll('\\.', '.') },
    ),
  format: (steps) =>
    steps.map((step) => ('item' in step ? step.item : step.key.includes('.') ? `[${step.key}]` : step.key)).join('.'),
}

/** `spec.ports[0].port` */
const VAR: Notation = {
  parse: (text) => REPLACEMENT.parse(text.replace(/\.?\[(\d+)\]/g, '.$1').replace(/(?<=[^.])\[/g, '.[')),
  format: (steps) => REPLACEMENT.format(steps).replace(/\.(\d+)(?=\.|$)/g, '[$1]'),
}

/** `spec/ports[]/port`, or `spec/ports/port` */
const FIELD_SPEC: Notation = {
  skipsLists: true,
  parse: (text) =>
    (text.match(/(?:\\\/|[^/])+/g) ?? []).flatMap((part) => [
      { key: part.replace(/\[\]$/, '').replaceAll('\\/', '/') },
      ...(part.endsWith('[]') ? [{ item: '[]' }] : []),
    ]),
  format: (steps) =>
    steps
      .map((step) => ('item' in step ? step.item : `/${step.key.replaceAll('/', '\\/')}`))
      .join('')
      .slice(1),
}

export function convertReplacement(site: Site, scope: Scope, context: Context): void {
  const convert = (selector: Site, paths: Site[], creates = false): void => {
    if (!selector.value) return
    const selection = convertSelector(selector, scope, context)
    for (const path of creates ? paths : []) reportCreated(path, selection, context)
    for (const path of paths) convertPath(path, REPLACEMENT, selector, selection, context)
  }
  convert(site.field('source'), [site.field('source').field('fieldPath')])
  for (const target of site.field('targets').items()) {
    convert(
      target.field('select'),
      target.field('fieldPaths').items(),
      target.field('options').field('create').value === true,
    )
    for (const rejected of target.field('reject').items()) convert(rejected, [])
  }
}

/** Reports a field that a replacement adds, and that its objects have no place for. */
function reportCreated(site: Site, selection: Selection, context: Context): void {
  const part = nest(pathOf(REPLACEMENT.parse(site.text ?? '')), '(copied)')
  if (isObject(part)) for (const type of stayingTypes(selection, context)) reportUnplaced(site, part, type, context)
}

export function convertVar(site: Site, scope: Scope, context: Context): void {
  const selector = site.field('objref')
  const selection = convertSelector(selector, scope, context, true)
  convertPath(site.field('fieldref').field('fieldPath'), VAR, selector, selection, context)
}

/** An entry of a transformer's configuration. One for a name reference has further entries inside. */
export function convertFieldSpec(site: Site, scope: Scope, context: Context): void {
  convertPath(site.field('path'), FIELD_SPEC, site, convertSelector(site, scope, context), context)
  for (const inner of site.field('fieldSpecs').items()) convertFieldSpec(inner, scope, context)
}

function convertPath(site: Site, notation: Notation, selector: Site, all: Selection, { routes }: Context): void {
  const { text } = site
  if (!text) return
  const written = notation.parse(text)
  reportIfForOldFields(site, all, (route) => !equal(movedSteps(written, route) ?? written, written))
  if (!all.routes.some(Boolean)) return
  const steps = notation.skipsLists ? withLists(written, all) : written
  const path = pathOf(steps)
  // A path for any kind is about those objects that have it.
  const objects = all.objects.filter(({ whole }) => getIn(whole(), path) !== undefined)
  const selection = selector.field('kind').text
    ? all
    : { ...all, objects, routes: [...new Set(objects.map(({ object }) => routes.of(object)))] }

  const results = new Set(
    selection.routes.map((route) => {
      const moved = route ? movedSteps(steps, route) : steps
      return moved && notation.format(moved)
    }),
  )
  const [result = text] = results
  if (results.has(undefined))
    refuse(
      site,
      selection,
      'in the new version, this field is gone or its value has another form. Convert it and its object by hand',
    )
  else if (results.size > 1)
    refuse(site, selection, 'this path is for objects that are converted in different ways. Give each its own entry')
  else if (results.size === 1 && result !== notation.format(steps) && site.setReference(result)) bind(site, selection)
}

function movedSteps(steps: Step[], route: Route): Step[] | undefined {
  const keptAt = (path: Path): Path | undefined => (changesValue(route, path) ? undefined : movedPath(route, path))
  const items = steps.flatMap((step, index) => {
    if (!('item' in step)) return []
    const key = /^\[([^=]+)=/.exec(step.item)?.[1]
    if (key === undefined) return [step.item]
    // The field by which an item is chosen may be renamed too.
    const [newKey, list] = (keptAt([...pathOf(steps.slice(0, index + 1)), key]) ?? []).toReversed()
    return [list === 0 ? `[${newKey}${step.item.slice(key.length + 1)}` : undefined]
  })
  const moved = keptAt(pathOf(steps))
  if (moved?.filter((step) => step === 0).length !== items.length || items.includes(undefined)) return undefined
  return moved.map((step) => (typeof step === 'number' ? { item: items.shift() ?? '' } : { key: step }))
}

/** Puts in the lists that the selected objects, or their schemas, have on the way. */
function withLists(written: Step[], { objects, routes }: Selection): Step[] {
  const steps: Step[] = []
  for (const step of written) {
    const path = pathOf(steps)
    const isList =
      objects.some(({ whole }) => Array.isArray(getIn(whole(), path))) ||
      routes.some((route) => route && schemaAt(schemasOf(route)[0], path)?.type === 'array')
    if (isList && 'key' in step) steps.push({ item: '' })
    steps.push(step)
  }
  return steps
}

function pathOf(steps: Step[]): Path {
  return steps.map((step) => ('item' in step ? 0 : step.key))
}
