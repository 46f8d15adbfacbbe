import pMap from 'p-map'
import { schemasOf } from '../../core/conversion/converter.js'
import { Changes } from '../../core/findings/changes.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { Findings } from '../../core/findings/findings.js'
import {
  groupOf,
  isServedBy,
  storageVersion,
  versionOf,
  withDefaultNames,
  type Crd,
  type CrdManifest,
} from '../../core/object/crd.js'
import { anyItem } from '../../core/object/path.js'
import type { KubeObject, LiveObject } from '../../core/object/types.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import { narrowings } from '../../core/schema/narrowing.js'
import { concernOf } from '../../files/concern.js'
import { manifestsOf } from '../../files/manifests.js'
import { readDefinitions, type Manifest } from '../../files/read.js'
import { readRepository, type Repository } from '../../files/repository.js'
import { chooseConverter } from '../../run/converters/choose.js'
import type { CrdConverter } from '../../run/converters/converter.js'
import { fitInPlace } from '../../run/converters/in-place.js'
import type { ConversionContext } from '../../run/pack-conversion.js'
import { hasSteps, routeFor, type Route } from '../../run/route.js'
import { judgeLocally } from './apply.js'
import { distinct, intentsFor, offeredPackFor, type CheckOptions } from './check.js'
import type { CheckedCrd } from './checked.js'
import { crdFindings } from './crd.js'
import { manifestJudge, placeOf } from './manifest.js'
import { addRepositoryFindings } from './repository.js'
import { scaleFindings } from './version-entry.js'

export interface FileCheckOptions extends Omit<CheckOptions, 'chart'> {
  crds: NonNullable<CheckOptions['crds']>
  /** The CRDs that the clusters have now. */
  from: FileCheckOptions['crds']
  /** Files and folders of manifests. Without any, the result is what could break any object. */
  objects?: readonly string[]
}

/** Judges a bundle as `checkCrds` would on a cluster that has the old CRDs and these objects. */
export async function checkFiles(options: WithPackSet<FileCheckOptions>): Promise<CheckedCrd[]> {
  const { packs, signal, files = [] } = options
  const olds = distinct(await readDefinitions(options.from, signal))
  const targets = distinct(await readDefinitions(options.crds, signal))
  const repository = options.objects && (await readRepository(options.objects, { signal }))
  const manifests = repository && manifestsFor(repository, [...olds, ...targets])
  const ownOf = (crd: CrdManifest): Manifest[] | undefined => manifests?.filter(({ object }) => isOfKind(object, crd))
  const blank = (target: CrdManifest): CheckedCrd => ({
    name: target.metadata.name ?? '',
    project: packs.projectOf(target, options.offered),
    manifest: target,
    target,
    findings: new Findings(),
    changes: new Changes(options.diff),
    objects: ownOf(target)?.length ?? null,
    acceptance: 'untried',
    isUpToDate: false,
  })

  async function checkCrd(target: CrdManifest): Promise<CheckedCrd> {
    const crd = blank(target)
    const { findings, changes } = crd
    const old = olds.find(({ metadata }) => metadata.name === crd.name)
    const live = old && asInstalled(old)
    const route = live && routeFor(live, target, packs.converterOf(target), false)
    // With no object at all, the path is probably wrong, so any object has to be assumed.
    const own = manifests?.length ? ownOf(target) : undefined
    const context = { packs, bundle: targets }
    const converter = route && (await converterFor(context, route, own, options.pauseApi === true))
    for (const each of scaleFindings(target, live)) findings.add(each)
    const offeredPack = route && offeredPackFor(route, options)
    for (const each of route && converter ? crdFindings(route, converter, offeredPack) : []) findings.add(each)
    if (route && converter && !own) for (const each of possibleFindings(route, converter)) findings.add(each)

    const lookUp = (): Promise<null> => Promise.resolve(null)
    const judge = manifestJudge(
      target,
      route && converter && { ...context, route, converter, findings, changes, files, offeredPack, lookUp },
    )
    for (const manifest of own ?? [])
      for await (const found of judge(manifest.object)) findings.add(found, placeOf(manifest, found))
    return { ...crd, route, acceptance: judgeLocally(crd) }
  }

  /** Whatever prunes a CRD that has left the bundle deletes every object with it. */
  function checkRemoved(old: CrdManifest): CheckedCrd {
    const crd = { ...blank(old), route: routeFor(asInstalled(old), old, undefined, false) }
    const found = finding('crd-removed', { isUnused: crd.objects === 0 && manifests?.length !== 0 })
    crd.findings.add(found)
    for (const manifest of ownOf(old) ?? []) crd.findings.add(found, placeOf(manifest, found))
    return crd
  }

  const kept = await pMap(targets, checkCrd, { concurrency: 1 })
  if (repository) addRepositoryFindings(repository, kept, options)
  if (manifests?.length === 0) kept[0]?.findings.add(finding('unchecked-files/no-match', {}))
  for (const { target, findings } of kept) findings.excuse(intentsFor(target, options))
  const removed = olds.filter(({ metadata }) => !kept.some(({ name }) => name === metadata.name))
  return [...kept, ...removed.map(checkRemoved)]
}

