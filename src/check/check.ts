import pMap from 'p-map'
import { converterOf, convertersOf } from '../conversion/converter.js'
import type { Client } from '../kube/client.js'
import { explainForbidden, ignoreGone } from '../kube/errors.js'
import { Lookups } from '../kube/lookups.js'
import { crdsOf } from '../kube/resource.js'
import { bookkeepingOf } from '../migration/options.js'
import { storageVersion, storedVersions, type CrdManifest } from '../object/crd.js'
import { CrdshiftError } from '../object/errors.js'
import { equal } from '../object/json.js'
import type { UpgradeCheck } from '../pack/upgrade-check.js'
import { Findings, type UpgradeFinding } from '../report/findings.js'
import { familiesOf, type RevisionPack } from '../revisions/family.js'
import { findRoute, type ConversionRoute } from './conversion-route.js'
import { crdFindings } from './crd.js'
import { checkObjects } from './objects.js'
import { checkOwners } from './owners.js'
import { checkRevisions } from './revisions.js'

export interface UpgradePack extends RevisionPack {
  checks?: UpgradeCheck[]
}

export interface CheckOptions {
  crds: readonly CrdManifest[]
  packs?: readonly UpgradePack[]
  /** Packs that were not asked for. Their checks and bookkeeping count, but no conversion is predicted through them. */
  builtInPacks?: readonly UpgradePack[]
  signal?: AbortSignal
}

export interface CrdReport {
  name: string
  /** Null for a CRD that the cluster does not have yet. */
  storedVersions: string[] | null
  /** Of the new CRD. */
  storageVersion: string
  objects: number | null
  findings: UpgradeFinding[]
}

export interface CheckReport {
  /** A plain `kubectl apply` of the bundle would work, and lose nothing. */
  safeToApply: boolean
  upgrade: 'safe' | 'needs-allow-loss' | 'blocked'
  crds: CrdReport[]
}

export interface Checked {
  report: CheckReport
  routes: ConversionRoute[]
  /** The bundle's CRDs that the cluster does not have. */
  fresh: CrdManifest[]
}

/** Judges a bundle of CRDs against the cluster's objects. It only reads. */
export async function check(client: Client, options: CheckOptions): Promise<Checked> {
  const { packs = [], builtInPacks = [], signal } = options
  const [converters, lookups] = [convertersOf(packs), new Lookups(client)]
  const allChecks = [...new Set([...packs, ...builtInPacks])].flatMap((pack) => pack.checks ?? [])

  const results = await pMap(
    distinct(options.crds),
    async (target) => {
      const { group, names } = target.spec
      const [name, findings] = [target.metadata.name ?? '', new Findings()]
      const live = await crdsOf(client, { signal }).get({ name }).catch(ignoreGone).catch(explainForbidden)
      if (!live) return { name, target, findings, objects: 0 }
      const route = await findRoute(client, live, target, converterOf(converters, target), signal).catch(
        explainForbidden,
      )
      for (const cause of crdFindings(route)) findings.add(cause)
      const checks = allChecks.filter((each) => each.group === group && each.kind === names.kind)
      const objects = await checkObjects({
        client,
        route,
        checks,
        builtIn: converterOf(convertersOf(builtInPacks), target),
        bookkeeping: bookkeepingOf(live, options),
        lookups,
        findings,
        signal,
      })
      return { name, target, findings, objects, route }
    },
    { concurrency: 4 },
  )
  const routes = results.flatMap(({ route }) => route ?? [])
  await checkOwners(client, routes, new Map(results.map(({ name, findings }) => [name, findings])), signal)

  await checkRevisions(client, familiesOf(packs), results, signal)

  const crds = results.map(({ name, target, route, objects, findings }) => ({
    name,
    storedVersions: route ? storedVersions(route.live) : null,
    storageVersion: storageVersion(target).name,
    objects,
    findings: findings.list(),
  }))
  const all = crds.flatMap(({ findings }) => findings)
  const upgrade =
    (['blocked', 'needs-allow-loss'] as const).find((verdict) => all.some((finding) => finding.upgrade === verdict)) ??
    'safe'
  return {
    report: { safeToApply: all.every(({ severity }) => severity !== 'error'), upgrade, crds },
    routes,
    fresh: results.filter(({ route }) => !route).map(({ target }) => target),
  }
}

function distinct(crds: readonly CrdManifest[]): CrdManifest[] {
  const byName = new Map<string, CrdManifest>()
  for (const crd of crds) {
    const name = `${crd.spec.names.plural}.${crd.spec.group}`
    if (crd.metadata.name !== name) throw new CrdshiftError(`the CRD for ${name} must have that name`)
    if (!equal(byName.get(name)?.spec ?? crd.spec, crd.spec))
      throw new CrdshiftError(`the input has two different CRDs named ${name}. Give one release.`)
    byName.set(name, crd)
  }
  return [...byName.values()]
}
