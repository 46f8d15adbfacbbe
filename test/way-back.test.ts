import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import fc from 'fast-check'
import pMap from 'p-map'
import { describe, expect, test } from 'vitest'
import { sorted } from '../src/core/object/edit.js'
import { crdsOf } from '../src/kube/resource.js'
import { cli, scratch } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, crdState, killedAtCrdWrite, planFlags } from './support/plans.js'
import { isConversion, killedAt, reshaped } from './support/reshaped.js'
import { packFor } from './support/serve.js'
import { admissionWebhook, conversionWebhook, type Loose } from './support/servers.js'
import { contentInEtcd, storedAsV1, upgradeTo, wholeCrd } from './support/upgrades.js'
import { integer, object, text } from './support/widgets.js'

const cluster = useCluster()
const OLD = object({ size: integer, note: text, glaze: text })
const NEW = object({ size: integer, note: text })
const restoreFrom = (backup: string, ...flags: string[]) => cluster.cli(['restore', backup, ...planFlags(), ...flags])
const inEtcd = (crd: string) => contentInEtcd(cluster, crd)
const onlyBackupIn = (parent: string) => join(parent, readdirSync(parent)[0])

async function glazed(specs: Loose = { v1: OLD }) {
  const w = await storedAsV1(
    cluster,
    { specs },
    { a: { size: 1, note: 'n', glaze: 'ash' }, b: { size: 2, glaze: 'salt' } },
  )
  const parent = scratch()
  const args = ['upgrade', '-f', bundleOf(w.crd('v2', { specs: { v2: NEW } })), ...planFlags(), '--allow-loss']
  return { ...w, parent, args: [...args, '--backup-dir', parent], before: await inEtcd(w.name) }
}

describe('a field that someone removes before the upgrade takes it stays removed', () => {
  test('after a first upgrade was interrupted and put back by hand', async () => {
    const w = await glazed({ v1: OLD, v2: NEW })
    await killedAtCrdWrite(cluster, 1, w.args)
    await w.store('v1')
    await w.at('v1').patch(w.ref('a'), { spec: { glaze: null } })
    const { backup } = (await cluster.cli(w.args)).json

    expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
    expect(await inEtcd(w.name)).toEqual({ ...w.before, a: { ...w.before.a, spec: { size: 1, note: 'n' } } })
  })

  test('when a killed upgrade is undone', async () => {
    const w = await glazed()
    await killedAtCrdWrite(cluster, 1, w.args)
    await w.at('v1').patch(w.ref('a'), { spec: { glaze: null } })

    expect(await restoreFrom(onlyBackupIn(w.parent))).toMatchObject({ code: 0 })
    expect((await w.stored('a'))?.spec).toEqual({ size: 1, note: 'n' })
  })
})

test('a block that was removed since stays removed, and its lost value is named', async () => {
  const specs = (sub: Loose) => object({ size: integer, sub: object(sub) })
  const w = await storedAsV1(cluster, { specs: { v1: specs({ a: text, b: text }) } }, {})
  await w.at('v1').create(w.manifest('v1', 'a', { size: 1, sub: { a: 'a', b: 'b' } }))
  const { backup } = (await upgradeTo(cluster, [w.crd('v2', { specs: { v2: specs({ a: text }) } })], '--allow-loss'))
    .json
  await w.at('v2').patch(w.ref('a'), { spec: { sub: null } })

  const { code, json } = await restoreFrom(backup)

  expect([code, json.values[0].left]).toMatchObject([1, [{ paths: ['spec.sub.b'] }]])
  expect((await w.stored('a'))?.spec).toEqual({ size: 1 })
})

test('kubectl apply can remove a value that has come back', async () => {
  const w = await glazed()
  const apply = (spec: Loose) =>
    cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(w.manifest('v1', 'c', spec)) })
  await apply({ size: 3, glaze: 'raku' })
  const before = await inEtcd(w.name)

  expect(await restoreFrom((await cluster.cli(w.args)).json.backup)).toMatchObject({ code: 0 })

  expect(await inEtcd(w.name)).toEqual(before)
  await apply({ size: 3 })
  expect((await w.stored('c'))?.spec).toEqual({ size: 3 })
})