function manifestsFor(repository: Repository, crds: CrdManifest[]): Manifest[] {
  const types = crds.map(({ spec }) => ({ apiVersion: `${spec.group}/`, kind: spec.names.kind }))
  const found: Manifest[] = []
  for (const manifest of manifestsOf(repository, concernOf(types)))
    if (crds.some((crd) => isOfKind(manifest.object, crd))) found.push(manifest)
  return found
}

/** Without manifests, nothing shows that a pack could convert in place. */
async function converterFor(
  context: ConversionContext,
  route: Route,
  own: Manifest[] | undefined,
  mayPause: boolean,
): Promise<CrdConverter> {
  const old = own
    ?.map(({ object }) => object as LiveObject)
    .filter(({ apiVersion }) => isServedBy(route.live, versionOf(apiVersion)))
  const fitsInPlace = old !== undefined && hasSteps(route) && (await fitInPlace(context, route, old))
  return chooseConverter(route, { serveIsRunning: false, mayPause, fitsInPlace })(route)
}

function isOfKind({ apiVersion, kind }: KubeObject, { spec }: CrdManifest): boolean {
  return kind === spec.names.kind && groupOf(apiVersion) === spec.group
}

/** A CRD as a server would show it after a fresh install. */
function asInstalled(crd: CrdManifest): Crd {
  const names = withDefaultNames(crd.spec.names)
  const conditions = [{ type: 'Established', status: 'True' }]
  return {
    ...crd,
    metadata: { ...crd.metadata, name: crd.metadata.name ?? '', uid: '', resourceVersion: '' },
    spec: { ...crd.spec, names },
    status: { storedVersions: [storageVersion(crd).name], acceptedNames: names, conditions },
  }
}

const POSSIBLE = { lost: 'loss/possible', 'wrong-type': 'invalid/possible-type', refused: 'invalid/possible' } as const

/** What the schemas alone say could happen to some object. Where something converts the objects, they say it only of a version that stays. */
function* possibleFindings({ live, target, to }: Route, { converts }: CrdConverter): Generator<Finding> {
  const before = schemasOf(live)
  const after = schemasOf(target)
  const from = storageVersion(live).name
  const staying = [...before.keys()].filter((name) => isServedBy(live, name) && isServedBy(target, name))
  const pairs = [...(!converts ? [[from, to]] : []), ...staying.map((name) => [name, name])]
  for (const [source = '', version = ''] of pairs)
    for (const { path, effect, reason } of narrowings(before.get(source) ?? {}, after.get(version) ?? {}))
      yield finding(POSSIBLE[effect], { version, reason }, { path: anyItem(path) })
}
