import 'reflect-metadata'
import { KeyObject, webcrypto } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import net from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join, relative } from 'node:path'
import { text } from 'node:stream/consumers'
import type { TLSSocket } from 'node:tls'
import { createGzip, gzipSync } from 'node:zlib'
import * as x509 from '@peculiar/x509'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { connect, type ConnectOptions } from '../src/index.js'
import type { Request } from '../src/kube/client.js'
import { resolveTargets } from '../src/kube/resolve.js'
import { scratch, start } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { crdIn } from './support/crds.js'
import { gateway } from './support/servers.js'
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

interface Identity {
  cert: string
  key: string
}

/** A certificate for 127.0.0.1 that may also sign others. Without an issuer it is a root. */
async function issue(name: string, issuer?: { name: string; keys: webcrypto.CryptoKeyPair }) {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify'])
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    publicKey: keys.publicKey,
    signingKey: (issuer?.keys ?? keys).privateKey,
    signingAlgorithm: algorithm,
    notBefore: new Date(Date.now() - 60_000),
    extensions: [
      new x509.BasicConstraintsExtension(true),
      new x509.SubjectAlternativeNameExtension([{ type: 'ip', value: '127.0.0.1' }]),
    ],
  })
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString()
  return { name, keys, key, cert: `${certificate.toString('pem')}\n` }
}

const root = await issue('root')
const intermediate = await issue('intermediate', root)
const leaf = await issue('leaf', intermediate)
const sibling = await issue('sibling', root)
const namesake = await issue('intermediate', root)
const stranger = await issue('stranger')
const chain: Identity = { key: leaf.key, cert: leaf.cert + intermediate.cert }

const base64 = (content: string) => Buffer.from(content).toString('base64')
const trusting = (...authorities: { cert: string }[]) => ({
  'certificate-authority-data': base64(authorities.map(({ cert }) => cert).join('')),
})

function fileOf(content: string, name = 'file') {
  const file = join(scratch(), name)
  writeFileSync(file, content, { mode: 0o700 })
  return file
}

async function listen(server: net.Server) {
  const sockets: net.Socket[] = []
  server.on('connection', (socket) => sockets.push(socket.on('error', () => undefined)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  return (server.address() as net.AddressInfo).port
}

type Answer = (response: http.ServerResponse, request: http.IncomingMessage) => unknown

/** Answers with what it was sent. */
const echo: Answer = async (response, request) => {
  const { method, url, headers, socket } = request
  const certificate = (socket as TLSSocket).getPeerCertificate?.().subject?.CN
  const [token, as, encoding] = [headers.authorization, headers['impersonate-user'], headers['accept-encoding']]
  response.end(JSON.stringify({ method, url, token, as, certificate, encoding, body: await text(request) }))
}

async function standIn(answer = echo, { cert, key } = chain) {
  const options = { cert, key, requestCert: true, rejectUnauthorized: false }
  const server = https.createServer(options, (request, response) => void answer(response, request))
  return `https://127.0.0.1:${await listen(server)}`
}

function configOf(entry: object, user: object = { token: 't' }) {
  return fileOf(
    JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      clusters: [{ name: 'a', cluster: entry }],
      users: [{ name: 'a', user }],
    }),
  )
}

async function open(kubeconfig: string, env: Record<string, string> = {}) {
  const client = await connect({ kubeconfig, env })
  onTestFinished(() => client.close())
  return client
}

/** What kubectl and crdshift each get for one request: the reply, or the error's text. */
async function both(kubeconfig: string, env: Record<string, string> = {}, method: Request['method'] = 'GET') {
  const run = await cluster.kubectl([method.toLowerCase(), '--raw', '/start'], {
    env: { SSL_CERT_FILE: undefined, SSL_CERT_DIR: undefined, ...env, KUBECONFIG: kubeconfig },
  })
  const ours = await open(kubeconfig, env)
    .then((client) => client.request({ method, path: '/start' }))
    .then(
      ({ body }) => body,
      (error: Error) => error.message,
    )
  return { kubectl: run.code === 0 ? run.json : run.stderr, ours }
}

