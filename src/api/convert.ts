import { answering, type Converter } from '../core/conversion/converter.js'
import { Routes } from '../core/conversion/routes.js'
import { WebhookConverter } from '../core/conversion/webhook/converter.js'
import { consentFor } from '../core/findings/consent.js'
import { judge } from '../core/findings/verdict.js'
import { convertFiles, type FileResult } from '../files/convert.js'
import { readDefinitions } from '../files/read.js'
import { readRepository } from '../files/repository.js'
import { writeInPlace } from '../files/write.js'
import { CrdshiftError } from '../core/object/errors.js'
import { isLocal, withoutCredentials } from '../core/object/sources.js'
import { formatRef, type KubeObject } from '../core/object/types.js'
import type { Pack } from '../core/pack/pack.js'
import { finding, type Finding } from '../core/findings/finding.js'
import { usesWebhook, type Crd } from '../core/object/crd.js'
import { type TextFile } from '../files/files.js'
import { type Client } from '../kube/client.js'
import { allCrds } from '../kube/resolve.js'
import { callerOf, explaining } from '../kube/webhook-caller.js'
import { YAML_PACKS } from '../packs/catalog.js'
import { builtInPacks, loadPacks } from './load-packs.js'

export interface ConvertOptions {
  /** Files, folders, or `-` for standard input. */
  paths: readonly string[]
  /** Such as `v1`, `karpenter.sh/v1` for one group, or `newest` for each kind's storage version. */
  to: string
  /** A group that was renamed. Its kinds go to their successors, and `to` may then be the new group alone. */
  from?: string
  /** Default: the built-in packs, or none with `client`. */
  packs?: readonly Pack[]
  /** CRDs to judge the results by, and to convert by where no pack does: files, folders, or the objects themselves. */
  crds?: string | readonly (string | KubeObject)[]
  /** In place of `crds`: a cluster, whose CRDs and conversion webhooks are used. Nothing is stored in it. */
  client?: Client
  /** Convert in spite of the reported losses. */
  allowLoss?: boolean
  /** Convert in spite of those at these paths only, such as `spec.ports[*].name`. */
  giveUp?: readonly string[]
  /** Go on in spite of the findings of these types: `decision`, `invalid`, `mention` or `unconverted`. */
  accept?: readonly string[]
  /** Rewrite the files. Otherwise their new text is only in the result. */
  inPlace?: boolean
  signal?: AbortSignal
  /** @internal The result's `sources` hold each converted object. */
  keepsManifests?: boolean
}

/** Later releases may add types. */
export type ConvertEvent =
  /** Every file's new text is worked out. Nothing has been written. */
  { type: 'planned'; files: string[] } | { type: 'finished'; result: ConvertResult }

export interface ConvertResult {
  /** No file was held back, and no object or mention was left in an old version. */
  ok: boolean
  files: ConvertedFile[]
  /** The versions that objects left or entered, and that no CRD gave a schema for. Nothing was checked against those. */
  withoutSchema: string[]
  /** @internal With the bytes and encodings that printing needs. */
  sources: FileResult[]
}

export interface ConvertedFile {
  file: string
  status: FileResult['status']
  /** The new text of a converted file, and otherwise the old. */
  text: string
  objects: { kind: string; namespace?: string; name?: string; line: number; from: string; to: string }[]
  /** The selectors, paths and references that changed with the objects. */
  references: { line: number }[]
  /** docs/reference/findings.md lists the types. `waitsFor` is the file that a `linked` one waits for. */
  findings: { type: string; line: number; object?: string; path?: string; message: string; waitsFor?: string }[]
}

/**
 * Converts manifests to another version, and changes only the lines that must change. It needs no cluster.
 *
 * @example
 * for await (const event of convert({ paths: ['manifests/'], to: 'v1', inPlace: true })) {
 *   if (event.type === 'finished') console.log(event.result.files.map(({ file, status }) => [file, status]))
 * }
 */
