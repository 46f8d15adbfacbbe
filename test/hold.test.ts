import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { crdsOf } from '../src/kube/resource.js'
import { scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, crdState, planFlags } from './support/plans.js'
import { isConversion, killedAt, NEW_SPEC, OLD_SPEC, reshaped } from './support/reshaped.js'
import { conversionWebhook, gateway, type Loose } from './support/servers.js'
import { firstListAfterSwitch, interposing, isCrdWrite, storedAsV1, wholeCrd } from './support/upgrades.js'
import { integer, object, text } from './support/widgets.js'

// What a CRD's record holds against reruns, older runs and other tools.

const cluster = useCluster()
const RECORD = 'crdshift.dev/upgrade'
const FAST = { size: 1, mode: 'Fast' }
const OLD_AND_NEW = object({ size: integer, scale: object({ replicas: integer }), mode: text })
const BURST = { scale: { replicas: 1 }, mode: 'Burst' }

const many = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`w${index}`, FAST]))
const crds = () => crdsOf(cluster.client)
const recordOn = async ({ name }: Loose) => (await crds().get({ name })).metadata.annotations?.[RECORD] ?? ''
const setRecord = ({ name }: Loose, record: string) =>
  crds().patch({ name }, { metadata: { annotations: { [RECORD]: record } } })
const firstIn = (folder: string) => join(folder, readdirSync(folder).sort()[0])

describe('a value that a webhook has lost', () => {
  const PLAIN = object({ size: integer, note: text })

  async function lossy(pickMoment: (request: Loose) => boolean) {
    const { conversion } = await conversionWebhook((widget, to) => to === 'v1' && delete widget.spec?.note)
    const w = await storedAsV1(cluster, { conversion, status: true }, { a: { size: 1, note: 'precious' } })
    const writeStatus = () =>
      w.at('v1').patch(w.ref('a'), { status: { phase: 'Up' } }, { subresource: 'status', manager: 'controller' })
    const controller = await interposing(cluster, pickMoment, writeStatus)
    const putBack = () => w.at('v2').patch(w.ref('a'), { spec: { note: 'precious' } }, { manager: 'person' })
    return { ...w, controller, writeStatus, putBack }
  }
  const LOST = [1, [{ name: 'a', paths: ['spec.note'] }]]

  test('stops every rerun, also on a runner without the backup, until it is put back', async () => {
    const w = await lossy(firstListAfterSwitch())
    const file = bundleOf(w.crd('v2', { specs: { v2: PLAIN }, conversion: undefined }))
    const upgrade = (...flags: string[]) => cluster.cli(['upgrade', '-f', file, ...planFlags(), ...flags])
    const first = await upgrade(w.controller)
    expect([first.code, first.json.migrations[0].failures]).toMatchObject(LOST)

    const again = await upgrade()
    expect([again.code, again.json.migrations[0].failures]).toMatchObject(LOST)
    for (const { json } of [first, again]) rmSync(json.backup, { recursive: true })
    const elsewhere = await upgrade('--accept=unaudited')
    expect([elsewhere.code, elsewhere.json.migrations[0].failures]).toMatchObject(LOST)
    expect((await w.migrate()).code).toBe(1)
    expect((await cluster.cli(['status', w.name])).stdout).toContain('spec.note')

    await w.putBack()
    expect(await upgrade('--accept=unaudited', '--give-up=spec.note')).toMatchObject({ code: 0 })
    expect([(await w.stored('a'))?.spec, (await crdState(cluster, w.name)).traces]).toEqual([
      { size: 1, note: 'precious' },
      [],
    ])
  })

  test('is not forgotten by migrate either', async () => {
    const w = await lossy(({ url }) => url.includes('/v2/widgets?limit=250'))
    await w.store('v2')
    const migrate = (...flags: string[]) => w.migrate('--backup-dir', scratch(), ...flags)

    for (const { code, json } of [await migrate(w.controller), await migrate()])
      expect([code, json.resources[0].failures]).toMatchObject(LOST)

    expect((await migrate('--give-up=spec.note')).code).toBe(0)
    expect((await crdState(cluster, w.name)).traces).not.toContain('crdshift.dev/LostValues')
  })

  test('while the run was dead is not passed over by a runner without the backup', async () => {
    const w = await lossy(() => false)
    const file = bundleOf(w.crd('v2', { specs: { v2: PLAIN }, conversion: undefined }))
    const firstRunner = scratch()
    const args = ['upgrade', '-f', file, ...planFlags()]
    await killedAt(cluster, 1, [...args, '--backup-dir', firstRunner], firstListAfterSwitch())
    await w.writeStatus()
    const artifacts = scratch()
    cpSync(firstRunner, artifacts, { recursive: true })
    rmSync(firstRunner, { recursive: true })

    const refused = await cluster.cli(args)

    expect([refused.code, refused.json.stopped.next[0]]).toEqual([1, expect.stringContaining('Copy that folder')])
    const { code, json } = await cluster.cli([...args, '--backup-dir', artifacts])
    expect([code, json.migrations[0].failures]).toMatchObject(LOST)
  })
})

