import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import https from 'node:https'
import { basename, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { connect } from '../src/index.js'
import { crdsOf } from '../src/kube/resource.js'
import { cli, scratch, startCli, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, killedAtCrdWrite, planFlags } from './support/plans.js'
import { reshaped } from './support/reshaped.js'
import { packFor } from './support/serve.js'
import { conversionWebhook, gateway, type Loose } from './support/servers.js'
import { contentInEtcd, interposing, isCrdWrite, savedIn, storedAsV1, upgradeTo } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const OLD = object({ size: integer, glaze: text })
const NEW = object({ size: integer })
const restoreFrom = (backup: string, ...flags: string[]) => cluster.cli(['restore', backup, ...planFlags(), ...flags])
const backUp = (...args: string[]) => cluster.cli(['backup', ...args, '--backup-dir', scratch(), '-o', 'json'])

async function glazed() {
  const w = await storedAsV1(cluster, { specs: { v1: OLD }, status: true }, { a: { size: 1, glaze: 'celadon' } })
  await w.at('v1').patch(w.ref('a'), { status: { phase: 'Fired' } }, { subresource: 'status', manager: 'kiln' })
  return { ...w, next: w.crd('v2', { specs: { v2: NEW } }), before: await contentInEtcd(cluster, w.name) }
}

describe('a backup in a Git checkout', () => {
  async function checkout() {
    const w = await glazed()
    const cwd = scratch()
    execFileSync('git', ['init', '--quiet'], { cwd })
    writeFileSync(join(cwd, 'a.json'), JSON.stringify(w.manifest('v1', 'a', { size: 1 })))
    const flags = ['--give-up=spec.glaze', '--backup-dir', join(cwd, 'crdshift-backup')]
    return { ...w, cwd, backup: (await upgradeTo(cluster, [w.next], ...flags)).json.backup as string }
  }

  test('is not offered for a commit, and no file command changes it', async () => {
    const { cwd, backup, ...w } = await checkout()
    expect(execFileSync('git', ['status', '--porcelain', '-uall'], { cwd, encoding: 'utf8' })).toBe('?? a.json\n')
    const renamed = join(cwd, 'before the upgrade')
    renameSync(backup, renamed)

    const convert = [
      'convert',
      '--to=v2',
      '--in-place',
      '--allow-loss',
      '--pack',
      packFor(w.group, "{ remove: { path: 'spec.glaze' } }"),
    ]
    expect(await cli([...convert, '-f', '.'], { cwd })).toMatchObject({ code: 0 })
    expect(readFileSync(join(cwd, 'a.json'), 'utf8')).toContain('/v2')
    const named = await cli([...convert, '-f', renamed])
    expect([named.code, named.stdout + named.stderr]).toEqual([2, expect.stringContaining('it is part of a backup')])

    expect(await restoreFrom(renamed)).toMatchObject({ code: 0 })
    expect(await contentInEtcd(cluster, w.name)).toEqual(w.before)
  })

  test('that has been edited is named, and restores once that is accepted', async () => {
    const { backup, ...w } = await checkout()
    const file = join(backup, `${w.name}.v1.given-up.yaml`)
    const saved = readFileSync(file, 'utf8')
    writeFileSync(file, Buffer.from(`\ufeff---\n${saved}---\n\n`.replaceAll('\n', '\r\n'), 'utf16le'))
    expect(await restoreFrom(backup, '--dry-run')).toMatchObject({ code: 0 })

    writeFileSync(file, saved.replace('glaze: celadon', 'glaze: tenmoku'))
    writeFileSync(join(backup, `${w.name}.v1.yaml`), '')
    const refused = await restoreFrom(backup)
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(`${basename(file)} has changed`) })
    expect(await restoreFrom(backup, '--accept=changed-backup')).toMatchObject({ code: 0 })
    expect((await w.stored('a'))?.spec).toEqual({ size: 1, glaze: 'tenmoku' })
  })
})

