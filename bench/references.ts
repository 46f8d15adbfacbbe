import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import pMap from 'p-map'
import { stringify } from 'yaml'
import type { Sandbox } from '../src/testing.js'
import { compare, cost, withSandbox, type Contender } from './measure.js'
import { benchWidgets, type Widgets } from './widgets.js'

const REVISIONS = 10

/** A record of about 25 KB, whose manifest holds one Widget among 40 other objects. */
function recordOf(widgets: Widgets, index: number) {
  const [name, version] = [`app-${Math.floor(index / REVISIONS)}`, String((index % REVISIONS) + 1)]
  const others = Array.from({ length: 40 }, (_, at) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `${name}-${at}` },
    data: { text: 'some text '.repeat(150) },
  }))
  const manifest = [widgets.widget(index), ...others].map((each) => `---\n${stringify(each)}`).join('')
  const release = { name, manifest, chart: { templates: [{ data: randomBytes(18_000).toString('base64') }] } }
  const labels = { owner: 'helm', name, version, status: 'superseded' }
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: 'default', name: `sh.helm.release.v1.${name}.v${version}`, labels },
    data: { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) },
  }
}

/** `check` of a bundle in which 300 CRDs each drop a version, first with 200 release records and then with 2,000. */
export const benchReferences = () =>
  withSandbox(async (sandbox: Sandbox) => {
    const kinds = Array.from({ length: 300 }, (_, index) => benchWidgets(sandbox, `g${index}.example.com`, 1))
    await pMap(kinds, (widgets) => widgets.fill(), { concurrency: 50 })
    const [bundle, report] = ['bundle', 'report'].map((name) => `${sandbox.kubeconfig}.${name}.json`)
    writeFileSync(bundle, JSON.stringify({ kind: 'List', items: kinds.map((each) => each.crd('v2', ['v2'])) }))
    const secrets = sandbox.client.resource({ group: '', version: 'v1', plural: 'secrets' })
    let made = 0
    const contender = (records: number): Contender => ({
      name: `${records} records`,
      async run() {
        const indices = Array.from({ length: records - made }, () => made++)
        const create = (at: number) => secrets.create(recordOf(kinds[Math.floor(at / REVISIONS)], at))
        await pMap(indices, (at) => create(at).then(() => undefined), { concurrency: 8 })
        // The server goes on building its OpenAPI documents for a while.
        await sleep(10_000)
        const check = await cost('check', `-f ${bundle} -o json >${report}`, sandbox)
        const found = readFileSync(report, 'utf8').split('"helm-release"').length - 1
        if (found !== records / REVISIONS) throw new Error(`check found ${found} releases`)
        return { ...check, ...(await cost('status', '', sandbox)) }
      },
    })
    await compare('References, with 300 CRDs', 1, [contender(200), contender(2000)])
  })
