import { setTimeout as sleep } from 'node:timers/promises'
import pMap from 'p-map'
import { crdsOf, Resource } from '../src/kube/resource.js'
import { findWindow } from '../src/migration/settle.js'
import { startSandbox } from '../src/testing.js'
import { compare, CRDSHIFT, timeShell, type Contender } from './measure.js'

const OBJECTS = 2000
const GROUP = 'bench.example.com'
const NAME = `widgets.${GROUP}`

function crd(storage: string) {
  const text = { type: 'string' }
  const spec = {
    type: 'object',
    properties: { size: { type: 'integer' }, hosts: { type: 'array', items: text }, notes: text },
  }
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } }
  const versions = ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === storage, schema }))
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: NAME },
    spec: { group: GROUP, scope: 'Namespaced', names: { plural: 'widgets', kind: 'Widget' }, versions },
  }
}

function widget(size: number) {
  const hosts = Array.from({ length: 20 }, (_, index) => `host-${index}.widget-${size}.example.com`)
  return {
    apiVersion: `${GROUP}/v1`,
    kind: 'Widget',
    metadata: { namespace: 'default', name: `widget-${size}` },
    spec: { size, hosts, notes: 'n'.repeat(950) },
  }
}

export async function benchMigration() {
  const sandbox = await startSandbox()
  const { client } = sandbox
  const store = async (version: string) =>
    findWindow(client, await crdsOf(client).apply(crd(version), { manager: 'bench' }), 0)
  const at = (version: string) => new Resource(client, { group: GROUP, version, plural: 'widgets' })
  const widgets = Array.from({ length: OBJECTS }, (_, index) => widget(index))
  const env = {
    KUBECONFIG: sandbox.kubeconfig,
    KUBECACHEDIR: `${sandbox.kubeconfig}.cache`,
    KUBECTL: sandbox.kubectl,
    NODE: process.execPath,
    CRDSHIFT,
  }

  /** Every run starts from objects that are stored as v1 and owned through v1, after a switch that has settled. */
  const contender = (name: string, script: string): Contender => ({
    name,
    async run() {
      await store('v1')
      await sleep(1000)
      await pMap(widgets, (each) => at('v1').apply(each, { manager: 'bench' }), { concurrency: 8 })
      await expectInEtcd('v1')
      await store('v2')
      await at('v2').page({ limit: 1 })
      await sleep(4000)
      const seconds = await timeShell(script, env)
      await expectInEtcd('v2')
      return OBJECTS / seconds
    },
  })

  async function expectInEtcd(version: string) {
    const found = (await sandbox.stored(NAME)).filter(({ apiVersion }) => apiVersion === `${GROUP}/${version}`).length
    if (found !== OBJECTS) throw new Error(`etcd holds ${found} of ${OBJECTS} objects as ${version}`)
  }

  try {
    await compare(`Migrating ${OBJECTS} objects of 2 KB on Kubernetes ${sandbox.version}`, 'objects/s', 3, [
      contender('kubectl get | kubectl replace', `"$KUBECTL" get ${NAME} -A -o json | "$KUBECTL" replace -f -`),
      contender('crdshift migrate', `"$NODE" "$CRDSHIFT" migrate ${NAME} --settle 2s`),
    ])
  } finally {
    await sandbox.stop()
  }
}
