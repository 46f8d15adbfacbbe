import { expect, test } from 'vitest'
import type { Schema } from '../object/crd.js'
import type { Json } from '../object/json.js'
import { formatPath } from '../object/path.js'
import { findLosses } from './loss.js'

const base = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: {} }
const describeLosses = (...args: Parameters<typeof findLosses>) =>
  findLosses(...args).map(({ path, wasDefault }) => formatPath(path) + (wasDefault ? ' (default)' : ''))

test.each<[string, Json, Json | undefined, Schema, string[]]>([
  ['a missing field', { a: 1, b: { c: 2 } }, { a: 1 }, {}, ['spec.b']],
  ['a changed item', [1, 2], [1, 3], {}, ['spec[1]']],
  ['a rounded integer', 9007199254740993n, 9007199254740992, {}, ['spec']],
  ['false and zero', { a: false, b: 0 }, {}, {}, ['spec.a', 'spec.b']],
  ['a key that objects inherit', { constructor: 'x' }, {}, {}, ['spec.constructor']],
  ['an addition', { a: [1] }, { a: [1, 2], b: 2 }, {}, []],
  ['empty against absent', { a: [], b: { c: {} }, d: '', e: null, f: 1 }, { f: 1 }, {}, []],
  ['an empty list that a default would fill', [], undefined, { default: [1] }, ['spec']],
  ['an empty list that a default has filled', { a: [] }, { a: [1] }, {}, ['spec.a']],
  ['an empty list item', [{}], [], {}, ['spec[0]']],
  ['a respelt duration', '1h90m', '2h30m0s', {}, []],
  ['another duration', '8h', '8h0m1s', {}, ['spec']],
  ['respelt quantities', ['1024Mi', 1000, '0.5', 100], ['1Gi', '1k', '500m', '100'], {}, []],
  ['a release that looks like a quantity', '1.10', '1.1', { type: 'string' }, ['spec']],
  ['a quantity by its schema', '1.10', '1.1', { 'x-kubernetes-int-or-string': true }, []],
  ['a reordered list', [1, 2], [2, 1], {}, ['spec[0]', 'spec[1]']],
  ['a reordered set', [1, 2], [2, 1], { 'x-kubernetes-list-type': 'set' }, []],
  [
    'a keyed list',
    [{ k: 1, v: 1 }, { k: 2 }],
    [{ k: 2 }, { k: 1 }],
    { 'x-kubernetes-list-map-keys': ['k'] },
    ['spec[0].v'],
  ],
  ['a default', 'go-git', undefined, { default: 'go-git' }, ['spec (default)']],
  ['a default that becomes another value', 'Retain', 'Delete', { default: 'Retain' }, ['spec']],
  ['an object of defaults', { a: 1 }, undefined, { properties: { a: { default: 1 } } }, ['spec (default)']],
])('%s', (_name, before, after, spec, expected) => {
  expect(describeLosses({ ...base, spec: before }, { ...base, spec: after }, { properties: { spec } })).toEqual(
    expected,
  )
})

test('in metadata, labels and annotations count, and bookkeeping does not', () => {
  const annotations = { 'crdshift.dev/remainder': '{}', 'example.com/hash': '1', 'example.com/note': 'x' }
  const metadata = { generation: 1, managedFields: [{ manager: 'm' }], labels: { role: '' }, annotations }
  expect(describeLosses({ ...base, metadata }, base, {}, ['example.com/hash'])).toEqual([
    'metadata.labels.role',
    'metadata.annotations["example.com/note"]',
  ])
})
