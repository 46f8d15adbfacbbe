import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { expect } from 'vitest'
import { stringify } from 'yaml'
import { scratch } from './cli.js'
import type { Cluster } from './cluster.js'
import { helm } from './helm.js'
import type { Loose } from './servers.js'

export const CANARY = 'hunter2-canary'

const { CRDSHIFT_HELM, CRDSHIFT_HELM3 } = process.env
export const HELMS = Object.entries({ Helm: CRDSHIFT_HELM, 'Helm 3': CRDSHIFT_HELM3 }).filter(([, program]) => program)

const secretOf = (name: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { password: CANARY },
})

/** An application that a real Helm installs. Its chart holds the objects that it is given, and a Secret. */
export function application(cluster: Cluster, name: string, options: { program?: string; driver?: string }) {
  const run = (...args: string[]) =>
    helm([...args, '--namespace=default'], undefined, cluster.sandbox.kubeconfig, options)
  return {
    async install(...objects: Loose[]) {
      const chart = scratch()
      mkdirSync(join(chart, 'templates'))
      writeFileSync(join(chart, 'Chart.yaml'), stringify({ apiVersion: 'v2', name, version: '1.0.0' }))
      for (const [index, object] of [secretOf(name), ...objects].entries())
        writeFileSync(join(chart, 'templates', `${index}.yaml`), stringify(object))
      return run('upgrade', '--install', name, chart, `--set=password=${CANARY}`)
    },
    rollBack: (revision: number) => run('rollback', name, String(revision)),
    uninstall: () => run('uninstall', name),
    revisions: async () => JSON.parse((await run('history', name, '--output=json')).stdout).length,
  }
}

export const encodeRelease = (release: Loose) => btoa(gzipSync(JSON.stringify(release)).toString('base64'))

export const manifestOf = (...objects: Loose[]) =>
  [secretOf('app'), ...objects]
    .map((each, at) => `---\n# Source: app/templates/${at}.yaml\n${stringify(each)}`)
    .join('')

/** A revision of a release in a Secret, as Helm stores it, for stories that need no Helm. */
export async function record(cluster: Cluster, name: string, version: number, status: string, content: Loose) {
  const secrets = cluster.resource('v1', 'secrets')
  const ref = { namespace: 'default', name: `sh.helm.release.v1.${name}.v${version}` }
  const labels = { owner: 'helm', name, version: String(version), status }
  const release =
    typeof content === 'string' ? content : encodeRelease({ name, config: { password: CANARY }, ...content })
  const type = 'helm.sh/release.v1'
  await secrets.create({ apiVersion: 'v1', kind: 'Secret', type, metadata: { ...ref, labels }, data: { release } })
  return {
    read: async (): Promise<Loose> =>
      JSON.parse(gunzipSync(Buffer.from(atob(((await secrets.get(ref)) as Loose).data.release), 'base64')).toString()),
    setStatus: (now: string) => secrets.patch(ref, { metadata: { labels: { status: now } } }),
    delete: () => secrets.delete(ref),
  }
}

/** Neither the Secret's data nor an encoded record is in what a command printed or saved. */
export function expectNoSecret({ stdout, stderr, json }: Loose) {
  const files = json?.backup
    ? readdirSync(json.backup).map((file) => readFileSync(join(json.backup, file), 'utf8'))
    : []
  expect([stdout, stderr, ...files].join()).not.toMatch(new RegExp(`${CANARY}|${btoa(CANARY).slice(0, 16)}|H4sI|SDRzS`))
}