describe('a paused run that is killed midway', () => {
  async function killed() {
    const w = await reshaped(cluster, many(20))
    const backups = scratch()
    await killedAt(cluster, 1, [...w.args, '--backup-dir', backups], isConversion)
    expect(Object.keys(await w.inEtcd()).sort()).toEqual(['v1', 'v2'])
    const restore = (...flags: string[]) =>
      cluster.cli(['restore', firstIn(backups), '--pack', w.pack, ...planFlags(), ...flags])
    return { ...w, restore }
  }
  async function expectRefused(w: Loose, reason: string) {
    const before = [await wholeCrd(cluster, w.name), await w.specs()]
    const asText = ['-o', 'text']
    const rescue = cluster.cli(['rescue', w.name, '--pack', w.pack, ...planFlags(), ...asText])
    expect(await w.upgrade(...asText)).toMatchObject({ code: 1, stdout: expect.stringContaining(reason) })
    expect([(await rescue).code, (await w.migrate()).code, (await w.restore()).code]).not.toContain(0)
    expect([await wholeCrd(cluster, w.name), await w.specs()]).toEqual(before)
  }

  test('does not go on under an edited pack', async () => {
    const w = await killed()
    const original = readFileSync(w.pack, 'utf8')
    writeFileSync(w.pack, original.replace("Fast: 'Burst'", "Fast: 'Rush'"))
    await expectRefused(w, '--accept changed-pack')

    writeFileSync(w.pack, original)
    expect([(await w.upgrade()).code, await w.specs()]).toEqual([0, Array(20).fill(BURST)])
  })

  test.each([
    ['is cut short', (record: string) => record.slice(0, 60)],
    ['has a newer format', (record: string) => record.replace('"format":3', '"format":4')],
  ])('does not go on if its record %s', async (_fault, damage) => {
    const w = await killed()
    await setRecord(w, damage(await recordOn(w)))
    await expectRefused(w, `kubectl annotate crd ${w.name} ${RECORD}-`)

    await cluster.kubectl(['annotate', 'crd', w.name, `${RECORD}-`])
    expect([(await w.upgrade()).code, await w.specs()]).toEqual([0, Array(20).fill(BURST)])
    await w.expectNoTrace()
  })

  describe('in format 2', () => {
    /** That format had no id, no digests and no fence in its private version. */
    async function killedInFormat2() {
      const w = await killed()
      const { packs, backups, files, from, to, converts, paused } = JSON.parse(await recordOn(w))
      const { served, hadWebhook } = paused
      const record = { format: 2, packs, backups, files, from, to, converts, paused: { served, hadWebhook } }
      const { spec }: Loose = await crds().get(w)
      const schema = spec.versions.at(-1).schema.openAPIV3Schema
      delete schema.properties.crdshiftRun
      schema['x-kubernetes-validations'].pop()
      await crds().patch(w, { spec, metadata: { annotations: { [RECORD]: JSON.stringify(record) } } })
      return w
    }

    test('is finished', async () => {
      const w = await killedInFormat2()
      expect([(await w.upgrade()).code, await w.specs()]).toEqual([0, Array(20).fill(BURST)])
      await w.expectNoTrace()
    })

    test('is undone', async () => {
      const w = await killedInFormat2()
      expect([(await w.restore()).code, await w.specs()]).toEqual([0, Array(20).fill(FAST)])
      expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v1'], stored: ['v1'], traces: [] })
    })
  })

  describe('and then applied by a GitOps tool', () => {
    async function exposed() {
      const w = await killed()
      await applyBothVersions(w)
      return w
    }

    test('is known to every job, and the same command ends it whole', async () => {
      const w = await exposed()
      for (const command of [
        ['status', w.name],
        ['rescue', w.name, ...planFlags(), '-o', 'text'],
        ['migrate', w.name],
      ])
        expect((await cluster.cli(command)).stdout).toMatch(/unconverted[^]*--pause-api/)
      expect([(await w.upgrade()).code, await w.specs()]).toEqual([0, Array(20).fill(BURST)])
      await w.expectNoTrace()
    })

    test("gets back from restore what a controller's write has pruned", async () => {
      const w = await exposed()
      await w.at('v2').patch(w.ref('w9'), { status: { phase: 'Up' } }, { subresource: 'status', manager: 'controller' })
      expect((await w.stored('w9'))?.spec).toEqual({ mode: 'Fast' })
      const onwards = await w.upgrade()
      expect([onwards.code, onwards.json.migrations[0].failures]).toMatchObject([1, [{ name: 'w9' }]])

      expect([(await w.restore()).code, await w.specs()]).toEqual([0, Array(20).fill(FAST)])
    })
  })
})

