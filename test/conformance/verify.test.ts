import { expect, test } from 'vitest'
import { verify } from '../../src/testing.js'
import { upstreamPath } from './upstream.js'

test('the karpenter pack passes against the v1.0.14 CRDs', async () => {
  const { directions } = await verify({
    pack: 'karpenter',
    crds: upstreamPath('karpenter/crds/v1.0.14'),
    samples: upstreamPath('karpenter/examples'),
    runs: 100,
    seed: 1,
  })
  expect(directions.flatMap(({ failures }) => failures)).toEqual([])
  expect(directions.flatMap(({ unchecked }) => unchecked)).toEqual([])
  expect(directions.map(({ objects }) => objects.valid > 80)).toEqual(Array(6).fill(true))
})
