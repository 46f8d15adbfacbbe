import { expect, test } from 'vitest'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { ANYTHING, crdOf, packFile } from './support/kinds.js'
import { startServe } from './support/serve.js'
import type { Loose } from './support/servers.js'

const cluster = useCluster()
const PATIENTLY = { timeout: 90_000 }
let groups = 0

/** The `pipelines` pack in an API group of its own, on a cluster that has Tasks and no Runs yet. */
async function pipelines() {
  const group = `ci${++groups}.example.com`
  const [apiVersion, pack] = [`${group}/v1`, packFile('pipelines', group)]
  const [api, tasks] = [cluster.resource(apiVersion, 'pipelines'), cluster.resource(apiVersion, 'tasks')]
  const ref = (name: string) => ({ namespace: 'default', name })
  const stored = (plural: string) => cluster.sandbox.stored(`${plural}.${group}`)
  await cluster.applyCrd(crdOf({ group, kind: 'Pipeline' }))
  await cluster.applyCrd(crdOf({ group, kind: 'Task', scope: 'Cluster' }))

  return {
    group,
    tasks,
    stored,
    installRuns: (version = 'v1') =>
      cluster.applyCrd(crdOf({ group, kind: 'Run', scope: 'Cluster', versions: { [version]: ANYTHING } })),
    labelsOf: (name: string) => ({ [`${group}/pipeline`]: name, [`${group}/pipeline-namespace`]: 'default' }),
    add: (name: string, steps: number) =>
      api.create({
        apiVersion,
        kind: 'Pipeline',
        metadata: { ...ref(name), finalizers: [`${group}/steps`] },
        spec: { steps },
      }),
    grow: (name: string, steps: number) => api.patch(ref(name), { spec: { steps } }),
    remove: (name: string) => api.delete(ref(name)),
    addTask: (metadata: Loose) => tasks.create({ apiVersion, kind: 'Task', metadata }),
    steps: async () =>
      [...(await stored('tasks')), ...(await stored('runs'))].map(({ kind, metadata }) => `${kind} ${metadata.name}`),
    status: (...flags: string[]) => cluster.cli(['status', '--pack', pack, ...flags]),
    /** Each has a Lease of its own, so that it need not wait for another's to end. */
    async serve(gate?: boolean) {
      const gates = gate === undefined ? [] : [`--feature-gates=Runs=${gate}`]
      const run = await startServe(cluster, ['--pack', pack, `--name=${gate}.${group}`, ...gates])
      return { stop: () => run.child.kill('SIGTERM') && run.done }
    },
  }
}

test('with no gate, new objects follow the cluster, old ones go on counting, and status counts both', async () => {
  const p = await pipelines()
  await p.serve()
  const build = await p.add('build', 1)
  await p.addTask({ name: 'stray' })
  await expect.poll(p.steps, PATIENTLY).toEqual(['Task build-0', 'Task stray'])
  expect((await p.status('-o', 'json')).json.successions).toMatchObject([{ to: { served: false, objects: 0 } }])

  await p.installRuns('v1beta1')
  await p.grow('build', 2)

  await expect.poll(p.steps, PATIENTLY).toEqual(['Task build-0', 'Task stray', 'Run build-1'])
  const annotations = { 'crdshift.dev/owner-name': 'build', 'crdshift.dev/owner-uid': build.metadata.uid }
  expect(await p.stored('runs')).toMatchObject([
    { apiVersion: `${p.group}/v1beta1`, metadata: { labels: p.labelsOf('build'), annotations } },
  ])
  const owners = { 'default/build': 1 }
  expect((await p.status('-o', 'json')).json.successions).toMatchObject([
    {
      gate: 'Runs',
      from: { kind: 'Task', crd: `tasks.${p.group}`, served: true, objects: 2, owners },
      to: { kind: 'Run', crd: `runs.${p.group}`, served: true, objects: 1, owners },
    },
  ])
  expect((await p.status()).stdout).toContain('default/build')
})

test('a gate that is set wins over what the cluster serves, either way', async () => {
  const p = await pipelines()
  const on = await p.serve(true)
  await p.add('build', 1)
  await expect.poll(() => p.stored('pipelines'), PATIENTLY).toMatchObject([{ status: { unserved: 'Run' } }])
  expect(await p.steps()).toEqual([])

  await p.installRuns()
  await p.grow('build', 2)
  await expect.poll(p.steps, PATIENTLY).toEqual(['Run build-0', 'Run build-1'])

  await on.stop()
  await p.grow('build', 3)
  await p.serve(false)
  await expect.poll(p.steps, PATIENTLY).toEqual(['Task build-2', 'Run build-0', 'Run build-1'])
})

test("an owner takes both kinds with it and waits for them, but leaves a namesake's and a neighbour's", async () => {
  const p = await pipelines()
  await p.installRuns()
  const labels = p.labelsOf('build')
  // An earlier controller recorded no uid.
  await p.addTask({ name: 'inherited', labels, finalizers: ['example.com/busy'] })
  await p.addTask({ name: 'namesake', labels, annotations: { 'crdshift.dev/owner-uid': 'an-earlier-build' } })
  await p.addTask({ name: 'neighbour', labels: { ...labels, [`${p.group}/pipeline-namespace`]: 'elsewhere' } })
  await p.serve()
  await p.add('build', 2)
  await expect.poll(p.steps, PATIENTLY).toEqual(['Task inherited', 'Task namesake', 'Task neighbour', 'Run build-1'])

  await p.remove('build')
  await expect.poll(() => p.stored('pipelines'), PATIENTLY).toMatchObject([{ status: { awaited: 1 } }])
  expect(await p.steps()).toEqual(['Task inherited', 'Task namesake', 'Task neighbour'])

  await p.tasks.patch({ name: 'inherited' }, { metadata: { finalizers: null } })
  await until(async () => (await p.stored('pipelines')).length === 0)
  expect(await p.steps()).toEqual(['Task namesake', 'Task neighbour'])
})
