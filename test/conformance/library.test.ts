import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { scratch, start } from '../support/cli.js'
import { upstreamPath } from './upstream.js'

const PROGRAM = `import { execFileSync } from 'node:child_process'
import { check, upgrade } from 'crdshift'
import { startSandbox } from 'crdshift/testing'

const [old, objects, next] = process.argv.slice(2)
const sandbox = await startSandbox()
const { client, kubectl, kubeconfig } = sandbox
const results = []
for await (const event of upgrade(client, { crds: old })) if (event.type === 'finished') results.push(event.result.ok)
execFileSync(kubectl, ['--kubeconfig', kubeconfig, '--cache-dir=.', 'apply', '-f', objects])

for await (const event of check(client, { crds: next })) if (event.type === 'finished') results.push(event.result.upgrade)
for await (const event of upgrade(client, { crds: next, settleMs: 1000, confirm: (plan) => plan.length > 0 }))
  if (event.type === 'finished') results.push(event.result.ok)

const routes = client.resource({ group: 'gateway.networking.k8s.io', version: 'v1', plural: 'grpcroutes' })
results.push((await routes.get({ namespace: 'default', name: 'login' })).apiVersion)
const stored = await sandbox.stored('grpcroutes.gateway.networking.k8s.io')
console.log(JSON.stringify([...results, stored.map(({ apiVersion }) => apiVersion)]))
await sandbox.stop()
`

test('a program of twenty lines, against the packed tarball, checks and upgrades Gateway API', async () => {
  const cwd = scratch()
  const env = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS }
  const packed = await start('npm', ['pack', '--silent', '--ignore-scripts', `--pack-destination=${cwd}`], { env }).done
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }')
  writeFileSync(join(cwd, 'main.js'), PROGRAM)
  const tarball = `./${packed.stdout.trim().split('\n').at(-1)}`
  expect(await start('npm', ['install', '--prefer-offline', tarball], { cwd, env }).done).toMatchObject({ code: 0 })

  const folders = ['v0.7.1', 'objects', 'v1.2.0'].map((each) => upstreamPath(`upgrades/gateway-api/${each}`))
  const run = await start(process.execPath, ['main.js', ...folders], { cwd }).done

  const v1 = 'gateway.networking.k8s.io/v1'
  expect(run).toMatchObject({ code: 0, stderr: '' })
  expect(run.json).toEqual([true, 'safe', true, v1, [v1, v1, v1]])
})