type Outcomes = Awaited<ReturnType<typeof both>>

function expectAnswer({ kubectl, ours }: Outcomes, reply: object = {}) {
  expect(kubectl).toMatchObject({ method: 'GET', ...reply })
  expect(ours).toEqual(kubectl)
}

function expectRefusal(outcomes: Outcomes, kubectl: RegExp, ours: RegExp) {
  expect(outcomes).toEqual({ kubectl: expect.stringMatching(kubectl), ours: expect.stringMatching(ours) })
}

const expectDistrust = (outcomes: Outcomes) => expectRefusal(outcomes, /x509/, /cannot reach .*certificate/)

describe('beside kubectl, trust', () => {
  const damaged = { cert: '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n' }

  test('may start at any certificate of the chain, but at no other', async () => {
    const server = await standIn()
    for (const ca of [[root], [intermediate], [leaf], [damaged, stranger, intermediate]])
      expectAnswer(await both(configOf({ server, ...trusting(...ca) })))
    for (const ca of [sibling, namesake, stranger]) expectDistrust(await both(configOf({ server, ...trusting(ca) })))
    const notPem = configOf({ server, ...trusting({ cert: 'text' }) })
    expectRefusal(await both(notPem), /root certificates/, /holds no PEM certificate/)
  })

  test.runIf(process.platform === 'linux')("is the system's only if the kubeconfig has no CA", async () => {
    const server = await standIn()
    const [right, wrong] = [fileOf(intermediate.cert), fileOf(stranger.cert)]
    const kubeconfig = configOf({ server })
    expectDistrust(await both(kubeconfig))
    expectDistrust(await both(kubeconfig, { SSL_CERT_FILE: wrong, SSL_CERT_DIR: dirname(wrong) }))
    expectAnswer(await both(kubeconfig, { SSL_CERT_FILE: right, SSL_CERT_DIR: dirname(wrong) }))
    const folders = [join(folder, 'missing'), dirname(wrong), dirname(right)].join(':')
    expectAnswer(await both(kubeconfig, { SSL_CERT_FILE: join(folder, 'missing'), SSL_CERT_DIR: folders }))
    expectAnswer(await both(configOf({ server, 'certificate-authority': fileOf('') }), { SSL_CERT_FILE: right }))
    expectDistrust(await both(configOf({ server, ...trusting(stranger) }), { SSL_CERT_FILE: right }))
  })

  test("in an HTTPS proxy comes from the kubeconfig's CA", async () => {
    const server = await standIn()
    const shown: unknown[] = []
    const options = { cert: stranger.cert, key: stranger.key, requestCert: true, rejectUnauthorized: false }
    const proxy = https.createServer(options).on('connect', (_, socket: TLSSocket) => {
      shown.push(socket.getPeerCertificate().subject?.CN)
      const upstream = net.connect(Number(new URL(server).port), '127.0.0.1').on('error', () => socket.destroy())
      socket.on('error', () => undefined).on('close', () => upstream.destroy())
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      socket.pipe(upstream).pipe(socket)
    })
    const via = { server, 'proxy-url': `https://127.0.0.1:${await listen(proxy)}` }
    const user = { 'client-certificate-data': base64(ada.cert), 'client-key-data': base64(ada.key) }
    expectAnswer(await both(configOf({ ...via, ...trusting(root, stranger) }, user)), { certificate: 'ada' })
    // kubectl shows the proxy its client certificate, and crdshift does not.
    expect(shown).toEqual(['ada', undefined])
    expectAnswer(await both(configOf({ ...via, 'insecure-skip-tls-verify': true })))
    expectDistrust(await both(configOf({ ...via, ...trusting(root) }), { SSL_CERT_FILE: fileOf(stranger.cert) }))
  })

  test('follows a rotated CA file, without a new client', async () => {
    const file = fileOf(stranger.cert)
    const kubeconfig = configOf({ server: await standIn(), 'certificate-authority': file })
    const client = await open(kubeconfig)
    const ask = () => client.request({ path: '/start', attempts: 1, freshConnection: true })
    for (const [ca, works] of [
      [stranger, false],
      [root, true],
      [sibling, false],
      [root, true],
    ] as const) {
      writeFileSync(file, ca.cert)
      const { code } = await cluster.kubectl(['get', '--raw', '/start'], { env: { KUBECONFIG: kubeconfig } })
      expect([code === 0, await ask().then(Boolean, () => false)]).toEqual([works, works])
    }
    writeFileSync(file, root.cert.slice(0, 100))
    await ask()
    rmSync(file)
    await ask()
  })
})