test('a pack that is code runs only if it is named, as the printed command does', async () => {
  const ran = join(scratch(), 'ran')
  const steps = `{ forward() {}, backward() {}, drops: [require('node:fs').writeFileSync(${JSON.stringify(ran)}, '') ?? 'spec.x'] },
    { move: { from: 'spec.size', to: 'spec.scale.replicas' } }, { add: { path: 'spec.note' } }`
  const w = await reshaped(cluster, { a: { size: 1 } }, steps)
  const { backup, wayBack } = (await w.upgrade()).json
  // The pack adds this field after a function step, but the old version has it too.
  await w.apply('v2', 'late', { scale: { replicas: 2 }, note: 'mine' })
  renameSync(ran, `${ran}.once`)

  const refused = await restoreFrom(backup, '--dry-run')

  expect([refused.code, refused.stderr, existsSync(ran)]).toEqual([
    2,
    expect.stringContaining(`--pack ${w.pack}`),
    false,
  ])
  expect(await cluster.cli([...wayBack.command.split(' ').slice(1), ...planFlags()])).toMatchObject({ code: 0 })
  expect(await w.specs()).toEqual([{ size: 1 }, { size: 2, note: 'mine' }])
})

test('a run leaves an Event on its CRD, however it ends', async () => {
  const w = await glazed()
  await cluster.grant('dana', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }])
  const { backup } = (await upgradeTo(cluster, [w.next], '--allow-loss', '--as=dana')).json
  const breaking = await interposing(cluster, isCrdWrite, () => cluster.applyCrd(w.crd('v2', { specs: { v2: OLD } })))
  await restoreFrom(backup, breaking)

  const { stdout } = await cluster.kubectl([
    'get',
    'events',
    '-n',
    'default',
    `--field-selector=involvedObject.name=${w.name}`,
    '-o',
    'json',
  ])

  expect(JSON.parse(stdout).items.sort((a: Loose, b: Loose) => b.reason.localeCompare(a.reason))).toMatchObject([
    {
      type: 'Normal',
      reason: 'UpgradeFinished',
      message: expect.stringMatching(`^dana ran "crdshift upgrade".*${basename(backup)}`),
    },
    { type: 'Warning', reason: 'RestoreStopped', message: expect.stringContaining('admin ran "crdshift restore"') },
  ])
})

describe('crdshift backup', () => {
  test('saves a CRD that -f drops from its group', async () => {
    const w = await glazed()
    const { spec, ...crd } = w.crd('v1')
    const names = { kind: 'Gadget', plural: 'gadgets' }
    const other = { ...crd, metadata: { name: `gadgets.${w.group}` }, spec: { ...(spec as Loose), names } }
    expect((await backUp('-f', bundleOf(other))).json.crds).toEqual([{ name: w.name, objects: 1, problem: null }])
  })

  test('saves a CRD whose kind -f moves to another group', async () => {
    const w = await glazed()
    const { spec, ...crd } = w.crd('v1')
    const moved = { ...crd, metadata: { name: 'widgets.moved.io' }, spec: { ...(spec as Loose), group: 'moved.io' } }
    expect((await backUp('-f', bundleOf(moved))).json.crds).toContainEqual({ name: w.name, objects: 1, problem: null })
  })

  test('saves a CRD that Helm owns, and one of another group that -f drops from its release', async () => {
    const [kept, dropped] = [await glazed(), await glazed()]
    const annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'shops' }
    for (const { name } of [kept, dropped]) await crdsOf(cluster.client).patch({ name }, { metadata: { annotations } })
    const { crds } = (await backUp('-f', bundleOf(kept.crd('v1')))).json
    expect(crds.map(({ name }: Loose) => name).sort()).toEqual([kept.name, dropped.name].sort())
  })

  test('saves what -f would change, only reads, and leads back from an upgrade by another tool', async () => {
    const [w, same] = [await glazed(), await glazed()]
    await w.apply('v1', 'b', { size: 2, glaze: 'shino' })
    const narrow = w.crd('v1', { specs: { v1: NEW } })
    const { kubeconfig, seen } = await gateway(cluster)

    const { code, json } = await backUp(
      '-f',
      bundleOf(narrow, same.crd('v1'), widgets(cluster).crd('v1')),
      '--kubeconfig',
      kubeconfig,
    )

    expect([code, json.crds]).toEqual([0, [{ name: w.name, objects: 2, problem: null }]])
    expect(seen.filter(({ method }) => method !== 'GET')).toEqual([])
    await cluster.applyCrd(narrow)
    await until(async () => !((await w.at('v1').get(w.ref('a'))).spec as Loose).glaze)
    await w.at('v1').patch(w.ref('a'), { metadata: { labels: { pruned: 'yes' } } })
    await w.apply('v1', 'b', { size: 3 })
    expect(await restoreFrom(json.backup)).toMatchObject({ code: 0 })
    expect((await cluster.sandbox.stored(w.name)).map(({ spec }) => spec)).toEqual([
      { size: 1, glaze: 'celadon' },
      { size: 3, glaze: 'shino' },
    ])
  })

  test('exits 1 if it cannot see every value', async () => {
    const hidden = await widgets(cluster, { specs: { v1: OLD, v2: NEW } }).switched(
      { a: { glaze: 'ash' } },
      { unserved: ['v1'] },
    )
    const unfinished = await glazed()
    await killedAtCrdWrite(cluster, 1, ['upgrade', '-f', bundleOf(unfinished.next), '--allow-loss', ...planFlags()])

    const { code, json } = await backUp(hidden.name, unfinished.name)

    expect([code, ...json.crds.map(({ problem }: Loose) => problem)]).toEqual([
      1,
      expect.stringContaining('v1, which is not served'),
      expect.stringContaining('it was left out'),
    ])
  })
})

