import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { loadPacks } from '../../src/api/load-packs.js'
import { verify } from '../../src/testing.js'
import { cli, scratch } from '../support/cli.js'
import type { Loose } from '../support/servers.js'
import { upstream, upstreamPath } from './upstream.js'

const RELEASES = ['old', 'new'].map((release) => upstreamPath(`upgrades/flux/${release}`))

test('the flux pack names every kind of the old release, and passes against both', async () => {
  const [{ conversions = [] }] = await loadPacks(['flux'])
  const kinds = upstream('upgrades/flux/old').map(({ spec }) => spec.names.kind)
  expect(new Set(conversions.map(({ kind }) => kind))).toEqual(new Set(kinds))
  const { directions } = await verify({ pack: 'flux', crds: RELEASES, runs: 50, seed: 1 })
  expect(directions.flatMap(({ failures, remainderOnly }) => [...failures, ...remainderOnly])).toEqual([])
})

const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: dev, annotations: { first: base, second: base } }
spec:
  replicas: 1
  template: { spec: { containers: [{ name: web, image: web }, { name: proxy, image: proxy }] } }
`

// Each kind of patch overwrites the one that kustomize runs before it, so any other order builds something else.
const kustomization = (namespace: string) => `apiVersion: kustomize.toolkit.fluxcd.io/v1beta2
kind: Kustomization
metadata: { name: apps }
spec:
  interval: 10m
  prune: true
  sourceRef: { kind: GitRepository, name: apps }
  targetNamespace: prod
  # Ask the platform team first
  patchesJson6902:
    - target: { group: apps, version: v1, kind: Deployment, name: web, namespace: ${namespace} }
      patch:
        - { op: replace, path: /metadata/annotations/second, value: json }
        - { op: add, path: /spec/template/spec/containers/0/args, value: ["no", "1e3", "0644"] }
  patches:
    - target: { kind: Deployment }
      patch: |
        - { op: replace, path: /metadata/annotations/first, value: patches }
        - { op: replace, path: /metadata/annotations/second, value: patches }
  patchesStrategicMerge:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: { name: web, namespace: dev, annotations: { first: merge, second: merge, enabled: "on" } }
      spec:
        replicas: 3 # for Mondays
        template: { spec: { containers: [{ name: proxy, $patch: delete }] } }
`

/** Builds as Flux does: the Kustomization's patches go into a kustomization.yaml, each as text. */
function build({ spec }: Loose) {
  const folder = scratch()
  const content = {
    resources: ['web.yaml'],
    namespace: spec.targetNamespace,
    patches: spec.patches,
    patchesStrategicMerge: spec.patchesStrategicMerge?.map((patch: Loose) => JSON.stringify(patch)),
    patchesJson6902: spec.patchesJson6902?.map(({ target, patch }: Loose) => ({
      target,
      patch: JSON.stringify(patch),
    })),
  }
  writeFileSync(join(folder, 'web.yaml'), DEPLOYMENT)
  writeFileSync(join(folder, 'kustomization.yaml'), stringify(content))
  const kustomize = process.env.CRDSHIFT_KUSTOMIZE ?? 'kustomize'
  return parse(execFileSync(kustomize, ['build', folder], { encoding: 'utf8', stdio: 'pipe' }))
}

const convert = (input: string, ...flags: string[]) =>
  cli(['convert', '-f', '-', '--to=v1', ...RELEASES.map((path) => `--crds=${path}`), ...flags], { input })

test('kustomize builds the same from the converted patches as from the old ones', async () => {
  const before = kustomization('dev')
  const { code, stdout } = await convert(before, '--pack=flux')
  expect(code).toBe(0)
  expect(Object.keys(parse(stdout).spec).filter((key) => key.startsWith('patches'))).toEqual(['patches'])
  expect(stdout).toMatch(
    /# Ask the platform team first[^]*# for Mondays|# for Mondays[^]*# Ask the platform team first/,
  )
  expect(build(parse(stdout))).toEqual(build(parse(before)))
  expect(build(parse(stdout)).metadata.annotations).toEqual({ first: 'patches', second: 'json', enabled: 'on' })
})

test('a JSON patch that selects by the target namespace loses that, with consent, and still applies', async () => {
  const [before, path] = [kustomization('prod'), 'spec.patchesJson6902[0].target.namespace']
  expect(await convert(before, '--pack=flux')).toMatchObject({ code: 1, stderr: expect.stringContaining(path) })
  const { stdout } = await convert(before, '--pack=flux', `--give-up=${path}`)
  expect(parse(stdout).apiVersion).toBe('kustomize.toolkit.fluxcd.io/v1')
  expect(build(parse(stdout))).toEqual(build(parse(before)))
})

test('without --pack, a Flux manifest is left alone, and its CRDs show that it needs the pack', async () => {
  const input = kustomization('dev')
  expect(await cli(['convert', '-f-', '--to=v1'], { input })).toMatchObject({ code: 1, stdout: input })
  expect(await convert(input)).toMatchObject({
    code: 1,
    stdout: input,
    stderr: expect.stringContaining('spec.patchesJson6902: has no place in v1'),
  })
})
