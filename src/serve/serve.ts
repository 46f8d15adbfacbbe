import { createHash } from 'node:crypto'
import http from 'node:http'
import https from 'node:https'
import picomatch from 'picomatch'
import { convertersOf } from '../conversion/converter.js'
import { requirePermissions, type Permission } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { CRDS } from '../kube/resource.js'
import type { Crd, WebhookClientConfig } from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'
import { familiesOf, REVISIONS } from '../revisions/family.js'
import { revisionPermissions } from '../revisions/permissions.js'
import { listen, router, type Address, type Route } from '../runtime/http.js'
import { CONVERTS_ANNOTATION, LEASES } from '../runtime/lease.js'
import type { Logger } from '../runtime/log.js'
import { Manager } from '../runtime/manager.js'
import { fromFolder, fromSecret, SECRETS } from '../webhook/certificate-sources.js'
import { CONVERSION_PATH, isOurs, registeredIn } from '../webhook/crd-registration.js'
import type { Endpoint } from '../webhook/endpoint.js'
import { admissionPermissions, serveAdmission } from './admissions.js'
import { followCertificates } from './certificates.js'
import { converterOf, serveConversions } from './conversions.js'
import { checkRegistrable, keepRegistered } from './crd-registrar.js'
import { addMigrationController } from './migration-controller.js'
import type { Pack } from './pack.js'
import { addRevisionsController } from './revisions-controller.js'

export interface ServeOptions {
  packs: readonly Pack[]
  builtInPacks?: readonly Pack[]
  /** Globs over CRD names: those to migrate, beside the packs' own. */
  migrate?: readonly string[]
  settleMs?: number
  /** The packs' gates that are set. */
  featureGates?: ReadonlyMap<string, boolean>
  /** What to do with the packs' revisions, if anything. Upgrading labels them too. */
  revisions?: 'label' | 'upgrade'
  /** False leaves migration to the caller, as the demo needs. */
  migrates?: boolean
  /** Needed if a pack has webhooks. */
  endpoint?: Endpoint
  listen?: Address
  healthPort?: number
  takeOver?: boolean
  /** Where the Lease and the Secret live, and what they are called. */
  namespace?: string
  name?: string
  certDir?: string
  certValidityMs?: number
  log: Logger
}

const YEAR_MS = 365 * 86_400_000

/** Runs the packs' webhooks and controllers until the signal aborts. It reads no custom resource in order to start. */
export async function serve(client: Client, options: ServeOptions, signal: AbortSignal): Promise<void> {
  const {
    packs,
    log,
    healthPort,
    migrate = [],
    takeOver = false,
    namespace = client.namespace,
    name = defaultName(options),
  } = options
  const converters = convertersOf(packs)
  const hasWebhooks = converters.length > 0 || packs.some((pack) => pack.admission?.length)
  const { endpoint } = options
  if (hasWebhooks && !endpoint)
    throw new CrdshiftError('these packs have webhooks. Say how the API server reaches them, with --url or --service.')
  const families = familiesOf(packs)
  if (options.revisions && families.length === 0)
    throw new CrdshiftError('--revisions needs a pack that describes revisions')
  const secret = { namespace, name: `${name}-tls` }
  const watchesCrds = converters.length > 0 || migrate.length > 0
  const needs = (verbs: string[], on: Omit<Permission, 'verb'>): Permission[] => verbs.map((verb) => ({ ...on, verb }))
  await requirePermissions(
    client,
    [
      ...needs(['get', 'patch'], { ...LEASES, namespace, name }),
      ...(watchesCrds ? needs(['list', 'watch'], CRDS) : []),
      ...(endpoint && !options.certDir ? needs(['get', 'patch'], { ...SECRETS, ...secret }) : []),
      ...admissionPermissions(packs, namespace),
      ...packs
        .flatMap(({ successions = [] }) => successions.flatMap(({ from, to }) => [from, to]))
        .flatMap(({ group, plural }) => needs(['list', 'watch'], { group, plural })),
      ...(options.revisions
        ? [...revisionPermissions(families, options.revisions, undefined), ...needs(['watch'], REVISIONS)]
        : []),
    ],
    signal,
  )

  const kinds = converters.map(({ conversion }) => `${conversion.kind}.${conversion.group}`)
  const lease = { namespace, name, annotations: { [CONVERTS_ANNOTATION]: kinds.join(',') } }
  const manager = new Manager(client, log, lease, options.featureGates)
  const routes = new Map<string, Route>(manager.probes())
  const isNamed = picomatch([...migrate])
  const crds = watchesCrds
    ? manager.informer<Crd>(CRDS, {
        limit: 50,
        filter: (crd) => converterOf(converters, crd) !== undefined || isNamed(crd.metadata.name),
      })
    : undefined
  if (crds) {
    await crds.sync(signal)
    checkRegistrable({ converters, crds, takeOver })
    const converted = crds.list().filter((crd) => converterOf(converters, crd) && crd.spec.versions.length > 1)
    await requirePermissions(
      client,
      converted.map((crd) => ({ ...CRDS, name: crd.metadata.name, verb: 'patch' })),
      signal,
    )
    // Under anything but our own webhook, a rewrite would not go through the pack.
    const service = endpoint?.clientConfig('', '').service
    const isRegistered = (config: WebhookClientConfig = {}): boolean =>
      isOurs(config) && config.service?.name === service?.name
    const waitsFor = (crd: Crd): string | undefined =>
      converterOf(converters, crd) && !isRegistered(registeredIn(crd))
        ? 'our conversion webhook is not registered'
        : undefined
    if (options.migrates ?? true) addMigrationController(manager, { ...options, crds, waitsFor })
  }
  if (options.revisions) addRevisionsController(manager, families, options.revisions)
  for (const pack of packs) pack.controllers?.(manager)

  const address = options.listen ?? options.endpoint?.listen
  const isClosing = (): boolean => signal.aborted
  const stops: (() => Promise<void>)[] = []
  try {
    if (endpoint) {
      const source = options.certDir
        ? fromFolder(options.certDir, endpoint.host)
        : fromSecret(client, secret, endpoint.host, options.certValidityMs ?? YEAR_MS)
      const identity = await followCertificates(manager, source, signal)
      if (crds) {
        routes.set(endpoint.basePath + CONVERSION_PATH, serveConversions(manager, converters, crds))
        keepRegistered(manager, { converters, crds, takeOver }, endpoint, identity)
      }
      for (const route of await serveAdmission(manager, { packs, endpoint, identity, namespace, takeOver }, signal))
        routes.set(...route)
      const server = https.createServer(identity.pair, router(routes, isClosing))
      identity.onChange(() => server.setSecureContext(identity.pair))
      stops.push(await listen(server, address ?? endpoint.listen))
    }
    if (healthPort)
      stops.push(
        await listen(http.createServer(router(new Map(manager.probes()), isClosing)), { ...address, port: healthPort }),
      )
    log.info({ name, namespace, port: endpoint && address?.port }, 'started')
    // Webhooks stop last, since a controller's last writes may need them.
    await manager.run(signal)
  } finally {
    await Promise.all(stops.map((stop) => stop()))
  }
}

/** Replicas of one installation share a name. Two installations with different work must not share a leader. */
function defaultName({ packs, migrate = [] }: ServeOptions): string {
  const work = JSON.stringify([packs.map((pack) => pack.name).sort(), migrate.toSorted()])
  return `crdshift-${createHash('sha256').update(work).digest('hex').slice(0, 8)}`
}
