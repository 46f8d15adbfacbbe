import type { Client } from '../kube/client.js'
import { ApiError, explainForbidden, removedVersionIn } from '../kube/errors.js'
import { typeOf } from '../kube/resource.js'
import { DEFAULT_SETTLE_MS } from '../migration/options.js'
import { findWindow } from '../migration/settle.js'
import { servedVersions, usesWebhook, type Crd } from '../object/crd.js'
import type { WithPackSet } from '../pack/pack-set.js'
import { rescueRecord, workInProgress } from '../record/record.js'
import { removedEntries } from '../write/managed-fields.js'
import { judgeWebhook, type WebhookVerdict } from './dead-webhook.js'
import type { RescueOptions } from './rescue.js'

/** What is wrong with one CRD, as reading its objects shows. `storedVersions` is not asked, since that is what went wrong. */
export interface Diagnosis {
  crd: Crd
  /** The error that listing its objects gives, if any. */
  listError?: string
  /** The version that this error says objects are stored in. */
  removedVersion?: string
  /** How many objects have `managedFields` that name a removed version. */
  staleObjects: number
  webhook?: WebhookVerdict
  /** What is left of the settle window. Our own edits of the CRD switch no storage, so they open no new one. */
  settleMs: number
}

export async function diagnose(client: Client, crd: Crd, options: WithPackSet<RescueOptions>): Promise<Diagnosis> {
  const { crds: names = [], settleMs = DEFAULT_SETTLE_MS, signal } = options
  const found: Diagnosis = { crd, staleObjects: 0, settleMs: 0 }
  const [version] = servedVersions(crd)
  try {
    const resource = version && client.resource(typeOf(crd, version.name), { signal, attempts: 4 })
    for await (const object of resource?.list({ metadataOnly: true }) ?? [])
      if (removedEntries(object, crd).length > 0) found.staleObjects += 1
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 403) explainForbidden(error)
    Object.assign(found, { listError: error.message, removedVersion: removedVersionIn(error) })
  }
  if (usesWebhook(crd) && !found.removedVersion && rescueRecord(crd).added.length === 0)
    found.webhook = await judgeWebhook(client, crd, names.length > 0, signal)
  if (found.removedVersion || found.staleObjects > 0 || found.webhook?.versions || workInProgress(crd) === 'rescue') {
    const window = await findWindow(client, crd, settleMs, signal)
    found.settleMs = Math.max(0, (window?.endsAt ?? 0) - performance.now())
  }
  return found
}
