import type { Client } from '../kube/client.js'
import { isServedBy } from '../object/crd.js'
import type { RevisionFamily } from '../pack/revision-family.js'
import { findStaleReferences } from '../references/owners.js'
import { finding } from '../report/finding.js'
import { listRevisions } from '../revisions/survey.js'
import type { CheckedCrd } from './check.js'
import { stopsServing } from './conversion-route.js'

/** Finds `ownerReferences`, anywhere in the cluster, that name a version which is going. */
export async function checkOwners(client: Client, crds: CheckedCrd[], signal: AbortSignal | undefined): Promise<void> {
  const affected = crds.filter(({ route }) => route && stopsServing(route))
  if (affected.length === 0) return
  const { byCrd, unlisted } = await findStaleReferences(
    client,
    affected.map(({ target }) => target),
    signal,
  )
  for (const { name, findings } of affected) {
    for (const { resource, apiVersion, ...ref } of byCrd.get(name) ?? [])
      findings.add(finding('owner-references', { apiVersion }, { kind: resource, ...ref }))
    if (unlisted.length > 0) findings.add(finding('unchecked-owners', { resources: unlisted }))
  }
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
