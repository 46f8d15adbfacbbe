import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { globSync } from 'tinyglobby'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { convertersOf } from '../src/core/conversion/converter.js'
import { NO_CLUSTER, renderAdvice } from '../src/core/findings/command.js'
import { RESTART_CONTROLLER_MANAGER } from '../src/core/findings/sentences/installers.js'
import { loadPacks } from '../src/api/load-packs.js'
import { KEEP_EVERYTHING } from '../src/core/object/crd.js'
import { checkExamples } from '../src/author/verify/examples.js'
import { until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { blocks, commandsIn, reader } from './support/docs.js'
import { renamed } from './support/renamed.js'
import { reshaped } from './support/reshaped.js'
import { conversionWebhook } from './support/servers.js'
import { readYaml } from './support/serve.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const exits = (...codes: number[]) => codes.map((code) => ({ code }))
const example = (file: string) => readFileSync(`examples/widgets/${file}`, 'utf8')

const NODE_POOL = `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: { name: default }
spec:
  disruption: { expireAfter: 720h }
`
const HELM_CHART = `apiVersion: source.toolkit.fluxcd.io/v1beta2
kind: HelmChart
metadata: { name: app }
spec: { valuesFile: prod.yaml }
`
const BLUEPRINT = `apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: { name: db }
actions:
  backup:
    phases: [{ name: dump, func: KubeTask, args: { image: db, command: [dump] } }]
`
const SHOP = `apiVersion: example.com/v1
kind: Widget
metadata:
  name: shop
spec:
  size: 11
`

/** A line with the reader's own first backup in place of the page's. */
const withBackupIn = (cwd: string) => (line: string) =>
  line.replace(/crdshift-backup\/\S+/, () => `crdshift-backup/${readdirSync(join(cwd, 'crdshift-backup'))[0]}`)

/** Stores a manifest under a CRD that takes any field. Returns the files of a release that has only v1, and the CRD's name. */
async function installed(manifest: string) {
  const { apiVersion, kind, ...content } = parse(manifest)
  const [[group, old], plural] = [apiVersion.split('/'), `${kind.toLowerCase()}s`]
  const crd = (name: string) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema: { openAPIV3Schema: KEEP_EVERYTHING } }],
    },
  })
  await cluster.applyCrd(crd(old))
  await cluster.resource(apiVersion, plural).apply({ apiVersion, kind, ...content }, { manager: 'gitops' })
  return { files: { 'new-crds/crd.json': JSON.stringify(crd('v1')) }, name: `${plural}.${group}` }
}

test('every page that shows commands is followed in a test', () => {
  const source = globSync('test/**/*.test.ts')
    .map((file) => readFileSync(file, 'utf8'))
    .join()
  const isFollowed = (page: string) => new RegExp(`(follow|commandsIn|tutorial|readFileSync)\\('${page}'`).test(source)
  const pages = ['README.md', ...globSync('docs/**/*.md')]
  expect(pages.filter((page) => commandsIn(page).length > 0 && !isFollowed(page))).toEqual([])
})

test('each command for troubleshooting ends the error above it', async () => {
  const [stranded, dead, refused] = [await widgets(cluster).switched(1), widgets(cluster), widgets(cluster)]
  await cluster.trimByHand(stranded.name, ['v2'])
  await stranded.removeOld()
  await refused.store('v1')
  const next = refused.crd('v2', { specs: { v2: object({ size: integer, note: text }) } })
  const manifest = JSON.stringify(refused.manifest('v1', 'a', { size: 1 }))
  const user = reader(cluster, { 'new-crds/a.json': JSON.stringify(next), 'manifests/a.json': manifest })
  const page = readFileSync('docs/troubleshooting.md', 'utf8')
  const commands = commandsIn('docs/troubleshooting.md')
  async function expectMended(failing: string, message: string) {
    expect(page).toMatch(new RegExp(`^### .*${message}`, 'm'))
    expect((await user.type(failing)).stderr).toMatch(new RegExp(message))
    expect(await user.type(commands.shift()?.replace('widgets.example.com', dead.name) ?? '')).toMatchObject({
      code: 0,
    })
    await until(async () => (await user.type(failing)).code === 0)
  }

  await expectMended(`kubectl get ${stranded.name} w0`, 'request to convert CR from an invalid group/version')
  const webhook = await conversionWebhook(() => undefined)
  await dead.store('v1', { conversion: webhook.conversion })
  await dead.apply('v1', 'a', {})
  webhook.close()
  await expectMended(`kubectl get ${dead.name} a`, 'conversion webhook for .* failed')
  await expectMended('kubectl apply -f new-crds/', 'status.storedVersions.*missing from spec.versions')
  rmSync(join(user.cwd, 'cache'), { recursive: true })
  await expectMended('kubectl apply -f manifests/', 'no matches for kind "Widget" in version')
  // The tests of the controller manager follow the last one, as crdshift prints it.
  expect(commands).toEqual([renderAdvice(RESTART_CONTROLLER_MANAGER, NO_CLUSTER)])
})

