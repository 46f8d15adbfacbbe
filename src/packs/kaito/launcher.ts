import { CrdshiftError, hasStatus, type SuccessionStore } from '../../index.js'
import { claimFor, freeName, type ClaimRef, type Cloud } from './claims.js'
import type { WorkspaceRecord } from './record.js'
import type { Claim, ResourceSpec, Workspace } from './types.js'

/** New claims trigger another reconcile, so a large Workspace does not starve the others. */
const MAX_CREATES_PER_RECONCILE = 10
const FIRST_PAUSE_MS = 30_000
const LONGEST_PAUSE_MS = 600_000

export interface LaunchRequest {
  resource: ResourceSpec
  /** The Workspace's claims, fresh from the server. */
  claims: readonly Claim[]
  shortfall: number
  kind: string
  apiVersion: string | undefined
}

/**
 * Creates each claim at most once. Within a kind, the fixed name ensures that. Across kinds, each create is
 * first recorded on the Workspace, and one with an unknown outcome is retried unchanged, even if the gate changed.
 */
export class Launcher {
  readonly #store: SuccessionStore<Claim>
  readonly #cloud: Cloud | undefined
  /** By Workspace uid and claim name: creates that have not led to a node. */
  readonly #backoffs = new Map<string, Map<string, { attempts: number; notBefore: number }>>()

  constructor(store: SuccessionStore<Claim>, cloud: Cloud | undefined) {
    this.#store = store
    this.#cloud = cloud
  }

  async launch(record: WorkspaceRecord, request: LaunchRequest, signal: AbortSignal): Promise<void> {
    const { workspace, creating } = record
    const { resource, claims, kind, apiVersion } = request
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
    for (let made = 0; made < Math.min(request.shortfall, MAX_CREATES_PER_RECONCILE); made++) {
      const ref = next()
      const claim = claimFor(ref, workspace, resource, context)
      this.#refuseIfTooSoon(workspace, ref)
      // This gets 409 if the Workspace has changed, or is being deleted, since the plan was made.
      await record.setCreating(ref)
      try {
        await this.#store.create(workspace, claim, signal)
      } catch (error) {
        if (hasStatus(error, 400, 403, 404, 409, 422)) await record.setCreating(undefined)
        // Wrap a 409, or the caller would treat it as a conflict on the Workspace.
        throw hasStatus(error, 409) ? new CrdshiftError(error.message, { cause: error }) : error
      }
      this.#noteAttempt(workspace, ref)
      taken.add(ref.name)
    }
    await record.setCreating(undefined)
  }

  /** Resets the backoff of claims that got a node or are no longer wanted. Default: all of the Workspace's claims. */
  forget({ metadata }: Workspace, claims?: readonly Claim[]): void {
    if (!claims) this.#backoffs.delete(metadata.uid)
    for (const claim of claims ?? []) this.#backoffs.get(metadata.uid)?.delete(claim.metadata.name)
  }

  /** Karpenter deletes a claim that it has no capacity for. Recreating it at once would flood the cloud's API. */
  #refuseIfTooSoon({ metadata }: Workspace, { kind, name }: ClaimRef): void {
    if (performance.now() < (this.#backoffs.get(metadata.uid)?.get(name)?.notBefore ?? 0))
      throw new CrdshiftError(
        `${kind} ${name} was removed before it had a node, as when its instance type is unavailable. It is made again after a pause.`,
      )
  }

  #noteAttempt({ metadata }: Workspace, { name }: ClaimRef): void {
    const byName = this.#backoffs.get(metadata.uid) ?? new Map<string, { attempts: number; notBefore: number }>()
    const attempts = byName.get(name)?.attempts ?? 0
    const notBefore = performance.now() + Math.min(FIRST_PAUSE_MS * 2 ** attempts, LONGEST_PAUSE_MS)
    this.#backoffs.set(metadata.uid, byName.set(name, { attempts: attempts + 1, notBefore }))
  }
}
