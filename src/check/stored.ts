import { remainderPaths } from '../conversion/remainder/annotation.js'
import { hasVersion, isServedBy, versionOf, type Schema } from '../object/crd.js'
import { getIn } from '../object/edit.js'
import { entries, isObject, own, stringifyJson, type Json } from '../object/json.js'
import { anyItem, type Path } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'
import type { UpgradeCheck } from '../pack/upgrade-check.js'
import type { Cause } from '../report/findings.js'
import { applyDefaults } from '../schema/defaults.js'
import { validate } from '../schema/validate.js'
import { storageSchema, type ConversionRoute } from './conversion-route.js'

/** Ends the message of an `invalid` finding. */
export const INVALID = ', so the object would be invalid'

export type Report = (cause: Cause) => void

interface Judge {
  route: ConversionRoute
  checks: UpgradeCheck[]
}

export function checkManagers({ live, target, to }: ConversionRoute, object: LiveObject, report: Report): void {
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
    if (!hasVersion(target, version)) {
      const message = `managedFields name ${version}, so server-side apply would fail and any other write would erase them`
      report({ code: 'managed-fields', severity: 'error', message, next: 'Run "crdshift upgrade", which moves them.' })
    }
  }
}

/** Looks at an object as it will be stored. */
export function checkStored(
  inspection: Judge,
  stored: KubeObject,
  now: { object: LiveObject; source: Schema },
  report: Report,
): void {
  const { route } = inspection
  const schema = storageSchema(route)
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
      message: message.replace(/\.$/, '') + INVALID,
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
    const message = `${route.to} has no place for the value, so it lives only in the remainder annotation`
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

export function runChecks({ route, checks }: Judge, object: KubeObject, report: Report): void {
  const versions = route.target.spec.versions.map(({ name }) => name)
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
