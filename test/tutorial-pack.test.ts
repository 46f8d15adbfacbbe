import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { freePort } from '../src/sandbox/launch.js'
import { scratch } from './support/cli.js'
import { tutorial } from './support/tutorial.js'

test('an operator author writes a pack, serves it and upgrades, by the tutorial', async () => {
  // The page tells a reader whose port is taken to choose another.
  const page = join(scratch(), 'page.md')
  writeFileSync(page, readFileSync('docs/tutorials/write-a-pack.md', 'utf8').replaceAll('9443', `${await freePort()}`))
  const reader = tutorial(page)
  const inEtcd = async () =>
    (await reader.stored('widgets.example.com')).map(({ apiVersion, metadata, spec }) => ({
      apiVersion,
      spec,
      remainder: metadata.annotations?.['crdshift.dev/remainder'],
    }))
  const image = 'shop:1.0'

  await reader.through('crdshift verify', 1)
  await reader.through('crdshift serve')
  expect(await inEtcd()).toEqual([{ apiVersion: 'example.com/v1alpha1', spec: { image, size: 3, timeout: '2m' } }])

  await reader.through('--keep-old')
  expect(await inEtcd()).toEqual([{ apiVersion: 'example.com/v1', spec: { image, replicas: 3, timeoutSeconds: 120 } }])

  expect(await reader.through('crdshift status')).toMatch(/written through v1alpha1.*kubectl-patch/)
  await reader.finish()
  expect(await inEtcd()).toEqual([
    { apiVersion: 'example.com/v1', spec: { image, replicas: 5, timeoutSeconds: 120, tier: 'gold' } },
  ])
})
