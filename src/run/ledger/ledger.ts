import { dirname } from 'node:path'
import { Tally } from '../../cluster/rewriting/tally.js'
import type { Changed } from '../../cluster/write/guard.js'
import { schemasOf } from '../../core/conversion/converter.js'
import type { Consent } from '../../core/findings/consent.js'
import { KEEP_EVERYTHING, schemaOf, servedVersions, versionOf, type Crd } from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { groupBy } from '../../core/object/groups.js'
import { equal } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'
import { refOf, type KubeObject, type LiveObject, type ObjectRef } from '../../core/object/types.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import { lostValuesOf } from '../../core/record/lost-values.js'
import { isPaused } from '../../core/record/pause.js'
import { prune } from '../../core/schema/prune.js'
import { withLentDefaults } from '../../core/schema/widen.js'
import type { Client } from '../../kube/client.js'
import { serverTime } from '../../kube/discovery.js'
import type { Backup } from '../backup/backup.js'
import { locate, objectFilesIn, openBackup, statesIn, type SavedRun } from '../backup/read.js'
import { relabelled } from '../pack-conversion.js'
import { withoutPause } from '../pause/specs.js'
import type { LedgerBalance } from '../types.js'
import { Baseline, quietUntilOf } from './baseline.js'
import { compareValues, type ValueAudit } from './compare.js'
import { auditValues, recordLosses } from './lost.js'

export interface LedgerContext {
  client: Client
  packs: PackSet
  backup: Backup
  consent: Consent
  signal: AbortSignal | undefined
}

/** How one CRD's objects are to be compared with their backups. */
export interface Comparing extends Pick<ValueAudit, 'converts' | 'convert' | 'onObject'> {
  /** The CRD as it was found, and the storage version that it had then. */
  origin: Origin
  /** A later step puts lost values back, so those that the CRD records are not held against this run. */
  isMending: boolean
}

export type Origin = { crd: Crd; from: string | undefined }

/** Accounts for every object that a run has backed up. */
export class Ledger {
  readonly baseline = new Baseline()
  readonly #context: LedgerContext
  readonly #earlier: Record<string, Promise<SavedRun>> = {}
  readonly #tallies = new Map<string, Tally>()
  /** By CRD, and then by uid. An object is unknown until a comparison has met it. */
  readonly #states = new Map<string, Map<string, { ref: ObjectRef; state: LedgerState }>>()

  constructor(context: LedgerContext) {
    this.#context = context
  }

  tallyOf(name: string): Tally {
    const tally = this.#tallies.get(name) ?? new Tally(true)
    this.#tallies.set(name, tally)
    return tally
  }

