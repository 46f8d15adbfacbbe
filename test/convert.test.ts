import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { applyPatch } from 'diff'
import { describe, expect, test } from 'vitest'
import { cli, scratch } from './support/cli.js'

const PACK = `apiVersion: crdshift.dev/v1
kind: Pack
metadata: { name: widgets }
conversions:
  - group: example.com
    kind: Widget
    hops:
      - from: v1alpha1
        to: v1
        steps:
          - move: { from: spec.size, to: spec.scale.replicas }
          - mapValues: { path: spec.mode, values: { Fast: Burst } }
          - wrap: { from: spec.host, to: spec.hosts }
          - remove: { path: spec.legacy }
`

const OLD = `# Our widget
apiVersion: example.com/v1alpha1
kind: Widget
metadata: {name:   web}
spec:
    # Enough for Mondays
    size: \${SIZE}   # from the pipeline
    mode: 'Fast'

    host: "é.example.com"
`
const NEW = `# Our widget
apiVersion: example.com/v1
kind: Widget
metadata: {name:   web}
spec:
    scale:
        # Enough for Mondays
        replicas: \${SIZE}   # from the pipeline
    mode: 'Burst'

    hosts:
        - "é.example.com"
`
const LOSSY = `${OLD}    legacy: hunter2 # ask Sam\n`
const SECRET = 'stringData: {password: hunter2}\napiVersion: v1\nkind: Secret\n# was: hunter2\n'

function repository(files: Record<string, string | Buffer>, flags = ['--pack=../pack.yaml']) {
  const cwd = join(scratch(), 'repo')
  for (const [name, content] of Object.entries({ '../pack.yaml': PACK, ...files })) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true })
    writeFileSync(join(cwd, name), content)
  }
  mkdirSync(cwd, { recursive: true })
  return {
    path: (name: string) => join(cwd, name),
    read: (name: string) => readFileSync(join(cwd, name), 'utf8'),
    convert: (...args: string[]) => cli(['convert', '--to=v1', '-f.', ...flags, ...args], { cwd }),
    pipe: (input: string, ...args: string[]) => cli(['convert', '--to=v1', '-f-', ...flags, ...args], { cwd, input }),
  }
}

test('a stream passes through with only the necessary lines changed', async () => {
  const around = (widget: string) => `---\n---\n${SECRET}--- # next\n${widget}...\n---\nodd:     [ spacing ]`
  expect(await repository({}).pipe(around(OLD))).toMatchObject({ code: 0, stdout: around(NEW) })
})

test('--check fails until --in-place has run, and a second run writes nothing', async () => {
  const { convert, read, path } = repository({ 'apps/a.yaml': OLD, 'b.yml': SECRET })
  expect(await convert('--check')).toMatchObject({ code: 1, stdout: expect.stringContaining('a.yaml: would convert') })
  expect(read('apps/a.yaml')).toBe(OLD)

  expect(await convert('--in-place')).toMatchObject({ code: 0 })
  expect(read('apps/a.yaml')).toBe(NEW)
  const { ino } = statSync(path('apps/a.yaml'))
  expect(await convert('--in-place')).toMatchObject({ code: 0, stdout: 'Nothing to convert to v1 in 2 files.\n' })
  expect(statSync(path('apps/a.yaml')).ino).toBe(ino)
  expect(await convert('--check')).toMatchObject({ code: 0 })
})

test('without the pack for its objects, it says what it looked for', async () => {
  expect(await cli(['convert', '--to=v1', '--check', '-f', 'examples/widgets'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/only for objects of karpenter.sh, karpenter.k8s.aws, .*strimzi.io. --pack/),
  })
})

test('--in-place keeps encodings, line ends, modes and links', async () => {
  const forms: Record<string, (text: string) => Buffer> = {
    'bom.yaml': (text) => Buffer.from(`\ufeff${text}`),
    'crlf.yaml': (text) => Buffer.from(text.replaceAll('\n', '\r\n')),
    'le.yaml': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'be.yaml': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
    'unended.yaml': (text) => Buffer.from(text.trimEnd()),
    'empty.yaml': () => Buffer.alloc(0),
    '../elsewhere.yaml': (text) => Buffer.from(text),
  }
  const { convert, path } = repository(Object.fromEntries(Object.entries(forms).map(([name, as]) => [name, as(OLD)])))
  symlinkSync('../elsewhere.yaml', path('link.yaml'))
  chmodSync(path('bom.yaml'), 0o440)

  expect(await convert('--in-place', '-f../elsewhere.yaml')).toMatchObject({ code: 0 })
  for (const [name, as] of Object.entries(forms)) expect([name, readFileSync(path(name))]).toEqual([name, as(NEW)])
  expect(statSync(path('bom.yaml')).mode & 0o777).toBe(0o440)
  expect(lstatSync(path('link.yaml')).isSymbolicLink()).toBe(true)
  expect(readdirSync(path('.'))).toHaveLength(7)
})

