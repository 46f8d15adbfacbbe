import type { Consent } from '../core/findings/consent.js'
import type { Finding, Weighed } from '../core/findings/finding.js'
import type { Gap } from '../core/findings/gaps.js'
import type { CrdManifest } from '../core/object/crd.js'
import type { PackSet } from '../core/pack/pack-set.js'
import type { Job, RunRecord } from '../core/record/record.js'
import type { Client } from '../kube/client.js'
import type { Backup } from './backup/backup.js'
import type { CrdHolder } from './holder.js'
import type { Ledger } from './ledger/ledger.js'
import type { PlanOptions } from './types.js'

/** What the phases of one batch share. */
export interface Run {
  id: string
  client: Client
  packs: PackSet
  /** The target of every CRD of the batch. */
  bundle: CrdManifest[]
  manner: Manner
  holder: CrdHolder
  backup: Backup
  ledger: Ledger
  consent: Consent
  /** Asks about losses that no plan could show. */
  confirmLoss: PlanOptions['confirmLoss']
  /** The losses that a proof finds are the ones that `allowLoss` was given for. */
  allowsProvedLosses: boolean
  /** The CRDs of all batches. */
  kinds: string[]
  settleMs: number
  /** For how long the garbage collector may still ask for a version that is no longer served. */
  collectorLagMs: number
  signal: AbortSignal | undefined
  /** What a CRD's annotation says, or will with our next write. */
  recordOf: (name: string) => RunRecord
  /** No object can be stored in a new version yet, so a failure puts every CRD back. */
  isUndoable: boolean
  leftovers: Leftovers
  /** Each ends a watch. */
  watches: (() => Promise<void>)[]
}

/** What differs between the jobs, apart from their goals. */
export interface Manner {
  job: Job
  /** A reference that could not be repaired means that the job is not done. */
  repairsAll: boolean
  /** A Helm record that has kept its original gets that back. */
  returnsOriginals: boolean
  /** The clients that wrote through an old version are noted on the CRD. */
  notesOldWriters: boolean
  /** The job itself puts lost values back afterwards. */
  mendsLosses: boolean
  /** The findings that say nothing in this job. */
  moot: string[]
}

export interface Leftovers {
  /** What is left for a person. */
  todo: Set<string>
  /** What the latest search for `ownerReferences` could not repair. */
  unrepaired: Finding[]
  /** By CRD: where the latest search for its dependents could not look. */
  unsearched: Map<string, Gap[]>
  /** The other places that could not be looked at. */
  gaps: Gap[]
  /** The copies that the last repair has left. */
  copies: Weighed[]
}
