import http from 'node:http'
import https from 'node:https'
import { convertersOf } from '../conversion/converter.js'
import { requirePermissions } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { CRDS } from '../kube/resource.js'
import type { Crd } from '../object/crd.js'
import { listen, router, type Route } from '../runtime/http.js'
import type { Logger } from '../runtime/log.js'
import { Manager } from '../runtime/manager.js'
import { CONVERSION_PATH } from '../webhook/crd-registration.js'
import type { Endpoint } from '../webhook/endpoint.js'
import { createAuthority, issue } from '../webhook/x509.js'
import { converterOf, serveConversions } from './conversions.js'
import { keepRegistered } from './crd-registrar.js'
import type { Pack } from './pack.js'

export interface ServeOptions {
  packs: readonly Pack[]
  endpoint: Endpoint
  healthPort?: number
  takeOver?: boolean
  log: Logger
}

/** Serves the packs' webhooks until the signal aborts. It reads no custom resource in order to start. */
export async function serve(client: Client, options: ServeOptions, signal: AbortSignal): Promise<void> {
  const { endpoint, log, healthPort, takeOver = false } = options
  const converters = convertersOf(options.packs)
  const manager = new Manager(client, log)
  await requirePermissions(
    client,
    ['list', 'watch'].map((verb) => ({ ...CRDS, verb })),
    signal,
  )
  const crds = manager.informer<Crd>(CRDS, { limit: 50, filter: (crd) => converterOf(converters, crd) !== undefined })
  await crds.sync(signal)

  const authority = await createAuthority(new Date(Date.now() + 10 * 365 * 86_400_000))
  const clientConfig = (): ReturnType<Endpoint['clientConfig']> =>
    endpoint.clientConfig(CONVERSION_PATH, authority.cert)
  keepRegistered(manager, { converters, crds, takeOver, clientConfig })
  const routes = new Map<string, Route>([
    ...manager.probes(),
    [endpoint.basePath + CONVERSION_PATH, serveConversions(manager, converters, crds)],
  ])

  const stops: (() => Promise<void>)[] = []
  try {
    const isClosing = (): boolean => signal.aborted
    stops.push(
      await listen(
        https.createServer(await issue(authority, [endpoint.host]), router(routes, isClosing)),
        endpoint.listen,
      ),
    )
    if (healthPort)
      stops.push(
        await listen(http.createServer(router(new Map(manager.probes()), isClosing)), {
          ...endpoint.listen,
          port: healthPort,
        }),
      )
    log.info({ port: endpoint.listen.port }, 'listening')
    await manager.run(signal)
  } finally {
    await Promise.all(stops.map((stop) => stop()))
  }
}