test('the README takes a cluster to new CRDs', async () => {
  const w = await widgets(cluster).switched(2)
  const next = w.crd('v2', { specs: { v2: object({ size: integer }) } })
  const user = reader(cluster, { 'new-crds/widgets.json': JSON.stringify(next) })
  const r = await renamed(cluster)
  await r.install()
  const ours = (line: string) => line.replace('OLD_CRD', r.oldName).replace('NEW_GROUP', r.to)
  expect(await user.follow('README.md', ours)).toMatchObject(exits(1, 0, 0, 0, 0))
  expect(await w.inEtcd()).toEqual({ v2: 2 })
})

test('a pull request and a fleet', async () => {
  const w = await widgets(cluster).switched(1)
  const [old, next] = [w.crd('v1'), w.crd('v2', { specs: { v2: object({ size: integer, note: text }) } })]
  const files = { 'old-crds/a.json': old, 'new-crds/a.json': next, 'apps/a.json': w.manifest('v1', 'a', { size: 1 }) }
  const user = reader(
    cluster,
    Object.fromEntries(Object.entries(files).map(([name, each]) => [name, JSON.stringify(each)])),
  )
  expect(await user.follow('docs/guides/ci.md', (line) => line.replace('prod-*', 'stag*'))).toMatchObject(
    exits(1, 1, 0, 0, 0),
  )
  expect(await w.inEtcd()).toEqual({ v2: 1 })
})

test('a change of shape with no webhook', async () => {
  const w = await reshaped(cluster, { a: { size: 1 } })
  const user = reader(cluster, { 'new-crds/widgets.json': readFileSync(w.file, 'utf8') })
  expect(await user.follow('docs/guides/pause.md', (line) => line.replace('karpenter', w.pack))).toMatchObject(exits(0))
  expect(await w.specs()).toEqual([{ scale: { replicas: 1 } }])
})

