import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { connect, type ConnectOptions } from '../src/index.js'
import { scratch } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { selfSigned } from './support/tls.js'

const ada = await selfSigned('CN=ada, O=engineers')
const folder = mkdtempSync(join(tmpdir(), 'crdshift-test-'))
afterAll(() => rmSync(folder, { recursive: true, force: true }))

function save(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}

// The watch cache could serve a page from a snapshot that etcd has already dropped.
const cluster = useCluster(async () => ({
  apiServerArgs: [`--client-ca-file=${save('ada.crt', ada.cert)}`, '--watch-cache=false'],
}))

const adminConfig = () => parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'))

function kubeconfigFor(user: object) {
  const config = adminConfig()
  config.users[0].user = user
  return save('config', stringify(config))
}

async function whoAmI(options: ConnectOptions) {
  const client = await connect({ env: {}, ...options })
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews'
  const { body } = await client
    .request<{ status: { userInfo: { username: string } } }>({ method: 'POST', path, body: {} })
    .finally(() => client.close())
  return body.status.userInfo
}

async function accountToken(name: string) {
  const metadata = { namespace: 'default', name }
  const accounts = cluster.resource('v1', 'serviceaccounts')
  await accounts.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata })
  const path = `${accounts.path(metadata)}/token`
  const { body } = await cluster.client.request<{ status: { token: string } }>({
    method: 'POST',
    path,
    body: { spec: {} },
  })
  return body.status.token
}

test('a client certificate says who we are', async () => {
  save('ada.key', ada.key)
  const kubeconfig = kubeconfigFor({ 'client-certificate': 'ada.crt', 'client-key': 'ada.key' })
  expect(await whoAmI({ kubeconfig })).toMatchObject({ username: 'ada', groups: ['engineers', 'system:authenticated'] })
})

test('a token file says who we are', async () => {
  const kubeconfig = kubeconfigFor({ tokenFile: save('filed', `${await accountToken('filed')}\r\n`) })
  expect((await whoAmI({ kubeconfig })).username).toBe('system:serviceaccount:default:filed')
})

test('an exec plugin says who we are', async () => {
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1beta1',
    command: process.execPath,
    args: [
      '-p',
      'JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status: { token: process.env.T } })',
    ],
    env: [{ name: 'T', value: await accountToken('plugged') }],
  }
  expect((await whoAmI({ kubeconfig: kubeconfigFor({ exec }) })).username).toBe('system:serviceaccount:default:plugged')
})

test('a wrong token asks for a new login', async () => {
  await expect(whoAmI({ kubeconfig: kubeconfigFor({ token: 'wrong' }) })).rejects.toThrow('Log in again')
})

test('an administrator can act as someone else, by option or by kubeconfig', async () => {
  expect(await whoAmI({ kubeconfig: cluster.sandbox.kubeconfig, as: 'zoë', asGroups: ['a, b', 'c'] })).toMatchObject({
    username: 'zoë',
    groups: ['a, b', 'c', 'system:authenticated'],
  })
  const extra = { 'example.com/scopes': ['read', 'write'] }
  const kubeconfig = kubeconfigFor({ ...adminConfig().users[0].user, as: 'bo', 'as-uid': '7', 'as-user-extra': extra })
  expect(await whoAmI({ kubeconfig })).toMatchObject({ username: 'bo', uid: '7', extra })
})

test('a pod with no kubeconfig uses its service account', async () => {
  save('token', await accountToken('pod'))
  save('ca.crt', Buffer.from(adminConfig().clusters[0].cluster['certificate-authority-data'], 'base64'))
  const { hostname, port } = new URL(cluster.client.server)
  const env = { HOME: scratch(), KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port }
  expect((await whoAmI({ env, serviceAccountDir: folder })).username).toBe('system:serviceaccount:default:pod')
})

test('paging goes on from the same object after its token has expired', async () => {
  const secrets = cluster.resource('v1', 'secrets')
  const add = (name: string) =>
    secrets.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'default', name } })
  for (const name of 'abcde') await add(name)
  const { cursor } = await secrets.page({ limit: 2 })
  const names = []
  for await (const { metadata } of secrets.list({ limit: 2 })) {
    if (names.push(metadata.name) > 1) continue
    const body = JSON.stringify({ revision: (await add('f')).metadata.resourceVersion, physical: true })
    await (await fetch(`${cluster.sandbox.etcdUrl}/v3/kv/compaction`, { method: 'POST', body })).text()
  }
  const stale = cluster.client.request({ path: secrets.path(), query: { limit: 2, continue: cursor } })
  await expect(stale).rejects.toMatchObject({ code: 410 })
  // The first snapshot had no "f", so the listing really moved to newer data.
  expect(names.join('')).toBe('abcdef')
})
