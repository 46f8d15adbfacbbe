import type { KubeObject, ObjectRef } from '../object/types.js'

/** One cause, with every object that it concerns. */
export interface UpgradeFinding {
  /** Such as `loss` or `stored-version-removed`. docs/upgrade.md lists them. */
  code: string
  /** An error means that a plain `kubectl apply` would fail, lose data or break the project. */
  severity: 'error' | 'warning' | 'info'
  /** What it means for `crdshift upgrade`. */
  upgrade: 'proceeds' | 'needs-allow-loss' | 'blocked'
  message: string
  path: string | null
  next: string
  objects: (ObjectRef & { kind?: string })[]
}

export type Cause = Omit<UpgradeFinding, 'objects' | 'path' | 'upgrade'> & {
  path?: string
  upgrade?: UpgradeFinding['upgrade']
}

/**
 * A project's own condition for an upgrade.
 *
 * @example
 * const check: UpgradeCheck = {
 *   group: 'example.com',
 *   kind: 'Widget',
 *   check: ({ metadata }, { versions }) =>
 *     metadata.labels?.legacy && !versions.includes('v1alpha1') ? [{ message: 'legacy mode is gone', next: 'Remove the label.' }] : [],
 * }
 */
export interface UpgradeCheck {
  group: string
  kind: string
  /** Gets each object as it will be stored, and the versions of the new CRD. An error, the default, blocks the upgrade. */
  check(
    object: KubeObject,
    target: { versions: string[] },
  ): { message: string; next: string; path?: string; severity?: 'error' | 'warning' }[]
}

const ORDER = ['error', 'warning', 'info']

/** Groups what is found by cause. */
export class Findings {
  readonly #causes = new Map<string, { cause: Cause; objects: Map<string, UpgradeFinding['objects'][number]> }>()

  add(cause: Cause, object?: UpgradeFinding['objects'][number]): void {
    const key = [cause.code, cause.path, cause.message].join('\n')
    const group = this.#causes.get(key) ?? { cause, objects: new Map() }
    this.#causes.set(key, group)
    if (!object) return
    const { kind, namespace, name } = object
    group.objects.set([kind, namespace, name].join('/'), {
      ...(kind && { kind }),
      ...(namespace && { namespace }),
      name,
    })
  }

  /** The gravest first. */
  list(): UpgradeFinding[] {
    return [...this.#causes]
      .sort(
        ([a, left], [b, right]) =>
          ORDER.indexOf(left.cause.severity) - ORDER.indexOf(right.cause.severity) || (a < b ? -1 : 1),
      )
      .map(([, { cause, objects }]) => ({ upgrade: 'proceeds', path: null, ...cause, objects: [...objects.values()] }))
  }
}
