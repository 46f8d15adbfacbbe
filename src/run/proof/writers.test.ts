import { expect, test } from 'vitest'
import { PackSet } from '../../core/pack/pack-set.js'
import { PackConversion } from '../pack-conversion.js'
import { routeFor } from '../route.js'
import { writtenElsewhere } from './writers.js'

const number = { type: 'integer' }
const spec = {
  type: 'object',
  properties: { timeout: { ...number, default: 5 }, grace: number, wait: number, size: number },
}
const crd = (names: string[]): never =>
  ({
    metadata: { name: 'widgets.example.com' },
    spec: {
      group: 'example.com',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: names.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
      })),
    },
  }) as never
const SCALE = { scale: { path: 'spec.timeout', by: 1000 } }
const move = (from: string, to: string) => ({ move: { from: `spec.${from}`, to: `spec.${to}` } })
const entry = (version: string, field: string) => ({
  apiVersion: `example.com/${version}`,
  fieldsV1: { 'f:spec': { [`f:${field}`]: {} } },
})

test.each([
  ['a value of the stored version', [SCALE], [], [entry('v1', 'timeout'), entry('v3', 'size')], []],
  ['a value of another', [SCALE], [], [entry('v3', 'timeout')], ['spec.timeout']],
  ['one that a later hop moves', [SCALE], [move('timeout', 'grace')], [entry('v2', 'timeout')], ['spec.grace']],
  ['one that both versions move alike', [], [move('timeout', 'grace')], [entry('v2', 'timeout')], []],
  [
    'a name that is used again',
    [move('size', 'grace'), move('wait', 'size')],
    [],
    [entry('v3', 'size')],
    ['spec.size'],
  ],
  ['a default that another version may have filled in', [SCALE], [], [entry('v3', 'size')], ['spec.timeout']],
  ['an object with no managedFields', [SCALE], [], undefined, ['spec.timeout']],
])('%s', async (_, first, second, managedFields, paths) => {
  const hops = [
    { from: 'v1', to: 'v2', steps: first },
    { from: 'v2', to: 'v3', steps: second },
  ]
  const packs = new PackSet([{ name: 'p', conversions: [{ group: 'example.com', kind: 'Widget', hops }] }] as never)
  const target = crd(['v3'])
  const route = routeFor(crd(['v1', 'v2', 'v3']), target, packs.converterOf(target), false)
  const conversion = new PackConversion({ packs, bundle: [] }, route)
  const metadata = { name: 'a', uid: 'a', resourceVersion: '1', managedFields }
  const object = { apiVersion: 'example.com/v1', kind: 'Widget', metadata, spec: { timeout: 5, size: 1 } }

  const found = new Set()
  for await (const { path } of writtenElsewhere(route, object, (each) => conversion.convert(each))) found.add(path)

  expect([...found]).toEqual(paths)
})
