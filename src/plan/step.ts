import type { Crd, CrdManifest, CrdSpec } from '../object/crd.js'
import type { CrdChange } from './crd-writer.js'
import type { PlanStep } from './types.js'

/** Steps, and the CRDs as they were when the steps were chosen. */
export interface Plan {
  crds: Crd[]
  steps: Step[]
}

/** One thing to do. Each can be done again, so a plan made after a crash needs no record of the plan before it. */
export type Step = { summary: string; crds: string[] } & Action

export type Action =
  | { action: 'back-up' | 'back-up-crd' }
  | { action: 'create'; manifest: CrdManifest }
  /** Writes a spec, and sets annotations and labels. */
  | ({ action: 'write' } & CrdChange)
  /** If no webhook converts to `version` in time, the CRD goes back to `otherwise`. */
  | { action: 'await-webhook'; version: string; otherwise: CrdSpec }
  | { action: 'migrate'; settleMs: number | undefined; unservedAreGuarded?: boolean }
  | { action: 'repair-owners'; targets: CrdManifest[] }
  /** Puts back the versions that objects turn out to be stored in. */
  | { action: 're-add'; version: string | undefined; withPack: boolean }
  | { action: 'convert' }
  | { action: 'take-out' }
  /** Removes our annotation and our claim on the CRD's fields. */
  | { action: 'release' }

export function describeStep({ action, summary, crds }: Step): PlanStep {
  return { action, summary, crds }
}
