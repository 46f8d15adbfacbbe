import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect } from '../../src/index.js'
import { startCli, until } from '../support/cli.js'
import { useCluster } from '../support/cluster.js'
import { commandsIn, reader } from '../support/docs.js'
import { contentInEtcd } from '../support/upgrades.js'
import { upstream, upstreamPath } from './upstream.js'

const cluster = useCluster()
const RELEASES = 'upgrades/flux-source-controller'
const [GROUP, PLURAL] = ['source.toolkit.fluxcd.io', 'gitrepositories']

test("Flux's source-controller is backed up, rehearsed, upgraded and restored by the guide", async () => {
  await cluster.applyCrd(upstream(`${RELEASES}/v0.36.1`)[0])
  for (const object of upstream(`${RELEASES}/objects`)) {
    const resource = cluster.resource(object.apiVersion, PLURAL)
    const { metadata } = await resource.apply(object, { manager: 'gitops' })
    await resource.patch(metadata, { status: { observedGeneration: 1 } }, { subresource: 'status' })
  }
  const before = await contentInEtcd(cluster, `${PLURAL}.${GROUP}`)
  const next = readFileSync(upstreamPath(`${RELEASES}/v1.8.0/${GROUP}_${PLURAL}.yaml`), 'utf8')
  const { cwd, type } = reader(cluster, { 'new-crds/crd.yaml': next })
  const [backUp, rehearse, ...lines] = commandsIn('docs/guides/production.md')
  const withLatestBackup = (line: string) =>
    line.replace(/(\S+)\/2026\S+/, (_, folder) => join(folder, readdirSync(join(cwd, folder)).sort().at(-1) ?? ''))

  expect(await type(backUp)).toMatchObject({ code: 0 })
  const sandbox = startCli(withLatestBackup(rehearse).split(' ').slice(1), { cwd })
  await until(() => sandbox.child.exitCode !== null || sandbox.output.stdout.includes('\n'))
  const [, kubeconfig] = /^export KUBECONFIG=(.*)/.exec(sandbox.output.stdout) ?? []
  const copy = await connect({ kubeconfig, env: {} })
  const specsIn = async (client: typeof copy, version: string) =>
    (await client.resource({ group: GROUP, version, plural: PLURAL }).page()).items.map(({ spec }) => spec)
  async function follow() {
    const run = await type(withLatestBackup(lines.shift() ?? '').replace('SANDBOX', kubeconfig))
    expect(run.code, `${run.stdout}${run.stderr}`).toBe(0)
    return run.stdout
  }

  await follow()
  const rehearsed = await specsIn(copy, 'v1')
  await follow()
  expect(await specsIn(copy, 'v1beta2')).toEqual(await specsIn(cluster.client, 'v1beta2'))
  copy.close()
  sandbox.child.kill('SIGINT')
  await sandbox.done

  await follow()
  expect(await specsIn(cluster.client, 'v1')).toEqual(rehearsed)
  await follow()
  expect(await contentInEtcd(cluster, `${PLURAL}.${GROUP}`)).toEqual(before)
  expect(await follow()).toMatch(/UpgradeFinished[^]*RestoreFinished|RestoreFinished[^]*UpgradeFinished/)
  expect(lines).toEqual([])
})
