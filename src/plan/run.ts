import type { Backup } from '../backup/backup.js'
import type { Client } from '../kube/client.js'
import type { MigrationResult } from '../migration/events.js'
import { CrdshiftError } from '../object/errors.js'
import type { PackSet } from '../pack/pack-set.js'
import type { CrdWriter } from './crd-writer.js'

/** What the steps of one plan share. */
export interface Run {
  client: Client
  writer: CrdWriter
  packs: PackSet
  backup: Backup
  allowLoss: boolean
  signal: AbortSignal | undefined
  /** The last migration of each CRD that did any work or left any. */
  migrations: MigrationResult[]
  /** What is left for a person. */
  todo: string[]
  /** The uids of the objects that were in a removed version when they were backed up. */
  stranded: Set<string>
}

/** A plan cannot go on. What it has done so far is safe to leave. */
export class Stopped extends CrdshiftError {}
