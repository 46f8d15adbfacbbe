import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { labels, score } from '../../bench/draft/labels.js'
import { draft } from '../../src/index.js'
import { verify } from '../../src/testing.js'
import { scratch } from '../support/cli.js'
import { upstreamPath } from './upstream.js'

test.each([
  ['karpenter', ['karpenter/crds/v1.0.14'], 3],
  ['flux', ['upgrades/flux/old', 'upgrades/flux/new'], 6],
])('the draft for %s has each real move and no other, and runs under verify', async (name, paths, moves) => {
  const crds = paths.map(upstreamPath)
  const result = await draft({ crds })
  const { found, missed, wrong } = score(labels[name], result.crds)
  expect({ found: found.length, missed, wrong }).toEqual({ found: moves, missed: [], wrong: [] })

  const pack = join(scratch(), 'pack.yaml')
  writeFileSync(pack, result.pack)
  const { directions } = await verify({ pack, crds, runs: 2, seed: 1 })
  expect(directions.length).toBeGreaterThanOrEqual(2 * result.crds.length)
})
