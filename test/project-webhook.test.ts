import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { stringify } from 'yaml'
import { parseJson, stringifyJson } from '../src/core/object/json.js'
import { cli } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { convertKiln, forgetsVent, KILN_SPECS, kilns, openWebhook } from './support/kilns.js'
import { fileOf } from './support/kinds.js'
import { bundleOf } from './support/plans.js'
import { CANARY, manifestOf, record } from './support/releases.js'
import { conversionWebhook, gateway, reviewServer, type Loose } from './support/servers.js'
import { selfSigned } from './support/tls.js'
import { checkOf, findingsIn, upgradeTo, wholeCrd } from './support/upgrades.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const conversionAt = (clientConfig: Loose) => ({
  strategy: 'Webhook',
  webhook: { conversionReviewVersions: ['v1'], clientConfig },
})

const withDefault = (version: 'v1' | 'v2', field: string, value: string) => ({
  ...KILN_SPECS,
  [version]: object({ ...KILN_SPECS[version].properties, [field]: { type: 'string', default: value } }),
})

/** It drops `vent`, and on the way back gives every kiln the same one. */
const refillsVent = ({ spec }: Loose, to: string) => {
  if (spec) spec.vent = to === 'v1' ? 'open' : undefined
}

describe('check', () => {
  test('finds a dropped value that the way back happens to fill in again', async () => {
    const w = await kilns(cluster, (await openWebhook(refillsVent)).conversion, { a: { vent: 'open' } })
    expect(findingsIn(await checkOf(cluster, w.next), 'loss')).toMatchObject([{ path: 'spec.vent' }])
  })

  test('finds what the webhook forgets on the way back, and upgrade changes nothing', async () => {
    const w = await kilns(cluster, (await openWebhook(forgetsVent)).conversion, { a: { vent: 'open' }, b: { heat: 1 } })
    const before = await wholeCrd(cluster, w.name)

    const { code, json } = await upgradeTo(cluster, [w.next])

    expect([code, json.plan, await wholeCrd(cluster, w.name)]).toEqual([1, [], before])
    expect(findingsIn(json.check, 'loss')).toMatchObject([{ path: 'spec.vent', objects: [w.ref('a')] }])
    expect(findingsIn(json.check, 'unpredictable')).toEqual([])
    expect(json.check.crds[0].example).toMatchObject({ before: ['spec.vent: (4 characters)'] })
  })

  test('tries the objects from each version that they may be stored in', async () => {
    const { conversion } = await openWebhook((kiln, to) => {
      if (to === 'v3') delete kiln.spec?.damper
    })
    const specs = { v1: object({ heat: integer }), v2: object({ heat: integer, damper: text }) }
    const w = widgets(cluster, { specs })
    await w.store('v1')
    await w.store('v2')
    await w.apply('v2', 'a', { damper: 'open' })

    const report = await checkOf(cluster, w.crd('v3', { specs: { ...specs, v3: specs.v2 }, conversion }))

    expect(findingsIn(report, 'loss')).toMatchObject([{ path: 'spec.damper', objects: [w.ref('a')] }])
  })

  test('shows both spellings of a constant that changes, but no other text, and consent by path is enough', async () => {
    const { conversion } = await openWebhook((kiln, to) => {
      convertKiln(kiln, to)
      if (to === 'v2' && kiln.spec?.whenFull) kiln.spec.whenFull = 'MayStopSearch'
    })
    const w = await kilns(cluster, conversion, { a: { whenFull: 'Borrow' }, b: { whenFull: CANARY } })

    const { code, stdout } = await cluster.cli(['check', '-f', bundleOf(w.next)])

    expect(code).toBe(1)
    expect(stdout).toMatch(/spec.whenFull: the value would change.*"Borrow" into "MayStopSearch"/)
    expect(stdout).not.toContain(CANARY)
    expect((await upgradeTo(cluster, [w.next], '--give-up=spec.whenFull')).code).toBe(0)
  })

  const answering = (change: (objects: Loose[]) => Loose) => () =>
    reviewServer(({ objects, desiredAPIVersion }) => {
      const convertedObjects = objects.map((each: Loose) => ({ ...each, apiVersion: desiredAPIVersion }))
      const isAffected = objects.some(({ metadata }: Loose) => metadata.name === 'odd')
      const response = { result: { status: 'Success' }, convertedObjects }
      return isAffected
        ? Promise.resolve(change(convertedObjects)).then((rest) => ({ ...response, ...rest }))
        : response
    })
  const FAULTS = {
    'fails on it: bad': answering(() => ({ result: { status: 'Failure', message: `bad ${CANARY}` } })),
    'another object': answering((all) => ({
      convertedObjects: all.map((each) => ({ ...each, metadata: { name: 'x' } })),
    })),
    'another number of objects': answering((all) => ({ convertedObjects: all.slice(1) })),
    'the uid of another review': answering(() => ({ uid: 'other' })),
    hangs: answering(() => new Promise(() => undefined)),
  }

  test.each(Object.keys(FAULTS))('names the one object of a batch where the webhook "%s"', async (fault) => {
    const { clientConfig } = await FAULTS[fault as keyof typeof FAULTS]()
    const w = await kilns(cluster, conversionAt(clientConfig), { a: {}, odd: { vent: CANARY }, z: {} })
    const before = await wholeCrd(cluster, w.name)

    const { code, json, stdout } = await upgradeTo(cluster, [w.next])

    const errors = json.check.crds[0].findings.filter(({ upgrade }: Loose) => upgrade !== 'proceeds')
    expect(errors).toMatchObject([{ message: expect.stringContaining(fault), objects: [w.ref('odd')] }])
    expect([code, await wholeCrd(cluster, w.name)]).toEqual([1, before])
    expect(stdout).not.toContain(CANARY)
  })

  test("names the object on which the CRD's present webhook hangs", async () => {
    const w = widgets(cluster, { specs: KILN_SPECS, conversion: conversionAt((await FAULTS.hangs()).clientConfig) })
    await w.store('v1')
    for (const id of ['a', 'odd']) await w.at('v1').create(w.manifest('v1', id, {}))

    const report = await checkOf(cluster, w.crd('v2', { specs: { v2: KILN_SPECS.v2 } }))

    expect(findingsIn(report, 'webhook-silent')).toMatchObject([{ objects: [w.ref('odd')] }])
  })

  test('says that it could not call a webhook whose certificate is not that of the caBundle', async () => {
    const { conversion } = await openWebhook()
    const caBundle = btoa((await selfSigned()).cert)
    const w = await kilns(cluster, conversionAt({ ...conversion.webhook.clientConfig, caBundle }), { a: { vent: 'x' } })

    const report = await checkOf(cluster, w.next)

    expect(findingsIn(report, 'unchecked-webhook')).toMatchObject([{ message: expect.stringContaining('certificate') }])
    expect(findingsIn(report, 'unpredictable')).not.toEqual([])
  })
})

