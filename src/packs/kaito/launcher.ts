import { CrdshiftError, hasStatus, type SuccessionStore } from '../../index.js'
import { claimFor, freeName, type ClaimRef, type Cloud } from './claims.js'
import type { WorkspaceRecord } from './record.js'
import type { Claim, Demand, Workspace } from './types.js'

/** The new claims bring another pass, so a large Workspace takes turns with the others. */
const MOST_IN_A_PASS = 10
const FIRST_PAUSE_MS = 30_000
const LONGEST_PAUSE_MS = 600_000

export interface Order {
  demand: Demand
  /** The Workspace's claims, fresh from the server. */
  claims: readonly Claim[]
  shortfall: number
  kind: string
  apiVersion: string | undefined
}

/**
 * Creates claims, each at most once. Within a kind the name sees to that. Across kinds it cannot, so a create is noted
 * on the Workspace before it is sent, and one whose fate is unknown is sent again as it was, whatever the gate says now.
 */
export class Launcher {
  readonly #store: SuccessionStore<Claim>
  readonly #cloud: Cloud | undefined
  /** By Workspace uid and claim name: creates that have not led to a node. */
  readonly #fruitless = new Map<string, Map<string, { attempts: number; notBefore: number }>>()

  constructor(store: SuccessionStore<Claim>, cloud: Cloud | undefined) {
    this.#store = store
    this.#cloud = cloud
  }

  async launch(record: WorkspaceRecord, order: Order, signal: AbortSignal): Promise<void> {
    const { workspace, creating } = record
    const { demand, claims, kind, apiVersion } = order
    const own = new Set(this.#store.cached(workspace))
    const others = this.#store.cached().filter((claim) => !own.has(claim))
    const taken = new Set([...claims, ...others].map(({ metadata }) => metadata.name))
    const context = { link: this.#store.labelsFor(workspace), cloud: this.#cloud }

    const next = (): ClaimRef => {
      if (creating && !taken.has(creating.name)) return creating
      if (!apiVersion)
        throw new CrdshiftError(`the cluster serves no ${kind}. Install its CRD, or change the feature gate Karpenter.`)
      return { apiVersion, kind, name: freeName(workspace, taken) }
    }
    for (let made = 0; made < Math.min(order.shortfall, MOST_IN_A_PASS); made++) {
      const ref = next()
      const claim = claimFor(ref, workspace, demand, context)
      this.#refuseIfTooSoon(workspace, ref)
      // This also fails if the Workspace has changed, or is being deleted, since the order was worked out.
      await record.setCreating(ref)
      try {
        await this.#store.create(workspace, claim, signal)
      } catch (error) {
        if (hasStatus(error, 400, 403, 404, 409, 422)) await record.setCreating(undefined)
        // Not the server's own error, or its 409 would pass for a conflict over the Workspace.
        throw hasStatus(error, 409) ? new CrdshiftError(error.message, { cause: error }) : error
      }
      this.#noteAttempt(workspace, ref)
      taken.add(ref.name)
    }
    await record.setCreating(undefined)
  }

  /** These claims got a node or are not wanted, so nothing need hold back their successors. Default: all. */
  forget({ metadata }: Workspace, claims?: readonly Claim[]): void {
    if (!claims) this.#fruitless.delete(metadata.uid)
    for (const claim of claims ?? []) this.#fruitless.get(metadata.uid)?.delete(claim.metadata.name)
  }

  /** Karpenter deletes a claim that it has no capacity for. To replace it at once would be a loop against the cloud's API. */
  #refuseIfTooSoon({ metadata }: Workspace, { kind, name }: ClaimRef): void {
    if (performance.now() < (this.#fruitless.get(metadata.uid)?.get(name)?.notBefore ?? 0))
      throw new CrdshiftError(
        `${kind} ${name} was removed before it had a node, as when its instance type is unavailable. It is made again after a pause.`,
      )
  }

  #noteAttempt({ metadata }: Workspace, { name }: ClaimRef): void {
    const byName = this.#fruitless.get(metadata.uid) ?? new Map<string, { attempts: number; notBefore: number }>()
    const attempts = byName.get(name)?.attempts ?? 0
    const notBefore = performance.now() + Math.min(FIRST_PAUSE_MS * 2 ** attempts, LONGEST_PAUSE_MS)
    this.#fruitless.set(metadata.uid, byName.set(name, { attempts: attempts + 1, notBefore }))
  }
}