export async function* convert(options: ConvertOptions): AsyncGenerator<ConvertEvent, void> {
  const { paths, to, from, client, inPlace, allowLoss, signal } = options
  const remote = paths.find((path) => !isLocal(path))
  if (remote) throw new CrdshiftError(`${withoutCredentials(remote)} is no file or folder`)
  if (inPlace && paths.includes('-')) throw new CrdshiftError('--in-place cannot rewrite standard input')
  if (paths.includes('-') && [options.crds].flat().includes('-'))
    throw new CrdshiftError('-f and --crds cannot both read standard input')
  if (client && options.crds) throw new CrdshiftError('give either CRDs or a cluster, and not both')
  const consent = consentFor(options)
  const packs = options.packs ?? (client ? [] : await builtInPacks())
  const given = options.crds === undefined ? undefined : await readDefinitions(options.crds)
  const { crds, webhooks } = client ? await liveConversions(client, signal) : { crds: given, webhooks: [] }
  // A forgotten --pack must not pass for a finished conversion.
  const offered = (options.packs ?? crds) ? [] : await loadPacks([...YAML_PACKS.keys()])
  const routes = new Routes({ packs, crds, webhooks, to, from, offered })
  routes.demandAny()
  const rules = { routes, allowLoss, consent, keepsManifests: options.keepsManifests }
  const texts = new Map<string, TextFile>()
  const sources = await answering(webhooks, async () =>
    convertFiles(await readRepository(paths, { signal, texts, staysInside: true }), rules, signal),
  )
  yield { type: 'planned', files: sources.map(({ source }) => source.file) }
  if (inPlace) await writeInPlace(sources, signal)
  const { ok } = judge(sources.flatMap(leftIn), consent)
  const result = { ok, files: sources.map(asConvertedFile), withoutSchema: withoutSchema(sources, routes) }
  yield { type: 'finished', result: Object.defineProperty(result, 'sources', { value: sources }) as ConvertResult }
}

async function liveConversions(client: Client, signal?: AbortSignal): Promise<{ crds: Crd[]; webhooks: Converter[] }> {
  const crds: Crd[] = []
  for await (const crd of allCrds(client, signal)) crds.push(crd)
  const webhooks = crds.filter(usesWebhook).flatMap((crd) => {
    const webhook = crd.spec.conversion?.webhook
    return webhook
      ? new WebhookConverter(crd, explaining(callerOf(client, webhook, signal), `of ${crd.metadata.name}`))
      : []
  })
  return { crds, webhooks }
}

function withoutSchema(results: FileResult[], { crds }: Routes): string[] {
  const versions = new Set<string>()
  for (const { from, to } of results.flatMap(({ objects }) => objects)) versions.add(from).add(to)
  const known = crds.flatMap(({ spec }) => spec.versions.map(({ name }) => `${spec.group}/${name}`))
  return [...versions].filter((each) => !known.includes(each)).sort()
}

/** What keeps a file from being done: that it was held back, or what stays in an old version although it was not. */
function leftIn({ status, findings }: FileResult): Finding[] {
  if (status === 'held-back') return [finding('incomplete', { reason: 'it was held back' })]
  return findings.filter(({ code }) => code === 'unconverted' || code === 'mention')
}

function asConvertedFile({ source, status, text, objects, references, findings }: FileResult): ConvertedFile {
  return {
    file: source.file,
    status,
    text,
    objects,
    references: references.map((line) => ({ line })),
    findings: findings.map((found) => {
      const { code, subject, path, message } = found
      const { kind, namespace, name, line = 1 } = subject
      const waitsFor = found.code === 'linked' ? found.facts.file : undefined
      const object = name === undefined ? kind : `${kind} ${formatRef({ namespace, name })}`
      return { type: code, line, object, path: path ?? undefined, message, waitsFor }
    }),
  }
}