test("upgrade moves field ownership, Helm's records and last-applied as the webhook moves the field", async () => {
  const { conversion } = await openWebhook()
  const w = await kilns(cluster, conversion, { a: { vent: 'open', heat: 1 } })
  await cluster.kubectl(['apply', '-f', bundleOf(w.manifest('v1', 'applied', { vent: 'shut' }))])
  await w.store('v1', { conversion })
  const manifest = manifestOf(w.manifest('v1', 'a', { vent: 'open', lit: false }))
  const release = await record(cluster, 'kilns', 1, 'deployed', { manifest })

  const { code, json } = await upgradeTo(cluster, [w.crd('v2', { specs: { v2: KILN_SPECS.v2 } })])

  expect([code, findingsIn(json.check, 'helm-loss')]).toEqual([0, []])
  expect((await release.read()).manifest).toContain(stringify(w.manifest('v2', 'a', { damper: 'open', lit: false })))
  await w.apply('v2', 'a', { heat: 1 })
  expect((await w.stored('a'))?.spec).not.toHaveProperty('damper')
  await cluster.kubectl(['apply', '-f', bundleOf(w.manifest('v2', 'applied', { heat: 2 }))])
  expect((await w.stored('applied'))?.spec).toEqual({ heat: 2, fuel: 'gas' })
})

