import {
  hasVersion,
  isServedBy,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
} from '../object/crd.js'
import { getIn } from '../object/edit.js'
import { stringifyJson } from '../object/json.js'
import { anyItem } from '../object/path.js'
import { firstOf } from '../object/text.js'
import { RESCUE_MARK } from '../record/record.js'
import type { Cause } from '../report/findings.js'
import { differences, type Difference } from '../schema/compare.js'
import { removedVersions, type ConversionRoute } from './conversion-route.js'

const UPGRADE = 'Run "crdshift upgrade", which'

/** What the two CRDs show, without looking at any object. */
export function* crdFindings(route: ConversionRoute): Generator<Cause> {
  const { live, target, to } = route
  if (live.spec.scope !== target.spec.scope || live.spec.names.kind !== target.spec.names.kind) {
    const message = "the CRD's scope or kind would change, which the API server refuses"
    yield {
      code: 'immutable',
      severity: 'error',
      upgrade: 'blocked',
      message,
      next: 'This is another API. Give it another name.',
    }
  }
  if (live.metadata.deletionTimestamp || live.metadata.annotations?.[RESCUE_MARK]) {
    const message = live.metadata.deletionTimestamp ? 'the CRD is being deleted' : 'a rescue of this CRD is unfinished'
    yield {
      code: 'busy',
      severity: 'error',
      upgrade: 'blocked',
      message,
      next: `Run "crdshift rescue ${live.metadata.name}" if it is stuck.`,
    }
  }
  for (const version of storedVersions(live).filter((name) => !hasVersion(target, name))) {
    const message = `${version} is in storedVersions but not in the new CRD, so the API server will refuse it`
    yield {
      code: 'stored-version-removed',
      severity: 'error',
      message,
      next: `${UPGRADE} rewrites the objects first. Never trim storedVersions by hand.`,
    }
  }
  for (const { name } of live.spec.versions.filter((version) => version.served && !isServedBy(target, version.name))) {
    const message = `${name} will no longer be served`
    yield {
      code: 'version-unserved',
      severity: 'warning',
      message,
      next: `Move its manifests and clients to ${to}. Given a pack, "crdshift convert" edits the manifests.`,
    }
  }
  if (!hasVersion(live, to)) {
    const message = `the present CRD has no ${to}, so once that is stored, applying the present CRD again will be refused`
    yield { code: 'way-back', severity: 'info', message, next: 'To go back, run "crdshift upgrade" with the old CRDs.' }
  }
  yield* conversionFindings(route)
  yield* schemaFindings(route)
}

function* conversionFindings(route: ConversionRoute): Generator<Cause> {
  const { live, target, to, via, converter, webhookIsDead } = route
  const from = storedVersions(live)
    .filter((version) => version !== to)
    .join(' and ')
  if (via === 'missing') {
    yield {
      code: 'no-converter',
      severity: 'error',
      upgrade: 'blocked',
      message: `${from} and ${to} need converting, and ${webhookIsDead ? 'the conversion webhook does not answer' : 'no conversion webhook is registered'}`,
      next: `Start the project's own webhook, or "crdshift serve --pack PACK --take-over".`,
    }
  } else if (from && via !== 'none' && !converter) {
    const message =
      via === 'live' && isServedBy(live, to)
        ? `what the webhook loses between ${from} and ${to} cannot be seen by reading`
        : `how a webhook will convert ${from} to ${to} cannot be predicted`
    yield {
      code: 'unpredictable',
      severity: 'warning',
      message,
      next: 'Pass --pack if there is one. "crdshift upgrade" checks each object before it rewrites it.',
    }
  }
  if (
    via !== 'none' &&
    via !== 'missing' &&
    from &&
    !usesWebhook(target) &&
    !removedVersions(route).length &&
    differs(route)
  ) {
    const message = `the new CRD has no webhook, so objects stored as ${from} would be read without conversion`
    yield { code: 'unconverted', severity: 'error', message, next: `${UPGRADE} converts them first.` }
  }
  if (usesWebhook(live) && !usesWebhook(target)) {
    const strays = strayOwners(live)
    const owned =
      strays.length > 0
        ? `, and ${strays.join(' and ')} owns a part of it, so applying the new CRD will be refused`
        : ''
    const message = `the new CRD has no conversion webhook, but the present one has${owned}`
    yield {
      code: 'leftover-conversion',
      severity: owned ? 'error' : 'warning',
      path: 'spec.conversion',
      message,
      next: `${UPGRADE} removes the whole stanza in one write.`,
    }
  }
}

/** Managers, such as a CA injector, whose part of the stanza would be left behind without its `strategy`. */
function strayOwners({ metadata }: Crd): string[] {
  const owners = (field: string): string[] =>
    (metadata.managedFields ?? [])
      .filter(({ fieldsV1 }) => getIn(fieldsV1, ['f:spec', 'f:conversion', field]))
      .map(({ manager = '' }) => manager)
  return [...new Set(owners('f:webhook'))].filter((manager) => !owners('f:strategy').includes(manager))
}

function changes({ live, target }: ConversionRoute): Difference[] {
  return [...differences(schemaOf(live, storageVersion(live)), schemaOf(target, storageVersion(target)))]
}

function differs(route: ConversionRoute): boolean {
  return changes(route).some(({ change }) => change === 'removed' || change === 'type')
}

function* schemaFindings(route: ConversionRoute): Generator<Cause> {
  const all = changes(route)
  const paths = (kind: Difference['change']): string[] =>
    all.filter(({ change }) => change === kind).map(({ path }) => anyItem(path))
  const [removed, retyped] = [paths('removed'), paths('type')]
  const from = storageVersion(route.live).name
  if (route.via === 'none' && from !== route.to && removed.length + retyped.length > 0) {
    const some = (list: string[], verb: string): string[] => (list.length > 0 ? [`${verb} ${firstOf(list, 5)}`] : [])
    const message = `nothing converts ${from} to ${route.to}, which ${[...some(removed, 'lacks'), ...some(retyped, 'has another type for')].join(', and ')}`
    yield {
      code: 'shapes-differ',
      severity: 'warning',
      message,
      next: 'If those fields were moved and not dropped, write a pack and serve it.',
    }
  }
  for (const { path, change, from: before, to: after } of all) {
    // An object's default only repeats its fields', or is too long to read.
    if (change !== 'default' || after?.type === 'object') continue
    const [was, is] = [before, after].map((schema) =>
      schema?.default === undefined ? 'none' : stringifyJson(schema.default),
    )
    const next =
      before?.default === undefined
        ? 'Set it in manifests that should not get that value.'
        : 'Set it in manifests that rely on the old default.'
    yield {
      code: 'default-changed',
      severity: 'warning',
      path: anyItem(path),
      message: `the default changes from ${was} to ${is}`,
      next,
    }
  }
}