test('server-side apply can remove one too, although its manager has applied the object since', async () => {
  const w = await glazed()
  const apply = (version: string, spec: Loose) =>
    w.at(version).apply(w.manifest(version, 'c', spec), { manager: 'git' })
  await apply('v1', { size: 3, glaze: 'raku' })
  const { backup } = (await cluster.cli(w.args)).json
  await apply('v2', { size: 4 })

  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })

  expect((await w.stored('c'))?.spec).toEqual({ size: 4, glaze: 'raku' })
  await apply('v1', { size: 4 })
  expect((await w.stored('c'))?.spec).toEqual({ size: 4 })
})

test('a manager that has handed an item over gets no part of it back', async () => {
  const keyed = { type: 'array', 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }
  const specs = (item: Loose) =>
    object({ size: integer, ports: { ...keyed, items: object(item, { required: ['name'] }) } })
  const w = await storedAsV1(cluster, { specs: { v1: specs({ name: text, label: text }) } }, {})
  await w.apply('v1', 'a', { size: 1, ports: [{ name: 'web', label: 'old' }] }, 'git')
  const { backup } = (await upgradeTo(cluster, [w.crd('v2', { specs: { v2: specs({ name: text }) } })], '--allow-loss'))
    .json
  await w.apply('v2', 'a', { size: 1, ports: [{ name: 'web' }] }, 'flux')
  await w.apply('v2', 'a', {}, 'git')

  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })

  expect((await w.stored('a'))?.spec).toEqual({ size: 1, ports: [{ name: 'web', label: 'old' }] })
  expect((await w.apply('v1', 'a', { size: 2 }, 'flux')).spec).toEqual({ size: 2 })
})

test('a value that is removed after a restore stays removed when that is run again, but one that is pruned returns', async () => {
  const w = await glazed()
  const { backup } = (await cluster.cli(w.args)).json
  await restoreFrom(backup)
  await w.at('v1').patch(w.ref('a'), { spec: { glaze: null } })

  expect(await restoreFrom(backup)).toMatchObject({
    code: 0,
    json: { plan: [], notes: [expect.stringContaining('put back earlier')] },
  })
  expect((await w.stored('a'))?.spec).toEqual({ size: 1, note: 'n' })

  await w.store('v1', { specs: { v1: NEW } })
  await expect.poll(async () => (await w.at('v1').get(w.ref('b'))).spec).toEqual({ size: 2 })
  await w.at('v1').patch(w.ref('b'), { spec: { size: 5 } })
  await w.store('v1')
  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
  expect((await w.stored('b'))?.spec).toEqual({ size: 5, glaze: 'salt' })
  expect((await w.stored('a'))?.spec).toEqual({ size: 1, note: 'n' })
})

