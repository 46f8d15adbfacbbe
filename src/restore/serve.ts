import type { Client } from '../kube/client.js'
import { crdsOf } from '../kube/resource.js'
import { retryingConflicts } from '../kube/retry.js'
import { isServeRunning } from '../migration/probe.js'
import { handBack, isOurs, registeredIn } from '../webhook/conversion/registration.js'
import type { UpgradedCrd } from './upgraded.js'

/**
 * An upgrade leaves `serve`'s webhook in a CRD that has several versions. This gives each such CRD its old conversion, unless
 * `serve` would only register again. Returns what is left for a person.
 */
export async function endServe(
  client: Client,
  crds: readonly UpgradedCrd[],
  { signal, dryRun }: { signal: AbortSignal | undefined; dryRun: boolean },
): Promise<string[]> {
  const [api, todo]: [ReturnType<typeof crdsOf>, string[]] = [crdsOf(client, { signal }), []]
  for (const { name, old } of crds) {
    await retryingConflicts(async () => {
      const live = await api.get({ name })
      if (!isOurs(registeredIn(live) ?? {})) return
      if (isOurs(registeredIn(old) ?? {}))
        todo.push(
          `${name} names the webhook of "crdshift serve", as its backup does. If the project has a webhook of its own, stop serve and apply the project's CRD.`,
        )
      else if (dryRun || (await isServeRunning(client, live, signal)))
        todo.push(`"crdshift serve" still converts ${name}. To end that, stop it and run it again with --hand-back.`)
      else await handBack(api, live, old.spec.conversion)
    })
  }
  return todo
}
