import type { Checked } from '../check/check.js'
import { needsMigration, type ConversionRoute } from '../check/conversion-route.js'
import { requirePermissions, type Permission } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { hasStatus } from '../kube/errors.js'
import { CRDS } from '../kube/resource.js'
import { hasVersion } from '../object/crd.js'
import { equal } from '../object/json.js'
import { CrdWriter } from '../plan/crd-writer.js'
import type { Step } from '../plan/step.js'
import { arrived, bridge, type Stage } from './bridge.js'

/** Names every permission that a plan lacks, before its first write. */
export function requirePlanPermissions(
  client: Client,
  steps: readonly Step[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const needs = steps.flatMap(({ action, crds }) =>
    crds.flatMap((name): Permission[] => {
      const [plural = '', ...group] = name.split('.')
      const onObjects = (...verbs: string[]): Permission[] =>
        verbs.map((verb) => ({ verb, plural, group: group.join('.') }))
      const crd = { group: CRDS.group, plural: CRDS.plural, name }
      if (action === 'migrate')
        return [...onObjects('get', 'list', 'patch'), { ...crd, verb: 'patch', subresource: 'status' }]
      if (action === 'convert') return onObjects('update')
      if (action === 'create') return [{ ...crd, verb: 'create' }]
      return action === 'release' ? [{ ...crd, verb: 'patch' }] : []
    }),
  )
  return requirePermissions(client, [...new Map(needs.map((need) => [JSON.stringify(need), need])).values()], signal)
}

/**
 * Shows each new CRD and each bridge to the API server as a dry run, and adds a blocking finding for any that it refuses.
 * Returns the CRDs that already equal their target.
 */
export async function rehearse(
  client: Client,
  { routes, fresh, report }: Checked,
  signal: AbortSignal | undefined,
): Promise<Set<string>> {
  const writer = new CrdWriter(
    client,
    routes.map(({ live }) => live),
    signal,
  )
  const current = new Set<string>()
  async function attempt(name: string, dryRun: () => Promise<void>): Promise<void> {
    try {
      await dryRun()
    } catch (error) {
      // A missing permission is named later, with all the others.
      if (hasStatus(error, 403) && error.message.includes('cannot')) return
      if (!hasStatus(error, 400, 403, 422)) throw error
      const finding = {
        code: 'refused',
        severity: 'error',
        upgrade: 'blocked',
        path: null,
        next: 'Fix the CRD.',
      } as const
      report.crds
        .find((crd) => crd.name === name)
        ?.findings.unshift({
          ...finding,
          objects: [],
          message: `the API server refuses it: ${error.message.slice(0, 500)}`,
        })
      Object.assign(report, { safeToApply: false, upgrade: 'blocked' })
    }
  }
  for (const target of fresh) await attempt(target.metadata.name ?? '', () => writer.create(target, true))
  for (const route of routes) {
    const { name, labels = {}, annotations = {} } = route.live.metadata
    await attempt(name, async () => {
      if (needsMigration(route)) await writer.write(name, { spec: bridge(route) }, true)
      const { spec, metadata } = await writer.write(
        name,
        { ...route.target.metadata, spec: withStoredVersions(route) },
        true,
      )
      if (equal([spec, metadata.labels ?? {}, metadata.annotations ?? {}], [route.live.spec, labels, annotations]))
        current.add(name)
    })
  }
  return current
}

/** The target, with what the API server would not yet let it drop. */
function withStoredVersions(route: ConversionRoute): Stage {
  const spec = arrived(route)
  const going = route.live.spec.versions.filter(({ name }) => !hasVersion({ spec }, name))
  return { ...spec, versions: [...spec.versions, ...going.map((version) => ({ ...version, storage: false }))] }
}
