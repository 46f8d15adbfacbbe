import { deepStrictEqual } from 'node:assert'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import https from 'node:https'
import { setTimeout as sleep } from 'node:timers/promises'
import { crdsOf } from '../src/kube/resource.js'
import { readObjects } from '../src/files/read.js'
import { freePort } from '../src/sandbox/launch.js'
import { startSandbox } from '../src/testing.js'
import { createAuthority, issue } from '../src/kube/x509.js'
import { compare, CRDSHIFT, type Contender } from './measure.js'

// Short turns, so that both servers meet the same noise.
const REVIEWS = 300
const NOTES = 'example.com/notes'
/** Karpenter's real CRDs and examples are not in this repository. */
const UPSTREAM = process.env.CRDSHIFT_UPSTREAM

/** A Widget of 2 KB, as the API server would send it. */
function widget() {
  const ports = Array.from({ length: 8 }, (_, index) => ({ num: 8000 + index }))
  const ownedPorts = Object.fromEntries(ports.map((port) => [`k:${JSON.stringify(port)}`, { '.': {}, 'f:num': {} }]))
  const fieldsV1 = { 'f:spec': { 'f:host': {}, 'f:mode': {}, 'f:ports': ownedPorts, 'f:size': {} } }
  const metadata = {
    annotations: { [NOTES]: 'n'.repeat(1000) },
    labels: { app: 'shop', team: 'web' },
    managedFields: [
      { apiVersion: 'example.com/v1alpha1', fieldsType: 'FieldsV1', fieldsV1, manager: 'gitops', operation: 'Apply' },
    ],
    name: 'shop',
    namespace: 'default',
    uid: '6f1c0a52-53f4-4c1e-9d0b-2f6a3d9e7b11',
  }
  return {
    apiVersion: 'example.com/v1alpha1',
    kind: 'Widget',
    metadata,
    spec: { host: 'shop.example.com', mode: 'Fast', ports, size: 3 },
  }
}

/** Upstream's general-purpose example, with the Widget's metadata, cut to the Widget's size. */
async function nodePool(upstream: string) {
  const [{ object }] = await readObjects([`${upstream}/karpenter/examples/v1beta1/general-purpose.yaml`])
  const disruption = { budgets: [{ nodes: '10%' }], consolidationPolicy: 'WhenUnderutilized', expireAfter: '720h' }
  const pool = { ...object, metadata: widget().metadata, spec: { ...(object.spec as object), disruption } }
  const { annotations } = pool.metadata
  annotations[NOTES] = annotations[NOTES].slice(JSON.stringify(pool).length - JSON.stringify(widget()).length)
  return pool
}

function review(object: { apiVersion: string }) {
  const request = { uid: 'u', desiredAPIVersion: object.apiVersion.replace(/\/.*/, '/v1'), objects: [object] }
  return JSON.stringify({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request })
}

/** One keep-alive connection and one request at a time, which is how the API server converts a list. */
function caller(port: number, body: string) {
  const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: false })
  return () =>
    new Promise<string>((resolve, reject) => {
      const request = https.request(
        { host: '127.0.0.1', port, path: '/crdshift/convert', method: 'POST', agent },
        (response) => {
          let text = ''
          response.on('data', (chunk) => (text += chunk)).on('end', () => resolve(text))
        },
      )
      request.on('error', reject).end(body)
    })
}

async function firstAnswer(call: () => Promise<string>) {
  for (let attempt = 0; attempt < 300; attempt++) {
    const answer = await call().catch(() => sleep(100))
    if (answer) return JSON.parse(answer)
  }
  throw new Error('a webhook did not start')
}

export async function benchWebhook() {
  const sandbox = await startSandbox()
  const crds = await readObjects([
    'examples/widgets/crd.yaml',
    ...(UPSTREAM ? [`${UPSTREAM}/karpenter/crds/v1.0.14`] : []),
  ])
  for (const { object } of crds) await crdsOf(sandbox.client).create(object)
  const [barePort, ourPort] = [await freePort(), await freePort()]
  const { cert, key } = await issue(await createAuthority(new Date(Date.now() + 3_600_000)), ['127.0.0.1'])
  const serve = [
    'serve',
    '--pack=examples/widgets/pack.yaml',
    '--pack=karpenter',
    '--take-over',
    `--url=https://127.0.0.1:${ourPort}`,
    `--kubeconfig=${sandbox.kubeconfig}`,
  ]
  const servers = [
    spawn(process.execPath, ['bench/bare-webhook.mjs'], {
      env: { CERT: cert, KEY: key, PORT: String(barePort) },
      stdio: 'inherit',
    }),
    spawn(process.execPath, [CRDSHIFT, ...serve], { stdio: 'ignore' }),
  ]
  const contender = (name: string, call: () => Promise<string>): Contender => ({
    name,
    async run() {
      const start = performance.now()
      for (let sent = 0; sent < REVIEWS; sent++) await call()
      return { 'reviews/s': (REVIEWS * 1000) / (performance.now() - start) }
    },
  })
  try {
    const [bare, ours] = [caller(barePort, review(widget())), caller(ourPort, review(widget()))]
    deepStrictEqual(await firstAnswer(ours), await firstAnswer(bare))
    const contenders = [contender('bare node:https', bare), contender('crdshift serve', ours)]
    if (UPSTREAM) {
      const karpenter = caller(ourPort, review(await nodePool(UPSTREAM)))
      deepStrictEqual((await firstAnswer(karpenter)).response.result, { status: 'Success' })
      contenders.push(contender('crdshift serve, a NodePool', karpenter))
    }
    for (let warming = 0; warming < 20; warming++) for (const each of contenders) await each.run()
    await compare('One-object ConversionReviews of 2 KB', 121, contenders)
  } finally {
    await Promise.all(servers.filter((server) => server.kill()).map((server) => once(server, 'exit')))
    await sandbox.stop()
  }
}
