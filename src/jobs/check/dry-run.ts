import { finding } from '../../core/findings/finding.js'
import {
  hasVersion,
  KEEP_EVERYTHING,
  matchesManifest,
  notEstablished,
  type Crd,
  type CrdManifest,
  type CrdSpec,
} from '../../core/object/crd.js'
import { equal, type Json } from '../../core/object/json.js'
import { workInProgress } from '../../core/record/record.js'
import type { Client, RequestOptions } from '../../kube/client.js'
import { describeRefusal, hasStatus, isDenial, lacksPermission } from '../../kube/errors.js'
import { CrdHolder } from '../../run/holder.js'
import { needsMigration, type Route } from '../../run/route.js'
import type { CheckedCrd } from './checked.js'

/**
 * Has the API server try what `upgrade` would write, and adds a blocking finding if it refuses. Returns whether the CRD
 * already equals its target.
 */
export async function tryUpgrade(
  client: Client,
  { name, target, route, converter, findings }: CheckedCrd,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  // `upgrade` will write nothing to such a CRD.
  if (route && findings.list().length === 0 && isInstalled(route)) return true
  const onWarning = (text: string): void => findings.add(finding('server-warning', { text }))
  const writer = (options: RequestOptions = {}): CrdHolder =>
    new CrdHolder(client, route ? [route.live] : [], { ...options, signal })
  try {
    if (!route || !converter)
      return await writer({ onWarning })
        .create(forCreation(target), undefined, true)
        .then(() => false)
    const { labels, annotations } = target.metadata
    const prepared = converter.specs.prepare?.(route.live, '')
    // By then an earlier write may have named the target's webhook.
    const final = { ...converter.final.spec, conversion: converter.final.spec.conversion ?? prepared?.conversion }
    const written = await writer({ onWarning }).write(
      name,
      { labels, annotations, spec: withStoredVersions(route, final) },
      true,
    )
    for (const spec of [prepared, needsMigration(route) ? converter.specs.switch?.(route.live, '') : undefined])
      if (spec) await writer().write(name, { labels, annotations, spec }, true)
    const content = ({ spec, metadata: { labels = {}, annotations = {} } }: Crd): Json => [spec, labels, annotations]
    return equal(content(written), content(route.live)) && !notEstablished(route.live)
  } catch (error) {
    // `upgrade` names a missing permission later, with all the others.
    if (lacksPermission(error)) return false
    if (!hasStatus(error, 400, 403, 413, 422)) throw error
    findings.add(finding('refused/crd', { reason: describeRefusal(error), isDenied: isDenial(error) }))
    return false
  }
}

/** Whether it is plain without a dry run that the live CRD is the target, and has no work left. */
export function isInstalled(route: Route): boolean {
  const { live, target } = route
  return matchesManifest(live, target) && !notEstablished(live) && !needsMigration(route) && !workInProgress(live)
}

/** A manifest that was exported from a cluster has metadata that a create refuses. */
function forCreation({ apiVersion, kind, metadata: { name, labels, annotations }, spec }: CrdManifest): CrdManifest {
  return { apiVersion, kind, metadata: { name, labels, annotations }, spec }
}

/** The target, with what the API server would not yet let it drop. */
function withStoredVersions(route: Route, spec: CrdSpec): CrdSpec {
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
