import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { scratch } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { admissionWebhook, conversionWebhook, type Loose } from './support/servers.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()

/** A mutating webhook that changes the note of Widget `a` whenever it is written through one of these versions. */
function overwriteNote(w: ReturnType<typeof widgets>, versions: string[]) {
  const patch = btoa(JSON.stringify([{ op: 'replace', path: '/spec/note', value: 'theirs' }]))
  const probe = () => w.at('v2').patch(w.ref('a'), {}, { dryRun: true })
  return admissionWebhook(
    cluster,
    { kind: 'Mutating', group: w.group, resources: ['widgets'], operation: 'UPDATE', probe },
    ({ requestKind }) => ({
      allowed: true,
      ...(versions.includes(requestKind.version) && { patchType: 'JSONPatch', patch }),
    }),
  )
}

describe('a field that the new version prunes', () => {
  const specs = {
    v1: object({ size: integer, legacy: text, engine: { ...text, default: 'classic' } }),
    v2: object({ size: integer }),
  }
  const objects = { plain: { size: 1 }, lossy: { size: 9007199254740993n, legacy: 'no' } }

  test('holds back its object and the trim, while a lost default is only mentioned', async () => {
    const w = await widgets(cluster, { specs }).switched(objects)
    const before = await w.stored('lossy')

    const run = await w.migrate()

    expect(run.json.resources[0]).toMatchObject({
      failures: [{ namespace: 'default', name: 'lossy', cause: 'loss', paths: ['spec.legacy'] }],
      droppedDefaults: [{ path: 'spec.engine', objects: 1 }],
    })
    expect(run.code).toBe(1)
    expect(await w.stored('lossy')).toEqual(before)
    expect(await w.inEtcd()).toEqual({ v1: 1, v2: 1 })
    expect(await w.storedVersions()).toEqual(['v1', 'v2'])
  })

  test('is given up with --allow-loss, after a private backup from which kubectl brings it back', async () => {
    const w = await widgets(cluster, { specs }).switched(objects)

    const run = await w.migrate('--allow-loss', '--backup-dir', scratch())

    expect(run.json).toMatchObject({
      ok: true,
      resources: [{ acceptedLosses: [{ name: 'lossy', paths: ['spec.legacy'] }] }],
    })
    expect(await w.inEtcd()).toEqual({ v2: 2 })
    const file = join(run.json.backup, `${w.name}.v1.yaml`)
    expect([statSync(run.json.backup).mode & 0o777, statSync(file).mode & 0o777]).toEqual([0o700, 0o600])
    expect(readFileSync(file, 'utf8')).not.toContain('name: plain')

    await w.store('v1')
    expect(await cluster.kubectl(['apply', '-f', file])).toMatchObject({ code: 0 })
    expect((await w.stored('lossy'))?.spec).toMatchObject(objects.lossy)
  })

  test('is kept if the backup cannot be written, and a dry run writes none', async () => {
    const w = await widgets(cluster, { specs }).switched({ lossy: objects.lossy })
    const folder = scratch()

    expect((await w.migrate('--allow-loss', '--dry-run', '--backup-dir', folder)).json).toMatchObject({
      ok: true,
      backup: null,
    })
    expect(readdirSync(folder)).toEqual([])

    writeFileSync(join(folder, 'file'), '')
    const run = await w.migrate('--allow-loss', '--backup-dir', join(folder, 'file'))
    expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot write a backup') })
    expect(await w.inEtcd()).toEqual({ v1: 1 })
  })

  test('needs the old version served, and the printed patch serves it', async () => {
    const w = await widgets(cluster, { specs }).switched({ plain: objects.plain }, { unserved: ['v1'] })

    const run = await w.migrate()

    expect(run.code).toBe(1)
    expect(await w.inEtcd()).toEqual({ v1: 1 })
    const [, command, patch] = /^kubectl (.*) '(.*)'$/.exec(run.json.resources[0].blocker.next) ?? []
    expect(await cluster.kubectl([...command.split(' '), patch])).toMatchObject({ code: 0 })
    await expect.poll(() => w.at('v1').get(w.ref('plain'))).toBeDefined()
    expect((await w.migrate()).code).toBe(0)
  })

  test.each([{ unserved: [] }, { unserved: ['v1'] }])(
    'is still guarded after a trim by hand (unserved: $unserved)',
    async (shape) => {
      const w = await widgets(cluster, { specs }).switched(objects, shape)
      await cluster.trimByHand(w.name, ['v2'])

      const run = await w.migrate()

      expect(run.json.resources[0].failures).toMatchObject([{ name: 'lossy', paths: ['spec.legacy'] }])
      expect((await w.stored('lossy'))?.spec).toMatchObject(objects.lossy)
    },
  )
})

