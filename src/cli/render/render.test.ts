import { expect, test } from 'vitest'
import { progressLine } from './progress.js'
import { table } from './table.js'

test('progress shows the rate and the time left', () => {
  expect(progressLine({ done: 500, total: 10_000 }, 5000, false)).toBe('  500/10000  100/s  1m35s left')
  expect(progressLine({ done: 1, total: 2 }, 1000, true)).toContain(`${'█'.repeat(15)}${'░'.repeat(15)}`)
})

test('columns line up around wide and escaped characters', () => {
  expect(
    table([
      ['名前', 'a'],
      ['\n', 'b'],
    ]),
  ).toEqual(['名前    a', '\\u000a  b'])
})
