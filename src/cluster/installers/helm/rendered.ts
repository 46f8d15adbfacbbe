import { getIn } from '../../../core/object/edit.js'
import { CrdshiftError } from '../../../core/object/errors.js'
import { type Json } from '../../../core/object/json.js'
import type { KubeObject } from '../../../core/object/types.js'
import { parseDocuments, type ParsedDocument } from '../../../core/yaml/parse.js'
import { ParseError } from '../../../core/yaml/syntax.js'
import { objectsIn } from '../../../files/read.js'

export const CRD_KIND = 'CustomResourceDefinition'

/**
 * How Helm treats an object at an upgrade.
 * - `template`: it applies it, and deletes it once the chart drops it.
 * - `crds`: it leaves it alone, as it does `crds/` and the hooks of other events.
 * - `hook`: it creates it anew.
 * - `listed-hook`: it deletes it first. Helm spares a CRD from that, but does not see one inside a List.
 */
export type Place = 'template' | 'crds' | 'hook' | 'listed-hook'

/** One object of a chart. Of a Secret, only the type and the name are kept. */
export interface Rendered {
  object: KubeObject
  /** Its file, from the top of the chart. */
  file: string
  place: Place
}

const SOURCE = /^---\r?\n# Source: (.*?)\r?\n/m
const IN_CRDS = /^([^/]+\/(charts\/[^/]+\/)*)?crds\/(?!templates\/|charts\/)/

/** Reads what `helm template` prints, or the manifest of a release. */
export function readRendered(manifest: string): Rendered[] {
  const parts = ['', ...manifest.split(SOURCE)]
  return parts.flatMap((source, index) => {
    const file = source.slice(source.indexOf('/') + 1)
    return (index % 2 === 0 ? documentsOf(parts[index + 1] ?? '', source) : []).flatMap((document) =>
      objectsIn(document, source).map(({ object }) => ({
        object: withoutSecret(object),
        file,
        place: placeOf(document.value, source),
      })),
    )
  })
}

function documentsOf(text: string, source: string): ParsedDocument[] {
  try {
    return parseDocuments(text.replace(/^\ufeff/, ''), source)
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
    // The reason can quote a value.
    if (text.includes(CRD_KIND)) throw new CrdshiftError(`cannot read line ${error.line} of the rendered ${source}`)
    return []
  }
}

function placeOf(document: Json, source: string): Place {
  const events = getIn(document, ['metadata', 'annotations', 'helm.sh/hook'])
  if (IN_CRDS.test(source)) return 'crds'
  if (typeof events !== 'string') return 'template'
  if (!/(pre|post)-upgrade/i.test(events)) return 'crds'
  return getIn(document, ['items']) ? 'listed-hook' : 'hook'
}

function withoutSecret(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object
  return kind === 'Secret'
    ? { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } }
    : object
}

export function crdsIn(rendered: readonly Rendered[]): Rendered[] {
  return rendered.filter(({ object }) => object.kind === CRD_KIND)
}

/** The names of the templates of one kind. */
export function templateNames(rendered: readonly Rendered[], kind: string = CRD_KIND): string[] {
  return rendered.flatMap(({ object, place }) =>
    place === 'template' && object.kind === kind ? (object.metadata.name ?? []) : [],
  )
}