describe('beside kubectl, a kubeconfig', () => {
  test('may not contradict itself', async () => {
    const server = await standIn()
    const [file, data] = [{ 'certificate-authority': fileOf(root.cert) }, trusting(root)]
    const insecure = { 'insecure-skip-tls-verify': true }
    for (const ca of [file, data])
      expectRefusal(await both(configOf({ server, ...ca, ...insecure })), /insecure flag/, /both .* and insecure-skip/)
    expectRefusal(await both(configOf({ server, ...file, ...data })), /both specified/, /both certificate-authority/)
    const pair = { 'client-certificate-data': base64(ada.cert), 'client-key-data': base64(ada.key) }
    for (const user of [
      { ...pair, 'client-certificate': fileOf(ada.cert) },
      { ...pair, 'client-key': fileOf(ada.key) },
      { token: 't', username: 'ada' },
    ])
      expectRefusal(await both(configOf({ server, ...data }, user)), /both specified|more than one/, /has both/)
    const plain = await listen(http.createServer((request, response) => void echo(response, request)))
    expectAnswer(await both(configOf({ server: `http://127.0.0.1:${plain}`, ...data, ...insecure })))
  })

  test('falls back on its token while the token file is of no use', async () => {
    const entry = { server: await standIn(), ...trusting(root) }
    const ask = (user: object) => both(configOf(entry, user))
    expectAnswer(await ask({ token: 't', tokenFile: fileOf('filed\n') }), { token: 'Bearer filed' })
    for (const tokenFile of [join(folder, 'missing'), fileOf('\n'), folder])
      expectAnswer(await ask({ token: 't', tokenFile }), { token: 'Bearer t' })
    expectRefusal(await ask({ tokenFile: join(folder, 'missing') }), /no such file/, /no such file/)
    expectRefusal(await ask({ tokenFile: fileOf('') }), /error/, /token file .* is empty/)
  })

  test("gives a plugin its PATH, but finds the plugin on the user's", async () => {
    const apiVersion = 'client.authentication.k8s.io/v1'
    const credential = (token: string) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token } })
    const install = (name: string) =>
      dirname(fileOf(`#!/bin/sh\nprintf '${credential(`${name}:%s`)}' "$PATH"\n`, 'plugin'))
    const [mine, theirs] = [install('mine'), install('theirs')]
    const exec = { apiVersion, command: 'plugin', interactiveMode: 'Never', env: [{ name: 'PATH', value: theirs }] }
    const kubeconfig = configOf({ server: await standIn(), ...trusting(root) }, { exec })
    expectAnswer(await both(kubeconfig, { PATH: mine }), { token: `Bearer mine:${theirs}` })
    expectRefusal(await both(kubeconfig, { PATH: scratch() }), /not found/, /not installed/)
    const relativePath = { PATH: relative(process.cwd(), mine) }
    expectRefusal(await both(kubeconfig, relativePath), /not found/, /relative to the current/)
  })
})