test('migrate proves a page at once, and guards by itself what has changed since or would lose a value', async () => {
  const { conversion } = await openWebhook(forgetsVent)
  const w = widgets(cluster, { specs: KILN_SPECS, conversion })
  await w.switched({ edited: { heat: 1 }, lossy: { vent: 'open' }, plain: { heat: 1 } })
  const seen: string[] = []
  let editing: Promise<unknown> | undefined
  const { kubeconfig } = await gateway(cluster, async ({ method, url }) => {
    seen.push(`${method} ${url}`)
    if (url.includes('/widgets/edited')) await (editing ??= w.apply('v1', 'edited', { heat: 2 }))
  })

  const { code, json } = await w.migrate('--kubeconfig', kubeconfig)

  expect([code, json.resources[0].failures]).toMatchObject([1, [{ name: 'lossy', paths: ['spec.vent'] }]])
  expect(await w.stored('lossy')).toMatchObject({ apiVersion: `${w.group}/v1`, spec: { vent: 'open' } })
  expect(await w.stored('edited')).toMatchObject({ apiVersion: `${w.group}/v2`, spec: { heat: 2 } })
  expect((await w.stored('plain'))?.metadata.managedFields).toMatchObject([{ apiVersion: `${w.group}/v2` }])
  expect(seen.filter((each) => each.includes('/widgets/plain'))).toHaveLength(1)
})

test('migrate does not store what the watch cache has kept from a webhook that was mended since', async () => {
  let isMended = false
  const { conversion } = await openWebhook((kiln, to) => {
    convertKiln(kiln, to)
    if (!isMended) delete kiln.spec?.damper
  })
  const w = widgets(cluster, { specs: withDefault('v2', 'fuel', 'coal'), conversion })
  await w.switched({ a: { vent: 'open' } })
  const cached = () => w.at('v2').get(w.ref('a'), { cached: true })
  expect(await vi.waitFor(cached, { timeout: 30_000 })).not.toHaveProperty('spec.damper')
  isMended = true

  expect((await w.migrate()).code).toBe(0)

  expect(await w.stored('a')).toMatchObject({ apiVersion: `${w.group}/v2`, spec: { damper: 'open' } })
})

test("a value that equals the old version's default is lost like any other, for check and for migrate", async () => {
  const { conversion } = await openWebhook(forgetsVent)
  const w = widgets(cluster, { specs: withDefault('v1', 'vent', 'open'), conversion })
  await w.switched({ chosen: { vent: 'open' } })

  const report = await checkOf(cluster, w.crd('v2', { specs: { v2: KILN_SPECS.v2 } }))
  const { code } = await w.migrate()

  expect([findingsIn(report, 'loss'), code]).toMatchObject([[{ path: 'spec.vent' }], 1])
  expect(await w.stored('chosen')).toMatchObject({ apiVersion: `${w.group}/v1`, spec: { vent: 'open' } })
})

describe('convert --live', () => {
  const textOf = (group: string, version: string, field: string) => `# The big one.
apiVersion: ${group}/${version}
kind: Widget
metadata: { name: big }
spec:
  # Keep it so.
  ${field}: "open" # Always.
  lit: false
`

  test("makes the smallest edit, with none of the webhook's defaults, and stores nothing", async () => {
    const w = widgets(cluster, { specs: KILN_SPECS, conversion: (await openWebhook()).conversion })
    await w.store('v2')

    const { code, stdout } = await cluster.cli(['convert', '--live', '-f', '-'], {
      input: textOf(w.group, 'v1', 'vent'),
    })

    expect([code, stdout]).toEqual([0, textOf(w.group, 'v2', 'damper')])
    expect(await w.inEtcd()).toEqual({})
  })

  test('keeps a default that one of its values has become', async () => {
    const { conversion } = await openWebhook(({ spec }, to) => {
      if (to === 'v2') Object.assign(spec, { fuel: spec.vent === 'shut' ? 'wood' : 'gas', vent: undefined })
      else Object.assign(spec, { vent: spec.fuel === 'wood' ? 'shut' : 'open', fuel: undefined })
    })
    const w = widgets(cluster, { specs: KILN_SPECS, conversion })
    await w.store('v2')
    const { stdout } = await cluster.cli(['convert', '--live', '-f', '-'], { input: textOf(w.group, 'v1', 'vent') })
    expect(stdout).toContain('fuel: gas')
  })

  const omitsEmptyVent = (kiln: Loose, to: string) => {
    if (kiln.spec?.vent === '') delete kiln.spec.vent
    convertKiln(kiln, to)
  }

  test.each([
    ['the way back fills in again', refillsVent, KILN_SPECS, '"open"'],
    ['a default would replace', omitsEmptyVent, withDefault('v2', 'damper', 'auto'), '""'],
  ])('holds back a value that %s', async (_, edit, specs, value) => {
    const w = widgets(cluster, { specs, conversion: (await openWebhook(edit)).conversion })
    await w.store('v2')
    const input = textOf(w.group, 'v1', 'vent').replace('"open"', value)
    const { code, stderr } = await cluster.cli(['convert', '--live', '-f', '-'], { input })
    expect([code, stderr]).toEqual([1, expect.stringContaining('spec.vent')])
  })

  test('holds back a file that would lose a value, and cannot run without the webhook', async () => {
    const { conversion, close } = await openWebhook(forgetsVent)
    const w = widgets(cluster, { specs: KILN_SPECS, conversion })
    await w.store('v2')
    const file = fileOf('big.yaml', textOf(w.group, 'v1', 'vent'))
    const convert = () => cluster.cli(['convert', '--live', '--in-place', '-f', file])

    expect((await convert()).code).toBe(1)
    close()
    expect(await convert()).toMatchObject({ code: 2, stderr: expect.stringContaining(`webhook of ${w.name}`) })
    expect(readFileSync(file, 'utf8')).toBe(textOf(w.group, 'v1', 'vent'))
  })
})

