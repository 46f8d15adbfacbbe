import type { Backup } from '../backup/backup.js'
import type { Client } from '../kube/client.js'
import type { MigrationResult } from '../migration/events.js'
import type { MigrateOptions } from '../migration/options.js'
import { CrdWriter } from './crd-writer.js'

export interface ExecuteOptions extends Pick<MigrateOptions, 'packs' | 'builtInPacks' | 'signal'> {
  backup: Backup
  allowLoss: boolean
}

/** What the steps of one plan share. */
export interface Run extends ExecuteOptions {
  client: Client
  writer: CrdWriter
  outcome: Outcome
  /** The uids of the objects that were in a removed version when they were backed up. */
  stranded: Set<string>
}

export interface Outcome {
  /** Why the plan did not reach its end. */
  stopped: { step: string; message: string } | null
  /** The last migration of each CRD that did any work or left any. */
  migrations: MigrationResult[]
  /** What is left for a person. */
  todo: string[]
}