/** A release that still lists the old version, so that the server takes it in the middle of a pause. */
const applyBothVersions = (w: Loose) => w.store('v2', { specs: { v1: OLD_SPEC, v2: NEW_SPEC }, unserved: ['v1'] })

test('a value that a new client wrote while a dead pause was open is named, and the advice for it works', async () => {
  const w = await reshaped(cluster, { a: FAST }, undefined, OLD_AND_NEW)
  await killedAt(cluster, 1, w.args, (request) => isCrdWrite(request) && request.body.includes('crdshiftStoredAs'))
  await w.store('v2', { specs: { v1: OLD_SPEC, v2: OLD_AND_NEW }, unserved: ['v1'] })
  const setMode = () => w.at('v2').patch(w.ref('a'), { spec: { mode: 'Burst' } }, { manager: 'person' })
  await until(() => setMode().catch(() => false))

  const { code, json } = await w.upgrade()

  expect([code, json.stopped.next.join(), json.todo.join()]).toEqual([
    1,
    expect.stringContaining('set the value again when the run is done'),
    expect.not.stringContaining('could not be put back'),
  ])
  expect((await w.upgrade('--accept=unknown-shape')).code).toBe(0)
  await setMode()
  expect(await w.specs()).toEqual([BURST])
})

test('a pause that a GitOps tool ends is put back, and no object is left unconverted', async () => {
  const w = await reshaped(cluster, many(60))
  const gitops = await interposing(cluster, isConversion, () => applyBothVersions(w))

  const { code, json } = await w.upgrade(gitops)

  expect([code, json.todo.join()]).toEqual([0, expect.stringContaining('in the middle of its pause')])
  expect(await w.specs()).toEqual(Array(60).fill(BURST))
  await w.expectNoTrace()
})

test.each([
  ['while restore is converting', isConversion],
  ['after restore has finished', () => false],
])('a suspended run that wakes %s writes nothing more', async (_moment, wakesAt) => {
  const w = await reshaped(cluster, many(100))
  const backups = scratch()
  let conversions = 0
  const lid = await gateway(cluster, (request) => {
    if (isConversion(request) && ++conversions === 20) first.child.kill('SIGSTOP')
  })
  const first = cluster.startCli([...w.args, '--backup-dir', backups, '--kubeconfig', lid.kubeconfig])
  await until(() => conversions >= 20)
  const wake = () => first.child.kill('SIGCONT') && first.done
  const waking = await interposing(cluster, wakesAt, async () => wake())

  const restored = await cluster.cli(['restore', firstIn(backups), '--pack', w.pack, ...planFlags(), waking])
  await wake()

  const { code, json } = await first.done
  expect([restored.code, code, json.stopped.message]).toEqual([0, 1, expect.stringMatching(/newer run/i)])
  expect([await w.specs(), await w.inEtcd()]).toEqual([Array(100).fill(FAST), { v1: 100 }])
  expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v1'], traces: [] })
})