  /** Takes in the backup of an earlier run, from its own place or from beside ours. It throws if that cannot be read. */
  async addEarlier(name: string, folder: string, consent: Consent): Promise<void> {
    const place = locate(folder, dirname(this.#context.backup.folder)) ?? folder
    const earlier = await (this.#earlier[place] ??= openBackup(place, consent))
    const saved = earlier.crds.get(name)
    const schemas = new Map(saved ? schemasOf(saved) : [])
    // The audit prefers what comes last.
    const files = ['given-up', 'lost', '', 'later'].flatMap((part) =>
      objectFilesIn(earlier, name).filter((file) => file.part === part),
    )
    for await (const { object, version, quietUntil = '', location } of statesIn(earlier, name, files)) {
      // A rescue read the version that the CRD lacked with no schema.
      if (!schemas.has(version)) schemas.set(version, { ...KEEP_EVERYTHING })
      if (object.metadata.uid)
        this.#add(name, object as LiveObject, { schema: schemas.get(version) ?? {}, quietUntil, location })
    }
  }

  /** Gives the function that backs up objects, each in the version that it was read in. `isLater`: it is not their first state. */
  async saver(crd: Crd, isLater: boolean): Promise<(views: LiveObject[]) => Promise<void>> {
    const { client, backup, signal } = this.#context
    const { name } = crd.metadata
    const readAt = await serverTime(client, signal)
    const schemas = new Map([...schemasOf(withoutPause(crd))].map(([key, schema]) => [key, withLentDefaults(schema)]))
    return async (all) => {
      const fresh = all.filter(
        (view) => !(isPaused(crd) ? this.baseline.holds(name, view) : this.baseline.has(name, view)),
      )
      for (const [version, views] of groupBy(fresh, ({ apiVersion }) => versionOf(apiVersion))) {
        const states = views.map((object) => ({ object, quietUntil: quietUntilOf(object, readAt) }))
        const locations = await backup.save(`${name}.${version}${isLater ? '.later' : ''}`, states)
        const schema = schemas.get(version) ?? KEEP_EVERYTHING
        for (const [index, { object, quietUntil }] of states.entries())
          this.#add(name, object, { schema, quietUntil, location: locations[index] })
      }
    }
  }

  /** Saves an object whose values at these paths are about to go, in the old versions that they belong to. */
  async giveUp({ crd, from }: Origin, { object, after }: Changed, paths: readonly Path[]): Promise<void> {
    const own = versionOf(object.apiVersion)
    const old = own === from ? [] : crd.spec.versions.filter(({ name }) => name !== own)
    let left = paths
    for (const version of old.toSorted((a, b) => Number(b.name === from) - Number(a.name === from))) {
      const view = (each: KubeObject): KubeObject => relabelled(prune(each, schemaOf(crd, version)), version.name)
      const held = view(object)
      const rest = left.filter((path) => !equal(getIn(held, path), getIn(object, path)))
      if (rest.length < left.length) await this.saveChange(crd, 'given-up', { object: held, after: view(after) })
      left = rest
    }
    if (left.length > 0 || paths.length === 0) await this.saveChange(crd, 'given-up', { object, after })
  }

  /** Saves an object with what the run makes of it, and returns where. `restore` undoes just that. */
  async saveChange(crd: Crd, part: 'converted' | 'given-up' | 'lost', change: Changed): Promise<string | undefined> {
    const file = `${crd.metadata.name}.${versionOf(change.object.apiVersion)}.${part}`
    return (await this.#context.backup.save(file, [change]))[0]
  }

  /** Reads the objects afresh, and settles what became of each. `listed` are those that the plan counted. */
  async compare(crd: Crd, comparing: Comparing, listed: ReadonlyMap<string, ObjectRef> = new Map()): Promise<void> {
    const { client, packs, consent, signal } = this.#context
    const { name } = crd.metadata
    const states = this.#statesOf(name)
    const tally = this.tallyOf(name)
    const absent = new Map([...listed, ...[...states].map(([uid, { ref }]) => [uid, ref] as const)])
    const audit: ValueAudit = {
      ...comparing,
      client,
      crd,
      signal,
      tally,
      baseline: this.baseline,
      bookkeeping: packs.bookkeepingOf(crd),
      accepts: (path) => consent.covers(name, path),
      saveGivenUp: (change, paths) => this.giveUp(comparing.origin, change, paths),
      saveLost: (change) => this.saveChange(crd, 'lost', change),
      saveConverted: (change) => this.saveChange(crd, 'converted', change),
      onObject(object, isEdited) {
        const entry = states.get(object.metadata.uid)
        absent.delete(object.metadata.uid)
        if (entry && isEdited !== undefined) entry.state = isEdited ? 'edited' : 'verified'
        comparing.onObject?.(object, isEdited)
      },
    }
    await (comparing.isMending
      ? recordLosses(audit, lostValuesOf(crd), await compareValues(audit))
      : auditValues(audit))
    for (const [uid, ref] of servedVersions(crd).length > 0 ? absent : []) {
      states.set(uid, { ref, state: 'deleted' })
      tally.noteDeleted(uid, ref)
    }
  }

  /** How many of a CRD's objects have ended in each way. */
  balanceOf(crd: string): LedgerBalance {
    const balance = { crd, verified: 0, edited: 0, deleted: 0, givenUp: 0, lost: 0, unknown: 0 }
    for (const { ref, state } of this.#statesOf(crd).values()) {
      const { accepted, lost } = this.tallyOf(crd).lossesOf(ref)
      const isPresent = state !== 'deleted'
      balance[isPresent && lost.length > 0 ? 'lost' : isPresent && accepted.length > 0 ? 'givenUp' : state] += 1
    }
    return balance
  }

  deletedUids(): string[] {
    const all = [...this.#states.values()].flatMap((states) => [...states])
    return all.flatMap(([uid, { state }]) => (state === 'deleted' ? [uid] : []))
  }

  #add(name: string, view: LiveObject, source: Parameters<Baseline['add']>[2]): void {
    this.baseline.add(name, view, source)
    this.#statesOf(name).set(view.metadata.uid, { ref: refOf(view.metadata), state: 'unknown' })
  }

  #statesOf(name: string): Map<string, { ref: ObjectRef; state: LedgerState }> {
    const states = this.#states.get(name) ?? new Map<string, { ref: ObjectRef; state: LedgerState }>()
    this.#states.set(name, states)
    return states
  }
}

type LedgerState = 'verified' | 'edited' | 'deleted' | 'unknown'
