import { expect, test } from 'vitest'
import { useCluster } from '../support/cluster.js'
import { planFlags } from '../support/plans.js'
import { application, expectNoSecret, HELMS } from '../support/releases.js'
import { findingsIn } from '../support/upgrades.js'
import { upstream, upstreamPath } from './upstream.js'

const cluster = useCluster()
const WORKS = { code: 0 }

const externalSecret = (version: string, name: string, key: string) => ({
  apiVersion: `external-secrets.io/${version}`,
  kind: 'ExternalSecret',
  metadata: { name },
  spec: { secretStoreRef: { name: 'vault' }, data: [{ secretKey: 'password', remoteRef: { key } }] },
})

test('every Helm goes on with an ExternalSecret after the upgrade from v0.15.1 to v0.17.0', async () => {
  for (const crd of upstream('upgrades/external-secrets/v0.15.1')) {
    const versions = crd.spec.versions.filter(({ storage }: { storage: boolean }) => storage)
    await cluster.applyCrd({ ...crd, spec: { ...crd.spec, versions, conversion: undefined } })
  }
  const apps = HELMS.map(([, program], at) => ({ name: `app${at}`, ...application(cluster, `app${at}`, { program }) }))
  for (const app of apps)
    for (const key of ['first', 'second'])
      expect(await app.install(externalSecret('v1beta1', app.name, key))).toMatchObject(WORKS)

  const run = await cluster.cli(['upgrade', '-f', upstreamPath('upgrades/external-secrets/v0.17.0'), ...planFlags()])
  expect(run).toMatchObject(WORKS)
  expect(findingsIn(run.json.check, 'helm-release')).toMatchObject([
    { severity: 'error', objects: apps.map(({ name }) => ({ name })) },
  ])
  expectNoSecret(run)

  const keys = async () =>
    JSON.stringify(await cluster.sandbox.stored('externalsecrets.external-secrets.io')).match(/(?<="key":")\w+/g) ?? []
  for (const app of apps) {
    expect(await app.install(externalSecret('v1', app.name, 'third'))).toMatchObject(WORKS)
    expect((await keys())[0]).toBe('third')
    expect(await app.rollBack(1)).toMatchObject(WORKS)
    expect((await keys())[0]).toBe('first')
    expect(await app.uninstall()).toMatchObject(WORKS)
  }
  expect(await keys()).toEqual([])
})
