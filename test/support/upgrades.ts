import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { crdsOf } from '../../src/kube/resource.js'
import type { Cluster } from './cluster.js'
import { bundleOf, planFlags } from './plans.js'
import { gateway, isWrite, type Loose, type Seen } from './servers.js'
import { widgets, type Shape } from './widgets.js'

/** Widgets that are stored as v1, under a CRD of this shape. */
export async function storedAsV1(cluster: Cluster, shape: Shape, objects: Record<string, Loose>) {
  const w = widgets(cluster, shape)
  await w.store('v1')
  for (const [id, spec] of Object.entries(objects)) await w.apply('v1', id, spec)
  return w
}

export const upgradeTo = (cluster: Cluster, crds: unknown[], ...flags: string[]) =>
  cluster.cli(['upgrade', '-f', bundleOf(...crds), ...planFlags(), ...flags])

export const checkOf = async (cluster: Cluster, ...crds: unknown[]) =>
  (await cluster.cli(['check', '-f', bundleOf(...crds), '-o', 'json'])).json

export const findingsIn = (report: Loose, code: string) =>
  report.crds.flatMap(({ findings }: Loose) => findings).filter((each: Loose) => each.code === code)

/** All of a CRD that a client can set. */
export async function wholeCrd(cluster: Cluster, name: string) {
  const { spec, metadata, status } = await crdsOf(cluster.client).get({ name })
  const managedFields = metadata.managedFields?.filter(({ subresource }) => !subresource)
  return {
    spec,
    labels: metadata.labels,
    annotations: metadata.annotations,
    managedFields,
    stored: status?.storedVersions,
  }
}

/** A kubeconfig through which `act` runs once, just before the first request that `when` picks. */
export async function interposing(cluster: Cluster, when: (request: Seen) => boolean, act: () => Promise<unknown>) {
  let acting: Promise<unknown> | undefined
  const { kubeconfig } = await gateway(cluster, async (request) => {
    if (acting || when(request)) await (acting ??= act())
  })
  return `--kubeconfig=${kubeconfig}`
}

export const isCrdWrite = (request: Seen) => isWrite(request) && request.url.includes('/customresourcedefinitions/')

/** The migration's first look at the objects, which comes after the switch and the settle window. */
export function firstListAfterSwitch() {
  let hasSwitched = false
  return (request: Seen) => {
    hasSwitched ||= isCrdWrite(request) && /"name":"v2","served":true,"storage":true/.test(request.body)
    return hasSwitched && /\/v2\/widgets\?limit=(250|500)/.test(request.url)
  }
}

/** The objects in the files of a backup whose names end like this. */
export function savedIn(folder: string, ending: string): Loose[] {
  return readdirSync(folder)
    .filter((file) => file.endsWith(ending))
    .flatMap((file) => parseAllDocuments(readFileSync(join(folder, file), 'utf8')).map((each) => each.toJS()))
}

/** What etcd holds, by name, without what changes with every write. */
export async function contentInEtcd(cluster: Cluster, crd: string): Promise<Loose> {
  const objects = await cluster.sandbox.stored(crd)
  for (const { metadata } of objects) Object.assign(metadata, { managedFields: undefined, generation: undefined })
  return Object.fromEntries(objects.map((each) => [each.metadata.name, each]))
}