test('an upgrade that gives up a value, and the way back to it', async () => {
  const w = widgets(cluster)
  await w.store('v1')
  await w.apply('v1', 'a', { size: 1, note: 'mine' })
  const next = w.crd('v2', { specs: { v2: object({ size: integer }) } })
  const user = reader(cluster, { 'new-crds/widgets.json': JSON.stringify(next) })
  // The first upgrade has no consent, and the second has the report's.
  expect(await user.follow('docs/guides/upgrade.md')).toMatchObject(exits(1, 1, 1, 0))
  expect((await w.stored('a'))?.spec).toEqual({ size: 1 })

  expect(await user.follow('docs/guides/going-back.md', withBackupIn(user.cwd))).toMatchObject(exits(0, 0))
  expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v1`, spec: { size: 1, note: 'mine' } })
})

test('a renamed group', async () => {
  const r = await renamed(cluster)
  await r.create('a', { host: 'a' })
  const user = reader(cluster, { 'new-crds/routes.json': JSON.stringify(r.newCrd) })
  const ours = (line: string) => line.replace('traefik.containo.us', r.from).replace('traefik.io', r.to)
  expect(await user.follow('docs/guides/copy.md', ours)).toMatchObject(exits(0, 0, 0))
  expect((await r.stored()).a.spec).toEqual({ host: 'a' })
})

test('a rescue', async () => {
  const w = await widgets(cluster).switched(1)
  await cluster.trimByHand(w.name, ['v2'])
  await w.removeOld()
  const runs = await reader(cluster).follow('docs/guides/rescue.md')
  expect(runs).toMatchObject(exits(0, 0, 0))
  expect(runs[0].stdout).toContain(`crdshift rescue ${w.name}`)
  expect(await w.inEtcd()).toEqual({ v2: 1 })
})

test('the role for migrate is enough, and so is the library', async () => {
  const [granted, other] = [await widgets(cluster).switched(1), await widgets(cluster).switched(1)]
  await cluster.grant(
    'migrator',
    parse(blocks('docs/reference/rbac.md', 'yaml')[0].replaceAll('example.com', granted.group)).rules,
  )
  expect(await granted.migrate('--as=migrator')).toMatchObject({ code: 0 })

  const user = reader(cluster)
  const named = (line: string) => `${line} ${granted.name}`
  expect(await user.follow('docs/reference/cluster-access.md', named)).toMatchObject(exits(0))
  const library = blocks('docs/reference/output.md', 'ts')[0].replace('resources:', 'settleMs: 0, $&')
  expect(await user.node(library)).toMatchObject({ code: 0, stdout: expect.stringContaining(`${other.name} true`) })
  expect(await other.inEtcd()).toEqual({ v2: 1 })
})

test("converting manifests, and Karpenter's objects", async () => {
  const pool = `${NODE_POOL}  template: { spec: { nodeClassRef: { name: default } } }\n`
  const { files, name } = await installed(pool)
  const user = reader(cluster, { ...files, 'clusters/pool.yaml': NODE_POOL, 'manifests/pool.yaml': NODE_POOL })
  expect(await user.follow('docs/guides/convert.md')).toMatchObject(exits(0, 0, 0))
  const runs = await user.follow('docs/packs/karpenter.md', withBackupIn(user.cwd))
  expect([runs, runs[0].stderr]).toMatchObject([exits(0, 0, 0, 0), expect.stringContaining('stop serving the kind')])
  expect(await cluster.sandbox.stored(name)).toMatchObject([parse(pool)])
  for (const folder of ['clusters', 'manifests'])
    expect(readYaml(join(user.cwd, folder, 'pool.yaml')).spec).toEqual({ template: { spec: { expireAfter: '720h' } } })
})

test("converting Flux's objects and manifests", async () => {
  const versions = [
    'source.toolkit.fluxcd.io/v1beta2',
    'helm.toolkit.fluxcd.io/v2beta2',
    'notification.toolkit.fluxcd.io/v1beta1',
  ]
  const files = ['Bucket', 'HelmRelease', 'Alert'].map((kind, index) => [
    `clusters/${kind}.yaml`,
    `apiVersion: ${versions[index]}\nkind: ${kind}\n`,
  ])
  const release = await installed(HELM_CHART)
  const user = reader(cluster, { ...release.files, ...Object.fromEntries(files) })
  expect(await user.follow('docs/packs/flux.md', withBackupIn(user.cwd))).toMatchObject(exits(0, 0, 0))
  expect(await cluster.sandbox.stored(release.name)).toMatchObject([parse(HELM_CHART)])
  expect(files.map(([file]) => readYaml(join(user.cwd, file)).apiVersion.split('/')[1])).toEqual([
    'v1',
    'v2',
    'v1beta3',
  ])
})

test('a pack with a group and CEL gives what its example says', async () => {
  const user = reader(cluster, { 'pack.yaml': blocks('docs/reference/packs.md', 'yaml')[1] })
  const [converter] = convertersOf(await loadPacks([join(user.cwd, 'pack.yaml')]))
  expect(checkExamples(converter, new Map(), () => true)).toEqual({ tried: 1, findings: [] })
})

test('a YAML pack, and the remainder that it leaves', async () => {
  const user = reader(cluster, { 'pack.yaml': blocks('docs/reference/packs.md', 'yaml')[0] })
  const [converter] = convertersOf(await loadPacks([join(user.cwd, 'pack.yaml')]))
  const spec = { scale: { replicas: 3 }, tier: 'gold' }
  const old = converter.convert({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: {}, spec }, 'v1alpha1')
  expect(old.spec).toEqual({ size: 3 })
  expect(JSON.parse(old.metadata.annotations?.['crdshift.dev/remainder'] ?? '')).toEqual(
    JSON.parse(blocks('docs/explanation/remainder.md', 'json')[0]),
  )
})

test('draft prints what its page shows, from files and from a cluster', async () => {
  const spec = (more: object) => object({ colour: { type: 'string' }, ...more })
  const specs = {
    v1alpha1: spec({ drainTimeout: { type: 'string' }, size: integer }),
    v1: spec({ deletion: object({ drainTimeoutSeconds: integer }), replicas: integer }),
  }
  const w = widgets(cluster, { specs })
  const release = (version: 'v1alpha1' | 'v1') => ({ specs: { [version]: specs[version] } })
  await w.store('v1alpha1', release('v1alpha1'))
  const user = reader(cluster, {
    'old-crds/widgets.json': JSON.stringify(w.crd('v1alpha1', release('v1alpha1'))),
    'new-crds/widgets.json': JSON.stringify(w.crd('v1', release('v1'))),
  })
  const runs = await user.follow('docs/guides/draft.md')
  expect(runs).toMatchObject([{ code: 0 }, { code: 0 }, { code: 1, stdout: expect.stringContaining('spec.size') }])
  const pack = readFileSync(join(user.cwd, 'pack.yaml'), 'utf8')
  expect(runs[0].stdout).toBe(pack)
  expect(pack.replaceAll(/^ {8}/gm, '')).toContain(blocks('docs/guides/draft.md', 'yaml')[0])
})

test('verify prints what its page shows, and runs in a test', async () => {
  const crd = widgets(cluster).crd('v1', {
    specs: {
      v1alpha1: object({ size: integer, legacy: { type: 'boolean' } }),
      v1: object({ replicas: { ...integer, minimum: 1 } }),
    },
  })
  const pack = parse(example('pack.yaml'))
  pack.conversions[0].hops[0].steps = [{ move: { from: 'spec.size', to: 'spec.replicas' } }]
  const faulty = reader(cluster, {
    'config/crd/widgets.json': JSON.stringify(crd)
      .replaceAll(/g\d+\./g, '')
      .replace('Namespaced', 'Cluster'),
    'widgets.yaml': JSON.stringify(pack),
  })
  const [line, ...shown] = blocks('docs/guides/verify.md', 'console')[0].split('\n')
  expect(await faulty.type(line.slice(2))).toMatchObject({ code: 1, stdout: shown.join('\n') })

  const sound = reader(cluster, {
    'config/crd/widgets.yaml': example('crd.yaml'),
    'config/samples/shop.yaml': example('widget.yaml'),
    'widgets.yaml': example('pack.yaml'),
  })
  const runner = `import { test } from 'node:test'\nimport { deepEqual } from 'node:assert'
    const expect = (actual) => ({ toEqual: (expected) => deepEqual(actual, expected) })\n`
  expect(await sound.node(runner + blocks('docs/guides/verify.md', 'ts')[0])).toMatchObject({ code: 0 })
})

test("admission rules, our own and Kanister's", async () => {
  const user = reader(cluster, {
    'pack.ts': blocks('docs/guides/admission.md', 'ts')[0],
    'manifests/shop.yaml': SHOP,
    'zfs.ts': blocks('docs/packs/kanister.md', 'ts')[0],
    'blueprints/db.yaml': BLUEPRINT,
    'zfs.yaml': BLUEPRINT.replace(/func: .*/, 'func: SnapshotZfs, args: { pool: a, volume: b } }]'),
  })
  const runs = await user.follow('docs/guides/admission.md')
  expect(runs).toMatchObject(exits(1, 0, 0))
  expect(runs[0].stdout).toBe(blocks('docs/guides/admission.md', 'text')[0])
  expect(await user.follow('docs/packs/kanister.md')).toMatchObject(exits(0, 0))
  expect(await user.type('crdshift validate --pack zfs.ts -f zfs.yaml')).toMatchObject({ code: 0 })
})

test('serving, with packs of each kind', async () => {
  const sources = ['controllers', 'revisions'].flatMap((page) => blocks(`docs/guides/${page}.md`, 'ts'))
  const user = reader(cluster, Object.fromEntries(sources.map((source, index) => [`${index}.ts`, source])))
  expect(await user.follow('docs/guides/serve.md')).toMatchObject(exits(0, 0))
  expect(await user.follow('docs/packs/kaito.md')).toMatchObject(exits(0, 0))
  expect(await user.follow('docs/guides/revisions.md')).toMatchObject(exits(0, 0, 0, 0))
  const packs = sources.map((_, index) => `--pack ${index}.ts`).join(' ')
  expect(await user.type(`crdshift serve ${packs} --revisions label --feature-gates Runs=true`)).toMatchObject({
    code: 0,
  })
})

test('the sandbox, as a command and in a test', async () => {
  const user = reader(cluster)
  // Another release would have to be fetched.
  const ours = (text: string) => text.replace(/1\.(29|34)/, process.env.CRDSHIFT_KUBERNETES_VERSION ?? '1.34')
  expect(await user.follow('docs/reference/sandbox.md', ours)).toMatchObject(exits(0, 0))
  const source = `const runMyOperator = () => undefined\n${ours(blocks('docs/reference/sandbox.md', 'ts')[0])}`
  expect(await user.node(source)).toMatchObject({ code: 0, stdout: '[]\n' })
})
