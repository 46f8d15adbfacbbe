import type { ObjectRef } from '../object/types.js'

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
