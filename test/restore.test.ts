import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import pMap from 'p-map'
import { describe, expect, test } from 'vitest'
import { restore, status, type JsonObject } from '../src/index.js'
import { crdsOf } from '../src/kube/resource.js'
import { freePort } from '../src/sandbox/launch.js'
import { killPoints, scratch } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { bundleOf, crdState, killedAtCrdWrite, planFlags } from './support/plans.js'
import { isConversion, killedAt, NEW_SPEC, OLD_SPEC, reshaped, STEPS } from './support/reshaped.js'
import { packFor, startServe } from './support/serve.js'
import { conversionWebhook, type Loose } from './support/servers.js'
import {
  contentInEtcd,
  findingsIn,
  firstListAfterSwitch,
  interposing,
  storedAsV1,
  upgradeTo,
  wholeCrd,
} from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const list = (item: JsonObject) => ({ type: 'array', items: object(item) })
const OLD = object({ size: integer, note: text, tier: text, ports: list({ port: integer, label: text }) })
const NEW = object({ size: integer, tier: { ...text, default: 'basic' }, color: text, ports: list({ port: integer }) })
const BACK = { versions: ['v1'], strategy: 'None', stored: ['v1'], traces: [] }
const PORTS = [
  { port: 80, label: 'web' },
  { port: 22, label: 'ssh' },
]

const restoreFrom = (backup: string, ...flags: string[]) => cluster.cli(['restore', backup, ...planFlags(), ...flags])
const backupsIn = (parent: string) => readdirSync(parent).map((name) => join(parent, name))
const edit = (file: string, change: (text: string) => string) => writeFileSync(file, change(readFileSync(file, 'utf8')))

const inEtcd = (crd: string) => contentInEtcd(cluster, crd)

/** Widgets whose next release has no place for their note, their ports' labels and their phase. */
async function story(objects: Record<string, Loose> = { a: { size: 1, note: 'mine', ports: PORTS } }) {
  const w = await storedAsV1(cluster, { specs: { v1: OLD }, status: true }, objects)
  await w.at('v1').patch(w.ref('a'), { status: { phase: 'Ready' } }, { subresource: 'status' })
  const next: Loose = w.crd('v2', { specs: { v2: NEW } })
  next.spec.versions[0].schema.openAPIV3Schema.properties.status = object({})
  const parent = scratch()
  const args = ['upgrade', '-f', bundleOf(next), ...planFlags(), '--allow-loss', '--backup-dir', parent]
  return {
    ...w,
    next,
    parent,
    args,
    before: await inEtcd(w.name),
    async upgrade(): Promise<string> {
      const { json } = await cluster.cli(args)
      expect(json).toMatchObject({ ok: true })
      return json.backup
    },
  }
}

