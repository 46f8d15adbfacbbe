import type { Json } from '../../core/object/json.js'
import type { Path } from '../../core/object/path.js'
import { formatRef, type LiveObject, type ManagedFieldsEntry, type ObjectRef } from '../../core/object/types.js'
import { Shelf } from '../../run/ledger/shelf.js'
import type { RoundTrip } from './merge.js'

/** What the backups have of one object. */
export interface Original {
  ref: ObjectRef
  /** Only for one that is known by its name. An object that is younger than this is another. */
  knownAt?: number
  /** What the upgrade did to it, the latest first. */
  steps: Step[]
  /** As the upgrade found it, if the steps are all that the upgrade did. It lacks only what other changes have pruned. */
  found?: Step
  /** What the pack gave it in the new version, and the old has no place for. */
  derived: { path: Path; value: Json | undefined }[]
  /** The entries of the managers that had applied it through the restored version. */
  appliers: ManagedFieldsEntry[]
  /** The manifest that kubectl had kept in it. */
  applied?: string
}

/** One saved state, to which an object goes back as far as nobody has edited it. */
export interface Step extends RoundTrip {
  location: string
  /** Its round trip changes it, or it is known to have lost values. */
  isAffected: boolean
  /** Present if it may have lost more than its round trip shows, which the object itself must then show. */
  doubt?: Doubt
  /** Given-up values that the restored storage version has no place for. An empty path is the whole object. */
  unplaced: Path[]
}

export interface Doubt {
  generation: number | undefined
  /** Whatever it lacks was pruned. */
  isPruned?: boolean
  /** So it was, unless its `managedFields` show an edit. */
  mayBePruned?: boolean
  /** Nothing can work out what the upgrade made of it. */
  isOpaque?: boolean
}

/** One CRD's originals, by uid or by name. Each is kept compressed. */
export class Originals {
  readonly #shelf = new Shelf<Original>()
  readonly #places = new Map<string, number>()

  get(key: string): Original | undefined {
    const place = this.#places.get(key)
    return place === undefined ? undefined : this.#shelf.at(place)
  }

  set(key: string, original: Original): void {
    // A key that was cut from a document would keep the whole of that alive.
    this.#places.set(Buffer.from(key).toString(), this.#shelf.add(original))
  }

  keys(): Iterable<string> {
    return this.#places.keys()
  }

  /** The backup of a live object, if it has one and is no namesake. */
  of({ metadata }: LiveObject): Original | undefined {
    const byUid = this.get(metadata.uid)
    const byName = this.get(formatRef(metadata))
    if (!byName || Date.parse(metadata.creationTimestamp ?? '') > (byName.knownAt ?? 0)) return byUid
    return { ...byName, ...byUid, steps: [...(byUid?.steps ?? []), ...byName.steps] }
  }
}

export function stepsOf({ steps, found }: Original): Step[] {
  return found ? [...steps, found] : steps
}
