import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { check, convert, loadPacks, migrate, rescue, upgrade, verify } from '../src/index.js'
import karpenter from '../src/packs/karpenter/index.js'
import { scratch, start } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { crdOf } from './support/kinds.js'
import { storing } from './support/serve.js'
import { conversionWebhook, type Loose } from './support/servers.js'
import { integer, object, widgets } from './support/widgets.js'

const cluster = useCluster()

async function collect(call: AsyncIterable<Loose>) {
  const events: Loose[] = []
  for await (const event of call) events.push(event)
  return { types: [...new Set(events.map(({ type }) => type))], result: events.at(-1).result }
}

async function upgradable() {
  const w = widgets(cluster)
  await w.store('v1')
  await w.apply('v1', 'a', { size: 1 })
  const crds = [w.crd('v2', { specs: { v2: object({ size: integer }) } })]
  return { ...w, options: { crds, settleMs: 0, backupDir: scratch() } }
}

test('check and upgrade report as they go, and upgrade asks before its first write', async () => {
  const w = await upgradable()
  expect(await collect(check(cluster.client, w.options))).toMatchObject({
    types: ['checked-crd', 'finished'],
    result: { safeToApply: false, upgrade: 'safe' },
  })

  const declined = await collect(upgrade(cluster.client, { ...w.options, confirm: () => false }))
  expect(declined).toMatchObject({ result: { ok: false, backup: null } })
  expect(await w.storedVersions()).toEqual(['v1'])

  const asked: unknown[] = []
  const done = await collect(upgrade(cluster.client, { ...w.options, confirm: (plan) => asked.push(plan) > 0 }))
  expect(done.types).toEqual(['checked-crd', 'checked', 'planned', 'step', 'backed-up', 'migration', 'finished'])
  expect([done.result.ok, asked]).toEqual([true, [done.result.plan]])
  expect(
    await cluster.client.resource({ group: w.group, version: 'v2', plural: 'widgets' }).get(w.ref('a')),
  ).toMatchObject({ spec: { size: 1 } })
  expect(await w.inEtcd()).toEqual({ v2: 1 })
})

test('an aborted upgrade rejects with the reason, and the next call finishes it', async () => {
  const w = await upgradable()
  const stop = new AbortController()
  const abortInTheWait = async () => {
    for await (const event of upgrade(cluster.client, { ...w.options, settleMs: 3_600_000, signal: stop.signal }))
      if (event.type === 'migration' && event.event.type === 'settling') stop.abort(new Error('enough'))
  }
  await expect(abortInTheWait()).rejects.toThrow('enough')
  expect((await collect(upgrade(cluster.client, w.options))).result.ok).toBe(true)
  expect(await w.inEtcd()).toEqual({ v2: 1 })
})

test('rescue', async () => {
  const w = await widgets(cluster).switched(1)
  await cluster.trimByHand(w.name, ['v2'])
  await w.removeOld()
  const { result } = await collect(rescue(cluster.client, { crds: [w.name], settleMs: 0, backupDir: scratch() }))
  expect(result).toMatchObject({ ok: true, crds: [{ name: w.name, problems: [{ code: 'removed-version' }] }] })
  expect(await w.inEtcd()).toEqual({ v2: 1 })
})

test("migrate lets a built-in pack's bookkeeping annotation go, without being given the pack", async () => {
  const {
    group,
    kind,
    bookkeeping: [annotation] = [],
  } = karpenter.conversions?.find((each) => each.bookkeeping) ?? ({} as Loose)
  const { conversion } = await conversionWebhook(
    (each, to) => to === 'v1' && delete each.metadata.annotations?.[annotation],
  )
  const crd: Loose = crdOf({ group, kind, versions: { v1beta1: object({}), v1: object({}) } })
  crd.spec.conversion = conversion
  await cluster.applyCrd(crd)
  const metadata = { namespace: 'default', name: 'a', annotations: { [annotation]: '1' } }
  await cluster
    .resource(`${group}/v1beta1`, crd.spec.names.plural)
    .create({ apiVersion: `${group}/v1beta1`, kind, metadata })
  await cluster.applyCrd(storing(crd, 'v1'))

  const { result } = await collect(migrate(cluster.client, { resources: [crd.metadata.name], settleMs: 0 }))

  expect(result).toMatchObject({ ok: true, failures: [] })
  expect(await cluster.versionsInEtcd(crd.metadata.name)).toEqual({ v1: 1 })
})

test('convert and verify take loaded packs', async () => {
  const packs = await loadPacks(['examples/widgets/pack.yaml'])
  const file = join(scratch(), 'widget.yaml')
  cpSync('examples/widgets/widget.yaml', file)
  const before = readFileSync(file, 'utf8')

  const { result } = await collect(convert({ paths: [file], to: 'v1', packs, allowLoss: true }))
  expect(result).toMatchObject({
    ok: true,
    files: [{ file, status: 'converted', objects: [{ to: 'example.com/v1' }] }],
  })
  expect(readFileSync(file, 'utf8')).toBe(before)
  await collect(convert({ paths: [file], to: 'v1', packs, allowLoss: true, inPlace: true }))
  expect(readFileSync(file, 'utf8')).toBe(result.files[0].text)

  expect(await collect(verify({ pack: packs, crds: 'examples/widgets/crd.yaml', runs: 5, seed: 1 }))).toMatchObject({
    types: ['direction', 'finished'],
    result: { ok: true },
  })
})

test('every published declaration file compiles with skipLibCheck off', async () => {
  const folder = scratch()
  mkdirSync(join(folder, 'dist'))
  const files = readdirSync('dist', { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.d.ts'))
  for (const file of files) cpSync(join('dist', file), join(folder, 'dist', file))
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'))
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }')
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], noEmit: true }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))

  expect(files.length).toBeGreaterThan(100)
  expect(await start(resolve('node_modules/.bin/tsc'), [], { cwd: folder }).done).toMatchObject({ code: 0, stdout: '' })
})