test('a backup that was restored leads back from a later upgrade too, also after a kill', async () => {
  const w = await glazed()
  const { backup } = (await cluster.cli(w.args)).json
  await restoreFrom(backup)
  await cluster.cli([...w.args, '--backup-dir', scratch()])
  await w.apply('v2', 'b', { size: 2 })

  await killedAt(cluster, 1, ['restore', backup, ...planFlags()], ({ body }) => /"glaze":"/.test(body))

  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
  expect(await inEtcd(w.name)).toEqual(w.before)
})

test("a backup returns what a list's items lost, also once the CRD has been rolled back", async () => {
  const specs = (item: Loose) => ({ v1: object({ size: integer, ports: { type: 'array', items: object(item) } }) })
  const ports = [{ port: 80, label: 'web' }]
  const w = await storedAsV1(cluster, { specs: specs({ port: integer, label: text }) }, { a: { size: 1, ports } })
  const { backup } = (await cluster.cli(['backup', w.name, '--backup-dir', scratch(), '-o', 'json'])).json
  await w.store('v1', { specs: specs({ port: integer }) })
  await expect.poll(async () => (await w.at('v1').get(w.ref('a'))).spec).toEqual({ size: 1, ports: [{ port: 80 }] })
  await w.at('v1').patch(w.ref('a'), { spec: { size: 2 } })
  await w.store('v1')

  const { code, json } = await restoreFrom(backup)

  expect([code, json.plan[0].summary]).toEqual([0, expect.stringContaining('values of 1 object')])
  expect((await w.stored('a'))?.spec).toEqual({ size: 2, ports })
})

describe('after a rerun on another machine', () => {
  /** Types a printed command into a shell whose own kubeconfig leads nowhere. */
  const follow = (line: string) => cli([...line.replace(/^.*?: crdshift /, '').split(' '), ...planFlags()])
  const lineWith = (output: string, start: string) => output.split('\n').find((line) => line.startsWith(start)) ?? ''
  const elsewhere = (args: string[]) =>
    cluster.cli([...args, '--backup-dir', scratch(), '-o', 'text', '--kubeconfig', cluster.sandbox.kubeconfig])

  test('the command that it prints goes back with no other backup', async () => {
    const w = await glazed()
    const { spec } = await wholeCrd(cluster, w.name)
    await killedAtCrdWrite(cluster, 1, w.args)
    renameSync(onlyBackupIn(w.parent), join(scratch(), 'away'))
    const { stdout } = await elsewhere(w.args)

    expect(stdout).not.toContain('first copy')
    expect(await follow(lineWith(stdout, 'To undo it'))).toMatchObject({ code: 0 })
    expect([await inEtcd(w.name), (await wholeCrd(cluster, w.name)).spec]).toEqual([w.before, spec])
  })

  test('so does the one that it prints at a stop', async () => {
    const w = await glazed()
    await killedAtCrdWrite(cluster, 1, w.args)
    renameSync(onlyBackupIn(w.parent), join(scratch(), 'away'))
    let refuses = true
    const probe = () => w.at('v1').patch(w.ref('a'), {}, { dryRun: true })
    const rule = { kind: 'Validating', group: w.group, resources: ['widgets'], operation: 'UPDATE', probe } as const
    await admissionWebhook(cluster, { ...rule, resources: ['widgets'] }, ({ dryRun }) => ({
      allowed: dryRun || !refuses,
    }))
    const stopped = await elsewhere(w.args)
    refuses = false

    expect([stopped.code, (await follow(lineWith(stopped.stdout, 'To go back:'))).code]).toEqual([1, 0])
    expect(await inEtcd(w.name)).toEqual(w.before)
  })

  test('it says to copy a backup that alone has values, and the first backup leads back by itself', async () => {
    for (const isCopied of [true, false]) {
      const w = await reshaped(cluster, { a: { size: 1, legacy: 'a' }, b: { size: 2, legacy: 'b' } })
      const [parent, away, before] = [scratch(), join(scratch(), 'away'), await inEtcd(w.name)]
      const args = [...w.args, '--allow-loss', '--backup-dir', parent]
      await killedAt(cluster, 1, args, isConversion)
      const first = onlyBackupIn(parent)
      renameSync(first, away)
      const { stdout } = await elsewhere(args)
      const [, needed, folder] = /first copy (\S+) from .* into (\S+)\./.exec(stdout) ?? []
      expect([needed, (await follow(lineWith(stdout, 'To undo it'))).stderr]).toEqual([
        first,
        expect.stringContaining('missing-backup'),
      ])

      if (isCopied) cpSync(away, join(folder, basename(needed)), { recursive: true })
      expect(await (isCopied ? follow(lineWith(stdout, 'To undo it')) : restoreFrom(away))).toMatchObject({ code: 0 })
      expect(await inEtcd(w.name)).toEqual(before)
    }
  })
})

describe('every kind of JSON value comes back exactly', () => {
  const words = [
    '',
    ' ',
    'yes',
    '~',
    'null',
    '1e3',
    '0x1F',
    '<<',
    'a\n---\n# after: {}\n',
    '\r\n',
    '\u2028é😀',
    '__proto__',
    'a/b~c',
  ]
  const string = fc.oneof(fc.constantFrom(...words), fc.string())
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom<unknown>(null, true, false, 0, -1, 0.5, 1e-7, 9007199254740993n, [], {}),
      string,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(string, tie('value'), { maxKeys: 3, noNullPrototype: true }),
    ),
  }))
  const pair = fc.record({ taken: value, kept: value }, { noNullPrototype: true })
  const specs = fc.sample(fc.tuple(pair, fc.array(pair, { maxLength: 3 })), { seed: 22, numRuns: 60 })
  const objects = Object.fromEntries(specs.map(([own, items], index) => [`w${index}`, { ...own, size: index, items }]))
  const any = { nullable: true, 'x-kubernetes-preserve-unknown-fields': true }
  const fields = (own: Loose) => ({ ...own, items: { type: 'array', items: object(own) } })
  const old = fields({ taken: any, kept: any, tier: text })
  const next = fields({ kept: any, tier: { ...text, default: 'basic' } })
  const MOVE = "{ move: { from: 'spec.size', to: 'spec.replicas' } }"

  test.each(['none', 'in place', 'paused', 'webhook'])('with the converter %s', async (converter) => {
    const hook = await conversionWebhook(({ spec }) => {
      for (const each of spec ? [spec, ...(spec.items ?? [])] : []) delete each.taken
    })
    const hasPack = converter === 'in place' || converter === 'paused'
    const v1 = object({ ...old, size: integer, ...(converter === 'in place' && { replicas: integer }) })
    const v2 = object({ ...next, [hasPack ? 'replicas' : 'size']: integer })
    const shape = converter === 'webhook' ? { specs: { v1, v2 }, conversion: hook.conversion } : { specs: { v1 } }
    const w = await storedAsV1(cluster, shape, {})
    // An apply would drop a null.
    const create = ([name, spec]: Loose) => w.at('v1').create(w.manifest('v1', name, spec))
    await pMap(Object.entries(objects), create)
    const before = await inEtcd(w.name)
    const target = converter === 'webhook' ? w.crd('v2') : w.crd('v2', { specs: { v2 } })
    const pack = hasPack ? ['--pack', packFor(w.group, MOVE), '--pause-api'] : []
    const upgraded = await upgradeTo(
      cluster,
      [target],
      '--give-up=spec.taken',
      '--give-up=spec.items[*].taken',
      ...pack,
    )
    expect(upgraded.json).toMatchObject({ ok: true, stopped: null })
    // With an edit, the generation no longer shows that every difference is the upgrade's.
    const edited = Object.keys(objects).filter((_, index) => index % 2)
    await pMap(edited, (name) => w.at('v2').patch(w.ref(name), { spec: { tier: 'gold' } }))
    for (const name of edited) before[name].spec.tier = 'gold'

    const { code, json } = await restoreFrom(upgraded.json.backup)

    expect([code, json.values[0]?.left, json.stopped]).toEqual([0, [], null])
    expect(sorted(await inEtcd(w.name))).toEqual(sorted(before))
  })
})

