import type { Client } from '../kube/client.js'
import { isServedBy, type CrdManifest } from '../object/crd.js'
import type { RevisionFamily } from '../pack/revision-family.js'
import type { Findings } from '../report/findings.js'
import { listRevisions } from '../revisions/survey.js'

/** Finds objects in ControllerRevisions whose version the new CRDs do not serve. No migration reaches those. */
export async function checkRevisions(
  client: Client,
  families: readonly RevisionFamily[],
  crds: readonly { target: CrdManifest; findings: Findings }[],
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const family of families) {
    const byKind = new Map(
      crds.filter(({ target }) => target.spec.group === family.group).map((crd) => [crd.target.spec.names.kind, crd]),
    )
    if (byKind.size === 0) continue
    for (const { object, namespace, name } of (await listRevisions({ client, family, namespace: undefined, signal }))
      .revisions) {
      const crd = object && byKind.get(object.kind)
      if (!crd || isServedBy(crd.target, object.version)) continue
      const message = `ControllerRevisions hold copies in ${object.version}, which the new release may not be able to read`
      crd.findings.add(
        {
          code: 'embedded',
          severity: 'warning',
          message,
          next: 'Run "crdshift revisions upgrade -A" with this pack first.',
        },
        { kind: 'ControllerRevision', namespace, name },
      )
    }
  }
}
