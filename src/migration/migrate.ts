import { setMaxListeners } from 'node:events'
import pMap from 'p-map'
import { requirePermissions, type Permission } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { ApiError } from '../kube/errors.js'
import { allCrds, resolveTargets, type Target } from '../kube/resolve.js'
import { CRDS, Resource, type ResourceType } from '../kube/resource.js'
import { oldStoredVersions } from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'
import { rewriteBuiltIn } from '../write/rewrite.js'
import { blockerFor, type Blocker } from './blocker.js'
import type { MigrationEvent, MigrationResult } from './events.js'
import { migrateCrd, prepare } from './migrate-crd.js'
import { DEFAULT_CONCURRENCY, type MigrateOptions } from './options.js'
import { Pacer } from './pacer.js'
import { runPass } from './pass.js'
import { Tally } from './tally.js'
import { needsTrim } from './trim.js'

/**
 * Rewrites stored objects into their storage version, and trims `storedVersions` where every object is shown to be
 * rewritten. An object or a resource that needs attention is a result. It throws only when it cannot run.
 *
 * @example
 * for await (const event of migrate(client, { resources: ['widgets.example.com'] })) {
 *   if (event.type === 'finished') console.log(event.result.resource, event.result.ok)
 * }
 */
export async function* migrate(client: Client, given: MigrateOptions): AsyncGenerator<MigrationEvent, void> {
  const options = checked(given)
  const targets = await findTargets(client, options)
  await requirePermissions(client, targets.flatMap(permissionsFor), options.signal)
  yield { type: 'planned', resources: targets.map(({ name }) => name) }

  // Every settle window starts now, so that one wait serves all CRDs.
  const jobs = await pMap(
    targets,
    async (target) => ('crd' in target ? prepare(client, target.crd, options) : target),
    { concurrency: 4 },
  )
  for (const job of jobs) {
    const pacer = new Pacer(options.concurrency ?? DEFAULT_CONCURRENCY, options.qps ?? Infinity)
    const result = yield* 'crd' in job
      ? migrateCrd(client, job, pacer, options)
      : migrateBuiltIn(client, job.name, job.builtIn, pacer, options)
    yield { type: 'finished', result }
  }
}

function checked(options: MigrateOptions): MigrateOptions {
  const { settleMs = 0, concurrency = 1, qps = 1 } = options
  // Past 2^31 ms, a timer fires at once.
  if (!(settleMs >= 0 && settleMs <= 86_400_000)) throw new CrdshiftError('the settle time must be between 0 and 24h')
  if (!(Number.isInteger(concurrency) && concurrency >= 1))
    throw new CrdshiftError('concurrency must be a whole number, 1 or more')
  if (!(qps > 0)) throw new CrdshiftError('qps must be more than 0')
  // Every request in flight listens to the signal.
  const signal = options.signal && AbortSignal.any([options.signal])
  if (signal) setMaxListeners(0, signal)
  return { ...options, signal }
}

async function findTargets(client: Client, { resources, signal }: MigrateOptions): Promise<Target[]> {
  if (resources !== 'all') return resolveTargets(client, resources, signal)
  const targets: Target[] = []
  for await (const crd of allCrds(client, signal)) {
    if (oldStoredVersions(crd).length > 0) targets.push({ name: crd.metadata.name, crd })
  }
  return targets
}

function permissionsFor(target: Target): Permission[] {
  if ('builtIn' in target) {
    const { group, plural, verbs } = target.builtIn
    const needed = ['list', 'patch']
    if (!needed.every((verb) => verbs.includes(verb))) {
      throw new CrdshiftError(`${target.name} cannot be listed and patched, so there is nothing to migrate`)
    }
    return needed.map((verb) => ({ verb, group, plural }))
  }
  const { group, names } = target.crd.spec
  const crd = { group: CRDS.group, plural: CRDS.plural, name: target.name }
  return [
    ...['get', 'list', 'patch'].map((verb) => ({ verb, group, plural: names.plural })),
    { ...crd, verb: 'get' },
    ...(needsTrim(target.crd) ? [{ ...crd, verb: 'patch', subresource: 'status' }] : []),
  ]
}

async function* migrateBuiltIn(
  client: Client,
  resource: string,
  type: ResourceType,
  pacer: Pacer,
  { signal, dryRun = false }: MigrateOptions,
): AsyncGenerator<MigrationEvent, MigrationResult> {
  const api = new Resource(client, type, { signal, pace: pacer })
  const tally = new Tally(false)
  let blocker: Blocker | null = null
  try {
    yield* runPass('rewrite', {
      resource,
      versions: [api],
      pacer,
      tally,
      rewrite: (object) => rewriteBuiltIn(api, object, dryRun),
    })
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    blocker = blockerFor(error, resource)
  }
  const summary = tally.summary()
  return {
    resource,
    ok: !blocker && summary.failures.length === 0,
    storageVersion: null,
    storedVersions: null,
    blocker,
    ...summary,
  }
}