// Each folder is what that release wrote for this very story, with words in capitals for what differs from run to run.
test.each([
  ['4bb4c1c', 'pruned'],
  ['1d71da1', 'pruned'],
  ['1d71da1', 'paused'],
])('a backup that %s made of %s objects restores', async (release, story) => {
  const spec = { size: 1, mode: 'Fast', legacy: 'kept' }
  const w = await reshaped(
    cluster,
    { a: spec, b: { ...spec, note: 'n' } },
    undefined,
    story === 'pruned' ? object({ size: integer, mode: text, note: text }) : undefined,
  )
  const before = await inEtcd(w.name)
  const flags = story === 'paused' ? ['--pack', w.pack] : []
  const args = [
    'upgrade',
    '-f',
    w.file,
    '--allow-loss',
    ...planFlags(),
    ...flags,
    ...(story === 'paused' ? ['--pause-api'] : []),
  ]
  const { metadata } = await crdsOf(cluster.client).get({ name: w.name })
  const words = {
    GROUP: w.group,
    CRD_UID: metadata.uid,
    A_UID: before.a.metadata.uid,
    B_UID: before.b.metadata.uid,
    PACK: w.pack,
  }
  const fixture = `test/released-backups/${release}-${story}`
  expect((await cluster.cli(args)).code).toBe(0)
  const backup = scratch()
  const filled = (content: string) =>
    Object.entries(words).reduce((each, [word, own]) => each.replaceAll(word, own), content)
  for (const file of readdirSync(fixture))
    writeFileSync(join(backup, filled(file)), filled(readFileSync(join(fixture, file), 'utf8')))
  await w.at('v2').patch(w.ref('b'), { spec: { note: 'edited' } })

  expect(await restoreFrom(backup, ...flags)).toMatchObject({ code: 0 })

  expect(await inEtcd(w.name)).toEqual({ ...before, b: { ...before.b, spec: { ...spec, note: 'edited' } } })
  expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v1'], stored: ['v1'], traces: [] })
})
