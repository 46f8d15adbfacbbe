import type { JsonObject } from '../../src/index.js'
import { startCli } from './cli.js'
import type { Cluster } from './cluster.js'
import { crdOf } from './kinds.js'
import { gateway, type Loose, type Seen } from './servers.js'

const text = { type: 'string' }
const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }

export const FIELDS = { host: text, port: { type: 'integer' }, note: text }

export const rootWith = (properties: JsonObject, status: JsonObject = open) => ({
  type: 'object',
  properties: { spec: { type: 'object', properties }, status },
})

let projects = 0

/** A project that moves to a domain of its own, with a kind that no other test has. The successor is not installed yet. */
export async function renamed(cluster: Cluster, next: JsonObject = rootWith(FIELDS)) {
  const id = ++projects
  const [from, to, kind, plural] = [`shop${id}.vendor.test`, `shop${id}.test`, `Route${id}`, `route${id}s`]
  const oldCrd = crdOf({ group: from, kind, versions: { v1: rootWith(FIELDS) } })
  const newCrd = crdOf({ group: to, kind, versions: { v1: next } })
  await cluster.applyCrd(oldCrd)
  const [originals, copies] = [cluster.resource(`${from}/v1`, plural), cluster.resource(`${to}/v1`, plural)]
  const ref = (name: string) => ({ namespace: 'default', name })
  const manifest = (group: string, name: string, spec: Loose, metadata: Loose = {}) => ({
    apiVersion: `${group}/v1`,
    kind,
    metadata: { ...ref(name), ...metadata },
    spec,
  })
  const [oldName, newName] = [`${plural}.${from}`, `${plural}.${to}`]
  const args = ['copy', oldName, '--to', to, '--yes']
  return {
    from,
    to,
    kind,
    plural,
    oldName,
    newName,
    newCrd,
    originals,
    copies,
    ref,
    manifest,
    args,
    install: () => cluster.applyCrd(newCrd),
    async create(name: string, spec: Loose, metadata: Loose = {}, status?: Loose) {
      const created = await originals.apply(manifest(from, name, spec, metadata), { manager: 'gitops' })
      return status ? originals.patch(created.metadata, { status }, { subresource: 'status', manager: 'old' }) : created
    },
    copy: (...flags: string[]) => cluster.cli([...args, '-o', 'json', ...flags]),
    /** The successors in etcd, by name. */
    stored: async (): Promise<Loose> =>
      Object.fromEntries((await cluster.sandbox.stored(newName)).map((each) => [each.metadata.name, each])),
  }
}

export const ownedBy = (...owners: Loose[]) => ({
  ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid })),
})

/** Each finding of a copy, as its code, its path if it has one, and the names of its objects. */
export const findingsOf = (result: Loose) =>
  result.crds
    .flatMap(({ findings }: Loose) => findings)
    .map(({ code, path, objects }: Loose) =>
      [code, path ?? [], objects.map(({ name }: Loose) => name).sort()].flat().join(' '),
    )

export const isStored = ({ method, url }: Seen) =>
  method !== 'GET' && !url.includes('dryRun') && !url.includes('accessreviews')

/** Runs a command, and kills it as its nth write leaves, so that this one lands and no later one. False if it made fewer. */
export async function killedAtWrite(cluster: Cluster, nth: number, args: string[]) {
  let writes = 0
  const { kubeconfig, drained } = await gateway(cluster, (request) => {
    if (!isStored(request) || ++writes < nth) return undefined
    run.child.kill('SIGKILL')
    return writes > nth ? 'reset' : undefined
  })
  const run = startCli([...args, '--kubeconfig', kubeconfig])
  const { code } = await run.done
  await drained()
  return code === null
}
