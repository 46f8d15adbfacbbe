import { pMapIterable } from 'p-map'
import { servedVersions } from '../check/probe.js'
import { converterOf, convertersOf, type Converter } from '../conversion/converter.js'
import type { Client } from '../kube/client.js'
import { ApiError, explainForbidden } from '../kube/errors.js'
import { allCrds, namedCrds } from '../kube/resolve.js'
import { Resource, typeOf } from '../kube/resource.js'
import { removedVersionIn } from '../migration/blocker.js'
import { DEFAULT_SETTLE_MS, type MigrateOptions } from '../migration/options.js'
import { findWindow } from '../migration/settle.js'
import { hasVersion, schemaOf, storageVersion, usesWebhook, versionOf, type Crd } from '../object/crd.js'
import { count } from '../object/text.js'
import { keepsWebhook, rescueRecord } from '../plan/steps/removed-versions.js'
import type { Step } from '../plan/step.js'
import { RESCUE_MARK, workInProgress } from '../record/record.js'
import { keepsUnknown } from '../schema/walk.js'
import { judgeWebhook } from './dead-webhook.js'

export interface RescueOptions extends Pick<MigrateOptions, 'packs' | 'settleMs' | 'signal'> {
  /** CRD names or globs. Without any: every CRD. */
  crds: readonly string[]
}

/** What is wrong with one CRD, and what would mend it. */
export interface Diagnosis {
  crd: Crd
  problems: {
    code: 'removed-version' | 'managed-fields' | 'dead-webhook' | 'unfinished' | 'unreadable'
    message: string
  }[]
  steps: Step[]
  /** What a person must do, where no step can. */
  todo: string[]
}

/** Looks for damage by reading objects, since `storedVersions` is what went wrong. */
export async function planRescue(client: Client, options: RescueOptions): Promise<Diagnosis[]> {
  const { crds: names, signal } = options
  const converters = convertersOf(options.packs ?? [])
  const crds = names.length > 0 ? await namedCrds(client, names, signal) : allCrds(client, signal)
  const found: Diagnosis[] = []
  for await (const diagnosis of pMapIterable(
    crds,
    (crd) => diagnose(client, crd, converterOf(converters, crd), options),
    {
      concurrency: 4,
    },
  )) {
    if (diagnosis.problems.length > 0) found.push(diagnosis)
  }
  // A conversion that looks another kind up needs that kind mended first.
  const looksUp = ({ crd }: Diagnosis): number => Number(converterOf(converters, crd)?.conversion.lookup !== undefined)
  return found.sort((a, b) => looksUp(a) - looksUp(b))
}

