import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readPrefix } from '../src/sandbox/etcd.js'
import { scratch } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { admissionWebhook } from './support/servers.js'

const cluster = useCluster()
const secrets = () => cluster.resource('v1', 'secrets')
const data = { password: Buffer.from('hunter2').toString('base64') }
const create = (name: string, immutable = false) =>
  secrets().create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'default', name }, data, immutable })

test('after a key rotation, every Secret is encrypted with the new key', async () => {
  const [key1, key2] = ['key1', 'key2'].map((name) => ({ name, secret: randomBytes(32).toString('base64') }))
  const encryptWith = (...keys: object[]) => {
    const file = join(scratch(), 'encryption.json')
    const resources = [{ resources: ['secrets'], providers: [{ aescbc: { keys } }, { identity: {} }] }]
    writeFileSync(
      file,
      JSON.stringify({ apiVersion: 'apiserver.config.k8s.io/v1', kind: 'EncryptionConfiguration', resources }),
    )
    return cluster.sandbox.restartApiServer([`--encryption-provider-config=${file}`])
  }
  const keysInEtcd = async () =>
    [...(await readPrefix(cluster.sandbox.etcdUrl, '/registry/secrets/')).values()].map(
      (bytes) => /^k8s:enc:aescbc:v1:(\w+)/.exec(bytes.toString())?.[1],
    )
  await create('a-plaintext')
  await encryptWith(key1)
  await create('b-immutable', true)
  await encryptWith(key2, key1)
  expect(await keysInEtcd()).toEqual([undefined, 'key1'])

  const run = await cluster.cli(['migrate', 'secrets', '-o', 'json'])

  expect(run.json).toMatchObject({ ok: true, resources: [{ resource: 'secrets', objects: { rewritten: 2 } }] })
  expect(await keysInEtcd()).toEqual(['key2', 'key2'])
  expect((await secrets().get({ namespace: 'default', name: 'b-immutable' })).data).toEqual(data)
})

test("a refusal that quotes a Secret's data is not repeated", async () => {
  const secret = await create('refused')
  const probe = () => secrets().patch(secret.metadata, {}, { dryRun: true })
  await admissionWebhook(
    cluster,
    { kind: 'Validating', group: '', resources: ['secrets'], operation: 'UPDATE', probe },
    ({ object }) => ({
      allowed: false,
      status: { message: `weak password ${object.data.password}` },
    }),
  )

  const run = await cluster.cli(['migrate', 'secret'])

  expect(run).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('default/refused: admission webhook "policy.example.com" refused it'),
  })
  expect(run.stdout + run.stderr).not.toContain(data.password)
})