test('sandbox --from holds the backup, keeps its etcd to itself, and calls no webhook', async () => {
  let calls = 0
  const { conversion } = await conversionWebhook(() => calls++)
  const w = await widgets(cluster, { specs: { v1: OLD, v2: OLD }, conversion, status: true }).switched({
    a: { size: 1 },
  })
  await cluster
    .resource('v1', 'namespaces')
    .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'studio' } })
  const ref = { namespace: 'studio', name: 'b' }
  await w.at('v2').apply({ ...w.manifest('v2', 'b', { size: 9007199254740993n }), metadata: ref }, { manager: 'owner' })
  await w.at('v2').patch(ref, { status: { phase: 'Fired' } }, { subresource: 'status' })
  const { backup } = (await backUp(w.name)).json
  const withoutVersion = ({ metadata, ...each }: Loose) => ({ ...each, metadata: { ...metadata, resourceVersion: '' } })
  const original = (await w.at('v2').page()).items.map(withoutVersion)
  calls = 0

  const run = startCli(['sandbox', '--from', backup, '-o', 'json'])
  await until(() => run.child.exitCode !== null || run.output.stdout.endsWith('}\n'))
  const { kubeconfig, etcdUrl, version, differences } = JSON.parse(run.output.stdout)

  const client = await connect({ kubeconfig, env: {} })
  const at = (name: string) => client.resource({ group: w.group, version: name, plural: 'widgets' })
  expect((await at('v2').page()).items.map(withoutVersion)).toEqual(original)
  await at('v1').patch(ref, { spec: { size: 2 } })
  expect((await crdsOf(client).get({ name: w.name })).status?.storedVersions).toEqual(['v1', 'v2'])
  expect([calls, version, differences[0]]).toEqual([
    0,
    cluster.sandbox.version,
    expect.stringContaining(`webhook of ${w.name}`),
  ])
  const stranger = new Promise((resolve, reject) =>
    https
      .request(`${etcdUrl}/v3/kv/range`, { method: 'POST', rejectUnauthorized: false }, resolve)
      .on('error', reject)
      .end('{}'),
  )
  await expect(stranger).rejects.toThrow(/certificate|ECONNRESET|EPIPE|hang up/)

  // What is backed up there is not this cluster's, although the objects have the same uids.
  const rehearsed = (await backUp(w.name, '--kubeconfig', kubeconfig)).json.backup
  expect(savedIn(rehearsed, '.v2.yaml')).toHaveLength(2)
  expect(await restoreFrom(rehearsed)).toMatchObject({ code: 2, stderr: expect.stringContaining('another cluster') })
  client.close()
  run.child.kill('SIGINT')
  expect((await run.done).code).toBe(0)
})