describe('under a conversion webhook', () => {
  const spec = object({ size: integer, note: text, every: text })
  const behind = async (edit: (object: Loose, to: string) => void, specs = { v1: spec, v2: spec }) =>
    widgets(cluster, { specs, conversion: (await conversionWebhook(edit)).conversion })

  test('a dropped field is caught although the schemas are equal', async () => {
    const w = await behind((widget, to) => to === 'v2' && delete widget.spec?.note)
    await w.switched({ plain: { size: 1 }, noted: { size: 1, note: 'keep me' } })

    const run = await w.migrate()

    expect(run.json.resources[0].failures).toMatchObject([{ name: 'noted', cause: 'loss', paths: ['spec.note'] }])
    expect(await w.stored('noted')).toMatchObject({ apiVersion: `${w.group}/v1`, spec: { note: 'keep me' } })
  })

  test('8h respelt as 8h0m0s is not blamed', async () => {
    const w = await behind((widget) => widget.spec?.every === '8h' && (widget.spec.every = '8h0m0s'))
    await w.switched({ a: { every: '8h' } })

    expect((await w.migrate()).code).toBe(0)

    const apiVersion = `${w.group}/v2`
    expect(await w.stored('a')).toMatchObject({
      apiVersion,
      spec: { every: '8h0m0s' },
      metadata: { managedFields: [{ manager: 'owner', apiVersion }] },
    })
  })

  test('a correct rename passes, and its effect on ownership is mentioned', async () => {
    const rename = (widget: Loose, to: string) => {
      if (widget.spec) widget.spec = to === 'v2' ? { replicas: widget.spec.size } : { size: widget.spec.replicas }
    }
    const w = await behind(rename, { v1: object({ size: integer }), v2: object({ replicas: integer }) })
    await w.switched({ a: { size: 3 } })

    const run = await w.migrate()

    expect(run.json.resources[0]).toMatchObject({ ok: true, notes: [expect.stringContaining('spec.size')] })
    expect((await w.stored('a'))?.spec).toEqual({ replicas: 3 })
  })

  test('output that the old schema does not declare does not get managedFields erased', async () => {
    const w = await behind((widget, to) => to === 'v1' && widget.spec && (widget.spec.stray = true))
    await w.switched(1)

    expect((await w.migrate()).code).toBe(0)

    expect((await w.stored('w0'))?.metadata.managedFields).toMatchObject([
      { manager: 'owner', apiVersion: `${w.group}/v2` },
    ])
  })

  test.each([{ added: {} }, { added: { tier: { ...text, default: 'standard' } } }])(
    'what a since-fixed webhook left in the watch cache is never stored (new fields: $added)',
    async ({ added }) => {
      let faulty = true
      const v2 = object({ ...spec.properties, ...added })
      const w = await behind((widget, to) => delete widget.spec?.[to === 'v1' ? 'tier' : faulty ? 'note' : ''], {
        v1: spec,
        v2,
      })
      await w.switched({ a: { size: 1, note: 'keep me' } })
      await expect
        .poll(async () => (await w.at('v2').get(w.ref('a'), { cached: true })).spec, { timeout: 20_000 })
        .not.toHaveProperty('note')
      faulty = false

      await w.migrate()

      expect((await w.stored('a'))?.spec).toMatchObject({ note: 'keep me' })
    },
  )

  test('one object that it cannot convert is named, and the others are migrated', async () => {
    const w = await behind((widget) => {
      if (widget.metadata.name === 'w1') throw new Error('cannot convert')
    })
    await w.switched(3)

    const run = await w.migrate()

    expect(run.json.resources[0].failures).toMatchObject([
      { name: 'w1', cause: 'refused', message: expect.stringContaining('conversion webhook') },
    ])
    expect(await w.inEtcd()).toEqual({ v1: 1, v2: 2 })
  })

  test('an edit that a mutating webhook makes only at the new version is avoided, also while managedFields move', async () => {
    const { conversion } = await conversionWebhook(() => undefined)
    const w = await widgets(cluster, { conversion, status: true }).switched({ a: { note: 'mine' } })
    await overwriteNote(w, ['v2'])

    expect((await w.migrate()).code).toBe(0)

    const apiVersion = `${w.group}/v2`
    expect(await w.stored('a')).toMatchObject({
      apiVersion,
      spec: { note: 'mine' },
      metadata: { managedFields: [{ apiVersion }] },
    })
  })

  test.each([true, false])(
    "a mutating webhook's edit counts as a loss (under a conversion webhook: %s)",
    async (converts) => {
      const w = await (converts ? await behind(() => undefined) : widgets(cluster)).switched({ a: { note: 'mine' } })
      await overwriteNote(w, ['v1', 'v2'])

      expect((await w.migrate()).json.resources[0].failures).toMatchObject([{ cause: 'loss', paths: ['spec.note'] }])
      expect((await w.stored('a'))?.spec).toEqual({ note: 'mine' })
    },
  )
})
