import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pino } from 'pino'
import { expect, onTestFinished, test } from 'vitest'
import { definePack, type AdmissionRule } from '../src/index.js'
import { Manager } from '../src/serve/runtime/manager.js'
import { freePort } from '../src/sandbox/launch.js'
import { serveAdmission } from '../src/serve/admission/serve.js'
import { urlEndpoint } from '../src/kube/webhook-endpoint.js'
import { createAuthority } from '../src/kube/x509.js'
import { cli, scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { startServe } from './support/serve.js'
import type { Loose } from './support/servers.js'
import { integer, object, text, widgets } from './support/widgets.js'

const cluster = useCluster()
const configurations = (type: string) =>
  cluster.resource('admissionregistration.k8s.io/v1', `${type}webhookconfigurations`)
const target = (group: string) => ({ group, version: 'v1', kind: 'Widget', plural: 'widgets' })

function write(name: string, content: string) {
  const file = join(scratch(), name)
  writeFileSync(file, content)
  return file
}

/** A pack named after a group, whose rules are on its Widgets unless they say otherwise. */
function packFor(group: string, rules: Record<string, string>) {
  const declared = Object.entries(rules).map(
    ([name, rest]) => `{ ...${JSON.stringify(target(group))}, name: '${name}.${group}', ${rest} }`,
  )
  return write('pack.ts', `export default { name: '${group}', admission: [${declared.join(', ')}] }`)
}

async function serveRules(group: string, rules: Record<string, string>, ...flags: string[]) {
  const serve = await startServe(cluster, ['--pack', packFor(group, rules), ...flags])
  const reaches = (state: string) =>
    until(
      async () => (await serve.metrics()).split(`,state="${state}"} 1`).length > Object.keys(rules).length,
      () => serve.output.stderr,
    )
  const stop = () => serve.child.kill() && serve.done
  return { ...serve, reaches, stop }
}

const SIZE = `operations: ['create', 'update'], *validate({ spec }, { oldObject }) {
  if (spec.size > 10) yield { path: ['spec', 'size'], message: 'at most 10' }
  if (spec.size < oldObject?.spec.size) yield { path: ['spec', 'size'], message: 'it cannot shrink' }
  if (spec.size === 7) yield { message: 'seven is odd', severity: 'warning' }
}`
const NOTE = `operations: ['create', 'update'], mutate(widget) { widget.spec.note ??= 'none' }`

test('rules guard creates, updates and deletes, and old objects can still be finalized and migrated', async () => {
  const w = widgets(cluster)
  await w.store('v1')
  await w.apply('v1', 'old', { size: 99 })
  await w.apply('v1', 'bare', { size: 1 })
  const serve = await serveRules(w.group, {
    size: SIZE,
    note: NOTE,
    keep: `operations: ['delete'], validate: ({ spec }, { user }) => spec.note === 'keep' && user.name ? [{ message: 'it is kept' }] : []`,
  })
  await serve.reaches('arrives')
  const kubectl = (verb: string, id: string, ...more: string[]) => cluster.kubectl([verb, w.name, id, ...more])

  await expect(w.apply('v2', 'big', { size: 11 })).rejects.toThrow(
    `admission webhook "size.${w.group}" denied the request: spec.size: at most 10`,
  )
  const huge = { size: -9007199254740993n }
  expect((await w.at('v1').create(w.manifest('v1', 'huge', huge), { dryRun: true })).spec).toEqual({
    ...huge,
    note: 'none',
  })
  expect((await w.apply('v2', 'new', { size: 5 })).spec).toEqual({ size: 5, note: 'none' })
  await expect(w.apply('v1', 'new', { size: 4 })).rejects.toThrow('it cannot shrink')
  expect(await kubectl('patch', 'new', '--type=merge', '-p={"spec":{"size":7,"note":"keep"}}')).toMatchObject({
    code: 0,
    stderr: 'Warning: seven is odd\n',
  })
  expect((await kubectl('delete', 'new')).stderr).toContain('denied the request: it is kept')
  await w.apply('v1', 'new', { size: 7, note: 'keep' }, 'second-owner')

  await w.store('v2')
  expect(await w.migrate()).toMatchObject({ code: 0 })
  expect(await w.stored('old')).toMatchObject({ apiVersion: `${w.group}/v2` })
  expect((await w.apply('v1', 'bare', { size: 1 }, 'second-owner')).spec).toEqual({ size: 1 })
  expect((await w.at('v1').patch(w.ref('bare'), { metadata: { labels: { a: 'b' } } })).spec).toHaveProperty('note')
  expect(await kubectl('delete', 'bare')).toMatchObject({ code: 0 })

  const probe = { labels: { 'crdshift.dev/self-check': 'true' }, annotations: { 'crdshift.dev/self-check': 'x' } }
  const disguised = { ...w.manifest('v1', '', { size: 11 }), metadata: { ...w.ref('disguised'), ...probe } }
  await expect(w.at('v1').create(disguised)).rejects.toThrow('at most 10')
  expect((await w.at('v1').page()).items.map(({ metadata }) => metadata.name)).toEqual(['new', 'old'])
  await serve.stop()
})

test('a rule that throws or hangs denies, and errors that an object already had only warn', async () => {
  const w = widgets(cluster)
  await w.store('v1')
  await w.apply('v1', 'old', { size: 99 })
  const serve = await serveRules(w.group, {
    size: SIZE,
    odd: `operations: ['create', 'update'], timeoutSeconds: 2, validate({ spec, metadata }) {
      if (spec.note === 'throw') throw new Error('unlucky')
      if (spec.note === 'wait') return new Promise(() => {})
      while (spec.note === 'loop');
      if (spec.note !== 'forget') return metadata.labels?.bad ? [{ message: 'bad label' }] : []
    }`,
  })
  await serve.reaches('arrives')
  const [late, forgotten] = ['it gave no answer within 1.6s', 'validate must return a list of findings']
  for (const [note, why] of Object.entries({ throw: 'unlucky', wait: late, loop: late, forget: forgotten }))
    await expect(w.apply('v1', note, { note })).rejects.toThrow(`the request: the rule odd.${w.group} failed: ${why}`)
  expect(await serve.metrics()).toContain(`_count{webhook="odd.${w.group}",outcome="failed"} 4`)

  const patch = (body: Loose) => cluster.kubectl(['patch', w.name, 'old', '--type=merge', '-p', JSON.stringify(body)])
  expect(await patch({ metadata: { finalizers: ['example.com/hold'] } })).toMatchObject({
    code: 0,
    stderr: 'Warning: spec.size: at most 10\n',
  })
  for (const [body, error] of [
    [{ metadata: { labels: { bad: 'yes' } } }, 'bad label'],
    [{ spec: { note: 'edited' } }, 'at most 10'],
    [{ metadata: { annotations: { 'crdshift.dev/remainder': '{}' } } }, 'at most 10'],
  ] as const)
    await expect(w.at('v1').patch(w.ref('old'), body)).rejects.toThrow(error)
  await serve.stop()
})

test('a configuration follows its rules: checked once the CRD exists, restored, and emptied when they go', async () => {
  const spec = object({ size: integer, note: { ...text, pattern: '^[a-z]{3}$' } }, { required: ['size', 'note'] })
  const w = widgets(cluster, { specs: { v1: spec }, roots: { v1: { required: ['spec'] } } })
  const [validating, ref] = [configurations('validating'), { name: `crdshift-${w.group}` }]
  const webhooks = async (api = validating) => (await api.get(ref)).webhooks as Loose
  const url = `--url=https://127.0.0.1:${await freePort()}`
  await validating.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: ref,
  })
  const refused = await cluster.cli(['serve', url, '--pack', packFor(w.group, { size: SIZE })])
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('Pass --take-over') })

  const serve = await serveRules(w.group, { size: SIZE, note: NOTE }, url, '--take-over')
  await serve.reaches('absent')
  await w.store('v1')
  await serve.reaches('arrives')
  expect(await cluster.sandbox.stored(w.name)).toEqual([])

  const wanted = await webhooks()
  const overwritten = { ...wanted[0], clientConfig: { ...wanted[0].clientConfig, caBundle: null } }
  await validating.patch(ref, { webhooks: [overwritten, { ...wanted[0], name: 'stray.example.com' }] })
  await expect.poll(webhooks, { timeout: 30_000 }).toEqual(wanted)
  await cluster.client.request({ method: 'DELETE', path: validating.path(ref) })
  await expect.poll(webhooks, { timeout: 30_000 }).toEqual(wanted)
  await serve.stop()

  const next = await serveRules(w.group, { renamed: SIZE }, url)
  await next.printed('removed admission webhooks')
  expect(await webhooks(configurations('mutating'))).toBeUndefined()
  expect(await webhooks()).toMatchObject([{ name: `renamed.${w.group}` }])
  await next.stop()
})

