import type { Informer, SuccessionStore } from '../../index.js'
import { CLAIMS } from './claims.js'
import { keyOf, type Claim, type Node, type Workspace } from './types.js'

/** Keeps a node to one Workspace. */
export class Tenancy {
  readonly #workspaces: Informer<Workspace>
  readonly #store: SuccessionStore<Claim>
  /** By Workspace uid. Two passes run side by side, and neither would see the other's choice in a status in time. */
  readonly #chosen = new Map<string, readonly string[]>()

  constructor(workspaces: Informer<Workspace>, store: SuccessionStore<Claim>) {
    this.#workspaces = workspaces
    this.#store = store
  }

  /** The nodes that were not made for another Workspace, and that no other uses. */
  openTo(workspace: Workspace, claims: readonly Claim[], nodes: readonly Node[]): Node[] {
    const others = this.#workspaces.list().filter(({ metadata }) => metadata.uid !== workspace.metadata.uid)
    const otherLinks = new Set(others.map((other) => linkIn(this.#store.labelsFor(other))))
    const current = new Set(workspace.status?.workerNodes)
    const held = new Set<string | undefined>()
    for (const { metadata, status } of this.#store.cached())
      if (metadata.deletionTimestamp || otherLinks.has(linkIn(metadata.labels))) held.add(status?.nodeName)
    for (const other of others) {
      // KAITO lets Workspaces share a node. Of two that do, the elder keeps it.
      for (const name of this.#chosen.get(other.metadata.uid) ?? other.status?.workerNodes ?? [])
        if (!current.has(name) || seniority(other) < seniority(workspace)) held.add(name)
    }
    const own = new Set(claims.map(({ status }) => status?.nodeName))
    // A node has its claim's labels from the start, before the claim names it.
    return nodes.filter(
      ({ metadata: { name, labels } }) => own.has(name) || !(held.has(name) || otherLinks.has(linkIn(labels))),
    )
  }

  hold({ metadata }: Workspace, nodes: readonly string[]): void {
    this.#chosen.set(metadata.uid, nodes)
  }

  release({ metadata }: Workspace): void {
    this.#chosen.delete(metadata.uid)
  }
}

function linkIn(labels: Record<string, string> = {}): string {
  return `${labels[CLAIMS.ownerLabels.namespace]}/${labels[CLAIMS.ownerLabels.name]}`
}

function seniority(workspace: Workspace): string {
  return `${workspace.metadata.creationTimestamp} ${keyOf(workspace)}`
}
