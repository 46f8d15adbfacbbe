import type { Informer, SuccessionStore } from '../../index.js'
import { CLAIMS } from './claims.js'
import { keyOf, type Claim, type Node, type Workspace } from './types.js'

/** Ensures that each node is used by only one Workspace. */
export class NodeOwnership {
  readonly #workspaces: Informer<Workspace>
  readonly #store: SuccessionStore<Claim>
  /** Chosen nodes, by Workspace uid. Concurrent reconciles would not see each other's status updates in time. */
  readonly #chosen = new Map<string, readonly string[]>()

  constructor(workspaces: Informer<Workspace>, store: SuccessionStore<Claim>) {
    this.#workspaces = workspaces
    this.#store = store
  }

  /** The nodes that were not made for another Workspace, and that no other uses. */
  availableTo(workspace: Workspace, claims: readonly Claim[], nodes: readonly Node[]): Node[] {
    const others = this.#workspaces.list().filter(({ metadata }) => metadata.uid !== workspace.metadata.uid)
    const otherOwners = new Set(others.map((other) => ownerIn(this.#store.labelsFor(other))))
    const current = new Set(workspace.status?.workerNodes)
    const held = new Set<string | undefined>()
    for (const { metadata, status } of this.#store.cached())
      if (metadata.deletionTimestamp || otherOwners.has(ownerIn(metadata.labels))) held.add(status?.nodeName)
    for (const other of others) {
      // KAITO lets Workspaces share a node. If two already do, the older one keeps it.
      for (const name of this.#chosen.get(other.metadata.uid) ?? other.status?.workerNodes ?? [])
        if (!current.has(name) || ageKey(other) < ageKey(workspace)) held.add(name)
    }
    const own = new Set(claims.map(({ status }) => status?.nodeName))
    // A node has its claim's labels from the start, before the claim names it.
    return nodes.filter(
      ({ metadata: { name, labels } }) => own.has(name) || !(held.has(name) || otherOwners.has(ownerIn(labels))),
    )
  }

  hold({ metadata }: Workspace, nodes: readonly string[]): void {
    this.#chosen.set(metadata.uid, nodes)
  }

  release({ metadata }: Workspace): void {
    this.#chosen.delete(metadata.uid)
  }
}

function ownerIn(labels: Record<string, string> = {}): string {
  return `${labels[CLAIMS.ownerLabels.namespace]}/${labels[CLAIMS.ownerLabels.name]}`
}

function ageKey(workspace: Workspace): string {
  return `${workspace.metadata.creationTimestamp} ${keyOf(workspace)}`
}
