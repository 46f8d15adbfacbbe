import { expect, test } from 'vitest'
import { Lookups } from '../src/kube/lookups.js'
import { useCluster } from './support/cluster.js'
import { widgets } from './support/widgets.js'

const cluster = useCluster()

const find = (apiVersion: string, name: string, plural = 'widgets') =>
  new Lookups(cluster.client).find({ apiVersion, plural, namespace: 'default', name })

test('a version that is not served does not make an object missing', async () => {
  const api = widgets(cluster, { unserved: ['v2'] })
  await api.store('v1')
  await api.apply('v1', 'here', { size: 1 })
  expect(await find(`${api.group}/v1`, 'here')).toMatchObject({ spec: { size: 1 } })
  for (const version of ['v2', 'v3'])
    await expect(find(`${api.group}/${version}`, 'here')).rejects.toThrow(
      `cannot look up widgets "here": the server does not serve widgets as ${api.group}/${version}`,
    )
  for (const version of ['v1', 'v2']) expect(await find(`${api.group}/${version}`, 'absent')).toBeNull()
  // The group is served, and this kind has no CRD.
  expect(await find(`${api.group}/v1`, 'here', 'gadgets')).toBeNull()
})

test('a CRD that serves no version may still hold the object', async () => {
  const api = widgets(cluster, { unserved: ['v1', 'v2'] })
  await cluster.resource('apiextensions.k8s.io/v1', 'customresourcedefinitions').create(api.crd('v1'))
  await expect(find(`${api.group}/v1`, 'any')).rejects.toThrow('does not serve')
})

test('without its CRD there is no such object', async () => {
  expect(await find('absent.example.com/v1', 'any')).toBeNull()
})