test("a rule on Secrets spares serve's own namespace, and any replica can answer a self-check", async () => {
  const group = 'secrets.example.com'
  const none = `group: '', kind: 'Secret', plural: 'secrets', operations: ['create', 'update'], validate: () => [{ message: 'no' }]`
  const secrets = cluster.resource('v1', 'secrets')
  const create = (namespace: string) =>
    secrets.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'plain' } })
  const serve = await serveRules(group, { none }, '--namespace=default')
  await serve.reaches('arrives')
  await expect(create('kube-public')).rejects.toThrow('denied the request: no')

  // This replica gets no requests, so the first one answers its self-check.
  const elsewhere = [`--url=https://127.0.0.1:${serve.port}`, `--listen=127.0.0.1:${await freePort()}`]
  const second = await serveRules(group, { none }, '--namespace=default', ...elsewhere)
  await second.reaches('arrives')
  await Promise.all([serve.stop(), second.stop()])
  await expect(create('default')).resolves.toBeDefined()
})

test('the self-check reports a closed port, whatever the failure policy', async () => {
  const [strict, lax] = [widgets(cluster), widgets(cluster)]
  await Promise.all([strict.store('v1'), lax.store('v1')])
  const admission: AdmissionRule[] = [
    { ...target(strict.group), name: strict.name, operations: ['create'], validate: () => [] },
    { ...target(lax.group), name: lax.name, operations: ['create'], failurePolicy: 'Ignore', mutate() {} },
  ]
  const lines: Loose[] = []
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) })
  const manager = new Manager(cluster.client, log, { namespace: 'default', name: 'unheard' })
  const options = {
    packs: [{ name: 'unheard', admission }],
    endpoint: urlEndpoint(`https://127.0.0.1:${await freePort()}`),
    identity: {
      ca: (await createAuthority(new Date(Date.now() + 86_400_000))).cert,
      onChange() {},
      follow() {},
      advance() {},
    },
    namespace: 'default',
    takeOver: false,
  }
  const stop = new AbortController()
  onTestFinished(() => stop.abort())
  await serveAdmission(manager, options, stop.signal)
  const running = manager.run(stop.signal)

  for (const [{ name }, why] of [
    [strict, 'connection refused'],
    [lax, 'without an answer'],
  ] as const) {
    const report = () =>
      lines.find(({ webhook, msg }) => webhook === name && msg === 'admission requests do not arrive')
    await until(report)
    expect(report().error).toContain(why)
    expect(await manager.metrics.metrics()).toContain(`crdshift_admission_self_check{webhook="${name}",state="lost"} 1`)
    expect(await cluster.sandbox.stored(name)).toEqual([])
  }
  stop.abort()
  await running
})

