import { describe, expect, test } from 'vitest'
import { killPoints, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { deprecated } from './support/deprecated.js'
import { bundleOf, crdState, planFlags } from './support/plans.js'
import { changes, killedAt, reshaped } from './support/reshaped.js'
import { gateway, type Loose } from './support/servers.js'
import { findingsIn, firstListAfterSwitch, interposing, isCrdWrite, savedIn, wholeCrd } from './support/upgrades.js'
import { integer, object, text } from './support/widgets.js'

const cluster = useCluster()
const ARRIVED = { versions: ['v2'], strategy: 'None', stored: ['v2'], traces: [] }
const isObjectWrite = (request: Parameters<typeof changes>[0]) => changes(request) && request.url.includes('/widgets/')
const unservesOld = (request: Parameters<typeof isCrdWrite>[0]) =>
  isCrdWrite(request) && /"name":"v1","served":false/.test(request.body)

test('a field moves to its successor with no flag, and the kind is served throughout', async () => {
  const w = await deprecated(cluster, { old: { size: 1 }, new: { replicas: 2 }, neither: { note: 'n' } })
  await w.at('v1').patch(w.ref('old'), { status: { phase: 'Up' } }, { subresource: 'status', manager: 'controller' })
  const unserved: string[] = []
  const { kubeconfig } = await gateway(cluster, async ({ url }) => {
    const read = (version: string) => w.at(version).get(w.ref('old'))
    await Promise.any([read('v1'), read('v2')]).catch(() => unserved.push(url))
  })

  const { code, json } = await w.upgrade('--kubeconfig', kubeconfig)

  expect([code, unserved, await crdState(cluster, w.name)]).toEqual([0, [], ARRIVED])
  expect(await w.specs()).toEqual({ old: { replicas: 1 }, new: { replicas: 2 }, neither: { note: 'n' } })
  expect([(await w.stored('old'))?.status, json.ledger]).toMatchObject([{ phase: 'Up' }, [{ verified: 3 }]])
  await expect(w.apply('v2', 'old', { replicas: 5 }, 'rival')).rejects.toThrow('conflict with "owner"')
  expect((await w.apply('v2', 'old', { note: 'only' })).spec).toEqual({ note: 'only' })
  expect((await w.upgrade()).json).toMatchObject({ ok: true, plan: [] })
})

test('what old clients write until their version goes is converted too', async () => {
  const w = await deprecated(cluster, { applied: { size: 1 }, patched: { size: 1 }, moved: { size: 1 } })
  const oldClients = await interposing(cluster, unservesOld, async () => {
    await w.apply('v1', 'applied', { size: 7 })
    await w.at('v1').patch(w.ref('patched'), { spec: { size: 8 } }, { manager: 'kubectl-edit' })
    await w.at('v2').patch(w.ref('moved'), { spec: { replicas: 9 } }, { manager: 'new-client' })
    await w.apply('v1', 'created', { size: 10 })
  })

  expect(await w.upgrade(oldClients)).toMatchObject({ code: 0 })

  const replicas = { applied: 7, patched: 8, moved: 9, created: 10 }
  expect(await w.specs()).toEqual(Object.fromEntries(Object.entries(replicas).map(([id, n]) => [id, { replicas: n }])))
})

/** Runs an upgrade during which clients act, just before the old version goes. */
const upgradeAmid = async (w: Loose, act: () => Promise<unknown>, ...flags: string[]) =>
  w.upgrade(await interposing(cluster, unservesOld, act), ...flags)
const patchAs = (w: Loose, manager: string, version: string, id: string, patch: Loose) =>
  w.at(version).patch(w.ref(id), patch, { manager })
const restore = (w: Loose, ...flags: string[]) => cluster.cli(['restore', w.firstBackup(), ...planFlags(), ...flags])

const LIST = { type: 'array', items: text }
const MERGED = [
  "{ merge: { from: 'spec.files', to: 'spec.sources', mode: 'append' } }",
  { old: { files: LIST }, both: { sources: LIST } },
] as const

test('an old client that keeps applying a list gets its items into the successor once', async () => {
  const w = await deprecated(cluster, { a: { files: ['x'] } }, ...MERGED)
  const { kubeconfig } = await gateway(cluster, async () => {
    await patchAs(w, 'kubectl-client-side-apply', 'v1', 'a', { spec: { files: ['x'] } }).catch(() => undefined)
  })
  expect([(await w.upgrade('--kubeconfig', kubeconfig)).code, await w.specs()]).toEqual([0, { a: { sources: ['x'] } }])
})

describe('where the old field and its successor are both set,', () => {
  test("the one that has changed since the backup wins, whatever else its rival's manager writes", async () => {
    const w = await deprecated(cluster, { newer: { size: 2 }, older: { replicas: 2 } })
    const { code } = await upgradeAmid(w, async () => {
      await patchAs(w, 'new-client', 'v2', 'newer', { spec: { replicas: 9 } })
      await patchAs(w, 'owner', 'v1', 'newer', { metadata: { labels: { touched: 'later' } } })
      await patchAs(w, 'old-client', 'v1', 'older', { spec: { size: 7 } })
    })
    expect([code, await w.specs()]).toEqual([0, { newer: { replicas: 9 }, older: { replicas: 7 } }])
  })

  test('and both have changed, the run asks, and can be finished or undone', async () => {
    async function stopped() {
      const w = await deprecated(cluster, { a: { size: 2 } })
      const { code, json } = await upgradeAmid(w, async () => {
        await patchAs(w, 'old-client', 'v1', 'a', { spec: { size: 3 } })
        await patchAs(w, 'new-client', 'v2', 'a', { spec: { replicas: 9 } })
      })
      expect([code, json.stopped.message]).toEqual([1, expect.stringMatching(/spec.size: .* spec.replicas is set too/)])
      return w
    }
    const [finished, undone] = await Promise.all([stopped(), stopped()])
    expect([(await finished.upgrade('--give-up=spec.size')).code, await finished.specs()]).toEqual([
      0,
      { a: { replicas: 9 } },
    ])
    expect([(await restore(undone)).code, await undone.specs()]).toEqual([0, { a: { size: 3, replicas: 9 } }])
  })

  test('the same holds inside the items of a list', async () => {
    const ports = (fields: Loose) => ({ type: 'array', items: object({ name: text, number: integer, ...fields }) })
    const steps = "{ each: { path: 'spec.ports', steps: [{ move: { from: 'port', to: 'number' } }] } }"
    const fields = { old: { ports: ports({ port: integer }) }, next: { ports: ports({}) } }
    const w = await deprecated(cluster, { a: { ports: [{ port: 80 }, { port: 81 }] } }, steps, fields)
    const edit = { spec: { ports: [{ port: 80, number: 443 }, { port: 81 }] } }
    const { code } = await upgradeAmid(w, () => patchAs(w, 'new-client', 'v2', 'a', edit))
    expect([code, await w.specs()]).toEqual([0, { a: { ports: [{ number: 443 }, { number: 81 }] } }])
  })

  test("a new client's list does not get the old field's items without a word", async () => {
    const w = await deprecated(cluster, { a: { files: ['stale'] } }, ...MERGED)
    const { code, json } = await upgradeAmid(w, () => patchAs(w, 'new-client', 'v2', 'a', { spec: { sources: ['x'] } }))
    expect([code, json.stopped.next[0]]).toEqual([1, expect.stringContaining('--give-up spec.files')])
    expect([(await w.upgrade('--give-up=spec.files')).code, await w.specs()]).toEqual([0, { a: { sources: ['x'] } }])
  })

  test("the old version's default does not replace a new client's value", async () => {
    const w = await deprecated(cluster, {}, undefined, { old: { size: { ...integer, default: 1 } } })
    const { code } = await upgradeAmid(w, async () => {
      await w.apply('v2', 'a', { replicas: 9 })
      await patchAs(w, 'old-controller', 'v1', 'a', { metadata: { finalizers: ['example.com/f'] } })
    })
    expect([code, await w.specs()]).toEqual([0, { a: { replicas: 9 } }])
  })

  test("the new version's default does not replace an old value, and is gone after restore", async () => {
    const w = await deprecated(cluster, { a: { size: 7 } }, undefined, {
      next: { replicas: { ...integer, default: 1 } },
    })
    const labelling = await interposing(cluster, firstListAfterSwitch(), () =>
      patchAs(w, 'new-client', 'v2', 'a', { metadata: { labels: { seen: 'yes' } } }),
    )
    expect([(await w.upgrade(labelling)).code, await w.specs()]).toEqual([0, { a: { replicas: 7 } }])
    expect([(await restore(w)).code, await w.specs()]).toEqual([0, { a: { size: 7 } }])
    // Nobody owns the field that has gone again.
    expect((await w.apply('v1', 'a', { replicas: 2 }, 'rival')).spec).toEqual({ size: 7, replicas: 2 })
  })
})

test("restore of a run that had converted nothing yet takes the new version's defaults out too", async () => {
  const w = await deprecated(cluster, { a: { size: 7 } }, undefined, { next: { replicas: { ...integer, default: 1 } } })
  expect(await killedAt(cluster, 1, w.args, unservesOld)).toBe(true)
  expect([(await restore(w)).code, await w.specs()]).toEqual([0, { a: { size: 7 } }])
})

test('a rescaled value that appears during the run goes by the version that it was written through', async () => {
  const steps = "{ scale: { path: 'spec.wait', by: 1000 } }"
  const w = await deprecated(cluster, { old: { note: 'n' }, new: { note: 'n' }, unknown: {} }, steps, {
    both: { wait: integer },
  })
  const { code, json } = await upgradeAmid(w, async () => {
    await patchAs(w, 'old-client', 'v1', 'old', { spec: { wait: 5 } })
    await patchAs(w, 'old-client', 'v1', 'new', { spec: { note: 'm' } })
    await patchAs(w, 'new-client', 'v2', 'new', { spec: { wait: 5000 } })
    await patchAs(w, 'old-client', 'v1', 'unknown', { metadata: { managedFields: [{}] }, spec: { wait: 5 } })
  })
  const asked = [{ name: 'unknown', message: expect.stringContaining('--accept unknown-shape') }]
  expect([code, json.migrations[0].failures]).toMatchObject([1, asked])

  await patchAs(w, 'admin', 'v2', 'unknown', { spec: { wait: 5000 } })
  expect(await w.upgrade('--accept=unknown-shape')).toMatchObject({ code: 0 })
  expect(Object.values<Loose>(await w.specs()).map(({ wait }) => wait)).toEqual([5000, 5000, 5000])
})

test('a value with no place stays in its object until the target is applied, and goes to the backup', async () => {
  const w = await deprecated(cluster, { a: { size: 1, note: 'n', legacy: 'precious' } })
  expect(findingsIn((await w.upgrade()).json.check, 'loss')).toMatchObject([{ path: 'spec.legacy' }])
  let meanwhile
  const look = await interposing(cluster, unservesOld, async () => (meanwhile = (await w.stored('a'))?.spec))

  const { code, json } = await w.upgrade('--give-up=spec.legacy', look)

  expect([code, meanwhile]).toEqual([0, { size: 1, note: 'n', legacy: 'precious' }])
  expect(await w.specs()).toEqual({ a: { replicas: 1, note: 'n' } })
  expect(savedIn(json.backup, '.given-up.yaml')).toMatchObject([{ spec: { size: 1, legacy: 'precious' } }])
})

test('killed at each write in turn, the next run ends with the same result', async () => {
  for (const nth of killPoints(9)) {
    const w = await deprecated(cluster, { a: { size: 1 }, b: { size: 2 } })
    expect(await killedAt(cluster, nth, w.args), `write ${nth}`).toBe(true)

    expect(await w.upgrade(), `write ${nth}`).toMatchObject({ code: 0 })

    expect(await w.specs(), `write ${nth}`).toEqual({ a: { replicas: 1 }, b: { replicas: 2 } })
    expect(await crdState(cluster, w.name), `write ${nth}`).toEqual(ARRIVED)
    for (const id of ['a', 'b'])
      await expect(w.apply('v2', id, { replicas: 5 }, 'rival')).rejects.toThrow('conflict with "owner"')
  }
})

describe('restore gives back the objects as they were', () => {
  const OBJECTS = { old: { size: 1 }, new: { replicas: 2 } }

  test.each([true, false])('(the upgrade had finished: %s)', async (isFinished) => {
    const w = await deprecated(cluster, OBJECTS)
    const { spec } = await wholeCrd(cluster, w.name)
    if (isFinished) await w.upgrade()
    else await killedAt(cluster, 1, w.args, unservesOld)

    const run = await cluster.cli(['restore', w.firstBackup(), '--pack', w.pack, ...planFlags()])

    expect(run).toMatchObject({ code: 0 })
    expect([await w.specs(), await w.inEtcd()]).toEqual([OBJECTS, { v1: 2 }])
    expect((await wholeCrd(cluster, w.name)).spec).toEqual(spec)
  })
})

test('a value that was written through the new version before the run is not taken for an old one', async () => {
  const w = await deprecated(cluster, {}, "{ mapValues: { path: 'spec.note', values: { low: 'mid', mid: 'high' } } }")
  const spec = object({ note: text })
  await w.store('v1', { specs: { v1: spec, v2: spec } })
  await w.apply('v2', 'a', { note: 'mid' })
  await w.at('v1').patch(w.ref('a'), { metadata: { labels: { by: 'old' } } }, { manager: 'old' })

  const { code, json } = await w.upgrade()

  expect([code, findingsIn(json.check, 'unknown-shape')]).toMatchObject([1, [{ path: 'spec.note' }]])
  expect((await w.upgrade('--accept=unknown-shape')).code).toBe(0)
  expect(await w.specs()).toEqual({ a: { note: 'high' } })
})

test('a value that was written during the run, and pruned under a CRD that something else applied, is named', async () => {
  const w = await deprecated(cluster, { quiet: { size: 5 }, edited: { note: 'x' } })
  const gitops = await interposing(cluster, firstListAfterSwitch(), async () => {
    await w.apply('v1', 'created', { size: 7 })
    await w.apply('v1', 'edited', { size: 8 })
    await w.store('v2', {
      specs: { v1: object({ size: integer }), v2: object({ replicas: integer }) },
      unserved: ['v1'],
    })
    for (const id of ['created', 'edited'])
      await until(async () => {
        await w.at('v2').patch(w.ref(id), { metadata: { labels: { at: `${Date.now()}` } } })
        return !(await w.specs())[id].size
      })
  })
  expect((await w.upgrade(gitops)).code).toBe(1)

  const { code, json } = await w.upgrade()

  expect([code, json.migrations[0].failures]).toMatchObject([
    1,
    ['created', 'edited'].map((name) => ({ name, paths: ['spec.size'] })),
  ])
  expect((await w.upgrade('--give-up=spec.size')).code).toBe(0)
  expect(await w.specs()).toEqual({ quiet: { replicas: 5 }, created: {}, edited: {} })
})

test('restore returns to an edited object what it lost when the old CRD was applied again', async () => {
  const w = await deprecated(cluster, { a: { size: 5, note: 'first' } })
  const specs = {
    v1: object({ size: integer, replicas: integer, note: text }),
    v2: object({ replicas: integer, note: text }),
  }
  await w.store('v1', { specs })
  const gitops = await interposing(cluster, isObjectWrite, async () => {
    await w.at('v2').patch(w.ref('a'), { spec: { note: 'edited' } }, { manager: 'person' })
    await w.store('v1', { specs })
  })
  expect((await w.upgrade(gitops)).code).toBe(1)
  await w.at('v1').patch(w.ref('a'), { status: { phase: 'Up' } }, { subresource: 'status', manager: 'old' })
  // This run backs up what is left, and only the next reports the loss.
  await killedAt(cluster, 1, w.args, unservesOld)
  expect((await w.upgrade()).code).toBe(1)
  expect((await w.upgrade('--give-up=spec.replicas')).code).toBe(0)

  expect((await cluster.cli(['restore', w.firstBackup(), ...planFlags()])).code).toBe(0)

  expect(await w.specs()).toEqual({ a: { size: 5, note: 'edited' } })
})

test('steps that would change a converted object again need the pause', async () => {
  const twice = "{ mapValues: { path: 'spec.note', values: { Fast: 'Burst', Burst: 'Flood' } } }"
  const w = await deprecated(cluster, { a: { note: 'Fast' } }, twice)
  expect(findingsIn((await w.upgrade()).json.check, 'no-converter')).toMatchObject([{ upgrade: 'blocked' }])
  expect([(await w.upgrade('--pause-api')).code, await w.specs()]).toEqual([0, { a: { note: 'Burst' } }])
})

test('--pause-api pauses only the kinds whose stored objects need it', async () => {
  const kinds = [
    await reshaped(cluster, { a: { size: 1 } }),
    await reshaped(cluster, {}),
    await reshaped(cluster, { a: { note: 'nothing to move' } }),
    await deprecated(cluster, { a: { size: 1 } }),
  ]
  const { kubeconfig, seen } = await gateway(cluster)
  const sources = [
    '-f',
    bundleOf(...kinds.map(({ target }) => target)),
    ...kinds.flatMap(({ pack }) => ['--pack', pack]),
  ]

  const run = await cluster.cli(['upgrade', ...sources, '--pause-api', ...planFlags(), '--kubeconfig', kubeconfig])

  expect(run).toMatchObject({ code: 0 })
  const wasPaused = ({ name }: { name: string }) =>
    seen.some((request) => changes(request) && request.url.includes(name) && request.body.includes('crdshift-paused'))
  expect(kinds.map(wasPaused)).toEqual([true, false, false, false])
  for (const { name } of kinds) expect(await crdState(cluster, name)).toEqual(ARRIVED)
})
