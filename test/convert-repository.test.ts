import { join, relative } from 'node:path'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { convert, type ConvertOptions } from '../src/api/convert.js'
import { loadPacks } from '../src/api/load-packs.js'
import { resultOf } from '../src/api/result.js'
import type { Schema } from '../src/core/object/crd.js'
import type { Pack } from '../src/core/pack/pack.js'
import { cli } from './support/cli.js'
import { FLUX_TREE } from './support/flux-tree.js'
import { beforeAndAfter, treeOf } from './support/tree.js'

// These tests show what holds with no kustomize at hand. The conformance suite has those with one.
beforeEach(() => {
  vi.stubEnv('CRDSHIFT_KUSTOMIZE', '')
  return () => void vi.unstubAllEnvs()
})

const steps = [
  { move: { from: 'spec.size', to: 'spec.scale.replicas' } },
  { mapValues: { path: 'spec.mode', values: { Fast: 'Burst' } } },
  {
    each: {
      path: 'spec.ports',
      steps: [{ move: { from: 'num', to: 'number' } }, { move: { from: 'id', to: 'name' } }],
    },
  },
  { merge: { from: 'spec.arg', to: 'spec.args', mode: 'append' as const } },
  { add: { path: 'spec.tls.issuer', default: 'internal' } },
  { remove: { path: 'spec.legacy' } },
]
const WIDGETS: Pack = {
  name: 'widgets',
  conversions: [{ group: 'example.com', kind: 'Widget', hops: [{ from: 'v1alpha1', to: 'v1', steps }] }],
}

const VERSION = '«v1alpha1|v1»'
const widget = (spec: string, name = 'web', version = VERSION) =>
  `apiVersion: example.com/${version}\nkind: Widget\nmetadata: { name: ${name} }\nspec: ${spec}\n`
const base = (spec = '{}') => ({ 'base/kustomization.yaml': 'resources: [web.yaml]\n', 'base/web.yaml': widget(spec) })
const overlay = (rest: string) => ({ 'prod/kustomization.yaml': `resources: [../base]\n${rest}\n` })
const jsonPatch = (operation: string, target = `version: ${VERSION}, kind: Widget`) =>
  overlay(`patches:\n  - target: { ${target} }\n    patch: |\n      - ${operation}`)
const SIZED = base('{ «size: 1|scale: {replicas: 1}» }')

async function run(files: Record<string, string>, options: Partial<ConvertOptions> = {}, folder = '.') {
  const [before, after] = beforeAndAfter(files)
  const { root, read } = treeOf(before)
  const again = () =>
    resultOf(convert({ paths: [join(root, folder)], to: 'newest', packs: [WIDGETS], inPlace: true, ...options }))
  const result = await again()
  const findings = result.files.flatMap(({ file, findings: all }) =>
    all
      .filter(({ type }) => type !== 'unbuilt')
      .map(({ line, type, message }) => `${relative(root, file)}:${line} ${type}: ${message}`),
  )
  return { ...result, before, after, now: read(), findings, again }
}

async function expectConverted(files: Record<string, string>, options?: Partial<ConvertOptions>) {
  const { ok, now, after, findings, again } = await run(files, options)
  expect({ findings, now, ok }).toEqual({ findings: [], now: after, ok: true })
  expect((await again()).files.filter(({ status }) => !['unchanged', 'skipped'].includes(status))).toEqual([])
}

async function expectUntouched(files: Record<string, string>, finding: string, options?: Partial<ConvertOptions>) {
  const { ok, now, before, findings } = await run(files, options)
  expect({ now, ok }).toEqual({ now: before, ok: false })
  expect(findings.join('\n')).toContain(finding)
}

test.each(['\n', '\r\n'])('every reference in a Flux tree follows its object, in lines that end in %j', async (eol) => {
  const files = Object.entries(FLUX_TREE).map(([name, text]) => [name, text.replaceAll('\n', eol)])
  await expectConverted(Object.fromEntries(files), { packs: await loadPacks(['flux']) })
})

