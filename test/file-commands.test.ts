import { once } from 'node:events'
import { chmodSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer, type AddressInfo } from 'node:net'
import { join, relative } from 'node:path'
import fc from 'fast-check'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { parse, stringify } from 'yaml'
import { resultOf } from '../src/api/result.js'
import { withAnyItem } from '../src/core/object/path.js'
import { runOffline } from '../src/files/kustomize/offline.js'
import { checkFromFiles, convert } from '../src/index.js'
import { findPrograms } from '../src/sandbox/programs.js'
import { cli, MAIN, scratch, start } from './support/cli.js'
import type { Loose } from './support/servers.js'
import { beforeAndAfter, treeOf } from './support/tree.js'
import { integer, object, text } from './support/widgets.js'

function crd(specs: Record<string, Loose>, kind = 'Kiln') {
  const versions = Object.entries(specs).map(([name, spec], index) => ({
    name,
    served: true,
    storage: index === 0,
    schema: { openAPIV3Schema: object({ spec }) },
  }))
  const plural = `${kind.toLowerCase()}s`
  return stringify({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.example.com` },
    spec: { group: 'example.com', scope: 'Namespaced', names: { kind, plural }, versions },
  })
}

const OLD = object({ heat: integer, vent: text, note: text })
const NEW = object({ heat: integer, note: text })
const RELEASES = { 'old/kiln.yaml': crd({ v1beta1: OLD }), 'new/kiln.yaml': crd({ v1: NEW }) }
const VERSION = '«v1beta1|v1»'
const kiln = (spec = '{ heat: 1 }', name = 'a', version = VERSION) =>
  `apiVersion: example.com/${version}\nkind: Kiln\nmetadata: { name: ${name} }\nspec: ${spec}\n`
const TEMPLATE = `{{- if .Values.on }}\n${kiln('{{ toYaml .Values.spec }}')}{{- end }}\n`
const BASE = { 'apps/base/kustomization.yaml': 'resources: [a.yaml]\n', 'apps/base/a.yaml': kiln() }
const PATCH = `patches:\n- target: { version: ${VERSION}, kind: Kiln }\n  patch: '[{ "op": "add", "path": "/spec/heat", "value": 9 }]'\n`

function repository(files: Record<string, string>, env: Record<string, string> = {}) {
  const [before, after] = beforeAndAfter({ ...RELEASES, ...files })
  const { root, read } = treeOf(before)
  const run = (...args: string[]) => cli(args, { cwd: root, env: { CRDSHIFT_KUSTOMIZE: '', ...env } })
  return {
    root,
    read,
    before,
    after,
    run,
    check: (...flags: string[]) => run('check', '--from=old', '-fnew', '--objects=apps', '--fail-on=loss', ...flags),
    convert: (...flags: string[]) => run('convert', '-fapps', '--crds=old', '--crds=new', '--to=newest', ...flags),
  }
}

const saying = (code: number, words: string | RegExp) => ({
  code,
  stdout: typeof words === 'string' ? expect.stringContaining(words) : expect.stringMatching(words),
})

describe('check --objects', () => {
  test('fails when a CRD that has objects leaves the bundle, and only warns when it has none', async () => {
    const files = { 'old/oven.yaml': crd({ v1: NEW }, 'Oven'), 'apps/a.yaml': kiln() }
    const used = repository({ ...files, 'apps/b.yaml': kiln('{}', 'b', 'v1').replace('Kiln', 'Oven') })
    expect(await used.check()).toMatchObject(saying(1, /will delete it.*\n.*ovens.example.com.*apps\/b.yaml:1/))
    expect(await repository(files).check()).toMatchObject(saying(0, 'will delete it'))
  })

  test('says that no manifest matches, and then judges the CRDs for any object', async () => {
    const wrong = { 'apps/a.yaml': 'apiVersion: v1\nkind: ConfigMap\n' }
    expect(await repository(wrong).check()).toMatchObject(saying(1, 'no manifest in --objects is of these CRDs'))
    const harmless = repository({ ...wrong, 'new/kiln.yaml': crd({ v1: OLD }) })
    expect(await harmless.check()).toMatchObject(saying(0, /upgrade: .*no manifest is of these CRDs/))
  })

  test('sees a value in a served version that was not the storage version', async () => {
    const files = { 'old/kiln.yaml': crd({ v1: NEW, v1beta1: OLD }), 'apps/a.yaml': kiln('{ vent: open }') }
    expect(await repository(files).check()).toMatchObject(saying(1, 'spec.vent: the value would be lost'))
  })

  const REMOTE = 'resources: [https://127.0.0.1:9/a.yaml]\n'
  const addVent = (target: string) =>
    `patches:\n- target: ${target}\n  patch: '[{ op: add, path: /spec/vent, value: x }]'\n`
  const VENTED = kiln('{ vent: open }', 'b')
  const HIDDEN: [string, Record<string, string>][] = [
    [
      'a patch of a remote base',
      { 'apps/o/kustomization.yaml': `${REMOTE}patches: [path: p.yaml]`, 'apps/o/p.yaml': VENTED },
    ],
    ['a JSON patch of one', { 'apps/o/kustomization.yaml': REMOTE + addVent('{ group: example.com, kind: Kiln }') }],
    ['one whose target names no group', { 'apps/o/kustomization.yaml': REMOTE + addVent('{ kind: Kiln }') }],
    [
      'a patch whose target has only a name',
      {
        'apps/o/kustomization.yaml': `${REMOTE}patches: [{ path: p.yaml, target: { name: b } }]`,
        'apps/o/p.yaml': VENTED,
      },
    ],
    ['a text', { 'apps/values.yaml': stringify({ extra: [VENTED] }) }],
    ['a document after a second byte order mark', { 'apps/b.yaml': `\uFEFF${kiln('{}', 'c')}---\n\uFEFF${VENTED}` }],
    [
      'a component outside',
      {
        'apps/kustomization.yaml': 'resources: [a.yaml]\ncomponents: [../c]',
        'c/kustomization.yaml': `kind: Component\n${addVent('{ kind: Kiln }')}`,
      },
    ],
    [
      'a base outside',
      {
        'apps/kustomization.yaml': 'resources: [../base]',
        'base/kustomization.yaml': 'resources: [b.yaml]',
        'base/b.yaml': VENTED,
      },
    ],
    [
      'a replacement',
      {
        'apps/kustomization.yaml':
          'resources: [a.yaml]\nreplacements:\n- source: { kind: Kiln }\n  targets: [{ select: { kind: Kiln }, fieldPaths: [spec.vent], options: { create: true } }]',
      },
    ],
  ]

  test.each(HIDDEN)('sees a value in %s, whether or not the version changes', async (_, files) => {
    const { check, convert: run } = repository({ 'apps/a.yaml': kiln(), ...files })
    const same = repository({ 'apps/a.yaml': kiln(), 'new/kiln.yaml': crd({ v1beta1: NEW }), ...files })
    expect([await check(), await run('--diff'), await same.check()]).toMatchObject([
      { code: 1 },
      { code: 1 },
      saying(1, 'spec.vent'),
    ])
  })

  test("takes no patch of another project's kind for one of these", async () => {
    for (const version of ['v1beta1', 'v1']) {
      const { check } = repository({
        'new/kiln.yaml': crd({ [version]: NEW }),
        'apps/a.yaml': kiln(),
        'apps/o/kustomization.yaml': `${REMOTE}patches: [{ path: p.yaml, target: { kind: Kiln } }]`,
        'apps/o/p.yaml': VENTED.replace('example.com', 'example.org'),
      })
      expect(await check()).toMatchObject({ code: 0 })
    }
  })

  const renaming = (path: string) => packOf({ mapValues: { path, values: { a: 'b' } } })
  function packOf(step: object) {
    const hops = [{ from: 'v1beta1', to: 'v1', steps: [step] }]
    const conversions = [{ group: 'example.com', kind: 'Kiln', hops }]
    return stringify({ apiVersion: 'crdshift.dev/v1', kind: 'Pack', metadata: { name: 'kilns' }, conversions })
  }

  test.each([
    ['spec.ntoe', 1],
    ['spec.Note', 1],
    ['sepc.note', 1],
    ['note', 1],
    ['spec.noteText', 1],
    ['spec.note', 0],
  ])('a step for %s gives exit status %i, as it does in convert', async (path, code) => {
    const { check, convert: run } = repository({ 'pack.yaml': renaming(path), 'apps/a.yaml': kiln('{ note: c }') })
    const expected = code ? saying(1, `a step of the pack names ${path}, which`) : { code }
    expect(await check('--pack=pack.yaml', '--pause-api')).toMatchObject(expected)
    expect(await run('--pack=pack.yaml', '--in-place')).toMatchObject(expected)
  })

  test('a step that moves a field of another release is no fault, and a pause can be permitted', async () => {
    const moving = (from: string) =>
      repository({
        'pack.yaml': packOf({ move: { from, to: 'spec.flue' } }),
        'new/kiln.yaml': crd({ v1: object({ heat: integer, flue: text }) }),
        'apps/a.yaml': kiln(from === 'spec.vent' ? '{ vent: open }' : undefined),
      })
    expect(await moving('spec.chimney').check('--pack=pack.yaml')).toMatchObject({ code: 0 })
    const { check } = moving('spec.vent')
    expect(await check('--pack=pack.yaml')).toMatchObject(saying(1, '--pause-api'))
    expect(await check('--pack=pack.yaml', '--pause-api')).toMatchObject({ code: 0 })
  })

  test.each(['{ name: remote }', '{ labelSelector: a=b }'])(
    'names a JSON patch of a remote base whose target is %s, if it sets a field that goes',
    async (target) => {
      const patching = (path: string) =>
        repository({
          'apps/a.yaml': kiln(),
          'apps/o/kustomization.yaml': REMOTE + addVent(target).replace('/spec/vent', path),
        })
      const { check, convert: run } = patching('/spec/vent')
      const named = saying(1, 'selects a Kiln of example.com/v1beta1 that is not in these files')
      expect([await check(), await run('--diff')]).toMatchObject([named, { code: 1 }])
      expect(await patching('/spec/replicas').check()).toMatchObject({ code: 0 })
    },
  )

  test('fails for a placeholder that stands for a block of which a part goes', async () => {
    const { check, convert: run } = repository({ 'apps/a.yaml': kiln('${SPEC}') })
    const unseen = saying(1, 'is filled in later, and what it holds has to change')
    expect([await check(), await run('--in-place')]).toMatchObject([unseen, unseen])
    const same = repository({ 'apps/a.yaml': kiln('${SPEC}'), 'new/kiln.yaml': crd({ v1: OLD }) })
    expect(await same.convert('--in-place')).toMatchObject({ code: 0 })
  })

  test('fails where a pack leaves a value to a person', async () => {
    const { check } = repository({
      'pack.yaml': renaming('spec.note'),
      'apps/a.yaml': kiln(),
      'apps/kustomization.yaml': 'resources: [a.yaml]\npatches: [path: p.yaml]',
      'apps/p.yaml': kiln('{ note: "${NOTE}" }'),
    })
    expect(await check('--pack=pack.yaml')).toMatchObject(
      saying(1, /not judged: spec.note: is filled in later[^]*p.yaml:4/),
    )
  })

  test('names a template, and judges the rest', async () => {
    const { check } = repository({ 'apps/chart/templates/k.yaml': TEMPLATE, 'apps/a.yaml': kiln('{ vent: open }') })
    expect(await check()).toMatchObject(saying(1, /spec.vent: the value[^]*was not judged[^]*templates\/k.yaml/))
    const unrelated = repository({ 'apps/chart/templates/b.yaml': 'a: {{ .Values.a }}', 'apps/a.yaml': kiln() })
    expect(await unrelated.check()).toMatchObject(saying(0, 'Unchecked: apps/chart/templates/b.yaml'))
  })

  test('judges a CompositeResourceDefinition as its CRDs', async () => {
    const definition = (spec: Loose) =>
      stringify({
        apiVersion: 'apiextensions.crossplane.io/v1',
        kind: 'CompositeResourceDefinition',
        metadata: { name: 'xovens.example.com' },
        spec: {
          group: 'example.com',
          names: { kind: 'XOven', plural: 'xovens' },
          claimNames: { kind: 'Oven', plural: 'ovens' },
          versions: [{ name: 'v1', served: true, referenceable: true, schema: { openAPIV3Schema: object({ spec }) } }],
        },
      })
    const claim = kiln('{ vent: open, compositionRef: { name: a } }', 'a', 'v1').replace('Kiln', 'Oven')
    const { check } = repository({ 'old/x.yaml': definition(OLD), 'new/x.yaml': definition(NEW), 'apps/a.yaml': claim })
    const { code, json } = await check('-ojson')
    const losses = json.crds.flatMap(({ findings }: Loose) => findings.filter((each: Loose) => each.code === 'loss'))
    expect([code, losses]).toMatchObject([1, [{ path: 'spec.vent', objects: [{ file: 'apps/a.yaml' }] }]])
  })

  test('reports a loss exactly where convert does', async () => {
    vi.stubEnv('CRDSHIFT_KUSTOMIZE', '')
    onTestFinished(() => void vi.unstubAllEnvs())
    const FIELDS = ['heat', 'vent', 'note', 'flue']
    const fields = fc.subarray(FIELDS)
    const schemaOf = (names: string[]) => object(Object.fromEntries(names.map((name) => [name, text])))
    const indented = (yaml: string) => yaml.replace(/^(?=.)/gm, '    ')
    const overlay = (name: string, version: string, patches: string) => ({
      [`${name}/base/kustomization.yaml`]: 'resources: [a.yaml]\n',
      [`${name}/base/a.yaml`]: kiln('{}', name, version),
      [`${name}/kustomization.yaml`]: `resources: [base]\npatches:\n${patches}`,
    })
    const PLACES = [
      (name: string, _: string, manifest: string) => ({ [`${name}.yaml`]: manifest }),
      (name: string, _: string, manifest: string) => ({
        [`${name}.yaml`]: `apiVersion: v1\nkind: List\nitems:\n  -\n${indented(manifest)}`,
      }),
      (name: string, _: string, manifest: string) => ({
        [`${name}.yaml`]: `extraObjects:\n  -\n${indented(manifest)}`,
      }),
      (name: string, version: string, manifest: string) => overlay(name, version, `- patch: |\n${indented(manifest)}`),
      (name: string, version: string, manifest: string) => ({
        ...overlay(name, version, '- path: patch.yaml\n'),
        [`${name}/patch.yaml`]: manifest,
      }),
      (name: string, version: string, manifest: string) => {
        const operations = Object.keys(parse(manifest).spec).map((key) => ({
          op: 'add',
          path: `/spec/${key}`,
          value: 'x',
        }))
        return overlay(name, version, `- target: { kind: Kiln }\n  patch: '${JSON.stringify(operations)}'\n`)
      },
    ]
    const manifests = fc.array(
      fc.tuple(fc.constantFrom(...PLACES), fc.constantFrom('v1alpha1', 'v1beta1', 'v1'), fields),
      { minLength: 1, maxLength: 4 },
    )
    let lossy = 0

    await fc.assert(
      fc.asyncProperty(fields, fields, fields, fc.boolean(), manifests, async (alpha, beta, kept, hadV1, placed) => {
        const old = { v1beta1: schemaOf(beta), v1alpha1: schemaOf(alpha), ...(hadV1 && { v1: schemaOf(FIELDS) }) }
        const files = placed.flatMap(([place, version, set], index) => {
          const spec = JSON.stringify(Object.fromEntries(set.map((key) => [key, 'x'])))
          return Object.entries(place(`k${index}`, version, kiln(spec, `k${index}`, version)))
        })
        const apps = treeOf(Object.fromEntries(files)).root
        const crds = [parse(crd(old)), parse(crd({ v1: schemaOf(kept) }))]

        const checked = await checkFromFiles({ from: [crds[0]], crds: [crds[1]], objects: [apps] })
        const converted = await resultOf(convert({ paths: [apps], crds, to: 'newest' }))

        const byCheck = checked.crds[0].findings
          .filter(({ code }) => code === 'loss')
          .flatMap(({ path, objects }) => objects.map(({ file = '' }) => `${relative(apps, file)} ${path}`))
        const byConvert = converted.files.flatMap(({ file, findings }) =>
          findings
            .filter(({ type }) => type === 'loss')
            .map(({ path = '' }) => `${relative(apps, file)} ${withAnyItem(path)}`),
        )
        const dropped = placed.flatMap(([, , set]) => set.filter((key) => !kept.includes(key)))
        expect(byCheck.sort()).toEqual(byConvert.sort())
        expect(byConvert).toHaveLength(dropped.length)
        lossy += Number(dropped.length > 0)
      }),
      { seed: 1, numRuns: 120 },
    )
    expect(lossy).toBeGreaterThan(30)
  })
})

test('validate names a template, judges the objects inside others, and takes no patch for an object', async () => {
  const blueprint = (actions: string, kind = 'Blueprint') =>
    `{ apiVersion: cr.kanister.io/v1alpha1, kind: ${kind}, metadata: { name: a }, actions: ${actions} }\n`
  const { run } = repository({
    'apps/values.yaml': `extra:\n- ${blueprint('{ backup: { phases: [{ name: a, func: Nothing }] } }')}`,
    'apps/typo.yaml': blueprint('{}', 'Bluprint'),
    'apps/wide.yaml': blueprint('{}', 'Ｂｌｕｅｐｒｉｎｔ'),
    'apps/templates/a.yaml': 'apiVersion: cr.kanister.io/v1alpha1\nkind: {{ .Values.kind }}\n',
    'apps/kustomization.yaml': 'patches: [path: patch.yaml]\n',
    'apps/patch.yaml': blueprint('{ backup: { phases: [{ name: a }] } }'),
  })
  const { code, json } = await run('validate', '-fapps', '--pack=kanister', '-ojson')
  expect([code, json]).toMatchObject([
    1,
    {
      findings: [
        { file: 'apps/typo.yaml', path: 'kind' },
        { file: 'apps/values.yaml' },
        { file: 'apps/wide.yaml', path: 'kind' },
      ],
      unreadable: [{ file: 'apps/templates/a.yaml', isNeeded: true }],
    },
  ])
})

describe('convert', () => {
  async function expectConverted(files: Record<string, string>) {
    const { convert: run, read, after } = repository(files)
    const result = await run('--in-place')
    expect([result, read()]).toMatchObject([{ code: 0 }, after])
    return result
  }

  test('fails in a tree of a built-in pack that it was not told to use, unless it was told what to use', async () => {
    const { run } = repository({ 'apps/a.yaml': 'apiVersion: helm.toolkit.fluxcd.io/v2beta1\nkind: HelmRelease\n' })
    expect(await run('convert', '-fapps', '--to=v1', '--check')).toMatchObject(saying(1, '--pack flux'))
    expect(await run('convert', '-fapps', '--to=karpenter.sh/v1', '--check')).toMatchObject({ code: 0 })
    const converted = await run('convert', '-fapps', '--to=newest', '--pack=flux', '--in-place')
    expect(converted).toMatchObject(saying(0, 'No schema or default was checked for helm.toolkit.fluxcd.io/v2,'))
    expect(await run('convert', '-fapps', '--to=v1', '--check')).toMatchObject({ code: 0 })
  })

  test('follows an overlay whose brackets stand at the margin', () =>
    expectConverted({ ...BASE, 'apps/prod/kustomization.yaml': `resources: [\n"../base"#why\n]\n${PATCH}` }))

  test.each([
    ['a path', `resources: [../base\n${PATCH}`, false],
    ['no path', `resources: [{{ .base }}\n${PATCH}`, true],
  ])('holds back what an unreadable kustomization with %s may select', async (_, kustomization, isAllHeld) => {
    const files = {
      ...BASE,
      'apps/other.yaml': kiln('{}', 'b'),
      'apps/prod/kustomization.yaml': kustomization.replace(`version: ${VERSION}, `, ''),
    }
    const { convert: run, read, before, after, check } = repository(files)
    expect(await check()).toMatchObject(saying(1, 'apps/prod/kustomization.yaml'))
    expect(await run('--in-place')).toMatchObject(saying(1, /^apps\/prod\/kustomization.yaml:\d+: not valid YAML/))
    expect(read()).toEqual({ ...before, 'apps/other.yaml': (isAllHeld ? before : after)['apps/other.yaml'] })
  })

  test('writes out a default that changes, in an object and never in its patch', async () => {
    const schema = (fuel: string) => {
      const burner = object({ name: text, fuel: { ...text, default: fuel } })
      return object({
        ...burner.properties,
        lit: { type: 'boolean', default: true },
        burners: { type: 'array', items: burner },
      })
    }
    const { stdout } = await expectConverted({
      'old/kiln.yaml': crd({ v1beta1: schema('gas') }),
      'new/kiln.yaml': crd({ v1: schema('wood') }),
      'apps/a.yaml': kiln('\n  burners:\n    - name: a«|\n      fuel: gas»\n    - fuel: oil«|\n  fuel: gas»'),
      'apps/b.yaml': kiln('{ fuel: oil }', 'b'),
      'apps/kustomization.yaml': 'resources: [a.yaml, b.yaml]\npatches: [path: patch.yaml]\n',
      'apps/patch.yaml': kiln('{ name: x }', 'b'),
    })
    expect(stdout).toContain('spec.fuel: its old default is written out')
  })

  test('converts each of several files that were joined with their byte order marks', () =>
    expectConverted({ 'apps/a.yaml': `\uFEFF${kiln()}---\n\uFEFF${kiln('{}', 'b')}\uFEFF---\n${kiln('{}', 'c')}` }))

  const FUELS = {
    'old/kiln.yaml': crd({ v1beta1: object({ note: text, fuel: { ...text, default: 'gas' } }) }),
    'new/kiln.yaml': crd({ v1: object({ note: text, fuel: { ...text, default: 'wood' } }) }),
  }

  test('keeps a block of text last in a file that has no last line end', () =>
    expectConverted({ ...FUELS, 'apps/a.yaml': kiln('\n  «|fuel: gas\n  »note: |\n    a').trimEnd() }))

  const OIL = '\n  fuel: oil\n  '
  test.each([
    ['a condition', `\n  note: a\n  {{- with .Values.fuel }}${OIL}{{- end }}`],
    ['an action', '{{ toYaml .Values.spec }}'],
    ['a chain with no plain else', `\n  note: a\n  {{- if .A }}${OIL}{{- else if .B }}${OIL}{{- end }}`],
    [
      'the twelfth branch',
      `\n  note: a\n  {{- if .A }}${`${OIL}{{- else if .B }}`.repeat(11)}{{- else }}${OIL}{{- end }}`,
    ],
    [
      'a condition inside a middle branch',
      `\n  note: a\n  {{- if .A }}${OIL}{{- else if .B }}{{- if .C }}${OIL}{{- end }}{{- else }}${OIL}{{- end }}`,
    ],
  ])('holds back a template in which %s may leave out a field whose default changes', async (_, spec) => {
    const template = (text: string) => ({
      ...FUELS,
      'apps/templates/a.yaml': `{{- if .Values.on }}\n${kiln(text)}{{- end }}\n`,
    })
    expect(await repository(template(spec)).convert('--in-place')).toMatchObject(saying(1, 'Edit it by hand'))
    await expectConverted(template('\n  fuel: oil\n  {{- if .Values.note }}\n  note: a\n  {{- end }}'))
  })

  test('updates a schema comment whose version is plain to see, and names any other', async () => {
    const comment = (address: string) => `# yaml-language-server: $schema=https://schemas.example/${address}\n`
    const { stdout } = await expectConverted({
      'apps/a.yaml': `${comment(`example.com/kiln_${VERSION}.json`)}---\n${kiln()}---\n${comment(`v1.2/kiln-${VERSION}.json`)}${kiln('{}', 'b')}`,
      'apps/b.yaml': comment('kiln.json') + kiln('{}', 'c'),
    })
    expect(stdout.match(/.*old schema/g)).toEqual([expect.stringContaining('apps/b.yaml:1:')])
  })

  test('prints the bytes of a file in an unknown encoding as they are', async () => {
    const { root } = repository({ 'apps/a.yaml': kiln() })
    const latin = Buffer.from('name: Andr\xe9\n', 'latin1')
    writeFileSync(join(root, 'apps/b.yaml'), latin)
    const script = '"$0" "$1" convert -fapps --crds=new --to=v1 >out'
    expect(await start('sh', ['-c', script, process.execPath, MAIN], { cwd: root }).done).toMatchObject({ code: 0 })
    expect(readFileSync(join(root, 'out')).subarray(-latin.length)).toEqual(latin)
  })

  test('follows no symbolic link out of its folder', async () => {
    const {
      root,
      convert: run,
      read,
      before,
      after,
    } = repository({ 'else/a.yaml': kiln(), 'more/b.yaml': kiln('{}', 'b'), 'apps/c.yaml': kiln('{}', 'c') })
    symlinkSync('../else/a.yaml', join(root, 'apps/a.yaml'))
    symlinkSync('../more', join(root, 'apps/more'))
    expect(await run('--in-place')).toMatchObject(saying(1, 'apps/a.yaml:1: a symbolic link'))
    expect(read()).toMatchObject({ ...before, 'apps/c.yaml': after['apps/c.yaml'] })
    expect(await run('--in-place', '-felse', '-fmore')).toMatchObject({ code: 0 })
    expect(read()).toMatchObject(after)
  })

  test('leads with the cause, and counts what waits for it', async () => {
    const names = Array.from({ length: 30 }, (_, index) => `k${index}`)
    const { convert: run } = repository({
      ...Object.fromEntries(names.map((name) => [`apps/${name}.yaml`, kiln('{}', name)])),
      'apps/kustomization.yaml': `resources: [${names.map((name) => `${name}.yaml`).join()}]\npatches: [{ path: z.yaml, target: { kind: Kiln } }]\n`,
      'apps/z.yaml': '- { op: add, path: /spec/vent, value: open }\n',
    })
    const { code, stdout } = await run('--check')
    expect([code, stdout.split('\n').length < 8]).toEqual([1, true])
    expect(stdout).toMatch(/^apps\/z.yaml:1: [^]*\n {2}30 files wait for it: .* and 27 more\n/)
  })

  const ITEMS = Array.from({ length: 900 }, (_, index) => index)
  const item = (index: number, note = 'x') =>
    `# ${index}\n- ${kiln(`{ note: ${note} }`, `k${index}`).replace(/\n(?=.)/g, '\n  ')}`
  const json = (index: number) => parse(kiln('{}', `k${index}`, 'VERSION'))
  test.each([
    ['in YAML', `apiVersion: v1\nitems:\n${ITEMS.map((index) => item(index)).join('')}kind: List\n`],
    [
      'whose strings look like items',
      `apiVersion: v1\nkind: List\nitems:\n${ITEMS.map((index) => item(index, index > 500 ? '"a@- b@- c"' : 'x').replaceAll('@', '\n')).join('')}`,
    ],
    [
      'with an alias',
      `apiVersion: v1\nkind: List\nitems:\n${ITEMS.map((index) => item(index, index > 0 ? '*a' : '&a x')).join('')}`,
    ],
    [
      'in JSON',
      JSON.stringify({ apiVersion: 'v1', items: ITEMS.map(json), kind: 'List' }).replaceAll('VERSION', VERSION),
    ],
  ])('converts a long List %s', (_, list) => expectConverted({ 'apps/a.yaml': list }))

  test('finds the line of a value far into a long List, and far into a long stream', async () => {
    const filler = `---\napiVersion: v1\nkind: ConfigMap\ndata: { a: ${'x'.repeat(1000)} }\n`.repeat(1100)
    const list = `apiVersion: v1\nkind: List\nitems:\n${ITEMS.map((index) => item(index)).join('')}${item(0, 'x, vent: a')}`
    const { json: result } = await repository({
      'apps/a.yaml': list,
      'apps/b.yaml': `${filler}---\n${kiln('{ vent: a }')}`,
    }).convert('--check', '-ojson')
    expect(result.files).toMatchObject([{ findings: [{ line: 3 + 901 * 5 }] }, { findings: [{ line: 1100 * 4 + 5 }] }])
  })
})

describe('the comparison of builds', () => {
  function program(script: string) {
    const file = join(scratch(), 'kubectl')
    writeFileSync(file, `#!/usr/bin/env sh\n${script}\n`)
    chmodSync(file, 0o755)
    return { CRDSHIFT_KUSTOMIZE: file }
  }

  async function listener() {
    const seen = { connections: 0, address: '' }
    const server = createServer((socket) => (seen.connections++, socket.destroy()))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    return Object.assign(seen, { address: `127.0.0.1:${(server.address() as AddressInfo).port}` })
  }

  test("works through a version manager's shim", async () => {
    const shim = program('test -d "$HOME" && test -d apps && exec env "$REAL" "$@"')
    const { convert: run } = repository(BASE, { ...shim, REAL: (await findPrograms()).kubectl ?? '' })
    expect(await run('--in-place')).toMatchObject({ code: 0, stdout: expect.not.stringContaining('not built') })
  })

  test('blames no overlay for a kustomize that builds nothing, and changes no file', async () => {
    const { convert: run, read, before } = repository(BASE, program('echo "no version is set" >&2; exit 1'))
    const stderr = expect.stringContaining('cannot build a trivial kustomization: no version is set')
    expect([await run('--in-place'), read()]).toMatchObject([{ code: 2, stderr }, before])
  })

  test('fetches nothing for a plugin inside a List', async () => {
    const seen = await listener()
    const plugin = {
      apiVersion: 'builtin',
      kind: 'PatchTransformer',
      metadata: { name: 'a' },
      path: `http://${seen.address}/a`,
    }
    const { convert: run } = repository(
      {
        'apps/kustomization.yaml': 'resources: [a.yaml]\ntransformers: [plugins.yaml]\n',
        'apps/plugins.yaml': stringify({ apiVersion: 'builtin', kind: 'List', items: [plugin] }),
        'apps/a.yaml': kiln(),
      },
      { CRDSHIFT_KUSTOMIZE: (await findPrograms()).kubectl ?? '' },
    )
    expect([await run('--in-place'), seen.connections]).toMatchObject([saying(0, 'it has a remote part'), 0])
  })

  test.each(['http://HOST/a.yaml', 'git::http://HOST/a/b.git', 'ssh://git@HOST/a/b'])(
    'cannot fetch %s, even where the system leaves it the network',
    async (url) => {
      const seen = await listener()
      const { root } = treeOf({ 'kustomization.yaml': stringify({ resources: [url.replace('HOST', seen.address)] }) })
      await expect(runOffline([(await findPrograms()).kubectl ?? '', 'kustomize', root], root)).rejects.toThrow()
      expect(seen.connections).toBe(0)
    },
  )
})