test('a List in JSON stays JSON, with long integers and __proto__', async () => {
  const list = (version: string, spec: object) =>
    JSON.stringify({ kind: 'List', items: [{ apiVersion: `example.com/${version}`, kind: 'Widget', spec }] }, null, 2)
      .replace('"LONG"', '9007199254740993')
      .replace('PROTO', '__proto__')
  expect(await repository({}).pipe(list('v1alpha1', { size: 'LONG', PROTO: { a: 1 } }))).toMatchObject({
    code: 0,
    stdout: list('v1', { scale: { replicas: 'LONG' }, PROTO: { a: 1 } }),
  })
})

test('a value with no place holds its whole file back, until the loss is allowed', async () => {
  const both = `${OLD}---\n${LOSSY}`
  const { convert, pipe, read } = repository({ 'a.yaml': both, 'b.yaml': OLD })
  const { code, stdout } = await convert('--in-place')
  expect([code, read('a.yaml'), read('b.yaml')]).toEqual([1, both, NEW])
  expect(stdout).toContain('a.yaml:22: Widget web: spec.legacy: has no place in v1')
  expect(stdout).not.toContain('hunter2')
  expect(await pipe(both)).toMatchObject({
    code: 1,
    stdout: both,
    stderr: expect.stringContaining('printed unconverted'),
  })

  const allowed = await convert('--in-place', '--allow-loss', '-ojson')
  expect(allowed.code).toBe(0)
  expect(allowed.json.files[0]).toMatchObject({
    file: 'a.yaml',
    status: 'converted',
    objects: [{ kind: 'Widget', name: 'web', line: 2, from: 'example.com/v1alpha1', to: 'example.com/v1' }, {}],
    findings: [{ type: 'loss', line: 22, path: 'spec.legacy' }],
  })
  expect(read('a.yaml')).toBe(`${NEW}---\n${NEW}    # ask Sam\n`)
})

test('--crds finds what the target version would prune', async () => {
  const crd = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  scope: Cluster
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1
      storage: true
      schema: { openAPIV3Schema: { type: object, properties: { spec: { type: object, properties: { mode: { type: string } } } } } }
`
  const { code, stdout } = await repository({ 'a.yaml': OLD, '../crd.yaml': crd }).convert(
    '--check',
    '--crds=../crd.yaml',
  )
  expect([code, stdout]).toEqual([1, expect.stringContaining('a.yaml:7: Widget web: spec.size: has no place in v1')])
})

test('templates and alias bombs are reported and left alone, and do not stop the rest', async () => {
  const bomb = Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]\n`).join('')
  const files = {
    'bomb.yaml': `${OLD}a0: &a0 x\n${bomb}`,
    'chart/other.yaml': 'name: {{ .Release.Name }}\n',
    'chart/widget.yaml': `{{- if .Values.on }}\n${OLD}{{- end }}\n`,
  }
  const { convert, read } = repository({ ...files, 'z.yaml': OLD })
  const { code, stdout } = await convert('--in-place')
  expect([code, read('z.yaml')]).toEqual([1, NEW])
  for (const [name, text] of Object.entries(files)) expect(read(name)).toBe(text)
  expect(stdout).toMatch(/bomb.yaml:\d+: aliases expand to too much data/)
  expect(stdout).toContain('chart/widget.yaml:3: example.com/v1alpha1 is not converted')
  expect(stdout).toContain('chart/other.yaml:1: skipped')
})

