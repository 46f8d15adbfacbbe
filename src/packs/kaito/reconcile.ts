import { hasStatus, type Informer, type Resource, type SuccessionStore } from '../../index.js'
import { conditionsFor, creationFailed, DELETING } from './conditions.js'
import type { Launcher } from './launcher.js'
import { plan, type Plan } from './plan.js'
import { WorkspaceRecord } from './record.js'
import { selectorFault } from './selector.js'
import type { NodeOwnership } from './node-ownership.js'
import type { Claim, ResourceSpec, Node, Workspace } from './types.js'

export interface Context {
  api: { workspaces: Resource<Workspace>; nodes: Resource<Node> }
  nodes: Informer<Node>
  store: SuccessionStore<Claim>
  ownership: NodeOwnership
  launcher: Launcher
}

type Outcome = void | { againInMs: number }

/** The API server gives up on a request after a minute. */
const LONGEST_REQUEST_MS = 65_000

/** Reconciles one Workspace. It never waits: a change to a claim or a node triggers the next reconcile. */
export async function reconcile(context: Context, key: string, signal: AbortSignal): Promise<Outcome> {
  const [namespace, name = ''] = key.split('/')
  // Read from the API server, since the cache may not yet hold what the last reconcile wrote.
  const workspace = await context.api.workspaces.get({ namespace, name }, { signal }).catch(unlessAbsent)
  if (!workspace) return undefined
  const record = new WorkspaceRecord(workspace, context.api.workspaces, signal)
  try {
    return await (workspace.metadata.deletionTimestamp ? finalize : provision)(context, record, signal)
  } catch (error) {
    if (hasStatus(error, 409)) return { againInMs: 100 }
    throw error
  }
}

async function provision(context: Context, record: WorkspaceRecord, signal: AbortSignal): Promise<Outcome> {
  const { store, nodes, ownership, launcher } = context
  await record.setFinalizer(true)
  const { workspace } = record
  const { resource, status } = workspace
  const active = await store.active(signal)
  const fault = resource && resourceFault(resource)
  if (!resource || fault) return record.setStatus(creationFailed(active.kind, fault ?? 'resource is missing'))

  const planWith = (claims: Claim[]): Plan & { claims: Claim[] } => {
    const open = ownership.availableTo(workspace, claims, nodes.list())
    const made = plan(resource, { claims, nodes: open, current: status?.workerNodes ?? [] })
    ownership.hold(workspace, made.workerNodes)
    return { ...made, claims }
  }
  let next = planWith(store.cached(workspace))
  // The cache may be stale, so list from the API server before creating or deleting a claim.
  if (next.shortfall > 0 || next.surplus.length > 0) next = planWith(await store.list(workspace, signal))
  const { claims, shortfall, surplus, workerNodes } = next

  launcher.forget(workspace, [...surplus, ...claims.filter((claim) => claim.status?.nodeName)])
  for (const claim of surplus) await store.delete(claim, signal)
  try {
    await launcher.launch(record, { resource, claims, shortfall, ...active }, signal)
  } catch (error) {
    if (error instanceof Error && !hasStatus(error, 409))
      await record.setStatus(creationFailed(active.kind, error.message), workerNodes)
    throw error
  }
  if (resource.instanceType.includes('Standard_N')) await labelAsNvidia(context, workerNodes, signal)
  return record.setStatus(conditionsFor(active.kind, next, resource.count), workerNodes)
}

async function finalize({ store }: Context, record: WorkspaceRecord, signal: AbortSignal): Promise<Outcome> {
  if (!record.hasFinalizer) return undefined
  await record.setStatus([DELETING])
  const { workspace, creating } = record
  if (creating && (await store.list(workspace, signal)).some(({ metadata }) => metadata.name === creating.name))
    await record.setCreating(undefined)
  // Keep the finalizer while a create may be in flight, or nothing would delete that claim.
  const settlesInMs = Date.parse(workspace.metadata.deletionTimestamp ?? '') + LONGEST_REQUEST_MS - Date.now()
  const remaining = await store.deleteAll(workspace, signal)
  if (remaining.length > 0) return { againInMs: LONGEST_REQUEST_MS }
  if (record.creating && settlesInMs > 0) return { againInMs: settlesInMs }
  return record.setFinalizer(false)
}

/** KAITO's device plugin runs on the nodes that have this label. */
async function labelAsNvidia({ api, nodes }: Context, names: readonly string[], signal: AbortSignal): Promise<void> {
  const patch = { metadata: { labels: { accelerator: 'nvidia' } } }
  for (const name of names) {
    if (nodes.get({ name })?.metadata.labels?.accelerator !== 'nvidia')
      await api.nodes.patch({ name }, patch, { signal, metadataOnly: true }).catch(unlessAbsent)
  }
}

function resourceFault({ count, labelSelector }: ResourceSpec): string | undefined {
  if (count < 0) return `resource.count is ${count}, and must not be negative`
  const fault = selectorFault(labelSelector)
  return fault && `resource.labelSelector: ${fault}`
}

function unlessAbsent(error: unknown): undefined {
  if (hasStatus(error, 404)) return undefined
  throw error
}
