import { unavailability } from './claims.js'
import type { Plan } from './plan.js'
import { isReady, type Condition, type Workspace } from './types.js'

export const DELETING = condition('WorkspaceDeleting', 'True', 'workspaceDeleted', 'workspace is being deleted')

/** KAITO's conditions for a plan that has been acted on, named after the active kind. */
export function conditionsFor(kind: string, { workerNodes, awaited }: Plan, count: number): Condition[] {
  if (workerNodes.length === count) {
    const installed = `${noun(kind)}${kind === 'Machine' ? 's' : ''} plugins have been installed successfully`
    return [
      condition(`${kind}Ready`, 'True', 'installNodePluginsSuccess', installed),
      condition('ResourceReady', 'True', 'workspaceResourceStatusSuccess', 'workspace resource is ready'),
    ]
  }
  const unavailable = awaited.map(unavailability).find(Boolean)
  if (unavailable) return creationFailed(kind, unavailable)
  const lost = awaited.find((claim) => isReady(claim) && !claim.metadata.deletionTimestamp)
  if (lost) {
    const message = `the node of ${noun(lost.kind)} ${lost.metadata.name} is gone, not ready, cordoned or not selected`
    return failed(kind, `check${kind}StatusFailed`, message)
  }
  const creating = `creating ${count - workerNodes.length} ${noun(kind)}s`
  return [
    condition(`${kind}Ready`, 'Unknown', `Create${kind}Pending`, creating),
    condition('ResourceReady', 'False', 'workspaceResourceStatusPending', creating),
  ]
}

export function creationFailed(kind: string, message: string): Condition[] {
  return failed(kind, `${noun(kind)}FailedCreation`, message)
}

/** The Workspace's conditions with these set. Those of other controllers stay, and that of the other kind goes. */
export function withConditions({ metadata, status }: Workspace, updates: readonly Condition[]): Condition[] {
  const existing = status?.conditions ?? []
  const isOfKind = ({ type }: Condition): boolean => type === 'MachineReady' || type === 'NodeClaimReady'
  const merged = new Map(existing.map((each) => [each.type, each]))
  for (const update of updates) {
    const previous = merged.get(update.type)
    const since = previous?.status === update.status ? previous.lastTransitionTime : undefined
    const lastTransitionTime = since ?? new Date().toISOString().replace(/\.\d+/, '')
    merged.set(update.type, { ...update, observedGeneration: metadata.generation, lastTransitionTime })
  }
  const active = updates.find(isOfKind)
  return [...merged.values()].filter((each) => !active || !isOfKind(each) || each.type === active.type)
}

function failed(kind: string, reason: string, message: string): Condition[] {
  return [
    condition(`${kind}Ready`, 'False', reason, message),
    condition('ResourceReady', 'False', 'workspaceResourceStatusFailed', message),
  ]
}

function condition(type: string, status: string, reason: string, message: string): Condition {
  return { type, status, reason, message }
}

function noun(kind: string): string {
  return kind.charAt(0).toLowerCase() + kind.slice(1)
}
