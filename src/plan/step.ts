import type { CrdManifest, CrdSpec } from '../object/crd.js'
import type { Stage } from '../upgrade/bridge.js'

/** One thing to do. Each can be done again, so a plan made after a crash needs no record of the plan before it. */
export type Step = { summary: string; crds: string[] } & Action

export type Action =
  | { action: 'back-up' | 'back-up-crd' }
  | { action: 'create'; manifest: CrdManifest }
  /** Writes a spec, and sets annotations and labels. */
  | { action: 'write'; spec: Stage; annotations?: Record<string, string>; labels?: Record<string, string> }
  /** If no webhook converts to `version` in time, the CRD goes back to `otherwise`. */
  | { action: 'await-webhook'; version: string; otherwise: CrdSpec }
  | { action: 'migrate'; settleMs: number | undefined; isSecondLook?: boolean }
  | { action: 'repair-owners'; targets: CrdManifest[] }
  /** Puts back the versions that objects turn out to be stored in. */
  | { action: 're-add'; version: string | undefined; withPack: boolean }
  | { action: 'convert' }
  | { action: 'take-out' }
  /** Removes our annotation and our claim on the CRD's fields. */
  | { action: 'release' }

/** A step as people and programs see it. */
export function describeStep({ action, summary, crds }: Step): Pick<Step, 'action' | 'summary' | 'crds'> {
  return { action, summary, crds }
}
