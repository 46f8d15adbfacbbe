import type { Call } from '../../core/conversion/webhook/call.js'
import { tripsThrough } from '../../core/conversion/webhook/trip.js'
import { schemaOf, type Crd, type CrdVersion } from '../../core/object/crd.js'
import { stringifyJson } from '../../core/object/json.js'
import type { KubeObject, LiveObject } from '../../core/object/types.js'
import { findLosses } from '../../core/schema/loss.js'
import type { Client } from '../../kube/client.js'
import { isOurs, registeredIn } from '../../kube/conversion-webhook.js'
import { ApiError } from '../../kube/errors.js'
import type { Page } from '../../kube/resource.js'
import { Unreachable } from '../../kube/review-transport.js'
import { callerOf } from '../../kube/webhook-caller.js'
import { mayBeAdmitted, MUTATING } from '../write/admission.js'
import type { Kind } from '../write/kind.js'
import { oldEntries, removedEntries } from '../write/managed-fields.js'

// Under a webhook, the guard asks the server four times about each object. Calling the webhook shows the same for a whole page.

/** Near etcd's limit the server drops `managedFields`, which only a dry run shows. */
const MOST_CHARACTERS = 500_000

/** The project's own webhook, if nothing else has a say in what a write stores. */
export async function soleConverterOf(client: Client, crd: Crd, signal?: AbortSignal): Promise<Call | undefined> {
  const webhook = registeredIn(crd) && crd.spec.conversion?.webhook
  if (!webhook || isOurs(webhook.clientConfig) || (await mayBeAdmitted(client, crd, MUTATING, signal))) return undefined
  return callerOf(client, webhook, signal)
}

/** The same pages, with those objects marked that a rewrite is shown to cost nothing. Any other is guarded by itself. */
export async function* proving(kind: Kind, pages: AsyncIterable<Page<LiveObject>>): AsyncGenerator<Page<LiveObject>> {
  const { crd, call, guarded, main, storage } = kind
  if (!call || main !== storage || guarded.length === 0) return yield* pages
  let cursor: string | undefined
  for await (const page of pages) {
    const pending = page.items.filter(
      (each) => oldEntries(each, crd).length > 0 && removedEntries(each, crd).length === 0,
    )
    const proofs: Map<string, KubeObject>[] = []
    for (const version of pending.length > 0 ? guarded : [])
      proofs.push(await survivors(kind, call, version, { cursor, limit: page.items.length }))
    for (const object of pending) {
      const shown = proofs.flatMap((proof) => proof.get(stateOf(object)) ?? [])
      if (shown.length === guarded.length) kind.proved.set(object, shown)
    }
    cursor = page.cursor
    yield page
  }
}

function stateOf({ metadata }: LiveObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`
}

/** The objects of a page that come back whole from the storage version, as that version shows them, by `stateOf`. */
async function survivors(
  kind: Kind,
  call: Call,
  version: CrdVersion,
  page: { cursor: string | undefined; limit: number },
): Promise<Map<string, KubeObject>> {
  const { crd, storage, bookkeeping } = kind
  try {
    const { items } = await kind.at(version).page({ ...page, attempts: 1 })
    const small = items.filter((each) => stringifyJson(each).length < MOST_CHARACTERS)
    const whole = new Map<string, KubeObject>()
    for (const trip of await tripsThrough(call, crd, small, storage.name)) {
      if ('failure' in trip) continue
      const losses = findLosses(trip.object, trip.returned, schemaOf(crd, version), bookkeeping)
      if (losses.length === 0) whole.set(stateOf(trip.object), trip.shown)
    }
    return whole
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Unreachable)) throw error
    return new Map()
  }
}