/** Turns a backup into one of the first release, which had no summary and no comments. */
function asFirstRelease(folder: string) {
  for (const file of backupsIn(folder))
    if (!file.endsWith('.yaml') || file.includes('.converted.')) rmSync(file)
    else edit(file, (yaml) => yaml.replace(/^# .*\n/gm, ''))
}

test('every object is as it was, apart from the edits since, and its manager still owns it', async () => {
  const w = await story({ a: { size: 1, note: 'mine', ports: PORTS }, b: { note: 'b', ports: PORTS }, c: { size: 3 } })
  const backup = await w.upgrade()
  await w.at('v2').patch(w.ref('b'), { spec: { size: 7, ports: [{ port: 443 }, { port: 22 }, { port: 80 }] } })
  const upgraded = await inEtcd(w.name)

  const tried = await cluster.cli(['restore', backup, '--dry-run'])
  expect(tried).toMatchObject({ code: 0, stdout: expect.stringContaining('put back the original values of 3 objects') })
  expect(await cluster.cli(['restore', backup])).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') })
  expect(await inEtcd(w.name)).toEqual(upgraded)

  expect((await restoreFrom(backup)).json).toMatchObject({ ok: true, restoredFrom: [backup], values: [{ left: [] }] })
  const spec = { size: 7, note: 'b', ports: [{ port: 443 }, PORTS[1], PORTS[0]] }
  expect(await inEtcd(w.name)).toEqual({ ...w.before, b: { ...w.before.b, spec } })
  expect(await crdState(cluster, w.name)).toEqual(BACK)
  expect((await restoreFrom(backup)).json).toMatchObject({ ok: true, plan: [] })
  expect((await w.apply('v1', 'a', { note: 'next', ports: [] })).spec).toEqual({ note: 'next', ports: [] })
})

test('names a conflict, a deleted object and an added CRD, and asks before it loses a later value', async () => {
  const same = { note: 'old', ports: PORTS }
  const w = await story({ a: same, gone: same, twin: same })
  const added = widgets(cluster)
  const { backup } = (await upgradeTo(cluster, [w.next, added.crd('v1')], '--allow-loss')).json
  await w.at('v2').patch(w.ref('a'), { spec: { ports: [{ port: 22 }] } })
  for (const id of ['gone', 'twin']) await w.at('v2').delete(w.ref(id))
  await w.apply('v2', 'twin', { size: 2, color: 'red' })

  const refused = await restoreFrom(backup)
  expect([refused.code, findingsIn(refused.json.check, 'loss')]).toMatchObject([1, [{ path: 'spec.color' }]])
  expect(await w.inEtcd()).toEqual({ v2: 2 })

  const { code, json } = await restoreFrom(backup, '--allow-loss')
  expect([code, json.values]).toMatchObject([
    1,
    [
      {
        left: [{ name: 'a', cause: 'conflict', paths: ['spec.ports[0].label'] }],
        deleted: [{ name: 'gone' }, { name: 'twin' }],
      },
    ],
  ])
  expect(json.todo).toContain(`The CRDs that the upgrade added are still there: ${added.name}`)
  const { a, twin } = await inEtcd(w.name)
  expect([a.spec, twin.spec]).toEqual([
    { note: 'old', ports: [PORTS[1]] },
    { size: 2, tier: 'basic' },
  ])

  await w.at('v1').patch(w.ref('a'), { spec: { note: 'edited' } }, { manager: 'person' })
  const again = await cluster.cli(['restore', backup])
  expect(again.stdout).toMatch(
    /default\/a: spec.note, spec.ports\[0\].label is not back: .* saved at \S+given-up.yaml:\d+/,
  )
  expect((await restoreFrom(backup, '--give-up=spec.note', '--give-up=spec.ports')).code).toBe(0)
})

test('returns what a webhook dropped, and nothing that was deleted since', async () => {
  const { conversion } = await conversionWebhook(({ spec }, to) => {
    if (!spec) return
    const [from, onto] = to === 'v2' ? ['size', 'replicas'] : ['replicas', 'size']
    Object.assign(spec, { [onto]: spec[from], [from]: undefined, note: undefined })
  })
  const specs = { v1: OLD, v2: object({ replicas: integer, tier: text }) }
  const w = await storedAsV1(cluster, { specs, conversion }, { a: { size: 1, note: 'mine', tier: 'gold' } })
  const { backup } = (await upgradeTo(cluster, [w.crd('v2')], '--give-up=spec.note')).json
  await w.at('v2').patch(w.ref('a'), { spec: { tier: null } })

  expect((await restoreFrom(backup)).json).toMatchObject({ ok: true })
  expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v1` })
  expect((await w.stored('a'))?.spec).toEqual({ size: 1, note: 'mine' })
})

test('returns what a first run took, although the next found the old CRD again', async () => {
  const { conversion } = await conversionWebhook(({ spec }, to) => {
    if (spec && to === 'v2') delete spec.note
  })
  const specs = { v1: OLD, v2: object({ size: integer }) }
  const w = await storedAsV1(cluster, { specs, conversion }, { a: { size: 1, note: 'mine' } })
  const args = ['upgrade', '-f', bundleOf(w.crd('v2')), '--give-up=spec.note', ...planFlags()]
  const gitOps = await interposing(cluster, firstListAfterSwitch(), async () => {
    await w.at('v1').patch(w.ref('a'), { metadata: { labels: { seen: 'yes' } } })
    await w.store('v1')
  })
  expect(await cluster.cli([...args, gitOps])).toMatchObject({ code: 1 })
  const { backup } = (await cluster.cli(args)).json

  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
  expect((await w.stored('a'))?.spec).toEqual({ size: 1, note: 'mine' })
})

test('returns a value that a served version lacks, and lets go of one that is refused', async () => {
  const w = await storedAsV1(cluster, { specs: { v1: OLD, v2: object({ size: integer }) } }, { a: { note: 'mine' } })
  const { backup } = (await upgradeTo(cluster, [w.crd('v2')], '--give-up=spec.note')).json
  await w.apply('v2', 'a', { size: 2 })

  expect((await restoreFrom(backup)).json).toMatchObject({ ok: true, values: [{ left: [] }] })
  expect((await w.stored('a'))?.spec).toEqual({ size: 2, note: 'mine' })

  // This write prunes the note again. Once an entry names v2, a write that adds the note would erase them all.
  await w.at('v2').patch(w.ref('a'), { spec: { size: 3 } })
  expect((await restoreFrom(backup)).json).toMatchObject({ ok: false, values: [{ left: [{ cause: 'refused' }] }] })
  expect((await restoreFrom(backup, '--give-up=spec.note')).json).toMatchObject({ ok: true, values: [{ left: [] }] })
})

test('says when a later upgrade has lost values of its own', async () => {
  const w = await story()
  const backup = await w.upgrade()
  const narrower = [w.crd('v2', { specs: { v2: object({ tier: text, ports: list({ port: integer }) }) } })]
  const later = (await upgradeTo(cluster, narrower, '--allow-loss', '--backup-dir', w.parent)).json.backup
  expect((await restoreFrom(backup, '--dry-run')).json).toMatchObject({
    restoredFrom: [backup],
    notes: [expect.stringContaining(later)],
  })
})

test('ends an unfinished upgrade that narrowed a version in place', async () => {
  const w = await story()
  const args = ['upgrade', '-f', bundleOf(w.crd('v1', { specs: { v1: NEW } })), ...w.args.slice(3)]
  expect(await killedAtCrdWrite(cluster, 1, args)).toBe(true)
  await expect.poll(() => w.at('v1').get(w.ref('a'))).toMatchObject({ spec: { tier: 'basic' } })
  await w.at('v1').patch(w.ref('a'), { spec: { size: 2 } })

  expect((await restoreFrom(backupsIn(w.parent)[0])).json).toMatchObject({ ok: true })
  expect((await w.stored('a'))?.spec).toEqual({ ...w.before.a.spec, size: 2 })
  expect(await crdState(cluster, w.name)).toEqual(BACK)
})

describe('an upgrade of two runs', () => {
  async function twoRuns() {
    const w = await story()
    expect(await killedAtCrdWrite(cluster, 1, w.args)).toBe(true)
    const [first] = backupsIn(w.parent)
    // Only the second run saves this one.
    await w.apply('v1', 'late', { size: 2 })
    const second = await w.upgrade()
    const moved = join(scratch(), 'moved')
    renameSync(w.parent, moved)
    return { ...w, folders: [first, second].map((folder) => join(moved, basename(folder))) }
  }

  test('is undone from the later backup, by a program', async () => {
    const w = await twoRuns()
    const options = { backup: w.folders[1], backupDir: scratch(), settleMs: 0 }
    const results = []
    for (const answer of [false, true])
      for await (const event of restore(cluster.client, { ...options, confirm: () => answer }))
        if (event.type === 'finished') results.push({ ...event.result, inEtcd: await w.inEtcd() })
    expect(results).toMatchObject([
      { ok: false, inEtcd: { v2: 2 } },
      { ok: true, restoredFrom: w.folders, inEtcd: { v1: 2 } },
    ])
    expect((await inEtcd(w.name)).a).toEqual(w.before.a)
  })

  test("is undone from the first release's backups, also with other line endings", async () => {
    const w = await twoRuns()
    const folders = w.folders.map((folder, index) => join(dirname(folder), `2026010${index + 1}T120000Z-1a2b3c`))
    for (const [index, folder] of folders.entries()) {
      renameSync(w.folders[index], folder)
      asFirstRelease(folder)
      for (const file of backupsIn(folder)) edit(file, (yaml) => `\ufeff${yaml.replaceAll('\n', '\r\n')}`)
    }
    expect((await restoreFrom(folders[1])).json).toMatchObject({ ok: true, restoredFrom: folders })
    expect((await inEtcd(w.name)).a).toEqual(w.before.a)
    expect(await crdState(cluster, w.name)).toEqual(BACK)
  })
})

test('refuses a backup that is damaged, and a folder of backups', async () => {
  const w = await story()
  const backup = await w.upgrade()
  const objects = `${w.name}.v1.yaml`
  const cases: [string, (folder: string) => void][] = [
    [`${objects} has changed`, (folder) => edit(join(folder, objects), (yaml) => yaml.slice(0, -3))],
    [`${objects} is missing`, (folder) => rmSync(join(folder, objects))],
    ['crds.yaml is missing', (folder) => rmSync(join(folder, 'crds.yaml'))],
    ['more.yaml has changed', (folder) => cpSync(join(folder, objects), join(folder, 'more.yaml'))],
    ['run.txt is missing', (folder) => rmSync(join(folder, 'run.txt'))],
    ['run.txt has changed', (folder) => rmSync(join(folder, 'digests.txt'))],
    ['run.txt has changed', (folder) => edit(join(folder, 'run.txt'), (json) => json.replace('upgrade', 'backup'))],
    ['run.txt: it is damaged', (folder) => edit(join(folder, 'run.txt'), () => '{}')],
  ]
  for (const [message, damage] of cases) {
    const folder = join(scratch(), 'backup')
    cpSync(backup, folder, { recursive: true })
    damage(folder)
    await expect(restore(cluster.client, { backup: folder, dryRun: true }).next()).rejects.toThrow(message)
  }
  expect(await restoreFrom(w.parent)).toMatchObject({ code: 2, stderr: expect.stringContaining(backup) })
})

// These spend much of their time waiting, and `onTestFinished` cannot tell concurrent tests apart.
const atEachKill = (writes: number, tell: (nth: number) => Promise<void>) =>
  pMap(killPoints(writes), tell, { concurrency: 4 })

test('a restore that is killed finishes on the next run', { timeout: 600_000 }, async () => {
  const advice = new Map<number, string[]>()
  await atEachKill(11, async (nth) => {
    const w = await story()
    const backup = await w.upgrade()
    expect(await killedAt(cluster, nth, ['restore', backup, ...planFlags()])).toBe(true)
    const { crds } = await status(cluster.client, { crds: [w.name] })
    advice.set(
      nth,
      crds.flatMap(({ next }) => next.map((each) => each.replace(backup, 'BACKUP'))),
    )

    expect((await restoreFrom(backup)).json).toMatchObject({ ok: true })
    expect(await inEtcd(w.name)).toEqual(w.before)
    expect(await crdState(cluster, w.name)).toEqual(BACK)
    expect(JSON.stringify(await w.stored('a'))).not.toContain('"manager":"crdshift"')
  })
  expect(advice.get(2)).toContain(`crdshift restore BACKUP --kubeconfig ${cluster.sandbox.kubeconfig}`)
})

describe('after --pause-api', () => {
  const FAST = { size: 3, mode: 'Fast', legacy: 'kept' }

  /** The old release also serves v2, through a webhook that has stopped with its controller. */
  async function paused(hasWebhook: boolean) {
    const w = await reshaped(cluster, { a: FAST, b: { mode: 'Burst' } })
    await w.at('v1').patch(w.ref('a'), { status: { phase: 'Ready' } }, { subresource: 'status' })
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}/convert` }
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } }
    const { spec } = await w.store('v1', hasWebhook ? { specs: { v1: OLD_SPEC, v2: NEW_SPEC }, conversion } : {})
    const [parent, before] = [scratch(), await inEtcd(w.name)]
    async function expectRestored(objects = before) {
      const { code, stdout, stderr } = await restoreFrom(backupsIn(parent)[0])
      expect(code, `${stdout}${stderr}`).toBe(0)
      expect(await inEtcd(w.name)).toEqual(objects)
      expect((await crdsOf(cluster.client).get({ name: w.name })).spec).toEqual(spec)
      expect(await crdState(cluster, w.name)).toMatchObject({ stored: ['v1'], traces: [] })
    }
    return { ...w, parent, before, expectRestored, args: [...w.args, '--allow-loss', '--backup-dir', parent] }
  }

  test('only the same pack converts the objects back, edits included', async () => {
    const w = await paused(false)
    expect((await cluster.cli(w.args)).code).toBe(0)
    await w.at('v2').patch(w.ref('b'), { spec: { scale: { replicas: 5 } } })
    const corrected = packFor(w.group, STEPS.replace("Fast: 'Burst', Burst: 'Flood'", "Fast: 'Flood', Burst: 'Burst'"))
    expect(await restoreFrom(backupsIn(w.parent)[0], '--pack', corrected)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('it gives another spec.mode for default/'),
    })

    await w.expectRestored({ ...w.before, b: { ...w.before.b, spec: { mode: 'Burst', size: 5 } } })
    await expect(w.apply('v1', 'a', { size: 4 }, 'rival')).rejects.toThrow('conflict with "owner"')
    expect((await w.apply('v1', 'a', { size: 4, legacy: 'new' })).spec).toEqual({ size: 4, legacy: 'new' })
  })

  test('a pack that looks other objects up must be the same too', async () => {
    const w = await reshaped(cluster, { a: { mode: 'Fast' } })
    const before = await inEtcd(w.name)
    const lookup = `lookup: () => ({ apiVersion: 'v1', plural: 'namespaces', name: 'default' })`
    const marking = (mark: string) => {
      const forward = `({ spec }, { lookedUp }) => { spec.mode += '${mark}' + lookedUp?.metadata.name }`
      const backward = `({ spec }) => { spec.mode = spec.mode.split('${mark}')[0] }`
      return packFor(w.group, `{ forward: ${forward}, backward: ${backward} }`, lookup)
    }
    const flags = ['--pack', marking(':'), '--pause-api', ...planFlags()]
    const { backup } = (await cluster.cli(['upgrade', '-f', w.file, ...flags])).json
    expect(await w.specs()).toEqual([{ mode: 'Fast:default' }])

    expect(await restoreFrom(backup, '--pack', marking('/'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('it gives another spec.mode for default/a'),
    })
    const forward = `({ spec }) => { if (spec.mode === 'Fast') throw new Error('no mode') }`
    const failing = packFor(w.group, `{ forward: ${forward}, backward: () => {} }`)
    expect(await restoreFrom(backup, '--pack', failing)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/fails on .* default\/a, .*no mode.* --accept changed-pack/),
    })
    expect(await restoreFrom(backup, '--pack', failing, '--accept', 'changed-pack', '--dry-run')).toMatchObject({
      code: 0,
    })
    // Another text gives another digest, so the results are compared.
    expect(await restoreFrom(backup, '--pack', marking('\\x3a'))).toMatchObject({ code: 0 })
    expect(await inEtcd(w.name)).toEqual(before)
  })

  test('a value that the pack merged into another field stays out once that field is edited', async () => {
    const merges = `{ merge: { from: 'spec.legacy', to: 'spec.note', mode: 'fill' } }`
    const spec = { legacy: 'old', size: 1 }
    const w = await reshaped(cluster, { edited: spec, other: spec }, merges)
    const { backup } = (await w.upgrade('--allow-loss')).json
    await w.at('v2').patch(w.ref('edited'), { spec: { note: null } })
    await w.at('v2').patch(w.ref('other'), { spec: { mode: 'Fast' } })
    expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
    expect(await w.specs()).toEqual([{ size: 1 }, { ...spec, mode: 'Fast' }])
  })

  test('what the pack derived goes with no consent, unless someone has changed it', async () => {
    const derives = `{ forward: (widget) => { widget.spec.note = 'of ' + widget.spec.mode }, backward: (widget) => { delete widget.spec.note } }`
    const w = await reshaped(cluster, { a: { mode: 'Fast' } }, derives)
    const before = await inEtcd(w.name)
    const { backup } = (await w.upgrade()).json
    await w.at('v2').patch(w.ref('a'), { spec: { note: 'mine' } })
    expect((await restoreFrom(backup, '--pack', w.pack)).json).toMatchObject({
      ok: false,
      check: { upgrade: 'needs-allow-loss' },
    })

    await w.at('v2').patch(w.ref('a'), { spec: { note: 'of Fast' } })
    expect((await restoreFrom(backup, '--pack', w.pack)).json).toMatchObject({ ok: true, check: { upgrade: 'safe' } })
    expect(await inEtcd(w.name)).toEqual(before)
  })

  test('it goes back from each point at which the upgrade is killed', { timeout: 900_000 }, async () => {
    // One at a time, since a pause does not begin while another story's kind cannot be listed.
    for (const nth of killPoints(12)) {
      for (const hasWebhook of process.env.CRDSHIFT_EVERY_KILL ? [false, true] : [nth % 8 === 2]) {
        const w = await paused(hasWebhook)
        expect(await killedAt(cluster, nth, w.args), `write ${nth}`).toBe(true)
        await w.expectRestored()
      }
    }
  })

  test('it finishes after a kill of its own, while the old webhook is down', { timeout: 900_000 }, async () => {
    await pMap(
      process.env.CRDSHIFT_EVERY_KILL ? killPoints(16) : [15],
      async (nth) => {
        const w = await paused(true)
        expect((await cluster.cli(w.args)).code).toBe(0)
        expect(await killedAt(cluster, nth, ['restore', backupsIn(w.parent)[0], ...planFlags()]), `write ${nth}`).toBe(
          true,
        )
        await w.expectRestored()
      },
      { concurrency: 4 },
    )
  })

  test('serve starts beside a paused CRD, and leaves it alone', async () => {
    const w = await paused(false)
    await killedAt(cluster, 1, w.args, isConversion)
    const state = await wholeCrd(cluster, w.name)
    await (await startServe(cluster, ['--pack', w.pack])).printed('elected leader')
    expect(await wholeCrd(cluster, w.name)).toEqual(state)
  })
})