describe('a JSON patch', () => {
  test.each([
    ['{ op: replace, path: /spec/«size|scale/replicas», value: 12 } # busy', SIZED],
    ['{ op: remove, path: /spec/«size|scale/replicas» }', SIZED],
    ['{ op: copy, from: /spec/«size|scale/replicas», path: /spec/most }', SIZED],
    ['{ op: add, path: /spec/«size, value: 2|scale, value: {replicas: 2}» }', base()],
    ['{ op: add, path: /spec/mode, value: «Fast|Burst» }', base()],
    ['{ op: add, path: /spec/ports/-, value: { «num|number»: 80 } }', base('{ ports: [] }')],
    ['{ op: add, path: /spec/ports/1/«num|number», value: 80 }', base('{ ports: [{}, {}] }')],
    ['{ op: add, path: /metadata/labels/a~1b, value: c }', base()],
  ])('%s follows the moves', (operation, files) => expectConverted({ ...files, ...jsonPatch(operation) }))

  test('in a file follows them too, also where its target has no version', () =>
    expectConverted({
      ...SIZED,
      ...overlay('patches: [{ path: size.json, target: { kind: Wid.* } }]'),
      'prod/size.json': '[{"op": "replace", "path": "/spec/«size|scale/replicas»", "value": 12}]',
    }))

  test('that is JSON stays JSON', () =>
    expectConverted({
      ...base(),
      ...overlay('patches: [{ path: a.json, target: { kind: Widget } }]'),
      'prod/a.json': '[{"op": "add", "path": "/spec/«arg", "value": "a"|args", "value": ["a"]»}]',
    }))

  test.each([
    ['{ op: add, path: /spec/legacy, value: x }', base(), ':5 error: this operation has no equal'],
    ['{ op: copy, from: /spec/mode, path: /spec/note }', base(), ':5 error: this operation has no equal'],
    ['{ op: add, path: /spec/arg, value: b }', base('{ args: [a] }'), 'would give the Widget web another spec.args'],
    ['{ op: [', base(), 'this patch cannot be read'],
  ])('%s holds back its object, whatever is allowed', (operation, files, finding) =>
    expectUntouched({ ...files, ...jsonPatch(operation) }, finding, { allowLoss: true }),
  )

  test('for objects of two versions is not rewritten for one of them', () =>
    expectUntouched(
      {
        ...SIZED,
        'base/web.yaml': `${widget('{}')}---\n${widget('{}', 'new', 'v1')}`,
        ...jsonPatch('{ op: add, path: /spec/size, value: 2 }', 'kind: Widget'),
      },
      'converted in different ways',
    ))
})

describe('a strategic-merge patch', () => {
  const patched = (spec: string) => ({ ...overlay('patches: [path: web.yaml]'), 'prod/web.yaml': widget(spec) })

  test('gains no default that would overwrite the base', () =>
    expectConverted({ ...base('{ tls: { issuer: acme } }'), ...patched('{ tls: { secret: a } }') }))

  test('gains the defaults of a map that it adds', () =>
    expectConverted({ ...base(), ...patched('{ tls: { secret: a«|, issuer: internal» } }') }))

  test('keeps its nulls and directives under a schema', () =>
    expectConverted(
      { ...base('{ note: a }'), ...patched('{ note: null, tls: { $patch: delete } }') },
      { packs: [], crds: [crd('Widget', { v1: { note: text, tls: { type: 'object' } } })] },
    ))

  test("that would replace the base's list is held back", () =>
    expectUntouched({ ...base('{ args: [a] }'), ...patched('{ arg: b }') }, 'another spec.args'))

  test('that loses a value holds back its base', () =>
    expectUntouched({ ...base(), ...patched('{ legacy: x }') }, 'base/web.yaml:1 linked: waits for'))
})

