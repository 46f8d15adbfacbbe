import type { Conversion } from '../conversion/steps.js'
import { groupOf, versionOf } from '../object/crd.js'
import { messageOf } from '../object/errors.js'
import type { KubeObject } from '../object/types.js'
import type { Client } from './client.js'
import { hasStatus } from './errors.js'
import { Resource } from './resource.js'

type Wanted = NonNullable<ReturnType<NonNullable<Conversion['lookup']>>>

const FRESH_MS = 1000
const MOST_ENTRIES = 1000

/**
 * Objects that conversions look up. Nothing is read before it is asked for, and only the conversion that asks waits.
 * So when the read itself calls our webhook, that call is answered, and there is no cache to warm at start-up.
 */
export class Lookups {
  readonly #client: Client
  readonly #entries = new Map<string, { answer: Promise<KubeObject | null>; staleAt: number }>()

  constructor(client: Client) {
    this.#client = client
  }

  /** Null if there is no such object. If the server cannot say, the last answer stands; with none, it throws. */
  find({ apiVersion, plural, namespace, name }: Wanted): Promise<KubeObject | null> {
    const key = [apiVersion, plural, namespace, name].join(' ')
    const last = this.#entries.get(key)
    if (last && performance.now() < last.staleAt) return last.answer

    const resource = new Resource(this.#client, { group: groupOf(apiVersion), version: versionOf(apiVersion), plural })
    // Well within the 30 s that the API server gives us.
    const answer = resource
      .get({ namespace, name }, { signal: AbortSignal.timeout(8000) })
      .catch(async (error: unknown) => {
        if (hasStatus(error, 404)) return null
        const failure = new Error(`cannot look up ${plural} "${name}": ${messageOf(error)}`, { cause: error })
        return (last?.answer ?? Promise.reject(failure)).catch(() => Promise.reject(failure))
      })
    const entry = { answer, staleAt: Infinity }
    const settled = (): void => void (entry.staleAt = performance.now() + FRESH_MS)
    answer.then(settled, settled)
    this.#entries.delete(key)
    this.#entries.set(key, entry)
    const [oldest = key] = this.#entries.keys()
    if (this.#entries.size > MOST_ENTRIES) this.#entries.delete(oldest)
    return answer
  }
}
