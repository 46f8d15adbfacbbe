import { versionOf, type Schema } from '../../core/object/crd.js'
import { setIn } from '../../core/object/edit.js'
import { equal } from '../../core/object/json.js'
import type { LiveObject } from '../../core/object/types.js'
import { Shelf } from './shelf.js'

/** One state of an object, as one version showed it. */
export interface Snapshot {
  version: string
  /** The schema through which it was read. */
  schema: Schema
  /** Our own writes move these on, so while they match the object's, nobody else has written. */
  resourceVersion: string
  generation: number | undefined
  /** A `managedFields` entry with this time or an earlier one has not been written since. */
  quietUntil: string
  /** Where it is in a backup, as `file:line`. */
  location: string | undefined
  view(): LiveObject
}

/** What objects held before a run could change them, for the audit to compare with. It is kept compressed. */
export class Baseline {
  /** By CRD, and then by uid. */
  readonly #snapshots = new Map<string, Map<string, Snapshot[]>>()
  readonly #shelf = new Shelf<LiveObject>()

  add(crd: string, object: LiveObject, source: Pick<Snapshot, 'schema' | 'quietUntil'> & { location?: string }): void {
    const { uid, resourceVersion, generation } = object.metadata
    const view = viewOf(this.#shelf, this.#shelf.add(setIn(object, ['metadata', 'managedFields'], undefined)))
    const ofCrd = this.#snapshots.get(crd) ?? new Map<string, Snapshot[]>()
    this.#snapshots.set(crd, ofCrd)
    const { schema, quietUntil, location } = source
    const version = versionOf(object.apiVersion)
    // A literal and `concat` take just the room that they need, whereas a spread and `push` take several times that.
    const snapshot: Snapshot = { version, schema, resourceVersion, generation, quietUntil, location, view }
    ofCrd.set(uid, (ofCrd.get(uid) ?? []).concat(snapshot))
  }

  /** A CRD's snapshots by uid, the oldest first. */
  of(crd: string): ReadonlyMap<string, readonly Snapshot[]> {
    return this.#snapshots.get(crd) ?? new Map()
  }

  /** Whether it already has this very state of the object. */
  has(crd: string, { apiVersion, metadata }: LiveObject): boolean {
    return (this.of(crd).get(metadata.uid) ?? []).some(
      (each) => each.version === versionOf(apiVersion) && each.resourceVersion === metadata.resourceVersion,
    )
  }

  /** The same, with all of its content. A pause can show more of one state than the CRD did before. */
  holds(crd: string, object: LiveObject): boolean {
    const content = setIn(object, ['metadata', 'managedFields'], undefined)
    return (this.of(crd).get(object.metadata.uid) ?? []).some((each) => equal(each.view(), content))
  }

  /** Takes note of a write of ours, so that what it changed is not taken for someone else's edit. */
  noteWrite(crd: string, { metadata: before }: LiveObject, { metadata: after }: LiveObject): void {
    for (const snapshot of this.of(crd).get(before.uid) ?? []) {
      if (snapshot.resourceVersion === before.resourceVersion) snapshot.resourceVersion = after.resourceVersion
      if (snapshot.generation === before.generation) snapshot.generation = after.generation
    }
  }
}

/** A closure that is made beside the object would keep that alive. */
function viewOf(shelf: Shelf<LiveObject>, place: number): () => LiveObject {
  return () => shelf.at(place)
}

/**
 * The latest time in an object's `managedFields` that was over when it was read. Times are in whole seconds, so a write
 * within the same second would not show. `readAt` is by the server's clock, from before the read.
 */
export function quietUntilOf({ metadata }: LiveObject, readAt: number = Number.NaN): string {
  const times = (metadata.managedFields ?? []).map(({ time = '' }) => time).sort()
  const isOver = (time: string): boolean => Date.parse(time) < readAt || time < (times.at(-1) ?? '')
  return times.findLast(isOver) ?? ''
}
