import type { Client } from '../kube/client.js'
import { hasStatus } from '../kube/errors.js'
import { Resource, type ResourceType } from '../kube/resource.js'
import type { LiveObject } from '../object/types.js'

/**
 * A kind that was replaced by another, with no conversion between them. A controller creates one, and owns both.
 *
 * @example
 * const runs: Succession = {
 *   from: { group: 'example.com', kind: 'Task', plural: 'tasks', versions: ['v1'] },
 *   to: { group: 'example.com', kind: 'Run', plural: 'runs', versions: ['v1'] },
 *   gate: 'Runs',
 *   ownerLabels: { name: 'example.com/pipeline', namespace: 'example.com/pipeline-namespace' },
 * }
 */
export interface Succession {
  from: SuccessionKind
  to: SuccessionKind
  /** Declares a feature gate. True creates `to` and false `from`. Unset, the choice follows the cluster. */
  gate: string
  /** Where both kinds are served and the gate is unset: the first Kubernetes release, such as `1.29`, to get `to`. Default: all do. */
  preferredSince?: string
  /** The keys of the labels that name an object's owner. An owner reference cannot lead into a namespace from outside it. */
  ownerLabels: { name: string; namespace: string }
}

export interface SuccessionKind {
  group: string
  kind: string
  plural: string
  /** The first of these that the cluster serves is used. */
  versions: string[]
}

export function typesOf({ group, plural, versions }: SuccessionKind): ResourceType[] {
  return versions.map((version) => ({ group, version, plural }))
}

/** Reads a kind at its first served version. Undefined if the cluster serves none. */
export async function readServed<T extends LiveObject, R>(
  client: Client,
  kind: SuccessionKind,
  read: (resource: Resource<T>) => Promise<R>,
): Promise<R | undefined> {
  for (const type of typesOf(kind)) {
    try {
      return await read(new Resource<T>(client, type))
    } catch (error) {
      if (!hasStatus(error, 404)) throw error
    }
  }
  return undefined
}