describe('a field path', () => {
  const replacing = (path: string) =>
    overlay(
      `replacements:\n  - source: { kind: ConfigMap }\n    targets: [{ select: { kind: Widget }, fieldPaths: ['${path}'] }]`,
    )

  test.each([
    replacing('spec.«size|scale.replicas»'),
    replacing('spec.ports.[«id|name»=a.b].«num|number»'),
    overlay(
      `vars: [{ name: A, objref: { kind: Widget, name: web }, fieldref: { fieldPath: 'spec.ports[0].«num|number»' } }]`,
    ),
    {
      ...overlay('configurations: [c.yaml]'),
      'prod/c.yaml': 'replicas:\n- path: spec/«size|scale/replicas»\n  kind: Widget\n',
    },
    overlay('labels:\n- fields: [{ kind: Widget, path: spec/ports/«id|name» }]'),
  ])('follows the moves: %j', (files) => expectConverted({ ...base('{ ports: [{}] }'), ...files }))

  test('to a value that changes its form is held back', () =>
    expectUntouched({ ...base(), ...replacing('spec.mode') }, 'prod/kustomization.yaml:4 error: in the new version'))
})

describe('a selector', () => {
  const note = '{ op: add, path: /spec/note, value: a }'

  test('stays with an object that is held back', () =>
    expectUntouched({ ...base('{ legacy: x }'), ...jsonPatch(note) }, 'prod/kustomization.yaml:3 linked: waits for'))

  test('finds its object by a name with a prefix', () =>
    expectConverted({
      ...SIZED,
      'base/kustomization.yaml': 'resources: [web.yaml]\nnamePrefix: shop-\n',
      ...jsonPatch('{ op: remove, path: /spec/«size|scale/replicas» }', 'name: shop-web'),
    }))

  test.each([
    `patchesJSON6902: [{ Target: { Version: ${VERSION}, Kind: Widget }, Path: size.yaml }]`,
    `patches: [{ target: { kind: Widget }, path: size.yaml }]
Replacements: [{ source: { kind: Widget, fieldpath: spec.«size|scale.replicas» } }]`,
  ])('is found in any case of letters, as kustomize finds it: %j', (rest) =>
    expectConverted({
      ...SIZED,
      ...overlay(rest),
      'prod/size.yaml': '- { op: remove, path: /spec/«size|scale/replicas» }',
    }),
  )

  test('for a name that no file has is reported if its patch is for an old field', async () => {
    const { findings } = await run({
      ...SIZED,
      ...jsonPatch('{ op: remove, path: /spec/size }', 'kind: Widget, name: shop'),
    })
    expect(findings).toEqual([expect.stringContaining('prod/kustomization.yaml:5 mention')])
  })

  test('does not come to select more', () =>
    expectUntouched(
      { ...base(), 'base/web.yaml': `${widget('{}')}---\n${widget('{}', 'new', 'v1')}`, ...jsonPatch(note) },
      'does not select the Widget new now',
    ))

  test("for a remote base's object is reported, and left", () =>
    expectUntouched(
      {
        'kustomization.yaml': `resources: [https://git.example/base]\npatches: [{ target: { version: v1alpha1, kind: Widget } }]`,
      },
      'kustomization.yaml:2 mention: selects a Widget of example.com/v1alpha1 that is not in these files',
    ))

  test("in a post-renderer follows only its own chart's templates", async () => {
    const release = (source: string, version: string) => `apiVersion: helm.example/v1
kind: HelmRelease
spec:
  chart: { spec: { chart: ./shop, sourceRef: { kind: ${source} } } }
  postRenderers:
    - kustomize: { patches: [{ target: { version: ${version}, kind: Widget }, patch: '[]' }] }
`
    const { now, after, findings } = await run({
      'local.yaml': release('GitRepository', VERSION),
      'remote.yaml': release('HelmRepository', 'v1alpha1'),
      'shop/templates/web.yaml': widget('{}', '{{ .Release.Name }}'),
    })
    expect([now, findings]).toEqual([after, [expect.stringContaining('remote.yaml:6 mention')]])
  })

  const flux = (spec: string, version: string) => `apiVersion: flux.example/v1
kind: Kustomization
spec: { ${spec}, patches: [{ target: { version: ${version}, kind: Widget }, patch: '[]' }] }
`
  const source = '---\napiVersion: flux.example/v1\nkind: GitRepository\nmetadata: { name: theirs }\n'
  const theirs = 'sourceRef: { kind: GitRepository, name: theirs }'

  test.each([
    ['a folder that is not here', flux('path: ./deploy', 'v1alpha1')],
    ['a folder with a remote base', flux('path: ./remote', 'v1alpha1')],
    ["another repository's root", flux(theirs, 'v1alpha1') + source],
    [
      "an Argo CD source's folder",
      '\n\nsource: { path: deploy, kustomize: { patches: [{ target: { version: v1alpha1, kind: Widget }, patch: "[]" }] } }',
    ],
  ])('for %s does not follow an unrelated object', async (_, sync) => {
    const remote = { 'remote/kustomization.yaml': 'resources: [https://git.example/base]' }
    const { ok, now, after, findings } = await run({ ...base(), ...remote, 'sync.yaml': sync })
    expect([ok, now, findings]).toEqual([false, after, [expect.stringContaining('sync.yaml:3 mention: selects')]])
  })

  test.each([
    flux('sourceRef: { kind: GitRepository, name: flux-system }', VERSION),
    flux("path: './${ENV}'", VERSION),
    `${flux(theirs, VERSION)}---\n${flux(`path: ./base, ${theirs}`, VERSION)}${source}`,
  ])('for this repository follows its objects: %j', (sync) => expectConverted({ ...base(), 'sync.yaml': sync }))

  const FIELD_USES = [
    "patches: [{ target: { kind: Widget }, patch: '[{ op: remove, path: /spec/«size|scale/replicas» }]' }]",
    "patches: [{ target: { kind: Widget }, patch: '{ kind: Any, spec: { «size: 2|scale: { replicas: 2 }» } }' }]",
    'replacements: [{ source: { kind: Widget, fieldPath: spec.«size|scale.replicas» } }]',
  ]

  test.each(FIELD_USES)("with no version, for a remote base's old field, is reported: %s", async (use) => {
    const [old, mended] = beforeAndAfter({ 'kustomization.yaml': `resources: [https://git.example/base]\n${use}` })
    await expectUntouched(old, 'kustomization.yaml:2 mention: selects a Widget of example.com/v1alpha1')
    await expectConverted(mended)
  })

  test.each(FIELD_USES)('for both local and remote objects is not rewritten for the local: %s', (use) =>
    expectUntouched(
      { ...SIZED, 'prod/kustomization.yaml': `resources: [../base, https://git.example/base]\n${use}` },
      'may also be for objects that are not in these files',
    ),
  )

  test.each(['base', 'prod'])('and its object are not parted by -f %s', async (folder) => {
    const { ok, now, before, findings } = await run({ '.git/HEAD': '', ...base(), ...jsonPatch(note) }, {}, folder)
    expect([ok, now, findings]).toEqual([false, before, [expect.stringContaining('Name that file with -f too')]])
  })
})