describe('beside kubectl, a redirect', () => {
  const user = {
    token: 't',
    as: 'bo',
    'client-certificate-data': base64(ada.cert),
    'client-key-data': base64(ada.key),
  }
  const credentials = { token: 'Bearer t', as: 'bo', certificate: 'ada' }
  const redirect =
    (status: number, location: string): Answer =>
    (response) =>
      response.writeHead(status, { location }).end()

  async function redirecting(status: number, location: string) {
    const server = await standIn((response, request) =>
      (request.url === '/start' ? redirect(status, location) : echo)(response, request),
    )
    return configOf({ server, ...trusting(root) }, user)
  }

  test.each([301, 302, 303, 307, 308])('by %i within the server keeps the credentials of a read', async (status) => {
    expectAnswer(await both(await redirecting(status, 'end?a=b')), { url: '/end?a=b', ...credentials })
  })

  test.each([307, 308])('by %i keeps the method and the body of a write', async (status) => {
    const { kubeconfig } = await gateway(cluster, ({ method, url }) =>
      url.startsWith('/moved/')
        ? { url: url.slice('/moved'.length) }
        : method === 'PATCH'
          ? { status, headers: { location: `/moved${url}` }, body: '' }
          : undefined,
    )
    const patch = (key: string) => ({ metadata: { labels: { [key]: String(status) } } })
    const args = ['patch', 'namespace', 'default', '--type=merge', '-p', JSON.stringify(patch('kubectl'))]
    expect(await cluster.kubectl(args, { env: { KUBECONFIG: kubeconfig } })).toMatchObject({ code: 0 })
    const namespaces = (await open(kubeconfig)).resource({ group: '', version: 'v1', plural: 'namespaces' })
    const { metadata } = await namespaces.patch({ name: 'default' }, patch('ours'))
    expect(metadata.labels).toMatchObject({ kubectl: String(status), ours: String(status) })
  })

  test.each([301, 302, 303])('by %i turns a write into a read for kubectl, so crdshift refuses it', async (status) => {
    expect(await both(await redirecting(status, '/end'), {}, 'DELETE')).toMatchObject({
      kubectl: { method: 'GET' },
      ours: expect.stringContaining(`redirected a DELETE with HTTP ${status}`),
    })
  })

  test('to another host is followed, and only kubectl takes its credentials along', async () => {
    const plain = await listen(http.createServer((request, response) => void echo(response, request)))
    const anonymous = { method: 'GET', url: '/end', encoding: 'gzip', body: '' }
    expect(await both(await redirecting(307, `${await standIn()}/end`))).toEqual({
      kubectl: { ...anonymous, ...credentials },
      ours: anonymous,
    })
    expect((await both(await redirecting(307, `http://127.0.0.1:${plain}/end`))).ours).toEqual(anonymous)
    const back = await standIn((response) => response.writeHead(307, { location: `${server}/end` }).end())
    const server: string = await standIn((response, request) =>
      (request.url === '/start' ? redirect(307, back) : echo)(response, request),
    )
    expect((await both(configOf({ server, ...trusting(root) }, user))).ours).toEqual(anonymous)
  })

  test('to another host needs trust in it, and its refusal is explained', async () => {
    expectDistrust(await both(await redirecting(307, await standIn(echo, stranger))))
    const closed = await standIn((response) => response.writeHead(401).end())
    expectRefusal(await both(await redirecting(307, closed)), /logged in/, /credentials do not follow a redirect/)
    expectRefusal(await both(await redirecting(307, 'ftp://127.0.0.1/')), /unsupported protocol/, /not an HTTP address/)
  })

  test('in a circle ends after ten requests', async () => {
    const agents: unknown[] = []
    const server = await standIn((response, request) => {
      agents.push(request.headers['user-agent']?.split('/')[0])
      redirect(307, '/start')(response, request)
    })
    expectRefusal(await both(configOf({ server, ...trusting(root) })), /10 redirects/, /10 times/)
    expect(agents).toEqual([...Array(10).fill('kubectl'), ...Array(10).fill('crdshift')])
  })
})

