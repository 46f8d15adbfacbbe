import type { Client } from '../kube/client.js'
import { resourceName } from '../kube/resource.js'
import { isServedBy } from '../object/crd.js'
import type { RevisionFamily } from '../pack/revision-family.js'
import { findDependents } from '../references/owners.js'
import { finding } from '../report/finding.js'
import { listRevisions } from '../revisions/survey.js'
import type { CheckedCrd } from './check.js'
import { stopsServing } from './conversion-route.js'

/** Finds `ownerReferences`, anywhere in the cluster, that name a version which is going. */
export async function checkOwners(client: Client, crds: CheckedCrd[], signal: AbortSignal | undefined): Promise<void> {
  const affected = crds.filter(({ route }) => route && stopsServing(route))
  if (affected.length === 0) return
  const [targets, resources] = [affected.map(({ target }) => target), [] as string[]]
  for await (const found of findDependents(client, targets, signal)) {
    if ('unlisted' in found) {
      resources.push(found.unlisted)
      continue
    }
    const subject = { ...found.object.metadata, kind: resourceName(found.type) }
    for (const { crd, from: apiVersion } of found.stale)
      affected.find(({ name }) => name === crd)?.findings.add(finding('owner-references', { apiVersion }), subject)
  }
  if (resources.length > 0)
    for (const { findings } of affected) findings.add(finding('unchecked-owners', { resources }))
}

/** Finds objects in ControllerRevisions whose version the new CRDs do not serve. No migration reaches those. */
export async function checkRevisions(
  client: Client,
  families: readonly RevisionFamily[],
  crds: CheckedCrd[],
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const family of families) {
    const inGroup = crds.filter(({ target }) => target.spec.group === family.group)
    if (inGroup.length === 0) continue
    const { revisions } = await listRevisions({ client, family, namespace: undefined, signal })
    for (const { object, namespace, name } of revisions) {
      const crd = inGroup.find(({ target }) => target.spec.names.kind === object?.kind)
      if (object && crd && !isServedBy(crd.target, object.version))
        crd.findings.add(
          finding('embedded', { version: object.version }, { kind: 'ControllerRevision', namespace, name }),
        )
    }
  }
}