describe('a Helm template', () => {
  const template = (spec: string) => ({
    'templates/web.yaml': `{{- if .Values.on }}
apiVersion: example.com/${VERSION}
kind: Widget
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  ${spec}
{{- end }}
`,
  })

  test.each(['note: {{ .Values.note | quote }}', 'env: {{- toYaml .Values.env | nindent 4 }}'])(
    'with %j is converted',
    (spec) => expectConverted(template(spec)),
  )

  test.each([
    'size: {{ .Values.size }}',
    'mode: {{ .Values.mode }}',
    '{{- toYaml .Values.spec | nindent 2 }}',
    'ports:\n{{ toYaml .Values.ports | indent 4 }}',
    '{{- if .Values.a }}\n  note: a\n  {{- else }}\n  legacy: b\n  {{- end }}',
  ])('with %j is reported', (spec) =>
    expectUntouched(template(spec), 'templates/web.yaml:2 unreadable: example.com/v1alpha1'),
  )

  test('whose conditions are in comments is still a template', async () => {
    const files = (field: string) => ({ 'templates/a.yaml': widget(`\n  # {{ if .a }}\n  ${field}: 1\n  # {{ end }}`) })
    await expectUntouched(files('size'), 'templates/a.yaml:1 unreadable')
    await expectConverted(files('note'))
  })
})

