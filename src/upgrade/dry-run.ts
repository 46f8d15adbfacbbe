import type { CheckedCrd } from '../check/check.js'
import { needsMigration, type ConversionRoute } from '../check/conversion-route.js'
import { bridgeSpec, finalSpec, preparedSpec } from '../check/specs.js'
import type { Client } from '../kube/client.js'
import { hasStatus, lacksPermission } from '../kube/errors.js'
import { hasVersion, KEEP_EVERYTHING, type Crd, type CrdSpec } from '../object/crd.js'
import { equal, type Json } from '../object/json.js'
import { CrdWriter } from '../plan/crd-writer.js'
import { finding } from '../report/finding.js'

/**
 * Has the API server try each new CRD and each bridge, and adds a blocking finding for any that it refuses.
 * Returns the CRDs that already equal their target.
 */
export async function tryCrds(
  client: Client,
  checked: CheckedCrd[],
  signal: AbortSignal | undefined,
): Promise<Set<string>> {
  const writer = new CrdWriter(
    client,
    checked.flatMap(({ route }) => route?.live ?? []),
    signal,
  )
  const upToDate = new Set<string>()
  async function tryCrd({ name, target, route }: CheckedCrd): Promise<void> {
    if (!route) return writer.create(target, undefined, true)
    if (route.via === 'target') await writer.write(name, { spec: preparedSpec(route) }, true)
    if (needsMigration(route)) await writer.write(name, { spec: bridgeSpec(route) }, true)
    const written = await writer.write(name, { ...target.metadata, spec: withStoredVersions(route) }, true)
    const content = ({ spec, metadata: { labels = {}, annotations = {} } }: Crd): Json => [spec, labels, annotations]
    if (equal(content(written), content(route.live))) upToDate.add(name)
  }
  for (const crd of checked) {
    await tryCrd(crd).catch((error: unknown) => {
      // A missing permission is named later, with all the others.
      if (lacksPermission(error)) return
      if (!hasStatus(error, 400, 403, 422)) throw error
      crd.findings.add(finding('crd-refused', { reason: error.message }))
    })
  }
  return upToDate
}

/** The target, with what the API server would not yet let it drop. */
function withStoredVersions(route: ConversionRoute): CrdSpec {
  const final = finalSpec(route)
  // By then an earlier write has named the target's webhook.
  const spec = route.via === 'target' ? route.target.spec : final
  const going = route.live.spec.versions.filter(({ name }) => !hasVersion({ spec }, name))
  // Their schemas have been tried with the bridge, and could make this request too large.
  const placeholders = going.map(({ name }) => ({
    name,
    served: false,
    storage: false,
    schema: { openAPIV3Schema: KEEP_EVERYTHING },
  }))
  return { ...spec, versions: [...spec.versions, ...placeholders] }
}
