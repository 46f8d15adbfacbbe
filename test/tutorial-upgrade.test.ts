import { expect, test } from 'vitest'
import { tutorial } from './support/tutorial.js'

test('a platform engineer meets a loss, upgrades, and goes back', async () => {
  const reader = tutorial('docs/tutorials/upgrade-crds.md')
  const inEtcd = async () =>
    (await reader.stored('widgets.example.com')).map(({ apiVersion, metadata, spec }) => ({
      apiVersion,
      uid: metadata.uid,
      spec,
    }))

  await reader.through('kubectl apply -f widgets.yaml')
  const before = await inEtcd()
  const widgets = (version: string, ...specs: object[]) =>
    specs.map((spec, index) => ({ apiVersion: `example.com/${version}`, uid: before[index].uid, spec }))
  expect(before).toEqual(widgets('v1beta1', { size: 1 }, { size: 3, colour: 'teal' }))

  await reader.through('kubectl apply -f new-crd.yaml', 1)
  await reader.through('crdshift check', 1)
  expect(await inEtcd()).toEqual(before)

  await reader.through('--give-up')
  expect(await inEtcd()).toEqual(widgets('v1', { size: 1 }, { size: 3 }))

  await reader.finish()
  expect(await inEtcd()).toEqual(widgets('v1beta1', { size: 2 }, { size: 3, colour: 'teal' }))
})
