import { isDeepStrictEqual } from 'node:util'
import type { Resource } from '../../index.js'
import type { ClaimRef } from './claims.js'
import { withConditions } from './conditions.js'
import type { Condition, Workspace } from './types.js'

/** The same finalizer as KAITO's, so that either controller can finish a deletion. */
const FINALIZER = 'workspace.finalizer.kaito.sh'
const CREATING = 'crdshift.dev/creating'

/** A Workspace during one reconcile. Each write carries the last resourceVersion, and gets 409 if it is stale. */
export class WorkspaceRecord {
  #workspace: Workspace
  readonly #api: Resource<Workspace>
  readonly #signal: AbortSignal

  constructor(workspace: Workspace, api: Resource<Workspace>, signal: AbortSignal) {
    this.#workspace = workspace
    this.#api = api
    this.#signal = signal
  }

  get workspace(): Workspace {
    return this.#workspace
  }

  get hasFinalizer(): boolean {
    return this.#workspace.metadata.finalizers?.includes(FINALIZER) ?? false
  }

  async setFinalizer(present: boolean): Promise<void> {
    if (present === this.hasFinalizer) return
    const others = this.#workspace.metadata.finalizers?.filter((each) => each !== FINALIZER) ?? []
    await this.#patch({ finalizers: present ? [...others, FINALIZER] : others })
  }

  /** The claim whose create may still be in flight. It is recorded because a list would not show it yet. */
  get creating(): ClaimRef | undefined {
    const text = this.#workspace.metadata.annotations?.[CREATING] ?? ''
    const [, apiVersion, kind, name] = /^(karpenter\.sh\/\w+) (Machine|NodeClaim) (ws[0-9a-f]{9})$/.exec(text) ?? []
    return apiVersion && kind && name ? { apiVersion, kind, name } : undefined
  }

  async setCreating(claim: ClaimRef | undefined): Promise<void> {
    if (!claim && !this.creating) return
    await this.#patch({ annotations: { [CREATING]: claim ? `${claim.apiVersion} ${claim.kind} ${claim.name}` : null } })
  }

  async setStatus(updates: readonly Condition[], workerNodes?: string[]): Promise<void> {
    const { conditions = [], workerNodes: current = [] } = this.#workspace.status ?? {}
    const status = { conditions: withConditions(this.#workspace, updates), workerNodes: workerNodes ?? current }
    if (!isDeepStrictEqual(status, { conditions, workerNodes: current })) await this.#patch({}, status)
  }

  async #patch(changes: object, status?: object): Promise<void> {
    const { metadata } = this.#workspace
    const patch = { metadata: { ...changes, resourceVersion: metadata.resourceVersion }, ...(status && { status }) }
    this.#workspace = await this.#api.patch(metadata, patch, { signal: this.#signal, subresource: status && 'status' })
  }
}
