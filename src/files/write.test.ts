import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { scratch } from '../../test/support/cli.js'
import { Routes } from '../core/conversion/routes.js'
import { convertFiles } from './convert.js'
import { readRepository } from './repository.js'
import { writeInPlace } from './write.js'

test('a file that was edited since it was read is left as it is, and the others are written', async () => {
  const folder = scratch()
  const edited = join(folder, 'edited.yaml')
  const quiet = join(folder, 'quiet.yaml')
  const widget = (version: string) => `apiVersion: example.com/${version}\nkind: Widget\n`
  for (const file of [edited, quiet]) writeFileSync(file, widget('v1'))
  const conversions = [{ group: 'example.com', kind: 'Widget', hops: [{ from: 'v1', to: 'v2', steps: [] }] }]
  const results = await convertFiles(await readRepository([folder]), {
    routes: new Routes({ packs: [{ conversions }], to: 'v2' }),
  })
  writeFileSync(edited, 'mine')

  await writeInPlace(results)

  expect(results).toMatchObject([
    { status: 'held-back', findings: [{ code: 'unwritable', message: expect.stringContaining('it has changed') }] },
    { status: 'converted' },
  ])
  expect(readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'))).toEqual(['mine', widget('v2')])
})
