import type { Advice } from '../../core/findings/command.js'
import type { ObjectRef } from '../../core/object/types.js'
import type { RenameStatus } from './renames.js'

export interface CrdStatus {
  name: string
  needsAttention: boolean
  /** An unfinished `upgrade --pause-api` or `rescue --pack` has left the kind unserved. */
  paused: boolean
  storageVersion: string
  storedVersions: string[]
  /** Null if no version could be listed. */
  objects: number | null
  versions: VersionStatus[]
  /** Field managers whose entries name an old version. */
  oldWriters: { manager: string; version: string; objects: number; lastWrite: string | null }[]
  /** Objects of any kind whose `ownerReferences` name a version that this CRD does not serve. */
  staleReferences: (ObjectRef & { resource: string; apiVersion: string })[]
  /** What else names such a version, by cause. docs/reference/findings.md lists the codes. */
  references: { code: string; message: string; objects: (ObjectRef & { kind?: string })[] }[]
  /** The conditions that need attention: `NamesAccepted`, `Established` or `Terminating`. */
  conditions: { type: string; message: string }[]
  /** Stored values that have another type than the schema declares. */
  wrongTypes: { path: string; objects: ObjectRef[] }[]
  /** The other errors that the next write would meet: a value that it removes, or a refusal. */
  nextWrite: { code: string; path: string; message: string; objects: ObjectRef[] }[]
  /** Objects whose deletion waits for the garbage collector, although no dependent holds it up. */
  hangingDeletions: ObjectRef[]
  /** Objects that have no copy in the kind which succeeds theirs. */
  renames: RenameStatus[]
  /** What to do, in order: commands, or sentences where no command will do. */
  next: string[]
}

export interface VersionStatus {
  name: string
  served: boolean
  /** Null if it is not served, or if we may not list it. */
  readable: boolean | null
  error: string | null
}

/** The same while it is being put together, with its commands still as data. */
export type Survey = Omit<CrdStatus, 'next' | 'needsAttention'> & { next: Advice[] }
