import { schemasOf, type Converter } from '../conversion/converter.js'
import type { Client } from '../kube/client.js'
import { ApiError, explainForbidden } from '../kube/errors.js'
import type { Lookups } from '../kube/lookups.js'
import { Resource, typeOf } from '../kube/resource.js'
import { blockerFor } from '../migration/blocker.js'
import { isServedBy, schemaOf, storedVersions, usesWebhook, type CrdVersion } from '../object/crd.js'
import { messageOf } from '../object/errors.js'
import { anyItem, type Path } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import type { UpgradeCheck } from '../pack/upgrade-check.js'
import type { Cause, Findings } from '../report/findings.js'
import { holdsEverything } from '../schema/compare.js'
import { applyDefaults } from '../schema/defaults.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { storageSchema, type ConversionRoute } from './conversion-route.js'
import { servedVersions } from './probe.js'
import { checkManagers, checkStored, runChecks, type Report } from './stored.js'

export interface Inspection {
  client: Client
  route: ConversionRoute
  checks: UpgradeCheck[]
  /** A built-in pack's, which shows objects to `checks` when nothing else can convert them yet. */
  builtIn: Converter | undefined
  bookkeeping: string[]
  lookups: Lookups
  findings: Findings
  signal: AbortSignal | undefined
}

const UNCHECKED: Cause = {
  code: 'unpredictable',
  severity: 'warning',
  message: "the pack's own checks were not run, as no pack converts the object",
  next: 'Pass a --pack that has the conversion.',
}

/** Predicts what becomes of each object, a page at a time. Returns how many there are, if they could be listed. */
export async function checkObjects(inspection: Inspection): Promise<number | null> {
  const { client, route, findings, signal } = inspection
  const { live } = route
  for (const { name } of live.spec.versions.filter(
    (version) => !version.served && storedVersions(live).includes(version.name),
  )) {
    if (!usesWebhook(live) && holdsEverything(schemasOf(live).get(name) ?? {}, storageSchema(route))) continue
    const message = `objects may be stored as ${name}, which is not served, so what they would lose cannot be read`
    findings.add({
      code: 'unpredictable',
      severity: 'warning',
      message,
      next: '"crdshift upgrade" serves it for the duration, and checks each object.',
    })
  }
  let objects: number | null = null
  for (const [index, version] of versionsToRead(route).entries()) {
    let count = 0
    const judge = judgeAt(inspection, version, index === 0)
    try {
      for await (const object of new Resource(client, typeOf(live, version.name), { signal }).list({ limit: 250 })) {
        count += 1
        await judge(object, (cause) => findings.add(cause, object.metadata))
      }
      objects ??= count
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 403) explainForbidden(error)
      const { message, next } = blockerFor(error, live.metadata.name)
      findings.add({
        code: 'unreadable',
        severity: 'error',
        upgrade: 'blocked',
        message: `its objects cannot be listed: ${message}`,
        next,
      })
      break
    }
  }
  return objects
}

/** The versions whose views together show all that is stored. The first is the one to judge objects by. */
function versionsToRead(route: ConversionRoute): CrdVersion[] {
  const { live, to, via, converter } = route
  const served = servedVersions(live)
  if (via === 'live' && !converter && isServedBy(live, to)) return served.filter(({ name }) => name === to)
  if (usesWebhook(live)) return served.slice(0, 1)
  // Without a webhook, no one view shows the fields of all versions, and `storedVersions` may have been trimmed by hand.
  return served.filter(
    (version, index) =>
      index === 0 || (via === 'none' && !holdsEverything(schemaOf(live, version), storageSchema(route))),
  )
}

function judgeAt(
  inspection: Inspection,
  version: CrdVersion,
  isFirst: boolean,
): (object: LiveObject, report: Report) => Promise<void> {
  const { route, checks, builtIn, bookkeeping, lookups } = inspection
  const { live, target, to, via, converter } = route
  const [source, destination] = [schemaOf(live, version), storageSchema(route)]
  const schemas = new Map([...schemasOf(live), [to, destination]])
  const converts = via !== 'none' && version.name !== to
  // A plain apply also reads each object through the new schema of the version that it is stored in.
  const narrowed =
    via === 'none' && version.name !== to && storedVersions(live).includes(version.name)
      ? schemasOf(target).get(version.name)
      : undefined

  async function convert(through: Converter, object: LiveObject): Promise<KubeObject> {
    const wanted = through.conversion.lookup?.(object, to)
    const lookedUp = wanted ? await lookups.find(wanted).catch(() => undefined) : null
    return through.convert(object, to, { schemas, lookedUp })
  }

  return async (object, report) => {
    if (isFirst) checkManagers(route, object, report)
    if (converts && !converter) {
      if (checks.length === 0) return
      const converted = builtIn && (await convert(builtIn, object).catch(() => undefined))
      return converted ? runChecks(inspection, applyDefaults(converted, destination), report) : report(UNCHECKED)
    }
    let stored: KubeObject
    if (converts && converter) {
      try {
        stored = await convert(converter, object)
      } catch (error) {
        return report({
          code: 'unconvertible',
          severity: 'error',
          upgrade: 'blocked',
          message: `the pack cannot convert it: ${messageOf(error)}`,
          next: 'Fix the object or the pack.',
        })
      }
    } else {
      stored = prune(object, destination)
      const losses = findLosses(object, applyDefaults(stored, destination), source, bookkeeping)
      for (const { path, wasDefault } of losses) report(wasDefault ? droppedDefault(path) : loss(path, to))
      for (const { path, wasDefault } of narrowed ? findLosses(stored, prune(stored, narrowed), source) : []) {
        if (!wasDefault)
          report({
            ...loss(path, `the new ${version.name}`),
            upgrade: 'proceeds',
            next: 'Run "crdshift upgrade", which moves the objects first.',
          })
      }
    }
    if (isFirst)
      checkStored(inspection, { ...stored, apiVersion: `${live.spec.group}/${to}` }, { object, source }, report)
  }
}

function loss(path: Path, version: string): Cause {
  const next = 'Move or remove the values, or give them up with "crdshift upgrade --allow-loss", which backs them up.'
  return {
    code: 'loss',
    severity: 'error',
    upgrade: 'needs-allow-loss',
    path: anyItem(path),
    message: `the value would be lost, as ${version} has no place for it`,
    next,
  }
}

function droppedDefault(path: Path): Cause {
  return {
    code: 'dropped-default',
    severity: 'info',
    path: anyItem(path),
    message: 'the field goes, but held only its default',
    next: 'Nothing to do.',
  }
}
