import { fileURLToPath } from 'node:url'
import pMap from 'p-map'
import { ApiError } from '../../kube/errors.js'
import { crdsOf, Resource } from '../../kube/resource.js'
import { waitFor } from '../../kube/wait.js'
import { migrate } from '../../library/clusters.js'
import { loadPacks } from '../../library/load-packs.js'
import { readCrds } from '../../manifests/read.js'
import { findWindow } from '../../migration/settle.js'
import { storedVersions } from '../../object/crd.js'
import { CrdshiftError } from '../../object/errors.js'
import { equal, stringifyJson, type Json } from '../../object/json.js'
import type { KubeObject } from '../../object/types.js'
import { PackSet } from '../../pack/pack-set.js'
import { freePort } from '../../sandbox/launch.js'
import type { Sandbox } from '../../sandbox/sandbox.js'
import { serve } from '../../serve/serve.js'
import { urlEndpoint } from '../../webhook/endpoint.js'
import { print } from '../output.js'
import { renderMigration } from '../render/migration.js'
import { followMigration } from '../render/progress.js'

const WIDGETS = 300
const NAME = 'widgets.example.com'
const FIRST = { namespace: 'default', name: 'widget-0' }

const example = (file: string): string => fileURLToPath(new URL(`../../../examples/widgets/${file}`, import.meta.url))

/** A version's life, from the first object to its removal. All that it prints is read back from the cluster. */
export async function tellStory(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const { client } = sandbox
  const [packs, [shipped]] = await Promise.all([loadPacks([example('pack.yaml')]), readCrds([example('crd.yaml')])])
  const crds = crdsOf(client, { signal })
  const widgets = (version: string): Resource =>
    client.resource({ group: 'example.com', version, plural: 'widgets' }, { signal })
  let steps = 0
  const step = (title: string): void => print('', { text: `${++steps}. ${title}`, style: 'bold' })
  const show = async (version: string): Promise<void> =>
    print(`   ${`${version}:`.padEnd(10)}${stringifyJson((await widgets(version).get(FIRST)).spec)}`)

  async function install(names: string[], storage: string): Promise<void> {
    const versions = shipped?.spec.versions
      .filter(({ name }) => names.includes(name))
      .map((each) => ({ ...each, storage: each.name === storage }))
    const manifest = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: NAME },
      spec: { ...shipped?.spec, versions },
    }
    await findWindow(client, await crds.apply(manifest, { manager: 'demo' }), 0, signal)
  }

  async function showEtcd(): Promise<void> {
    const held = (await sandbox.stored(NAME)).map(({ apiVersion }) => apiVersion)
    const totals = [...new Set(held)].map(
      (version) => `${held.filter((each) => each === version).length} as ${version}`,
    )
    print(
      `   etcd holds:     ${totals.join(', ')}`,
      `   storedVersions: ${storedVersions(await crds.get({ name: NAME })).join(', ')}`,
    )
  }

  step(`On Kubernetes ${sandbox.version}, create ${WIDGETS} Widgets at v1alpha1`)
  await install(['v1alpha1'], 'v1alpha1')
  const indexes = Array.from({ length: WIDGETS }, (_, index) => index)
  await pMap(indexes, (index) => widgets('v1alpha1').apply(oldWidget(index), { manager: 'demo' }), { concurrency: 8 })
  await showEtcd()

  step('Add v1, which has another shape, and run: crdshift serve --pack pack.yaml')
  await install(['v1alpha1', 'v1'], 'v1alpha1')
  const stop = new AbortController()
  const quiet = { info: (): void => undefined, warn: (): void => undefined, error: (): void => undefined }
  const serving = serve(
    client,
    {
      packs: new PackSet(packs),
      endpoint: urlEndpoint(`https://127.0.0.1:${await freePort()}`),
      log: quiet,
      migrates: false,
    },
    stop.signal,
  )
  try {
    await Promise.race([serving, untilConverted(widgets('v1'), signal)])
    await show('v1alpha1')
    await show('v1')

    step('A new client sets what only v1 has, and an old client then edits the object')
    await widgets('v1').patch(FIRST, { spec: { tier: 'gold' } })
    await widgets('v1alpha1').patch(FIRST, { spec: { size: 9 } })
    await show('v1')

    step('Make v1 the storage version. No object moves, so v1alpha1 cannot go yet')
    await install(['v1alpha1', 'v1'], 'v1')
    await showEtcd()
    const refusal = await install(['v1'], 'v1').catch((error: unknown) => error)
    if (!(refusal instanceof ApiError))
      throw new CrdshiftError('the API server did not refuse to remove a stored version')
    print({
      text: `   Refused: ${refusal.status.details?.causes?.[0]?.message?.split(';')[0] ?? refusal.message}`,
      style: 'yellow',
    })

    step(`crdshift migrate ${NAME} --pack pack.yaml --settle 2s`)
    const results = await followMigration(migrate(client, { resources: [NAME], packs, settleMs: 2000, signal }))
    print(...renderMigration(results, false, null))
    await showEtcd()

    step('Remove v1alpha1, stop the webhook, and read every Widget back')
    await install(['v1'], 'v1')
  } finally {
    stop.abort()
    await serving
  }
  const specs = new Map(
    (await widgets('v1').page({ limit: WIDGETS })).items.map(({ metadata, spec }) => [metadata.name, spec]),
  )
  const whole = indexes.filter((index) => equal(specs.get(`widget-${index}`), expectedSpec(index))).length
  print(`   ${whole} of ${WIDGETS} read back at v1 with every field.`)
  if (whole !== WIDGETS) throw new CrdshiftError('some Widgets did not come back whole')
}

function oldWidget(index: number): KubeObject {
  const spec = { size: 1 + index, mode: 'Fast' }
  return {
    apiVersion: 'example.com/v1alpha1',
    kind: 'Widget',
    metadata: { namespace: 'default', name: `widget-${index}` },
    spec,
  }
}

function expectedSpec(index: number): Json {
  return { scale: { replicas: index === 0 ? 9 : 1 + index }, mode: 'Burst', tier: index === 0 ? 'gold' : 'standard' }
}

async function untilConverted(v1: Resource, signal: AbortSignal): Promise<void> {
  const isConverted = async (): Promise<boolean> =>
    equal((await v1.get({ ...FIRST, name: 'widget-1' }).catch(() => undefined))?.spec, expectedSpec(1))
  if (!(await waitFor(isConverted, { timeoutMs: 60_000, signal })))
    throw new CrdshiftError('the API server does not reach the conversion webhook')
}
