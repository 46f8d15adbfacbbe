import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { expect, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { cli, scratch } from '../support/cli.js'
import { FLUX_TREE } from '../support/flux-tree.js'
import { beforeAndAfter, treeOf } from '../support/tree.js'
import { upstreamPath } from './upstream.js'

const crds = (...folders: string[]) => folders.map((folder) => `--crds=${upstreamPath(`upgrades/${folder}`)}`)
const [OLD, NEW] = beforeAndAfter(FLUX_TREE)

function build(folder: string) {
  const kustomize = process.env.CRDSHIFT_KUSTOMIZE ?? 'kustomize'
  const output = execFileSync(kustomize, ['build', folder], { encoding: 'utf8', stdio: 'pipe' })
  const objects = parseAllDocuments(output.replace(/(fluxcd\.io)\/v\w+/g, '$1')).map((document) => document.toJS())
  return Object.fromEntries(objects.map((object) => [object.kind, object]))
}

/** As Flux builds it: the folder, and then the Kustomization's own patches. */
function buildWithFlux(root: string, file: string) {
  const [{ path, patches }, folder] = [parse(readFileSync(join(root, file), 'utf8')).spec, scratch()]
  const resources = [relative(folder, join(root, path))]
  writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ resources, patches }))
  return build(folder)
}

test.each([
  ['the pack', ['--pack=flux'], ''],
  // Only the old version has a default for the timeout.
  ['the CRDs of both releases', crds('flux/new', 'flux/old'), ', timeout: 60s'],
  ['the new CRDs', crds('flux/new'), ''],
])('one run with %s converts a Flux tree, and each overlay builds the same', async (_, flags, timeout) => {
  const { root, read } = treeOf(OLD)
  const repository = 'apps/base/repository.yaml'
  const converted = { ...NEW, [repository]: NEW[repository].replace('charts.example', `$&${timeout}`) }
  const builds = () => [
    ...['production', 'staging', 'dev'].map((overlay) => build(join(root, 'apps', overlay))),
    buildWithFlux(root, 'clusters/production.yaml'),
  ]
  const convert = (mode: string) => cli(['convert', '-f.', '--to=newest', mode, ...flags], { cwd: root })
  const before = builds()
  expect(before.map(({ HelmRelease }) => HelmRelease.spec.values.replicas)).toEqual([12, 2, 1, 12])
  expect(before.at(-1)).toMatchObject({ HelmRelease: { spec: { maxHistory: 3 } } })

  expect(await convert('--check')).toMatchObject({ code: 1 })
  expect(await convert('--in-place')).toMatchObject({ code: 0, stdout: expect.not.stringContaining('not built') })
  expect(read()).toEqual(converted)
  expect(builds()).toEqual(before.map((each) => ({ ...each, HelmRepository: expect.anything() })))
  expect(await convert('--in-place')).toMatchObject({ code: 0, stdout: expect.stringContaining('Nothing to convert') })
  expect(read()).toEqual(converted)
})

test("patches and field paths that follow a pack's move build the same values", async () => {
  const widget = (spec: string) =>
    `apiVersion: example.com/v1alpha1\nkind: Widget\nmetadata: { name: web }\nspec: ${spec}\n`
  const target = '{ version: v1alpha1, kind: Widget }'
  const overlays = {
    json: `patches: [{ target: ${target}, patch: '[{ "op": "replace", "path": "/spec/size", "value": 12 }]' }]`,
    merge: `patches: [patch: ${JSON.stringify(widget('{ size: 2 }'))}]`,
    replacement: `replacements:
  - source: { kind: Widget, fieldPath: spec.most }
    targets: [{ select: ${target}, fieldPaths: [spec.size] }]`,
  }
  const hops = [{ from: 'v1alpha1', to: 'v1', steps: [{ move: { from: 'spec.size', to: 'spec.scale.replicas' } }] }]
  const conversions = [{ group: 'example.com', kind: 'Widget', hops }]
  const { root } = treeOf({
    'pack.yaml': JSON.stringify({ apiVersion: 'crdshift.dev/v1', kind: 'Pack', metadata: { name: 'a' }, conversions }),
    'base/kustomization.yaml': 'resources: [web.yaml]\n',
    'base/web.yaml': widget('{ size: 1, most: 30 }'),
    ...Object.fromEntries(
      Object.entries(overlays).map(([name, rest]) => [`${name}/kustomization.yaml`, `resources: [../base]\n${rest}\n`]),
    ),
  })
  const specs = () => Object.keys(overlays).map((name) => build(join(root, name)).Widget.spec)
  expect(specs()).toEqual([12, 2, 30].map((size) => ({ size, most: 30 })))
  const args = ['convert', '-f.', '--to=v1', '--pack=pack.yaml', '--in-place']
  expect(await cli(args, { cwd: root })).toMatchObject({ code: 0 })
  expect(specs()).toEqual([12, 2, 30].map((replicas) => ({ scale: { replicas }, most: 30 })))
})