test('does not bring back two versions that serve converted between, until serve runs again', async () => {
  const w = await storedAsV1(cluster, { specs: { v1: OLD_SPEC, v2: NEW_SPEC } }, { a: { size: 1 } })
  const pack = packFor(w.group, STEPS)
  const serving = async () => {
    const serve = await startServe(cluster, ['--pack', pack])
    await serve.printed('elected leader')
    return () => (serve.child.kill('SIGTERM'), serve.done)
  }
  const stop = await serving()
  const target = bundleOf(w.crd('v2', { specs: { v2: NEW_SPEC } }))
  const upgrade = (...flags: string[]) =>
    cluster.cli(['upgrade', '-f', target, '--pack', pack, ...planFlags(), ...flags])
  expect(await upgrade('--keep-old')).toMatchObject({ code: 0 })
  const { backup } = (await upgrade()).json
  await stop()

  const refused = await restoreFrom(backup, '--pack', pack)
  expect([refused.code, findingsIn(refused.json.check, 'unconverted')[0]]).toMatchObject([
    1,
    { next: expect.stringContaining('crdshift serve') },
  ])
  expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v2'] })

  await serving()
  expect(await restoreFrom(backup, '--pack', pack)).toMatchObject({ code: 0 })
  expect(await crdState(cluster, w.name)).toMatchObject({ strategy: 'Webhook' })
  expect(await w.at('v1').patch(w.ref('a'), { metadata: { labels: { a: 'b' } } })).toMatchObject({ spec: { size: 1 } })
})