test.each([
  [{ name: 'widgets' }, 'admission[0].name: expected a domain'],
  [{ plural: '*' }, 'admission[0].plural'],
  [{ operations: [] }, 'admission[0].operations'],
  [{ mutate() {} }, 'either a validate or a mutate'],
  [{ validate: undefined, mutate() {}, operations: ['delete'] }, 'no object to mutate'],
  [{ path: '/readyz' }, 'serve itself uses'],
  [{ group: 'apiextensions.k8s.io', plural: 'customresourcedefinitions' }, 'could keep serve from starting'],
  [{}, 'admission[1]: another rule is named a.example.com'],
])('a faulty rule is refused at load: %j', (fault, message) => {
  const rule: Loose = { ...target('example.com'), name: 'a.example.com', operations: ['create'], validate: () => [] }
  expect(() => definePack({ name: 'widgets', admission: [{ ...rule, ...fault }, rule] })).toThrow(message)
})

test('validate mutates and then validates files, and gives the line of each finding', async () => {
  const double = `operations: ['create'], mutate: (widget) => ({ ...widget, spec: { size: widget.spec.size * 2 } })`
  const pack = packFor('example.com', { size: SIZE, double })
  const widget = (version: string, size: number) =>
    `apiVersion: example.com/${version}\nkind: Widget\nmetadata: { name: w${size} }\nspec:\n  size: ${size}\n---\n`
  const file = write('all.yaml', `${widget('v1', 5)}${widget('v1', 6)}${widget('v2', 1)}apiVersion: v1\nkind: Pod\n`)

  const { code, stdout } = await cli(['validate', '-f', file, '--pack', pack])
  expect(code).toBe(1)
  expect(stdout).toContain(`${file}:11: error: Widget w6: spec.size: at most 10\n`)
  expect(stdout).toContain(`${file}:13: error: Widget w1: apiVersion: size.example.com reads v1, and no pack converts`)
  const passed = await cli(['validate', '-f', '-', '--pack', pack, '-o', 'json'], { input: widget('v1', 5) })
  expect([passed.code, passed.json]).toEqual([
    0,
    { passed: true, checked: 1, skipped: 0, findings: [], unreadable: [] },
  ])
  expect(await cli(['validate', '-f', file, '--pack', 'karpenter'])).toMatchObject({ code: 2 })
})

test("a user's pack adds a Kanister function", async () => {
  const pack = write(
    'pack.ts',
    `import { kanisterPack } from 'crdshift/packs/kanister'
    export default kanisterPack({ functions: { SnapshotZfs: { required: ['pool'] } } })`,
  )
  const input = `{ apiVersion: cr.kanister.io/v1alpha1, kind: Blueprint, actions: { backup: { phases: [{ func: SnapshotZfs }] } } }`
  expect((await cli(['validate', '-f', '-', '--pack', pack], { input })).stdout).toContain('Required arg missing: pool')
})
