import { applyEdits, type Edit } from '../../manifests/edit/edit.js'
import { objectsIn } from '../../manifests/read.js'
import { isServedBy, versionOf } from '../../object/crd.js'
import { getIn } from '../../object/edit.js'
import { asGoJson, parseJson } from '../../object/json.js'
import { printableJson } from '../../object/text.js'
import type { KubeObject } from '../../object/types.js'
import { parseDocuments } from '../../yaml/parse.js'
import { convertCopy } from '../copies.js'
import { moveOf, staleType, staleVersion, type Search, type Stale } from '../search.js'

/** One object of a manifest that has to change. */
export interface Change extends Stale {
  /** Undefined if it cannot be converted. */
  lost: string[] | undefined
}

/** A record may not be backed up, so an object that could not be converted back keeps its original in a comment. */
const ORIGINAL = '# crdshift.dev/original: '
const ORIGINALS = new RegExp(`^${ORIGINAL}(\\{.*\\})\\n`, 'gm')

/** Converts the objects in a rendered manifest, and tells `note` of each. Every other byte stays. */
export function convertManifest(manifest: string, search: Search, note: (change: Change) => void): string {
  const mayChange = mentionFinder(search)
  if (!mayChange(manifest)) return manifest
  return manifest
    .split(/^(?=---)/m)
    .map((text) => (mayChange(text) && !IS_CRD.test(text) ? convertDocument(text, search, note) : text))
    .join('')
}

const IS_CRD = /^kind: CustomResourceDefinition$/m

/** Parsing YAML is slow, and most documents name no version that is going. */
function mentionFinder({ moves, goesBack }: Search): (text: string) => boolean {
  const groups = [...new Set(moves.map(({ target }) => target.spec.group.replaceAll('.', '\\.')))]
  const mentions = new RegExp(`(${groups.join('|')})/([-a-z0-9]+)`, 'g')
  return (text) =>
    (goesBack === true && text.includes(ORIGINAL)) ||
    [...new Map(Array.from(text.matchAll(mentions), (match) => [match[0], match])).values()].some(
      ([mention, , version = '']) =>
        moves.some(
          (move) =>
            mention.startsWith(`${move.target.spec.group}/`) &&
            staleVersion(move, version) &&
            text.includes(move.target.spec.names.kind),
        ),
    )
}

function convertDocument(text: string, search: Search, note: (change: Change) => void): string {
  const { moves, packs, goesBack } = search
  // The latest comes first.
  let originals = Array.from(text.matchAll(ORIGINALS), ([, json = '']) => parseJson(json) as KubeObject)
  const bare = text.replace(ORIGINALS, '')
  const edits: Edit[] = []
  for (const document of parseDocuments(bare, 'manifest')) {
    for (const { written, at } of objectsIn(document, 'manifest')) {
      const object = written as KubeObject
      const [move, stale] = [moveOf(moves, object), staleType(moves, object)]
      if (!move || !(stale || goesBack)) continue
      const own = originals.filter((each) => isSameObject(each, object))
      const original = own.find(({ apiVersion }) => isServedBy(move.target, versionOf(apiVersion)))
      if (original) {
        const [from, to] = [versionOf(object.apiVersion), versionOf(original.apiVersion)]
        note({ move, from, to, isServed: isServedBy(move.live, from), lost: [] })
        edits.push({ document, at, after: original })
        originals = originals.filter((each) => !own.slice(0, own.indexOf(original) + 1).includes(each))
      } else if (stale) {
        const converted = convertCopy(object, stale, packs)
        note({ ...stale, lost: converted?.lost })
        if (converted) edits.push({ document, at, after: converted.after, trace: converted.trace })
        if (converted && !converted.isReversible) originals.unshift(object)
      }
    }
  }
  const [edited] = applyEdits(edits).values()
  if (edited === undefined) return text
  const comments = originals.map((each) => `${ORIGINAL}${printableJson(asGoJson(each))}\n`).join('')
  return edited.replace(/^(---.*\r?\n)?/, (start) => start + comments)
}

function isSameObject(a: KubeObject, b: KubeObject): boolean {
  const identity = [['kind'], ['metadata', 'namespace'], ['metadata', 'name']]
  return identity.every((path) => getIn(a, path) === getIn(b, path))
}
