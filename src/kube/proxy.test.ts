import { expect, test } from 'vitest'
import { proxyFor } from './proxy.js'

test.each([
  ['*', 'api.example.com', true],
  ['example.com', 'example.com', true],
  ['other.test, EXAMPLE.com', 'api.example.com', true],
  ['example.com', 'badexample.com', false],
  ['.example.com', 'api.example.com', true],
  ['.example.com', 'example.com', false],
  ['*.example.com', 'api.example.com', true],
  ['example.com:443', 'example.com', true],
  ['example.com:443', 'example.com:6443', false],
  ['192.0.2.0/24', '192.0.2.7:6443', true],
  ['192.0.2.0/30', '192.0.2.7', false],
  ['192.0.2.0/99', '192.0.2.7', false],
  ['2.7', '192.0.2.7', false],
  ['2001:db8::/32', '[2001:db8::1]', true],
  ['2001:db8::1', '[2001:db8::1]:6443', true],
  ['[2001:db8::1]:6443', '[2001:db8::1]:6443', true],
  [',', 'example.com', false],
  ['', 'localhost', true],
  ['', '127.0.0.2', true],
  ['', '[::1]', true],
])('with NO_PROXY=%j, whether %s is reached directly is %s', (NO_PROXY, host, direct) => {
  const proxy = proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY })
  expect(proxy?.href).toBe(direct ? undefined : 'http://proxy.test:3128/')
})

test('the scheme picks the variable, in either case', () => {
  const env = { https_proxy: 'socks5://secure.test', HTTP_PROXY: 'plain.test' }
  expect(proxyFor(new URL('https://example.com'), env)?.host).toBe('secure.test')
  expect(proxyFor(new URL('http://example.com'), env)?.host).toBe('plain.test')
})
