import { expect, test } from 'vitest'
import { progressLine } from './progress.js'
import { table } from './table.js'
import { wrap } from './wrap.js'

test('a long sentence wraps under its first word, and a command or a row does not', () => {
  expect(wrap('crdshift upgrade: would lose values, so it needs --allow-loss.', 40)).toContain('\n')
  expect(wrap('  error    the value would be lost, as v1 has no place', 40)).toBe(
    '  error    the value would be lost, as\n           v1 has no place',
  )
  for (const whole of [
    '  Next: kubectl patch crd widgets.example.com --type=json',
    'widgets.example.com  300      300        0       v1',
  ])
    expect(wrap(whole, 40)).toBe(whole)
})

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
