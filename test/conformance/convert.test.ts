import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { cli, scratch } from '../support/cli.js'
import { useCluster } from '../support/cluster.js'
import type { Loose } from '../support/servers.js'
import { upstream, upstreamPath } from './upstream.js'

const cluster = useCluster()

test("Karpenter's v1beta1 examples keep their comments, and the v1 CRDs accept them", async () => {
  const [examples, crds] = ['karpenter/examples/v1beta1', 'karpenter/crds/v1.0.14']
  const cwd = scratch()
  cpSync(upstreamPath(examples), cwd, { recursive: true })
  const convert = (mode: string) =>
    cli(['convert', '-f.', '--to=v1', mode, '--crds', upstreamPath(crds), '-ojson'], { cwd })
  const having = ({ json }: Loose, status: string) => json.files.filter((file: Loose) => file.status === status)

  const run = await convert('--in-place')

  expect(run.code).toBe(1)
  expect(having(run, 'converted')).toHaveLength(20)
  expect(having(run, 'held-back')).toMatchObject([
    { file: 'ubuntu-kubelet-log-query.yaml', findings: [{ type: 'decision', path: 'spec.amiFamily' }] },
  ])
  expect(having(await convert('--check'), 'converted')).toEqual([])
  const comments = (folder: string, file: string) => readFileSync(join(folder, file), 'utf8').match(/#.*/g)?.sort()
  for (const file of readdirSync(cwd)) expect(comments(cwd, file)).toEqual(comments(upstreamPath(examples), file))

  for (const crd of upstream(crds))
    await cluster.applyCrd({ ...crd, spec: { ...crd.spec, conversion: { strategy: 'None' } } })
  const texts = having(run, 'converted').map(({ file }: Loose) => readFileSync(join(cwd, file), 'utf8'))
  const input = texts.join('\n---\n').replaceAll('${CLUSTER_NAME}', 'test')
  const created = await cluster.kubectl(['create', '--dry-run=server', '--validate=strict', '-f-'], { input })
  expect(input).not.toContain('/v1beta1')
  expect(created).toMatchObject({ code: 0, stderr: '' })
  expect(created.stdout.match(/ created /g)).toHaveLength(input.match(/^kind: /gm).length)
})