test('an old version in any other place is reported at its line, and a comment is not', async () => {
  const { ok, findings } = await run({
    'a.yaml': `# was example.com/v1alpha1
apiVersion: v1
kind: ConfigMap
data:
  other: a.example.com/v1alpha1 example.com/tier
  script: |
    true
    kubectl get --raw /apis/example.com/v1alpha1/widgets
`,
    'b.yaml': 'rules:\n- apiGroups: [example.com]\n  apiVersions: [v1alpha1]\n  resources: [widgets]\n',
    'c.yaml': 'ignore:\n- group: example.com\n  version: v1alpha1\n  kind: Widget\n  jsonPointers: [/spec/size]\n',
    'templates/_helpers.tpl': '{{ define "version" }}example.com/v1alpha1{{ end }}\n',
    'templates/_other.tpl': '{{ define "name" }}web{{ end }}\n',
  })
  expect([ok, findings.map((finding) => finding.split(': ')[0])]).toEqual([
    false,
    [
      'a.yaml:8 mention',
      'b.yaml:3 mention',
      'c.yaml:3 mention',
      'c.yaml:5 mention',
      'templates/_helpers.tpl:1 unreadable',
    ],
  ])
})

test.each([
  ['a.yaml', 'run: kubectl get widgets.«v1alpha1|v1».example.com'],
  ['a.yaml', 'kinds: [«v1alpha1|v1»/Widget, v1alpha1/Other]'],
  ['a.yaml', 'watch: { apiGroup: example.com, apiVersion: «v1alpha1|v1», kind: Widget }'],
  ['a.yaml', 'config: "group: example.com\\nversion: «v1alpha1|v1»\\nkind: Widget"'],
  ['a.yaml', 'ignoreDifferences: [{ group: example.com, kind: Widget, jsonPointers: [/spec/«size|scale/replicas»] }]'],
  ['a.yaml', 'ignore: [{ target: { kind: Widget }, paths: [/spec/note, /spec/«size|scale/replicas»] }]'],
  ['templates/a.yaml', 'apiVersion: example.com/{{ .Values.version | default "«v1alpha1|v1»" }}\nname: {{ .a }}'],
  ['templates/a.yaml', 'target: { version: «v1alpha1|v1», kind: Widget, name: {{ .a }} }'],
  ['a.yaml.j2', `${widget('{}')}# example.com/v1alpha1`],
  ['main.tf', 'manifest = { apiVersion = "example.com/«v1alpha1|v1»" }'],
  ['Makefile', 'a: ; kubectl get Widget.«v1alpha1|v1».example.com other.v1alpha1.example.com.au'],
])('%s with %j is reported until it is changed by hand', async (file, content) => {
  const [old, mended] = beforeAndAfter({ 'b.yaml': '', [file]: content })
  await expectUntouched(old, `${file}:1 `)
  expect(await run(mended)).toMatchObject({ ok: true, now: mended })
})

test('a script with a mention is not printed among the manifests', async () => {
  const { root } = treeOf({ 'a.yaml': 'a: b\n', 'a.sh': 'kubectl get nodepools.v1beta1.karpenter.sh\n' })
  expect(await cli(['convert', '-f', root, '--to=v1'])).toMatchObject({
    code: 1,
    stdout: 'a: b\n',
    stderr: expect.stringContaining('a.sh:1: names karpenter.sh/v1beta1'),
  })
})

test('a resource or patch that a kustomization names is converted, whatever its file is called', () =>
  expectConverted({
    'kustomization.yaml': 'resources: [web]\npatches: [{ path: size.patch, target: { kind: Widget } }]\n',
    web: SIZED['base/web.yaml'],
    'size.patch': '- { op: remove, path: /spec/«size|scale/replicas» }\n',
  }))

test.each(['${MODE}', '{{ .Values.mode }}'])(
  '%s in a field whose values are renamed needs a decision',
  async (mode) => {
    const { now, before, findings } = await run({ 'a.yaml': widget(`{ mode: '${mode}' }`) })
    expect([now, findings]).toEqual([before, [expect.stringContaining('a.yaml:4 decision: is filled in later')]])
  },
)

