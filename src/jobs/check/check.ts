import { pMapIterable } from 'p-map'
import { renderChart } from '../../cluster/installers/helm/chart.js'
import { type ChartOptions } from '../../cluster/installers/helm/values.js'
import { installWebhookFirst } from '../../cluster/installers/helm/webhook-first.js'
import { countReads, type Reads } from '../../cluster/references/readers.js'
import { converterOf, convertersOf } from '../../core/conversion/converter.js'
import { Changes } from '../../core/findings/changes.js'
import { finding } from '../../core/findings/finding.js'
import { Findings, type Intent } from '../../core/findings/findings.js'
import { chartInstallOrder } from '../../core/findings/sentences/charts.js'
import { storedVersions, usesWebhook, wasEstablished, type CrdManifest } from '../../core/object/crd.js'
import { setIn } from '../../core/object/edit.js'
import { CrdshiftError } from '../../core/object/errors.js'
import { equal } from '../../core/object/json.js'
import { LAST_APPLIED, refOf, type KubeObject, type ObjectRef } from '../../core/object/types.js'
import { PackSet, type WithPackSet } from '../../core/pack/pack-set.js'
import type { Pack } from '../../core/pack/pack.js'
import { isInPause } from '../../core/record/pause.js'
import { readCrds } from '../../files/read.js'
import type { Client } from '../../kube/client.js'
import { CA_BUNDLE, hasPlaceholderCa, registeredIn } from '../../kube/conversion-webhook.js'
import { serverMinor } from '../../kube/discovery.js'
import { ApiError, explainForbidden, ignoreGone, ignoreStatus, listFailure } from '../../kube/errors.js'
import { Lookups } from '../../kube/lookups.js'
import { crdsOf } from '../../kube/resource.js'
import type { CrdConverter } from '../../run/converters/converter.js'
import type { Inspection } from '../../run/proof/inspection.js'
import { Namespaces } from '../../run/proof/namespaces.js'
import { stopsServing, type Route } from '../../run/route.js'
import { tryApply } from './apply.js'
import { absentCrds, acceptanceByHelm, chartFindings, namespaceFindings, placeIn, withMarks } from './chart.js'
import type { CheckedBundle, CheckedCrd } from './checked.js'
import { findConverter, keepingOld } from './converter.js'
import { crdFindings } from './crd.js'
import { tryUpgrade } from './dry-run.js'
import { checkInstallers, checkMissingCrds } from './installers.js'
import { checkNames } from './names.js'
import { checkReferences, checkRevisions } from './references.js'
import { checkRenames } from './renames.js'
import type { CheckReport } from './report.js'
import { scaleFindings } from './version-entry.js'
import { checkService } from './webhook-service.js'

export interface CheckOptions {
  /** The new CRDs: files, folders, or the objects themselves. */
  crds?: string | readonly (string | KubeObject)[]
  /** In place of `crds`: a Helm release, and the chart that it is to be upgraded to. It needs `helm` on the PATH. */
  chart?: ChartOptions
  /** Packs to predict conversions through. The built-in packs' checks and bookkeeping count without being named. */
  packs?: readonly Pack[]
  signal?: AbortSignal
  /** Judge the upgrade that has this option. */
  pauseApi?: boolean
  /** The same. */
  keepOld?: boolean
  /** Report a unified diff of each object that would change. A diff shows values. */
  diff?: boolean
  /** @internal What the job itself means to bring about in a CRD. */
  intended?: (crd: string) => Intent[]
  /** @internal A Helm record that has kept its original is to get that back. */
  returnsOriginals?: boolean
  /** @internal Where `crds` were read from, for the run's record and the commands that findings print. */
  files?: readonly string[]
  /** @internal The built-in packs for an API group that apply only when they are named. */
  offered?: (group: string) => readonly Pack[]
}

/** Later releases may add types. */
export type CheckEvent = CheckProgress | { type: 'finished'; result: CheckReport }

export type CheckProgress = { type: 'checked-crd'; crd: string; done: number; total: number }

