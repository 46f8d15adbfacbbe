import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import net, { type AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { startSandbox, type Sandbox } from '../src/testing.js'
import { MIGRATOR_FLAGS, timeBuiltInMigrator } from './built-in-migrator.js'
import { compare, timeShell, type Contender } from './measure.js'
import { benchWidgets, shellEnv } from './widgets.js'

const OBJECTS = 2000
const GROUP = 'bench.example.com'
const KUBECTL = `"$KUBECTL" get widgets.${GROUP} -A -o json | "$KUBECTL" replace -f -`
const MIGRATE = `"$NODE" "$CRDSHIFT" migrate widgets.${GROUP} --settle 2s`

type Widgets = ReturnType<typeof benchWidgets>

async function onSandbox(
  run: (
    sandbox: Sandbox,
    widgets: Widgets,
    contender: (name: string, time: () => Promise<number>) => Contender,
  ) => Promise<void>,
  apiServerArgs: string[] = [],
) {
  const sandbox = await startSandbox({ apiServerArgs })
  const widgets = benchWidgets(sandbox, GROUP, OBJECTS)
  const contender = (name: string, time: () => Promise<number>): Contender => ({
    name,
    async run() {
      await widgets.reset()
      const seconds = await time()
      await widgets.expectInEtcd('v2')
      return OBJECTS / seconds
    },
  })
  await run(sandbox, widgets, contender).finally(() => sandbox.stop())
}

export const benchMigration = () =>
  onSandbox((sandbox, _widgets, contender) =>
    compare(`Migrating ${OBJECTS} objects of 2 KB on Kubernetes ${sandbox.version}`, 'objects/s', 3, [
      contender('kubectl get | kubectl replace', () => timeShell(KUBECTL, shellEnv(sandbox))),
      contender('bare patch loop', () => timeShell(`"$NODE" bench/bare-loop.mjs ${GROUP}`, shellEnv(sandbox))),
      contender('crdshift migrate', () => timeShell(MIGRATE, shellEnv(sandbox))),
    ]),
  )

/** One round, since at its default limits the built-in migrator takes two minutes, and the same time in every run. */
export const benchBuiltIn = () =>
  onSandbox(
    (sandbox, widgets, contender) =>
      compare("Against Kubernetes' own migrator", 'objects/s', 1, [
        contender('built-in, default limits', () => timeBuiltInMigrator(sandbox, widgets, false)),
        contender('built-in, limits lifted', () => timeBuiltInMigrator(sandbox, widgets, true)),
        contender('crdshift migrate', () => timeShell(MIGRATE, shellEnv(sandbox))),
      ]),
    MIGRATOR_FLAGS,
  )

export const benchDistance = () =>
  onSandbox(async (sandbox, _widgets, contender) => {
    const { port } = new URL(sandbox.client.server)
    const relay = net.createServer({ noDelay: true }, (client) => {
      const server = net.connect({ host: '127.0.0.1', port: Number(port), noDelay: true })
      for (const [from, to] of [
        [client, server],
        [server, client],
      ]) {
        from.on('data', (chunk) => setTimeout(() => to.write(chunk), 10))
        from.on('error', () => to.destroy()).on('close', () => setTimeout(() => to.destroy(), 20))
      }
    })
    await once(relay.listen(0, '127.0.0.1').unref(), 'listening')
    const far = `${sandbox.kubeconfig}.far`
    writeFileSync(
      far,
      readFileSync(sandbox.kubeconfig, 'utf8').replace(`:${port}`, `:${(relay.address() as AddressInfo).port}`),
    )
    await compare('With 20 ms of round trip', 'objects/s', 1, [
      contender('kubectl get | kubectl replace', () => timeShell(KUBECTL, shellEnv(sandbox, far))),
      contender('crdshift migrate', () => timeShell(MIGRATE, shellEnv(sandbox, far))),
    ])
  })

export const benchBystander = () =>
  onSandbox((sandbox, widgets) => {
    const bystander = (name: string, script: string): Contender => ({
      name,
      async run() {
        await widgets.reset()
        const [latencies, state] = [[] as number[], { done: false }]
        const migration = timeShell(script, shellEnv(sandbox)).finally(() => (state.done = true))
        while (!state.done) {
          const start = performance.now()
          await Promise.all([
            sandbox.client
              .request({ path: '/api/v1/namespaces/default' })
              .then(() => latencies.push(performance.now() - start)),
            sleep(20),
          ])
        }
        await migration
        return latencies.sort((a, b) => a - b)[Math.floor(latencies.length * 0.99)]
      },
    })
    return compare('A bystander that reads a namespace 50 times a second', 'p99 ms', 3, [
      bystander('beside a serial migration', `${MIGRATE} --concurrency 1`),
      bystander('beside crdshift migrate', MIGRATE),
    ])
  })
