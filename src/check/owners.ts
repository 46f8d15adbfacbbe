import type { Client } from '../kube/client.js'
import { resourceName } from '../kube/resource.js'
import { firstOf } from '../object/text.js'
import { findDependents } from '../references/owners.js'
import { Findings } from '../report/findings.js'
import { stopsServing, type ConversionRoute } from './conversion-route.js'

/** Finds `ownerReferences`, anywhere in the cluster, that name a version which is going. */
export async function checkOwners(
  client: Client,
  routes: ConversionRoute[],
  findings: Map<string, Findings>,
  signal: AbortSignal | undefined,
): Promise<void> {
  const affected = routes.filter(stopsServing)
  if (affected.length === 0) return
  const unlisted: string[] = []
  for await (const found of findDependents(
    client,
    affected.map(({ target }) => target),
    signal,
  )) {
    if ('unlisted' in found) {
      unlisted.push(found.unlisted)
      continue
    }
    for (const { crd, reference } of found.stale) {
      const message = `ownerReferences name ${reference.apiVersion}, which the garbage collector could no longer follow`
      const cause = {
        code: 'owner-references',
        severity: 'warning',
        message,
        next: 'Run "crdshift upgrade", which repairs them.',
      } as const
      findings.get(crd)?.add(cause, { ...found.object.metadata, kind: resourceName(found.resource.type) })
    }
  }
  if (unlisted.length === 0) return
  const message = `ownerReferences were not checked in ${firstOf(unlisted, 3)}, which could not be listed`
  for (const { live } of affected)
    findings.get(live.metadata.name)?.add({
      code: 'unchecked-owners',
      severity: 'info',
      message,
      next: 'Grant list on them, if they may have such owners.',
    })
}
