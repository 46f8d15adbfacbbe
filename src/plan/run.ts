import type { Backup } from '../backup/backup.js'
import type { Client } from '../kube/client.js'
import type { Baseline } from '../migration/baseline.js'
import type { MigrationResult } from '../migration/events.js'
import { CrdshiftError } from '../object/errors.js'
import type { PackSet } from '../pack/pack-set.js'
import { emptyRecord, type Job, type RunRecord } from '../record/record.js'
import type { Consent } from '../report/consent.js'
import type { Finding } from '../report/finding.js'
import type { CrdWriter } from './crd-writer.js'
import type { PlanOptions } from './types.js'

/** What the steps of one plan share. */
export interface Run {
  job: Job
  client: Client
  writer: CrdWriter
  packs: PackSet
  backup: Backup
  baseline: Baseline
  consent: Consent
  /** Asks about losses that no plan could show. */
  confirmLoss: PlanOptions['confirmLoss']
  signal: AbortSignal | undefined
  /** By CRD: what its annotation says, or will with our next write. */
  records: Map<string, RunRecord>
  /** By CRD: the last migration that did any work or left any, with what the audit found. */
  migrations: Map<string, MigrationResult>
  /** What is left for a person. */
  todo: Set<string>
  /** What the latest search for `ownerReferences` could not repair. */
  unrepaired: Finding[]
  /** The uids of the objects that were in a removed version when they were backed up. */
  stranded: Set<string>
  /** Each ends a watch that follows objects until the switch. */
  watches: (() => Promise<void>)[]
}

/** A plan cannot go on. What it has done so far is safe to leave. */
export class Stopped extends CrdshiftError {
  /** What the user should do about it. */
  readonly next: string[]

  constructor(message: string, next: string[] = []) {
    super(message)
    this.next = next
  }
}

export function recordFor({ records }: Run, name: string): RunRecord {
  const record = records.get(name) ?? emptyRecord()
  records.set(name, record)
  return record
}
