import { schemasOf, type Converter } from '../conversion/converter.js'
import { remainderPaths } from '../conversion/remainder/annotation.js'
import type { Client } from '../kube/client.js'
import { ApiError, hasStatus } from '../kube/errors.js'
import type { Lookups } from '../kube/lookups.js'
import { Resource, typeOf } from '../kube/resource.js'
import { blockerFor } from '../migration/blocker.js'
import {
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionOf,
  type CrdVersion,
  type Schema,
} from '../object/crd.js'
import { getIn } from '../object/edit.js'
import { CrdshiftError, messageOf } from '../object/errors.js'
import { entries, isObject, own, stringifyJson, type Json } from '../object/json.js'
import type { Path } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import { holdsEverything } from '../schema/compare.js'
import { applyDefaults } from '../schema/defaults.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import { validate } from '../schema/validate.js'
import { anyItem, type Cause, type Findings, type UpgradeCheck } from './findings.js'
import { isServedBy, type Passage } from './passage.js'
import { servedVersions } from './probe.js'

export interface Inspection {
  client: Client
  passage: Passage
  checks: UpgradeCheck[]
  /** A built-in pack's, which shows objects to `checks` when nothing else can convert them yet. */
  builtIn: Converter | undefined
  bookkeeping: string[]
  lookups: Lookups
  findings: Findings
  signal: AbortSignal | undefined
}

type Report = (cause: Cause) => void

const UNCHECKED: Cause = {
  code: 'unpredictable',
  severity: 'warning',
  message: "the pack's own checks were not run, as no pack converts the object",
  next: 'Pass a --pack that has the conversion.',
}

/** Predicts what becomes of each object, a page at a time. Returns how many there are, if they could be listed. */
export async function checkObjects(inspection: Inspection): Promise<number | null> {
  const { client, passage, findings, signal } = inspection
  const { live } = passage
  for (const { name } of live.spec.versions.filter(
    (version) => !version.served && storedVersions(live).includes(version.name),
  )) {
    if (!usesWebhook(live) && holdsEverything(schemasOf(live).get(name) ?? {}, storageSchema(passage))) continue
    const message = `objects may be stored as ${name}, which is not served, so what they would lose cannot be read`
    findings.add({
      code: 'unpredictable',
      severity: 'warning',
      message,
      next: '"crdshift upgrade" serves it for the duration, and checks each object.',
    })
  }
  let objects: number | null = null
  for (const [index, version] of versionsToRead(passage).entries()) {
    let count = 0
    const judge = judgeAt(inspection, version, index === 0)
    try {
      for await (const object of new Resource(client, typeOf(live, version.name), { signal }).list({ limit: 250 })) {
        count += 1
        await judge(object, (cause) => findings.add(cause, object.metadata))
      }
      objects ??= count
    } catch (error) {
      if (hasStatus(error, 403))
        throw new CrdshiftError(`missing permissions: ${error.message}. Grant that through RBAC.`, { cause: error })
      if (!(error instanceof ApiError)) throw error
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

function storageSchema({ target }: Passage): Schema {
  return schemaOf(target, storageVersion(target))
}

/** The versions whose views together show all that is stored. The first is the one to judge objects by. */
function versionsToRead(passage: Passage): CrdVersion[] {
  const { live, to, via, converter } = passage
  const served = servedVersions(live)
  if (via === 'live' && !converter && isServedBy(live, to)) return served.filter(({ name }) => name === to)
  if (usesWebhook(live)) return served.slice(0, 1)
  // Without a webhook, no one view shows the fields of all versions, and `storedVersions` may have been trimmed by hand.
  return served.filter(
    (version, index) =>
      index === 0 || (via === 'none' && !holdsEverything(schemaOf(live, version), storageSchema(passage))),
  )
}

function judgeAt(
  inspection: Inspection,
  version: CrdVersion,
  isFirst: boolean,
): (object: LiveObject, report: Report) => Promise<void> {
  const { passage, checks, builtIn, bookkeeping, lookups } = inspection
  const { live, target, to, via, converter } = passage
  const [source, destination] = [schemaOf(live, version), storageSchema(passage)]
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
    if (isFirst) checkManagers(passage, object, report)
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

function checkManagers({ live, target, to }: Passage, object: LiveObject, report: Report): void {
  for (const { manager = '', apiVersion = '' } of object.metadata.managedFields ?? []) {
    const version = versionOf(apiVersion)
    if (isServedBy(live, version) && !isServedBy(target, version)) {
      report({
        code: 'old-writer',
        severity: 'warning',
        message: `field manager "${manager}" has written through ${version}, which will no longer be served`,
        next: `Make "${manager}" use ${to}.`,
      })
    }
    if (!target.spec.versions.some(({ name }) => name === version)) {
      const message = `managedFields name ${version}, so server-side apply would fail and any other write would erase them`
      report({ code: 'managed-fields', severity: 'error', message, next: 'Run "crdshift upgrade", which moves them.' })
    }
  }
}

/** Looks at an object as it will be stored. */
function checkStored(
  inspection: Inspection,
  stored: KubeObject,
  now: { object: LiveObject; source: Schema },
  report: Report,
): void {
  const { passage } = inspection
  const schema = storageSchema(passage)
  const defaulted = applyDefaults(stored, schema)
  for (const path of additions(stored, defaulted, [])) {
    const message = `it would get the default ${stringifyJson(getIn(defaulted, path))}`
    report({
      code: 'new-default',
      severity: 'warning',
      path: anyItem(path),
      message,
      next: 'Set the field if that is not what you want.',
    })
  }

  const { errors, unchecked } = validate(defaulted, schema)
  const known = errors.length > 0 ? validate(now.object, now.source).errors : []
  for (const { path, message } of errors) {
    if (known.some((old) => old.message === message && anyItem(old.path) === anyItem(path))) continue
    report({
      code: 'invalid',
      severity: 'warning',
      path: anyItem(path),
      message: `it would be invalid: ${message}`,
      next: 'It is kept, but could not be created again and may refuse edits. Fix it.',
    })
  }
  for (const { path, rule } of unchecked) {
    report({
      code: 'unchecked-rule',
      severity: 'info',
      path: anyItem(path),
      message: `only the server can evaluate ${rule}`,
      next: 'Try the manifests with --dry-run=server afterwards.',
    })
  }

  for (const path of remainderPaths(stored)) {
    const message = `${passage.to} has no place for the value, so it lives only in the remainder annotation`
    report({
      code: 'remainder',
      severity: 'warning',
      path: anyItem(path),
      message,
      next: 'It has no effect there. Set its successor, if it has one.',
    })
  }

  runChecks(inspection, defaulted, report)
}

function runChecks({ passage, checks }: Inspection, object: KubeObject, report: Report): void {
  const versions = passage.target.spec.versions.map(({ name }) => name)
  for (const { severity = 'error', ...found } of checks.flatMap((check) => check.check(object, { versions }))) {
    report({ code: 'pack', severity, upgrade: severity === 'error' ? 'blocked' : 'proceeds', ...found })
  }
}

function* additions(before: Json | undefined, after: Json, path: Path): Generator<Path> {
  if (before === after) return
  if (before === undefined) yield path
  else if (isObject(before) && isObject(after))
    for (const [key, value] of entries(after)) yield* additions(own(before, key), value, [...path, key])
  else if (Array.isArray(before) && Array.isArray(after))
    for (const [index, item] of after.entries()) yield* additions(before[index], item, [...path, index])
}
