import type { Converter } from '../conversion/converter.js'
import { hasStatus } from '../kube/errors.js'
import { crdsOf } from '../kube/resource.js'
import type { Crd, WebhookClientConfig } from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'
import { equal } from '../object/json.js'
import type { Informer } from '../runtime/informer.js'
import type { Manager } from '../runtime/manager.js'
import { isOurs, register, registeredIn, unregister } from '../webhook/crd-registration.js'
import { describeClientConfig } from '../webhook/endpoint.js'
import { converterOf } from './conversions.js'

export interface RegistrarOptions {
  converters: readonly Converter[]
  crds: Informer<Crd>
  clientConfig(): WebhookClientConfig
  takeOver: boolean
}

/** Keeps our webhook in each CRD that a pack converts. Throws, with nothing written, if one of them is not ours to take. */
export function keepRegistered(manager: Manager, options: RegistrarOptions): void {
  const { converters, crds } = options
  const ours = (): Crd[] => crds.list().filter((crd) => converterOf(converters, crd))
  const obstacles = ours().flatMap((crd) => obstacleIn(crd, options) ?? [])
  if (obstacles.length > 0) throw new CrdshiftError(obstacles.join(' '))
  for (const converter of converters.filter((each) => !ours().some((crd) => converterOf([each], crd)))) {
    const { group, kind } = converter.conversion
    manager.log.warn({ group, kind }, 'the cluster has no CRD for this kind yet')
  }

  // Only the CRDs present at the start hold up readiness: a replica that left its Service later would break the others.
  const pending = new Set(ours().map((crd) => crd.metadata.name))
  manager.addReadinessCheck(() => (pending.size > 0 ? `not yet registered in ${[...pending].join(', ')}` : undefined))

  const queue = manager.queue('conversion-registration', {
    async reconcile(name, signal) {
      const crd = crds.get({ name })
      try {
        if (crd) await reconcile(manager, crd, options, signal)
      } catch (error) {
        if (hasStatus(error, 409)) return { againInMs: 100 }
        throw error
      }
      pending.delete(name)
      return undefined
    },
  })
  crds.onChange((crd) => crd && converterOf(converters, crd) && queue.add(crd.metadata.name))
}

async function reconcile(
  { client, log }: Manager,
  crd: Crd,
  options: RegistrarOptions,
  signal: AbortSignal,
): Promise<void> {
  const { name } = crd.metadata
  const [api, current, wanted] = [crdsOf(client, { signal }), registeredIn(crd), options.clientConfig()]
  const obstacle = obstacleIn(crd, options)
  if (obstacle) {
    log.error({ crd: name, error: obstacle }, 'not registering the conversion webhook')
  } else if (crd.spec.versions.length === 1) {
    if (!current || !isOurs(current)) return
    await unregister(api, crd)
    log.info({ crd: name }, 'removed the conversion webhook, since one version is left')
  } else if (!equal(current, wanted)) {
    await register(api, crd, wanted)
    log.info({ crd: name }, 'registered the conversion webhook')
  }
}

function obstacleIn(crd: Crd, { converters, takeOver }: RegistrarOptions): string | undefined {
  const { name } = crd.metadata
  if (crd.spec.versions.length === 1) return undefined
  const known = converterOf(converters, crd)?.versions ?? []
  const unknown = crd.spec.versions.map((version) => version.name).filter((version) => !known.includes(version))
  if (unknown.length > 0)
    return `${name} has ${unknown.join(' and ')}, which the pack cannot convert. Add a hop for it.`
  const current = registeredIn(crd)
  if (!current || isOurs(current) || takeOver) return undefined
  return `${name} already has a conversion webhook, at ${describeClientConfig(current)}. Pass --take-over to replace it.`
}
