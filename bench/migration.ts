import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import net, { type AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Sandbox } from '../src/testing.js'
import { MIGRATOR_FLAGS, timeBuiltInMigrator } from './built-in-migrator.js'
import { compare, timeShell, withSandbox, type Contender } from './measure.js'
import { benchWidgets, type Widgets } from './widgets.js'

const OBJECTS = 2000
const GROUP = 'bench.example.com'
const KUBECTL = `"$KUBECTL" get widgets.${GROUP} -A -o json | "$KUBECTL" replace -f -`
const MIGRATE = `"$NODE" "$CRDSHIFT" migrate widgets.${GROUP} --settle 2s`

const migrator = (widgets: Widgets, name: string, time: () => Promise<number>): Contender => ({
  name,
  async run() {
    await widgets.reset()
    const seconds = await time()
    await widgets.expectInEtcd('v2')
    return { 'objects/s': OBJECTS / seconds }
  },
})

export const benchMigration = () =>
  withSandbox(
    (sandbox) => {
      const widgets = benchWidgets(sandbox, GROUP, OBJECTS)
      return compare(`Migrating ${OBJECTS} objects of 2 KB on Kubernetes ${sandbox.version}`, 3, [
        migrator(widgets, 'crdshift migrate', () => timeShell(MIGRATE, sandbox)),
        migrator(widgets, 'bare patch loop', () => timeShell(`"$NODE" bench/bare-loop.mjs ${GROUP}`, sandbox)),
        migrator(widgets, 'kubectl get | kubectl replace', () => timeShell(KUBECTL, sandbox)),
        migrator(widgets, 'built-in, limits lifted', () => timeBuiltInMigrator(sandbox, widgets, true)),
        migrator(widgets, 'built-in, default limits', () => timeBuiltInMigrator(sandbox, widgets, false)),
      ])
    },
    { apiServerArgs: MIGRATOR_FLAGS },
  )

export const benchDistance = () =>
  withSandbox(async (sandbox) => {
    const widgets = benchWidgets(sandbox, GROUP, OBJECTS)
    const far = { kubectl: sandbox.kubectl, kubeconfig: await delayedKubeconfig(sandbox, 10) }
    await compare('Migrating with 20 ms of round trip', 3, [
      migrator(widgets, 'kubectl get | kubectl replace', () => timeShell(KUBECTL, far)),
      migrator(widgets, 'crdshift migrate', () => timeShell(MIGRATE, far)),
    ])
  })

/** A kubeconfig that leads through a relay, which holds all bytes back for a while, in each direction. */
async function delayedKubeconfig(sandbox: Sandbox, milliseconds: number) {
  const { port } = new URL(sandbox.client.server)
  const pipe = (from: net.Socket, to: net.Socket) =>
    from
      .on('data', (chunk) => setTimeout(() => to.write(chunk), milliseconds))
      .on('error', () => to.destroy())
      .on('close', () => setTimeout(() => to.destroy(), 2 * milliseconds))
  const relay = net.createServer({ noDelay: true }, (client) => {
    const server = net.connect({ host: '127.0.0.1', port: Number(port), noDelay: true })
    pipe(client, server)
    pipe(server, client)
  })
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening')
  const file = `${sandbox.kubeconfig}.far`
  const relayPort = (relay.address() as AddressInfo).port
  writeFileSync(file, readFileSync(sandbox.kubeconfig, 'utf8').replace(`:${port}`, `:${relayPort}`))
  return file
}

export const benchBystander = () =>
  withSandbox((sandbox) => {
    const widgets = benchWidgets(sandbox, GROUP, OBJECTS)
    const bystander = (name: string, script: string): Contender => ({
      name,
      async run() {
        await widgets.reset()
        const [reads, state] = [[] as Promise<number>[], { done: false }]
        const migration = timeShell(script, sandbox).finally(() => (state.done = true))
        // It does not wait for an answer, or a slow server would be asked less often, and look better.
        for (; !state.done; await sleep(20)) {
          const start = performance.now()
          const read = sandbox.client.request({ path: '/api/v1/namespaces/default' })
          reads.push(read.then(() => performance.now() - start))
        }
        const [seconds, latencies] = [await migration, (await Promise.all(reads)).sort((a, b) => a - b)]
        return { 'p99 ms': latencies[Math.floor(latencies.length * 0.99)], 'objects/s': OBJECTS / seconds }
      },
    })
    return compare('A bystander that reads a namespace 50 times a second', 3, [
      bystander('beside a serial migration', `${MIGRATE} --concurrency 1`),
      bystander('beside crdshift migrate', MIGRATE),
    ])
  })
