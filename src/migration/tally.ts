import { formatRef, type LiveObject, type ObjectRef } from '../object/types.js'
import type { Outcome } from '../write/rewrite.js'
import type { MigrationResult, ObjectCounts } from './events.js'

type Summary = Pick<MigrationResult, 'objects' | 'failures' | 'acceptedLosses' | 'droppedDefaults' | 'notes'>

/** Adds up outcomes. It keeps a little per object only if a second pass will need that. */
export class Tally {
  readonly #counts: ObjectCounts = { total: 0, rewritten: 0, unchanged: 0, gone: 0, failed: 0 }
  readonly #failures = new Map<string, MigrationResult['failures'][number]>()
  readonly #acceptedLosses: MigrationResult['acceptedLosses'] = []
  readonly #droppedDefaults = new Map<string, number>()
  readonly #unowned = new Set<string>()
  readonly #seen: Map<string, { state: Outcome['state']; resourceVersion: string }> | undefined

  constructor(remember: boolean) {
    this.#seen = remember ? new Map() : undefined
  }

  /** Whether the object is still exactly as an earlier pass left it. */
  hasSeen({ metadata }: LiveObject): boolean {
    return this.#seen?.get(metadata.uid)?.resourceVersion === metadata.resourceVersion
  }

  add({ object, state: found, failure, acceptedLoss = [], droppedDefaults = [], unowned = [] }: Outcome): void {
    const { uid, resourceVersion, name, namespace } = object.metadata
    const ref: ObjectRef = namespace ? { namespace, name } : { name }
    const earlier = this.#seen?.get(uid)?.state
    const state = found === 'unchanged' && earlier === 'rewritten' ? earlier : found
    if (earlier) this.#counts[earlier] -= 1
    else this.#counts.total += 1
    this.#counts[state] += 1
    this.#seen?.set(uid, { state, resourceVersion })

    if (failure) this.#failures.set(uid, { ...ref, ...failure, stored: state !== 'failed' })
    else this.#failures.delete(uid)
    if (acceptedLoss.length > 0) this.#acceptedLosses.push({ ...ref, paths: acceptedLoss })
    for (const path of new Set(droppedDefaults)) {
      this.#droppedDefaults.set(path, (this.#droppedDefaults.get(path) ?? 0) + 1)
    }
    for (const path of unowned) this.#unowned.add(path)
  }

  summary(): Summary {
    const byName = (a: ObjectRef, b: ObjectRef): number => (formatRef(a) < formatRef(b) ? -1 : 1)
    const unowned = [...this.#unowned].sort().join(', ')
    return {
      objects: { ...this.#counts },
      failures: [...this.#failures.values()].sort(byName),
      acceptedLosses: this.#acceptedLosses.toSorted(byName),
      droppedDefaults: [...this.#droppedDefaults.keys()]
        .sort()
        .map((path) => ({ path, objects: this.#droppedDefaults.get(path) ?? 0 })),
      notes: unowned
        ? [
            `The storage version has no ${unowned}. Where the webhook moves such a field, it has no owner until it is next applied, unless --pack describes the move.`,
          ]
        : [],
    }
  }
}