async function diagnose(
  client: Client,
  crd: Crd,
  converter: Converter | undefined,
  options: RescueOptions,
): Promise<Diagnosis> {
  const { signal } = options
  const { name } = crd.metadata
  const diagnosis: Diagnosis = { crd, problems: [], steps: [], todo: [] }
  const { failure, staleEntries } = await survey(client, crd, signal)
  const removed = failure && removedVersionIn(failure)
  const isUnfinished = workInProgress(crd) === 'rescue'
  const step = (summary: string): { summary: string; crds: string[] } => ({ summary, crds: [name] })
  const migrate = async (summary: string): Promise<Step> => {
    // Our own edits of the CRD switch no storage, so only the window that is open now counts.
    const window = await findWindow(client, crd, options.settleMs ?? DEFAULT_SETTLE_MS, signal)
    return { ...step(summary), action: 'migrate', settleMs: Math.max(0, (window?.endsAt ?? 0) - performance.now()) }
  }
  const release: Step = { ...step('hand the CRD back to its manager'), action: 'release' }

  if (isUnfinished) diagnosis.problems.push({ code: 'unfinished', message: 'an earlier rescue did not finish' })
  if (staleEntries > 0)
    diagnosis.problems.push({
      code: 'managed-fields',
      message: `the managedFields of ${count(staleEntries, 'object')} name a removed version`,
    })
  if (removed)
    diagnosis.problems.push({
      code: 'removed-version',
      message: `objects are stored as ${removed}, which the CRD no longer has`,
    })

  if (removed || rescueRecord(crd).added.length > 0) {
    const versions = [...new Set([...rescueRecord(crd).added, ...(removed ? [removed] : [])])].join(', ')
    // A webhook that stays does the converting, and would convert the pack's result a second time.
    const withPack = converter !== undefined && !keepsWebhook(crd)
    if (withPack && keepsUnknown(schemaOf(crd, storageVersion(crd)))) {
      diagnosis.todo.push(
        `${name} keeps unknown top-level fields, so its old and new objects cannot be told apart. Put ${versions} back by hand, run "crdshift serve" with the pack, and migrate.`,
      )
      return diagnosis
    }
    diagnosis.steps = [
      {
        ...step(`put ${versions} back, list it in storedVersions, and back up the objects`),
        action: 're-add',
        version: removed,
        withPack,
      },
      ...(withPack ? [{ ...step('convert the objects through the pack'), action: 'convert' } as const] : []),
      await migrate('rewrite the objects, move their managedFields, and trim storedVersions'),
      { ...step(`take ${versions} out again`), action: 'take-out' },
      release,
    ]
    return diagnosis
  }

  const verdict = usesWebhook(crd) ? await judgeWebhook(client, crd, options.crds.length > 0, signal) : undefined
  if (verdict) diagnosis.problems.push({ code: 'dead-webhook', message: verdict.problem })
  if (verdict && 'todo' in verdict) diagnosis.todo.push(verdict.todo)
  const dropping = verdict && 'versions' in verdict ? verdict : undefined
  if (dropping) {
    const { versions, mayWork } = dropping
    const closing = versions
      .filter((version, index) => version.served !== crd.spec.versions[index]?.served)
      .map((version) => version.name)
    const summary = `remove the conversion webhook${closing.length > 0 ? `, and stop serving ${closing.join(', ')}, which only it could convert` : ''}`
    const spec = { ...crd.spec, versions, conversion: { strategy: 'None' } as const }
    const write: Step = {
      ...step(summary),
      action: 'write',
      spec,
      annotations: { [RESCUE_MARK]: '{"format":1,"added":[]}' },
    }
    const backUp: Step = { ...step('back up the CRD and its objects'), action: 'back-up' }
    // Objects that only the webhook could list are backed up as soon as it is out of the way.
    if (mayWork)
      diagnosis.steps.push(backUp, await migrate('rewrite the objects, while the webhook is still there'), write)
    else
      diagnosis.steps.push({ ...step('back up the CRD'), action: 'back-up-crd' }, write, {
        ...backUp,
        summary: 'back up the objects',
      })
  } else if (failure && diagnosis.todo.length === 0) {
    diagnosis.problems.push({ code: 'unreadable', message: `its objects cannot be listed: ${failure.message}` })
    diagnosis.todo.push(`Look into why ${name} cannot be listed.`)
  }
  if (dropping || isUnfinished || staleEntries > 0)
    diagnosis.steps.push(await migrate('rewrite the objects, and move their managedFields'))
  if (dropping || isUnfinished) diagnosis.steps.push(release)
  return diagnosis
}

async function survey(
  client: Client,
  crd: Crd,
  signal: AbortSignal | undefined,
): Promise<{ failure?: ApiError; staleEntries: number }> {
  const [version] = servedVersions(crd)
  const isRemoved = (apiVersion = ''): boolean => !hasVersion(crd, versionOf(apiVersion))
  let staleEntries = 0
  try {
    const objects = version
      ? new Resource(client, typeOf(crd, version.name), { signal, attempts: 4 }).list({ metadataOnly: true })
      : []
    for await (const { metadata } of objects)
      if (metadata.managedFields?.some(({ apiVersion }) => isRemoved(apiVersion))) staleEntries += 1
    return { staleEntries }
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 403) explainForbidden(error)
    return { failure: error, staleEntries }
  }
}