test('--to v1 does not pass for the kinds that have no v1', async () => {
  const { root } = treeOf({ 'release.yaml': OLD['apps/base/release.yaml']?.replace('v1beta2', 'v1') ?? '' })
  expect(await cli(['convert', '-f', root, '--to=v1', '--check', ...crds('flux/new')])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('HelmRelease web: stays in helm.toolkit.fluxcd.io/v2beta1'),
  })
})

const release = (spec: string) =>
  `apiVersion: helm.toolkit.fluxcd.io/v2beta1\nkind: HelmRelease\nmetadata: { name: web }\nspec: ${spec}\n`

test('a change that only a build can find is held back, with its base, and the rest goes on', async () => {
  // Each patch is right for the base alone. Converted, the second would replace the list that the first has set.
  const files = {
    'base/kustomization.yaml': 'resources: [web.yaml]\n',
    'base/web.yaml': release('{ chart: { spec: { chart: web } } }'),
    'prod/kustomization.yaml': 'resources: [../base]\npatches: [path: a.yaml, path: b.yaml]\n',
    'prod/a.yaml': release('{ chart: { spec: { valuesFiles: [a.yaml] } } }'),
    'prod/b.yaml': release('{ chart: { spec: { valuesFile: hunter2.yaml } } }'),
  }
  const { root, read } = treeOf({ ...files, 'other.yaml': release('{}').replace('web', 'other') })
  const { code, stdout } = await cli(['convert', '-f.', '--to=v2', '--pack=flux', '--in-place', '--allow-loss'], {
    cwd: root,
  })
  expect([code, read()]).toEqual([1, { ...files, 'other.yaml': expect.stringContaining('/v2\n') }])
  expect(stdout).toContain('prod would give the HelmRelease web another spec.chart.spec.valuesFiles')
  expect(stdout).not.toContain('hunter2')
})

test("Traefik's routes and middlewares reach traefik.io, with what selects them", async () => {
  const group = '«traefik.containo.us|traefik.io»'
  const [old, converted] = beforeAndAfter({
    'base/kustomization.yaml': 'resources: [web.yaml]\n',
    'base/web.yaml': `apiVersion: ${group}/v1alpha1
kind: IngressRoute
metadata: { name: web }
spec:
  routes:
    - { kind: Rule, match: Host(\`a.example\`), middlewares: [name: limit], services: [{ name: web, port: 80 }] }
---
apiVersion: ${group}/v1alpha1
kind: Middleware
metadata: { name: limit }
spec: { rateLimit: { average: 10 } }
`,
    'prod/kustomization.yaml': `resources: [../base]
patches:
  - target: { group: ${group}, kind: Middleware }
    patch: '[{ "op": "replace", "path": "/spec/rateLimit/average", "value": 500 }]'
`,
  })
  const { root, read } = treeOf(old)
  const args = ['convert', '-f', root, '--from=traefik.containo.us', ...crds('traefik/v28.3.0')]
  expect(await cli([...args, '--to=traefik.io/v1alpha1', '--in-place'])).toMatchObject({ code: 0 })
  expect(read()).toEqual(converted)
  expect(build(join(root, 'prod')).Middleware).toMatchObject({ spec: { rateLimit: { average: 500 } } })
  expect(await cli([...args, '--check'])).toMatchObject({ code: 0 })
})