describe('a file that SOPS has encrypted', () => {
  const sealed = (field: string, options = '', version = VERSION) => ({
    'a.yaml': `${widget(`{ ${field}: 'ENC[a]' }`, 'web', version)}sops: { mac: 'ENC[b]'${options} }\n`,
  })

  test.each([sealed('note'), sealed('size', ', mac_only_encrypted: true')])('is not damaged: %j', (files) =>
    expectUntouched(files, 'a.yaml:1 error: SOPS could not decrypt', { allowLoss: true }),
  )

  test.each([sealed('note', ', mac_only_encrypted: true'), sealed('note', '', 'v1')])('can pass: %j', (files) =>
    expectConverted(files),
  )
})

const text = { type: 'string' }

function crd(kind: string, versions: Record<string, Record<string, Schema>>, group = 'example.com') {
  const entries = Object.entries(versions).map(([name, properties], index) => {
    const openAPIV3Schema = { type: 'object', properties: { spec: { type: 'object', properties } } }
    return { name, served: true, storage: index === 0, schema: { openAPIV3Schema } }
  })
  const spec = { group, scope: 'Cluster', names: { kind, plural: `${kind.toLowerCase()}s` }, versions: entries }
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata: {}, spec }
}

describe('with CRDs and no pack', () => {
  const crds = [crd('Widget', { v1: { note: text }, v2: { note: text } }), crd('Gadget', { v3: { note: text } })]

  test('each kind goes to its storage version, but not back from a newer one', () =>
    expectConverted(
      {
        'a.yaml': widget('{ note: a }'),
        'b.yaml': widget('{}', 'b', '«v1|v3»').replace('Widget', 'Gadget'),
        'c.yaml': widget('{}', 'c', 'v2'),
      },
      { packs: [], crds },
    ))

  test('a kind whose CRD is missing does not pass in silence', async () => {
    const files = { 'a.yaml': widget('{}').replace('Widget', 'Gizmo') }
    await expectUntouched(files, '--crds has no CRD for the kind Gizmo', { packs: [], crds })
  })

  test.each([
    ['{ size: 1 }', 'loss: has no place in v1'],
    ['{ note: 1 }', 'invalid: v1 would refuse it'],
  ])('%s is held back', (spec, finding) => expectUntouched({ 'a.yaml': widget(spec) }, finding, { packs: [], crds }))
})