test.each([
  ['larger than 32 MiB', () => 'a: b\n'.repeat(7_000_000)],
  ['nested more than 256 deep', () => '['.repeat(5_000_000)],
  [
    'aliases expand',
    () => Array.from({ length: 12 }, (_, n) => `- &a${n} [${(n ? `*a${n - 1},` : 'x,').repeat(10)}]\n`).join(''),
  ],
])('a file past a limit is refused within a heap of 128 MB: %s', async (reason, text) => {
  const options = { input: text(), env: { NODE_OPTIONS: '--max-old-space-size=128' } }
  for (const command of [
    ['convert', '--to=v1', '--check'],
    ['validate', '--pack=kanister'],
  ]) {
    const { stdout, stderr } = await cli([...command, '-f-'], options)
    expect(stdout + stderr).toContain(reason)
  }
})

test('a stream is read and converted a document at a time, so 1 MiB of it fits a heap of 80 MB', async () => {
  const count = Math.ceil(2 ** 20 / OLD.length)
  const options = { input: `---\n${OLD}`.repeat(count), env: { NODE_OPTIONS: '--max-old-space-size=80' } }
  const { code, stdout } = await cli(['convert', '--to=v1', '--pack=examples/widgets/pack.yaml', '-f-'], options)
  expect([code, stdout.match(/^apiVersion: example.com\/v1$/gm)?.length]).toEqual([0, count])
})

test('a typed list whose items do not say what they are is held back', async () => {
  const input = 'apiVersion: example.com/v1alpha1\nkind: WidgetList\nitems: [{ spec: { size: 1 } }]\n'
  expect(await cli(['convert', '--to=v1', '--pack=examples/widgets/pack.yaml', '-f-'], { input })).toMatchObject({
    code: 1,
    stdout: input,
    stderr: expect.stringContaining('has no apiVersion and kind of its own'),
  })
})

test('--diff prints a patch that shows no Secret', async () => {
  const between = (widget: string) => `${SECRET}---\n${widget}---\n${SECRET}`
  const widget = '{"apiVersion":"example.com/v1alpha1","kind":"Widget","metadata":{}}'
  const { convert, read } = repository({
    'a.yaml': between(OLD),
    'b.json': `{"kind":"List","items":[${widget},{"kind":"Secret","data":{"a":"hunter2"}}]}`,
  })
  const { code, stdout, stderr } = await convert('--diff')
  expect([code, read('a.yaml')]).toEqual([0, between(OLD)])
  expect(stdout).toMatch(/^--- a\/a.yaml\n\+\+\+ b\/a.yaml\n/)
  expect(applyPatch(between(OLD), stdout)).toBe(between(NEW))
  expect(stderr).toContain('b.json: would change, but its diff would show a Secret')
  expect(stdout + stderr + (await convert('-ojson')).stdout).not.toContain('hunter2')
})

test.each([
  [['--to=v2'], 'no conversion leads to v2'],
  [['--to=other.com/v1'], 'no conversion leads to other.com/v1'],
  [['--in-place'], 'cannot rewrite standard input'],
  [['--diff', '--check'], 'cannot be used with'],
  [['-f', 'missing.yaml'], 'cannot read missing.yaml'],
])('%j cannot run', async (args, message) => {
  const result = await repository({}).pipe(OLD, ...args)
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) })
})

describe("Karpenter's kubelet", () => {
  const pool = `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef:
        name: default
      # Tuned for small nodes
      kubelet:
        maxPods: 20 # one ENI
        clusterDNS: ['10.0.1.100']
`
  const nodeClass = `apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata:
  name: default
spec:
  amiFamily: AL2
`

  test('moves to the file of its EC2NodeClass, with its comments', async () => {
    const { convert, read } = repository({ 'a.yaml': pool, 'b.yaml': nodeClass.replaceAll('\n', '\r\n') }, [])
    expect(await convert('--in-place')).toMatchObject({ code: 0 })
    expect(read('a.yaml')).not.toMatch(/kubelet|#/)
    expect(read('b.yaml')).toContain(
      "\r\n  # Tuned for small nodes\r\n  kubelet:\r\n    maxPods: 20 # one ENI\r\n    clusterDNS: ['10.0.1.100']\r\n",
    )
  })

  test('stays, when the file that would take it is held back', async () => {
    const { convert, read } = repository({ 'a.yaml': pool, 'b.yaml': nodeClass.replace('AL2', 'Ubuntu') }, [])
    const { code, stdout } = await convert('--in-place')
    expect([code, read('a.yaml')]).toEqual([1, pool])
    expect(stdout).toContain('a.yaml:1: waits for b.yaml')
  })
})