describe('beside kubectl, gzip', () => {
  const zipped = { 'content-encoding': 'gzip' }

  test('is asked for unless the kubeconfig disables it', async () => {
    const entry = { server: await standIn(), ...trusting(root) }
    expectAnswer(await both(configOf(entry)), { encoding: 'gzip' })
    const disabled = await both(configOf({ ...entry, 'disable-compression': true }))
    expectAnswer(disabled)
    expect(disabled.ours).not.toHaveProperty('encoding')
  })

  test('is undone in a refusal', async () => {
    const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code: 409, message: 'not today' }
    const server = await standIn((response) => response.writeHead(409, zipped).end(gzipSync(JSON.stringify(status))))
    expectRefusal(await both(configOf({ server, ...trusting(root) })), /not today/, /^not today$/)
  })

  test('is undone in a large reply of the API server, also through a gateway', async () => {
    const [metadata, data] = [{ namespace: 'default', name: 'large' }, { text: 'é'.repeat(200_000) }]
    const maps = cluster.resource('v1', 'configmaps')
    await maps.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data })
    const path = maps.path(metadata)
    for (const kubeconfig of [cluster.sandbox.kubeconfig, (await gateway(cluster)).kubeconfig]) {
      const { json } = await cluster.kubectl(['get', '--raw', path], { env: { KUBECONFIG: kubeconfig } })
      expect(await (await open(kubeconfig)).request({ path })).toMatchObject({ headers: zipped, body: json })
    }
  })

  test('does not hold back the events of a watch that is still open', async () => {
    const server = await standIn((response) => {
      const gzip = createGzip()
      gzip.pipe(response.writeHead(200, zipped))
      gzip.write('{"type":"ADDED"}\n')
      gzip.flush()
    })
    const kubeconfig = configOf({ server, ...trusting(root) })
    const args = ['get', '--raw', '/start', '--kubeconfig', kubeconfig]
    await start(cluster.sandbox.kubectl ?? 'kubectl', args).printed('ADDED')
    const stop = new AbortController()
    const events = (await open(kubeconfig)).stream({ path: '/start', signal: stop.signal, timeoutMs: 90_000 })
    expect((await events.next()).value).toEqual({ type: 'ADDED' })
    const next = events.next()
    stop.abort('enough')
    await expect(next).rejects.toBe('enough')
  })
})

test('beside kubectl, a resource may be named with a version that is served', async () => {
  const { apiVersion, kind, spec } = crdIn({ versions: { v1alpha1: [], v1beta1: [], v1: [] }, unserved: ['v1alpha1'] })
  const widgets = 'widgets.example.com'
  const unknown = expect.stringContaining('has no resource')
  await cluster.applyCrd({ apiVersion, kind, metadata: { name: widgets }, spec })
  for (const [name, meant] of [
    ['widgets.v1.example.com', widgets],
    ['widget.v1beta1.example.com', widgets],
    ['Widget.v1.example.com', widgets],
    ['deploy.v1.apps', 'deployments.apps'],
    ['pods.v1.', 'pods'],
    ['widgets.v1alpha1.example.com', undefined],
    ['deployments.v9.apps', undefined],
    ['pods.v1', undefined],
  ] as const) {
    const { code } = await cluster.kubectl(['get', name])
    const ours = await resolveTargets(cluster.client, [name]).then(
      ([target]) => target.name,
      (error: Error) => error.message,
    )
    expect([name, code, ours]).toEqual([name, meant ? 0 : 1, meant ?? unknown])
  }

  const crds = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] }
  await cluster.grant('narrow', [{ ...crds, verbs: ['get'], resourceNames: [widgets] }])
  const narrow = await open(kubeconfigFor({ ...adminConfig().users[0].user, as: 'narrow' }))
  expect(await resolveTargets(narrow, ['widgets.v1.example.com'])).toMatchObject([{ name: widgets }])
  await expect(resolveTargets(narrow, ['gadgets.example.com'])).rejects.toThrow('missing permissions')
})
