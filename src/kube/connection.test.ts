import { mkdirSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { inspect } from 'node:util'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { scratch } from '../../test/support/cli.js'
import { selfSigned } from '../../test/support/tls.js'
import { resolveConnection } from './connection.js'

const config = (name: string, { server = `https://${name}.test`, cluster = '', user = 'token: s3cret' } = {}) => `\
current-context: ${name}
contexts:
- {name: ${name}, context: {cluster: ${name}, user: ${name}}}
clusters:
- {name: ${name}, cluster: {server: "${server}", ${cluster}}}
users:
- {name: ${name}, user: {${user}}}
`

function save(content: string | Buffer, path = join(scratch(), 'config')) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return path
}

const open = (content: string | Buffer) => resolveConnection({ kubeconfig: save(content), env: {} })

test('of several files the first wins, and missing or empty ones are skipped', async () => {
  const files = [save(''), save(config('a')), save(config('b')), save(config('a', { server: 'https://late.test' }))]
  const env = { KUBECONFIG: [join(scratch(), 'missing'), '', ...files].join(delimiter) }
  expect((await resolveConnection({ env })).server.host).toBe('a.test')
  expect((await resolveConnection({ env, context: 'b' })).server.host).toBe('b.test')
  expect((await resolveConnection({ env, kubeconfig: files[2] })).server.host).toBe('b.test')
})

test('without KUBECONFIG the home folder is used, and an empty home says where it looked', async () => {
  const env = { HOME: join(scratch(), 'a:b') }
  await expect(resolveConnection({ env })).rejects.toThrow(/no kubeconfig found \(looked for .*a:b/)
  save(config('a'), join(env.HOME, '.kube', 'config'))
  expect((await resolveConnection({ env })).context).toBe('a')
})

test('a misspelt context or file never falls back to another cluster', async () => {
  const env = { KUBECONFIG: save(config('staging')) }
  await expect(resolveConnection({ env, context: 'stagin' })).rejects.toThrow('Did you mean "staging"?')
  await expect(resolveConnection({ env, kubeconfig: join(scratch(), 'nope') })).rejects.toThrow('does not exist')
})

test('relative paths start at the file that holds them', async () => {
  const user = 'tokenFile: ../token, exec: {apiVersion: v, command: ./bin/login}'
  const kubeconfig = save(config('a', { cluster: 'certificate-authority: pki/ca.crt', user }))
  const folder = dirname(kubeconfig)
  const { cert } = await selfSigned()
  save(cert, join(folder, 'pki', 'ca.crt'))
  const connection = await resolveConnection({ kubeconfig, env: {} })
  expect(connection.ca()?.toString()).toBe(cert)
  expect(connection.user).toMatchObject({
    tokenFile: join(folder, '..', 'token'),
    exec: { command: join(folder, 'bin', 'login') },
  })
})

const plain = config('a')
test.each([
  ['CRLF', plain.replaceAll('\n', '\r\n')],
  ['a byte order mark', `\ufeff${plain}`],
  ['UTF-16LE', Buffer.from(`\ufeff${plain}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${plain}`, 'utf16le').swap16()],
  ['empty leading documents', `---\n# nothing\n---\r\n\n--- # here\n${plain}`],
  ['empty trailing documents', `${plain}---\n---\n`],
  ['JSON', JSON.stringify(parse(plain), null, '\t')],
])('a kubeconfig saved with %s is read', async (_, content) => {
  expect(await open(content)).toMatchObject({ context: 'a', user: { token: 's3cret' } })
})

test.each(['2024-01-31', '10:30'])('the name %s is text', async (name) => {
  expect((await open(config(name, { server: 'https://a.test' }))).context).toBe(name)
})

test.each([
  [config('a', { user: 'token: "s3cret' }), /config:\d+: the kubeconfig is not valid YAML/],
  [config('a', { user: 'token: *s3cret' }), /alias|not valid YAML/],
  [config('a', { user: 'token: [s3cret]' }), /users\[0\]\.user\.token/],
  ['s3cret', /not a valid kubeconfig/],
  [config('a', { server: 'https://me:s3cret@[' }), /not a valid URL/],
  [config('a', { server: 'htps://me:s3cret@a.test' }), /schemes: https, http/],
  [config('a', { cluster: 'proxy-url: "ftp://me:s3cret@proxy.test"' }), /proxy-url .* schemes/],
])('broken kubeconfig %# is explained without quoting its credentials', async (content, message) => {
  const error = await open(content).catch((thrown) => thrown)
  expect(error.message).toMatch(message)
  expect(inspect(error)).not.toContain('s3cret')
})
