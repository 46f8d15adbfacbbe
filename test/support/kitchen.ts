import type { Cluster } from './cluster.js'
import { crdOf, packFile } from './kinds.js'
import type { Loose } from './servers.js'

let kitchens = 0

/** The `recipes` pack and the kinds that refer to its revisions, in an API group and a namespace of their own. */
export async function kitchen(cluster: Cluster) {
  const namespace = `kitchen${++kitchens}`
  const group = `${namespace}.example.com`
  const pack = packFile('recipes', group)
  const revisions = cluster.resource('apps/v1', 'controllerrevisions')
  await cluster
    .resource('v1', 'namespaces')
    .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } })
  await Promise.all(['Meal', 'Menu'].map((kind) => cluster.applyCrd(crdOf({ group, kind }))))

  return {
    namespace,
    group,
    pack,
    run: (job: string, ...flags: string[]) =>
      cluster.cli(['revisions', job, '--pack', pack, '-n', namespace, '-o', 'json', ...flags]),

    recipe: (version: 'v1' | 'v2', minutes = 20) => ({
      apiVersion: `${group}/${version}`,
      kind: 'Recipe',
      metadata: { name: 'soup', uid: 'soup-uid', generation: 3 },
      spec: version === 'v1' ? { minutes } : { time: { minutes } },
    }),

    /** Creates a Meal or a Menu that names a revision. */
    async refer(kind: 'Meal' | 'Menu', name: string, recipe: string, status?: Loose) {
      const api = cluster.resource(`${group}/v1`, `${kind.toLowerCase()}s`)
      const made = await api.create({
        apiVersion: `${group}/v1`,
        kind,
        metadata: { namespace, name },
        spec: { recipe },
      })
      return status ? api.patch(made.metadata, { status }, { subresource: 'status' }) : made
    },

    /** Creates a revision with no labels. */
    keep(name: string, data: Loose, owner?: Loose) {
      const ownerReferences = owner && [
        { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.metadata.name, uid: owner.metadata.uid },
      ]
      const metadata = { namespace, name, ownerReferences }
      return revisions.create({ apiVersion: 'apps/v1', kind: 'ControllerRevision', metadata, data, revision: 1 })
    },

    /** By name, and from the server, since etcd holds built-in kinds as protobuf. */
    async revisions(): Promise<Record<string, Loose>> {
      const { items } = await revisions.page({ namespace })
      return Object.fromEntries(items.map((revision) => [revision.metadata.name, revision]))
    },

    stored: (plural: 'meals' | 'menus') => cluster.sandbox.stored(`${plural}.${group}`),
  }
}