/** Judges a bundle of CRDs against the cluster's objects. It stores nothing. */
export async function* checkCrds(
  client: Client,
  options: WithPackSet<CheckOptions>,
): AsyncGenerator<CheckProgress, CheckedBundle> {
  const { crds = [], packs, signal } = options
  if (options.chart && options.crds) throw new CrdshiftError('give either CRDs or a chart, and not both')
  const chart = options.chart && (await renderChart(client, options.chart, signal))
  const targets = distinct(chart?.crds ?? (await readCrds(crds, signal)))
  const pipeline = chart && installWebhookFirst(chart)
  const installOrder = pipeline && chartInstallOrder(pipeline)
  const files = options.files ?? [crds].flat().filter((source) => typeof source === 'string')
  const lookups = new Lookups(client)
  const namespaces = new Namespaces(client, signal)
  const minor = await serverMinor(client, signal).catch(ignoreStatus(403))
  let reading: Promise<Reads | undefined> | undefined

  async function checkCrd(manifest: CrdManifest): Promise<CheckedCrd> {
    const name = manifest.metadata.name ?? ''
    const findings = new Findings()
    const changes = new Changes(options.diff)
    const live = await crdsOf(client, { signal }).get({ name }).catch(ignoreGone)
    const marked = chart ? withMarks(chart, manifest) : manifest
    const target = hasPlaceholderCa(manifest) ? setIn(marked, CA_BUNDLE, undefined) : marked
    if (target !== marked) {
      const replacesValid = Boolean(live && registeredIn(live)?.caBundle && !hasPlaceholderCa(live))
      const isInjected = Object.keys(manifest.metadata.annotations ?? {}).some((key) => key.includes('inject'))
      findings.add(finding('placeholder-ca', { replacesValid, staysUnserved: !live && !isInjected }))
    }
    for (const each of scaleFindings(target, live)) findings.add(each)
    const crd: CheckedCrd = {
      name,
      project: packs.projectOf(target, options.offered),
      manifest,
      target,
      inChart: chart && placeIn(chart, name),
      findings,
      changes,
      objects: 0,
      acceptance: 'untried',
      isUpToDate: false,
    }
    if (live) {
      // Our own reads would count too, so the metrics come first.
      if (stopsServing({ live, target })) await (reading ??= countReads(client, signal))
      const context = { client, packs, bundle: targets, signal }
      const found = await findConverter(context, live, target, {
        mayPause: options.pauseApi === true,
        goesBack: options.returnsOriginals,
      })
      if (found.keptWebhook) findings.add(found.keptWebhook)
      const { route, converter } = options.keepOld ? keepingOld(found, packs, findings) : found
      const offeredPack = offeredPackFor(route, options)
      for (const each of crdFindings(route, converter, offeredPack, installOrder)) findings.add(each)
      const listed = new Map<string, ObjectRef>()
      const inspection: Inspection = {
        ...context,
        route,
        namespaces,
        findings,
        changes,
        serverMinor: minor,
        files,
        offeredPack,
        installOrder,
        goesBack: options.returnsOriginals,
        lookUp: (wanted) => lookups.find(wanted),
        onPage(views) {
          for (const { metadata } of views) listed.set(metadata.uid, refOf(metadata))
          crd.hasLastApplied ||= views.some(({ metadata }) => metadata.annotations?.[LAST_APPLIED] !== undefined)
        },
      }
      Object.assign(crd, { route, converter, listed, target: route.target })
      crd.objects = await inspectObjects(inspection, converter)
      if (crd.objects === null) crd.hasLastApplied = undefined
      await checkService(inspection, converter, crd.objects)
    }
    // The server would only repeat these.
    if (!findings.has('immutable') && !findings.has('too-large')) crd.isUpToDate = await tryUpgrade(client, crd, signal)
    crd.acceptance = await tryApply(client, crd, signal)
    if (!chart) return crd
    for (const each of chartFindings(chart, crd)) findings.add(each)
    return { ...crd, acceptance: acceptanceByHelm(crd) }
  }

  const checked: CheckedCrd[] = []
  for await (const crd of pMapIterable(targets, (each) => checkCrd(each).catch(explainForbidden), { concurrency: 4 }))
    yield { type: 'checked-crd', crd: crd.name, done: checked.push(crd), total: targets.length }
  await checkNames(client, checked, signal)
  if (!options.returnsOriginals) await checkRenames(client, packs.named, checked, signal)
  await checkReferences({ client, packs, signal, goesBack: options.returnsOriginals }, checked, await reading)
  await checkRevisions(client, packs.named, checked, signal)
  if (chart)
    checked.unshift(...(await absentCrds(client, chart, (crd) => packs.projectOf(crd, options.offered), signal)))
  else if (!options.returnsOriginals) await checkMissingCrds(client, checked, signal)
  for await (const each of chart ? namespaceFindings(client, chart, signal) : []) checked[0]?.findings.add(each)
  await checkInstallers(client, checked, signal)
  for (const { target, findings } of checked) findings.excuse(intentsFor(target, options))
  return { checked, chart: chart?.shown }
}

/** What the job and the packs mean to bring about. Only a pack that the user has named can give values up. */
export function intentsFor(target: CrdManifest, options: WithPackSet<CheckOptions>): Intent[] {
  const { packs, offered, intended } = options
  const unnamed = new PackSet(offered?.(target.spec.group)).intentsOf(target).filter(({ code }) => code !== 'loss')
  return [...(intended?.(target.metadata.name ?? '') ?? []), ...packs.intentsOf(target), ...unnamed]
}

/** Returns how many objects there are, if they could be listed. */
async function inspectObjects(inspection: Inspection, converter: CrdConverter): Promise<number | null> {
  const { route, findings } = inspection
  if (!wasEstablished(route.live)) return 0
  if (isInPause(route.live) && findings.has('busy')) return null
  try {
    return await converter.inspect(inspection)
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 403) throw error
    const { next } = listFailure(error, route.live.metadata.name)
    findings.add(finding('unreadable', { reason: error.message, next }))
    return null
  }
}

/** A built-in pack that converts the kind, if no named one does. */
export function offeredPackFor(route: Route, options: WithPackSet<CheckOptions>): string | undefined {
  if (options.packs.converterOf(route.target)) return undefined
  // A project that has a webhook converts its own objects.
  const builtIn = usesWebhook(route.live) || usesWebhook(route.target) ? [] : options.packs.allNamed().named
  return [...(options.offered?.(route.target.spec.group) ?? []), ...builtIn].find((pack) => converts(pack, route))?.name
}

/** Whether a pack leads from the version that is stored now to the one that will be. */
function converts(pack: Pack, { live, to }: Route): boolean {
  const { versions = [] } = converterOf(convertersOf([pack]), live) ?? {}
  return versions.includes(to) && storedVersions(live).some((from) => from !== to && versions.includes(from))
}

export function distinct(crds: readonly CrdManifest[]): CrdManifest[] {
  const byName = new Map<string, CrdManifest>()
  for (const crd of crds) {
    const name = `${crd.spec.names.plural}.${crd.spec.group}`
    if (crd.metadata.name !== name) throw new CrdshiftError(`the CRD for ${name} must have that name`)
    if (!equal(byName.get(name)?.spec ?? crd.spec, crd.spec))
      throw new CrdshiftError(`the input has two different CRDs named ${name}. Give one release.`)
    byName.set(name, crd)
  }
  return [...byName.values()]
}