test('creates a deleted CRD that serve converted with one version, and adds the other once serve runs', async () => {
  const w = await storedAsV1(cluster, { specs: { v1: OLD_SPEC, v2: NEW_SPEC } }, { a: { size: 1 } })
  const pack = packFor(w.group, STEPS)
  const serve = await startServe(cluster, ['--pack', pack])
  await serve.printed('elected leader')
  const { backup } = (await cluster.cli(['backup', w.name, '--backup-dir', scratch(), '-o', 'json'])).json
  await cluster.kubectl(['delete', 'crd', w.name])
  serve.child.kill('SIGTERM')
  await serve.done

  expect(await restoreFrom(backup)).toMatchObject({
    code: 1,
    json: { todo: expect.arrayContaining([expect.stringContaining('Start serve')]) },
  })
  expect(await crdState(cluster, w.name)).toMatchObject({ versions: ['v1'] })

  await (await startServe(cluster, ['--pack', pack])).printed('elected leader')
  expect(await restoreFrom(backup)).toMatchObject({ code: 0 })
  await w.at('v2').patch(w.ref('a'), { metadata: { labels: { a: 'b' } } })
  expect(await w.stored('a')).toMatchObject({ spec: { size: 1 } })
})

describe('under serve --take-over', () => {
  async function takenOver() {
    const { conversion } = await conversionWebhook(() => undefined)
    const w = await storedAsV1(cluster, { conversion }, { a: { size: 1 } })
    const crd = () => crdsOf(cluster.client).get({ name: w.name })
    const [{ spec }, pack] = [await crd(), packFor(w.group, '')]
    const serve = await startServe(cluster, ['--pack', pack, '--take-over'])
    await serve.printed('elected leader')
    const stop = () => (serve.child.kill('SIGTERM'), serve.done)
    return { ...w, spec, stop, live: crd, handBack: () => cluster.cli(['serve', '--pack', pack, '--hand-back']) }
  }

  test("a backup holds the project's own webhook", async () => {
    const w = await takenOver()
    const next = w.crd('v2', { specs: { v2: object({ size: integer, note: text }) }, conversion: undefined })
    const { backup } = (await upgradeTo(cluster, [next])).json
    await w.stop()
    expect((await crdState(cluster, w.name)).traces).toEqual([])

    expect((await restoreFrom(backup)).json).toMatchObject({ ok: true })
    expect((await w.live()).spec).toEqual(w.spec)
    expect(await w.inEtcd()).toEqual({ v1: 1 })
  })

  test('--hand-back leaves a CRD whose served versions nothing else would convert', async () => {
    const w = await storedAsV1(cluster, { specs: { v1: OLD_SPEC, v2: NEW_SPEC } }, { a: { size: 1 } })
    const pack = packFor(w.group, STEPS)
    const serve = await startServe(cluster, ['--pack', pack])
    await serve.printed('elected leader')
    serve.child.kill('SIGTERM')
    await serve.done

    expect(await cluster.cli(['serve', '--pack', pack, '--hand-back'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('a write through v2 would lose values'),
    })
    expect(await crdState(cluster, w.name)).toMatchObject({ strategy: 'Webhook' })
  })

  test('--hand-back returns the CRD once serve has stopped', async () => {
    const w = await takenOver()
    expect(await w.handBack()).toMatchObject({ code: 1, stdout: expect.stringContaining('Stop it first') })
    await w.stop()

    expect((await w.handBack()).code).toBe(0)
    expect((await w.live()).spec).toEqual(w.spec)
    expect((await crdState(cluster, w.name)).traces).toEqual([])
  })
})
