import { ignoreGone } from '../../kube/errors.js'
import { Resource } from '../../kube/resource.js'
import { CrdshiftError } from '../../object/errors.js'
import type { Manager } from '../../runtime/manager.js'
import {
  isManaged,
  isUpToDate,
  webhooksOf,
  writeConfiguration,
  type Configuration,
  type LiveConfiguration,
} from '../../webhook/admission/configuration.js'
import type { Identity } from '../../webhook/certificates/identity.js'
import type { Endpoint } from '../../webhook/endpoint.js'
import { RestoreLimit } from '../restore-limit.js'

export interface ConfigurationOptions {
  endpoint: Endpoint
  identity: Identity
  namespace: string
  takeOver: boolean
  /** Called once the configuration is registered, and whenever it may have changed since. */
  onChange: () => void
}

/**
 * Keeps one webhook configuration as its rules declare it. Every replica writes it at start-up, and when it is missing
 * or trusts another CA. Only the leader fixes other differences, or two releases would fight during a rolling update.
 */
export async function keepConfigured(
  manager: Manager,
  configuration: Configuration,
  { endpoint, identity, namespace, takeOver, onChange }: ConfigurationOptions,
  startUp: AbortSignal,
): Promise<void> {
  const { kind, type, name, rules } = configuration
  const informer = manager.informer<LiveConfiguration>(type, { fieldSelector: `metadata.name=${name}` })
  await informer.sync(startUp)
  const found = informer.get({ name })
  if (found && !isManaged(found) && !takeOver)
    throw new CrdshiftError(`the ${kind} ${name} was not made by crdshift. Pass --take-over to replace it.`)

  const restores = new RestoreLimit(manager, kind)
  /** The CA that this replica last saw registered. Until there is one, it is starting. */
  let registeredCa: string | undefined
  manager.addReadinessCheck(() =>
    registeredCa === undefined ? `not yet registered in the ${kind} ${name}` : undefined,
  )

  const queue = manager.queue(`${kind}/${name}`, {
    backoff: { firstMs: 250, longestMs: 30_000 },
    async reconcile(_, signal) {
      const api = new Resource<LiveConfiguration>(manager.client, type, { signal })
      // Read from the API server: the informer may not have seen our last write, and we would count a false overwrite.
      const live = await api.get({ name }).catch(ignoreGone)
      const { ca } = identity
      const wanted = rules.flatMap((rule) => webhooksOf(rule, { endpoint, namespace, ca }))
      // Replicas may have different addresses, and briefly different CAs. The leader's values win.
      const isOurTurn = registeredCa === undefined || !live?.webhooks?.length || manager.isLeader
      if (isOurTurn && !(live && isUpToDate(live, wanted))) {
        // A write at start-up or after our own CA rotation is not a restore, so it does not count against the limit.
        if (registeredCa !== ca || restores.allows(`${type.plural}/${name}`)) {
          await writeConfiguration(api, configuration, wanted, live)
          manager.log.info({ kind, configuration: name }, 'registered the admission webhooks')
        }
      }
      registeredCa = ca
      onChange()
    },
  })
  const reconcile = (): void => queue.add(name)
  informer.onChange(reconcile)
  identity.onChange(reconcile)
  manager.onElected(reconcile)
  reconcile()
}