describe('a renamed group', () => {
  const group = '«example.com|example.org»'
  const moved = (spec: string) => widget(spec, 'web', 'v1').replace('example.com', group)
  const byCrds = { packs: [], from: 'example.com', crds: [crd('Widget', { v1: { note: text } }, 'example.org')] }
  const role = (...groups: string[]) =>
    `apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nrules:\n${groups.map((each) => `- { apiGroups: [${each}], resources: [widgets], verbs: [get] }\n`).join('')}`

  test.each(['newest', 'example.org', 'example.org/v1', 'v1'])('is found in the CRDs for --to %s', (to) =>
    expectConverted(
      {
        'a.yaml': moved('{ note: a }'),
        'b.yaml': `extensionRef: { group: ${group}, kind: Widget, name: web }\n`,
        'roles.yaml': `${role('example.com, example.org')}---\n${role('example.com', 'example.org')}`,
      },
      { ...byCrds, to },
    ),
  )

  test("and kind follow a pack's hop", () => {
    const hops = [{ from: 'v1', to: 'example.org/v2', kind: 'Gadget', steps: steps.slice(0, 1) }]
    const files = { ...SIZED, ...jsonPatch('{ op: remove, path: /spec/«size|scale/replicas» }', 'kind: Widget') }
    const renamed = Object.entries(files).map(([name, each]) => [
      name,
      each.replace(`example.com/${VERSION}`, '«example.com/v1|example.org/v2»').replace('Widget', '«Widget|Gadget»'),
    ])
    const packs = [{ name: 'widgets', conversions: [{ group: 'example.com', kind: 'Widget', hops }] }]
    return expectConverted(Object.fromEntries(renamed), { packs, from: 'example.com' })
  })

  test.each([
    [role('example.com'), 'a.yaml:4 mention: this rule covers example.com and not example.org'],
    [moved('{ size: 1 }'), 'has no place in example.org/v1'],
    [moved('{}').replace('Widget', 'Gizmo'), 'give the kind Gizmo one successor'],
  ])('leaves and reports %j', (file, finding) => expectUntouched({ 'a.yaml': file }, finding, byCrds))

  test.each([
    ['example.com', 1, '--from example.com makes it a Widget of example.org/v1'],
    ['unrelated.com', 0, 'Nothing to convert'],
  ])('is suspected of %s without --from: %d', async (old, code, line) => {
    const files = { 'a.yaml': `apiVersion: ${old}/v1\nkind: Widget\n`, 'crd.json': JSON.stringify(byCrds.crds[0]) }
    const args = ['convert', '-fa.yaml', '--crds=crd.json', '--to=newest', '--check']
    expect(await cli(args, { cwd: treeOf(files).root })).toMatchObject({ code, stdout: expect.stringContaining(line) })
  })

  describe.each(['example.org', 'example.com'])('with a kind that becomes a Gadget of %s', (newGroup) => {
    const hops = [{ from: 'v1', to: `${newGroup}/v2`, kind: 'Gadget', steps: [] }]
    const packs = [{ name: 'widgets', conversions: [{ group: 'example.com', kind: 'Widget', hops }] }]
    const options = { packs, from: 'example.com' }

    test.each([`example.com, ${newGroup}`, "'*'"])('a rule for the widgets of %s is reported', (groups) =>
      expectUntouched({ 'a.yaml': role(groups) }, `widgets of example.com and not gadgets of ${newGroup}`, options),
    )

    test('a role that has both resources passes', () =>
      expectConverted(
        { 'a.yaml': `${role('example.com')}- { apiGroups: [${newGroup}], resources: [gadgets], verbs: [get] }\n` },
        options,
      ))

    test('a reference by kind and name alone is reported', async () => {
      const files = { 'a.yaml': 'sources: [{ kind: Widget, name: web }]', 'b.yaml': widget('{}', 'web', 'v1') }
      expect((await run(files, options)).findings).toEqual([expect.stringContaining('a.yaml:1 mention')])
    })
  })

  test('does not make a second object of one name in a folder', async () => {
    const successor = widget('{ note: new }', 'web', 'v1').replace('example.com', 'example.org')
    await expectUntouched({ 'a.yaml': moved('{}'), 'b.yaml': successor }, 'already has the Widget web', byCrds)
    await expectConverted({ 'prod/a.yaml': moved('{}'), 'staging/a.yaml': successor }, byCrds)
  })

  test('needs a pack or CRDs', async () => {
    const { root } = treeOf({ 'a.yaml': '' })
    expect(await cli(['convert', '-f', root, '--from=example.com', '--to=example.org'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no conversion leads from example.com'),
    })
  })
})

test('a diff shows no Secret that a kustomization or a template holds', async () => {
  const [files] = beforeAndAfter({
    'pack.yaml': JSON.stringify({
      apiVersion: 'crdshift.dev/v1',
      kind: 'Pack',
      metadata: { name: 'a' },
      conversions: WIDGETS.conversions,
    }),
    ...base(),
    ...overlay(`secretGenerator: [{ name: a, literals: [a=hunter2] }]
patches:
- { target: { version: ${VERSION}, kind: Widget }, patch: '[]' }
- { target: { kind: Secret }, patch: '[{ op: add, path: /data/a, value: hunter2 }]' }`),
    'templates/a.yaml': `kind: Secret\ndata: { {{ .a }}: hunter2 }\n---\n${widget('{}')}`,
  })
  const { stdout } = await cli(['convert', '-f.', '--to=v1', '--pack=pack.yaml', '--diff'], { cwd: treeOf(files).root })
  expect(stdout).toMatch(/b\/prod\/kustomization.yaml[^]*b\/templates\/a.yaml/)
  expect(stdout).not.toContain('hunter2')
})
