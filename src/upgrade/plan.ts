import type { CheckedCrd } from '../check/check.js'
import { needsMigration, removedVersions, stopsServing, type ConversionRoute } from '../check/conversion-route.js'
import { usesWebhook, type Crd, type CrdManifest, type CrdSpec } from '../object/crd.js'
import { equal } from '../object/json.js'
import type { Action, Plan, Step } from '../plan/step.js'
import { upgradeAnnotation, workInProgress } from '../record/record.js'
import { bridgeSpec, finalSpec, preparedSpec, unservingSpec } from './specs.js'

const nameOf = ({ live }: ConversionRoute): string => live.metadata.name

/**
 * The steps from the cluster's CRDs to the bundle's. All CRDs take each stage together, so that one wait serves them all
 * and none reaches the new release while another is stuck. `upToDate` names the CRDs that already equal their target.
 */
export function planUpgrade(checked: CheckedCrd[], upToDate: ReadonlySet<string>, settleMs: number | undefined): Plan {
  const all = checked.flatMap(({ route }) => route ?? [])
  const fresh = checked.filter(({ route }) => !route).map(({ target }) => target)
  const moving = checked.flatMap(({ route, findings }) =>
    route && (needsMigration(route) || findings.has('managed-fields')) ? [route] : [],
  )
  const changing = all.filter(
    (route) => moving.includes(route) || !upToDate.has(nameOf(route)) || workInProgress(route.live),
  )
  const removing = moving.filter((route) => removedVersions(route).length > 0)
  // The webhook that is about to go may be the only thing that can read the oldest objects, whatever
  // `storedVersions` says.
  const losingWebhook = moving.filter(
    ({ live, via, webhookIsDead }) =>
      via === 'none' && usesWebhook(live) && !webhookIsDead && live.spec.versions.length > 1,
  )
  const unserving = changing.filter(stopsServing)

  const together = (routes: ConversionRoute[], summary: string, action: Action): Step[] =>
    routes.length > 0 ? [{ ...action, summary, crds: routes.map(nameOf) }] : []
  const steps = [
    ...together(changing, 'back up the CRDs and their objects', { action: 'back-up' }),
    ...moving.flatMap(prepareSteps),
    ...together(losingWebhook, 'rewrite the objects in the present storage version', { action: 'migrate', settleMs }),
    ...moving.map((route) => write(route, bridgeSpec(route), bridgeSummary(route))),
    ...together(moving, 'rewrite the objects, move their managedFields, and trim storedVersions', {
      action: 'migrate',
      settleMs,
    }),
    ...together(unserving, 'repair ownerReferences that name a version which is going', {
      action: 'repair-owners',
      targets: unserving.map(({ target }) => target),
    }),
    ...removing.map((route) => write(route, unservingSpec(route), `stop serving ${removedVersions(route).join(', ')}`)),
    // Unserving a version is no storage switch, so there is nothing to wait for.
    ...together(removing, 'verify every object once more', {
      action: 'migrate',
      settleMs: 0,
      unservedAreGuarded: true,
    }),
    ...changing.map(applyTarget),
    ...fresh.map((target): Step => ({
      action: 'create',
      summary: 'create the CRD',
      crds: [target.metadata.name ?? ''],
      manifest: withHelmRelease(target, all),
    })),
    ...[...changing.map(nameOf), ...fresh.map(({ metadata }) => metadata.name ?? '')].map((name): Step => ({
      action: 'release',
      summary: 'hand the CRD back to its manager',
      crds: [name],
    })),
  ]
  return { crds: all.map(({ live }) => live), steps }
}

function write(route: ConversionRoute, spec: CrdSpec, summary: string): Step & { action: 'write' } {
  return { action: 'write', summary, crds: [nameOf(route)], spec, annotations: upgradeAnnotation(route.target) }
}

function prepareSteps(route: ConversionRoute): Step[] {
  const { live, to, via } = route
  const spec = preparedSpec(route)
  const opened = spec.versions.filter(
    (version) =>
      !equal(
        version,
        live.spec.versions.find(({ name }) => name === version.name),
      ),
  )
  const isNewToWebhook = via === 'target' || via === 'serve' || opened.some(({ name }) => name === to && via === 'live')
  if (opened.length === 0 && !isNewToWebhook) return []
  const summary =
    opened.length > 0 ? `add or serve ${opened.map(({ name }) => name).join(', ')}` : 'name the conversion webhook'
  const crds = [nameOf(route)]
  const awaiting: Step = {
    action: 'await-webhook',
    summary: `wait until a webhook converts to ${to}`,
    crds,
    version: to,
    otherwise: live.spec,
  }
  // The first backup could not read a version that was not served.
  const backUp: Step = { action: 'back-up', summary: 'back up the objects as they are stored', crds }
  const revealsObjects = live.spec.versions.some(
    ({ name, served }) => !served && opened.some((version) => version.name === name),
  )
  // A CA injector finds the CRD by the target's annotations or labels.
  const first = via === 'target' ? withMetadata(write(route, spec, summary), route.target) : write(route, spec, summary)
  return [first, ...(isNewToWebhook ? [awaiting] : []), ...(revealsObjects ? [backUp] : [])]
}

function bridgeSummary(route: ConversionRoute): string {
  const versions = bridgeSpec(route)
    .versions.map(({ name }) => name)
    .join(', ')
  return `make a bridge of ${versions} that stores ${route.to}${route.via === 'none' && usesWebhook(route.live) ? ', with no webhook' : ''}`
}

function applyTarget(route: ConversionRoute): Step {
  const { live, target, via } = route
  const spec = finalSpec(route)
  const dropsWebhook =
    spec.conversion?.strategy === 'None' && (via !== 'none' || (usesWebhook(live) && !needsMigration(route)))
  const removed = [...removedVersions(route), ...(dropsWebhook ? ['the webhook'] : [])]
  const step = write(
    route,
    spec,
    `apply the new CRD${removed.length > 0 ? `, which removes ${removed.join(' and ')}` : ''}`,
  )
  return withMetadata(step, target)
}

function withMetadata(step: Step & { action: 'write' }, { metadata }: CrdManifest): Step {
  return { ...step, labels: metadata.labels, annotations: { ...metadata.annotations, ...step.annotations } }
}

const HELM_ANNOTATIONS = ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace']

/** Helm refuses to manage an object that it did not create, unless it carries the release's name as its siblings do. */
function withHelmRelease(target: CrdManifest, siblings: ConversionRoute[]): CrdManifest {
  const releaseOf = ({ metadata }: Crd): string[] => HELM_ANNOTATIONS.map((key) => metadata.annotations?.[key] ?? '')
  const [release = [], ...others] = siblings.map(({ live }) => releaseOf(live))
  const isHelms = release.length > 0 && release.every(Boolean) && others.every((other) => equal(other, release))
  const { name, labels, annotations } = target.metadata
  const helm = isHelms ? Object.fromEntries(HELM_ANNOTATIONS.map((key, index) => [key, release[index] ?? ''])) : {}
  const metadata = {
    name,
    labels: { ...(isHelms && { 'app.kubernetes.io/managed-by': 'Helm' }), ...labels },
    annotations: { ...helm, ...annotations, ...upgradeAnnotation(target) },
  }
  return { apiVersion: target.apiVersion, kind: target.kind, metadata, spec: target.spec }
}