describe('verify --webhook', () => {
  async function failuresOf(edit: typeof convertKiln) {
    const identity = await selfSigned()
    const { conversion } = await conversionWebhook(edit, identity, { isOpen: true })
    const crds = bundleOf(widgets(cluster, { specs: KILN_SPECS }).crd('v2'))
    const flags = ['--webhook', conversion.webhook.clientConfig.url, '--ca', fileOf('ca.pem', identity.cert)]
    const { code, json } = await cli(['verify', '--crds', crds, ...flags, '--seed=1', '--runs=40', '-o', 'json'])
    const failures = json.directions.flatMap(({ from, failures }: Loose) =>
      failures.map(({ check, path }: Loose) => `${from} ${check} ${path}`),
    )
    expect(code).toBe(failures.length > 0 ? 1 : 0)
    return failures
  }

  /** It keeps the whole newer spec in an annotation. `restore` says what it takes from there. */
  const stashing = (restore: (saved: Loose) => Loose) => (kiln: Loose, to: string) => {
    const { stash, ...others } = kiln.metadata.annotations ?? {}
    kiln.metadata.annotations = to === 'v1' ? { ...others, stash: stringifyJson(kiln.spec ?? {}) } : others
    convertKiln(kiln, to)
    if (stash && to === 'v2' && kiln.spec) Object.assign(kiln.spec, restore(parseJson(stash)))
  }

  test('passes one that loses nothing', async () => {
    expect(await failuresOf(stashing(({ fuel }) => ({ fuel })))).toEqual([])
  })

  test('finds a value that does not come back, and one that would be pruned', async () => {
    const failures = await failuresOf((kiln, to) => {
      forgetsVent(kiln, to)
      if (kiln.spec && to === 'v2') kiln.spec.stray = 1
    })
    expect(failures).toEqual(expect.arrayContaining(['v1 round-trip spec.vent', 'v1 pruned spec.stray']))
  })

  test("finds one that puts its saved copy over a client's edit", async () => {
    expect(await failuresOf(stashing((saved) => saved))).toContain('v2 edit spec.vent')
  })
})

test('--pack takes the URL of a YAML pack, and never of code', async () => {
  const asked: string[] = []
  const server = createServer(({ url = '' }, response) => {
    asked.push(url)
    response.end(readFileSync('examples/widgets/pack.yaml'))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const verify = (file: string) =>
    cli(['verify', '--crds', 'examples/widgets/crd.yaml', '--runs=5', '--pack', origin + file])

  expect((await verify('/pack.yaml')).code).toBe(0)
  const refused = await verify(`/pack.ts?token=${CANARY}`)

  expect([refused.code, asked]).toEqual([2, ['/pack.yaml']])
  expect(refused.stderr).toMatch(/pack\.ts is code/)
})
