import { isServeRunning } from '../../cluster/rewriting/probe.js'
import { storageVersion, usesWebhook, type CrdManifest } from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import { emptyRecord } from '../../core/record/record.js'
import type { Client } from '../../kube/client.js'
import { handBack, isOurs, registeredIn } from '../../kube/conversion-webhook.js'
import { crdsOf } from '../../kube/resource.js'
import { retryingConflicts } from '../../kube/retry.js'
import { describeClientConfig } from '../../kube/webhook-endpoint.js'
import { CrdHolder } from '../../run/holder.js'
import type { SavedCrd } from './saved-crds.js'
import type { UpgradedCrd } from './upgraded.js'

/**
 * Whether a CRD gets its old webhook only at the very end. That webhook is part of the old controller, which cannot start
 * before its objects are back, and while it is down no object can be written.
 */
export function awaitsWebhook({ old, live, isReplaced, pauses }: SavedCrd & { pauses?: boolean }): boolean {
  const needsNoConversion = !live || (isReplaced && storageVersion(live).name === storageVersion(old).name)
  const isBack = live && usesWebhook(live) && equal(live.spec.versions, old.spec.versions)
  return (pauses === true || needsNoConversion) && usesWebhook(old) && !isBack
}

/** Whether a deleted CRD would come back with several versions and nothing to convert between them. */
export function awaitsServe({ old, live, hadServe }: SavedCrd): boolean {
  return !live && hadServe && !usesWebhook(old) && old.spec.versions.length > 1
}

/** The CRD under which the objects go back. With one version, it needs no webhook. */
export function targetOf(crd: SavedCrd): CrdManifest {
  if (!awaitsWebhook(crd) && !awaitsServe(crd)) return crd.old
  const versions = [{ ...storageVersion(crd.old), served: true }]
  return { ...crd.old, spec: { ...crd.old.spec, versions, conversion: { strategy: 'None' } } }
}

/** Writes the whole of an old CRD, with its webhook. Returns what is left for a person. */
export async function nameWebhook(
  client: Client,
  { name, old }: SavedCrd,
  { restores, signal }: { restores: string; signal: AbortSignal | undefined },
): Promise<string> {
  // After a kill, the next run must not wait for that webhook either.
  const unlistable = old.spec.versions.map((version) => version.name)
  const record = { ...emptyRecord(), restores, unlistable, to: storageVersion(old).name }
  const writer = new CrdHolder(client, [await crdsOf(client, { signal }).get({ name })], { signal })
  await writer.write(name, { spec: old.spec, record })
  await writer.release(name)
  return `Start the conversion webhook of ${name}, at ${describeClientConfig(registeredIn(old) ?? {})}. It was not tried.`
}

/**
 * An upgrade leaves `serve`'s webhook in a CRD that has several versions. This gives each such CRD its old conversion, unless
 * `serve` would only register again. Returns what is left for a person.
 */
export async function endServe(
  client: Client,
  crds: readonly UpgradedCrd[],
  { signal, dryRun }: { signal: AbortSignal | undefined; dryRun: boolean },
): Promise<string[]> {
  const api = crdsOf(client, { signal })
  const todo: string[] = []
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
