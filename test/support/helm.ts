import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import net from 'node:net'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { freePort } from '../../src/sandbox/launch.js'
import { scratch, start, startCli, until } from './cli.js'
import type { Cluster } from './cluster.js'
import type { Loose } from './servers.js'
import { readYaml } from './serve.js'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const CHART = join(ROOT, 'charts/crdshift')

/** Runs helm, away from the developer's own configuration. */
export function helm(args: string[], values?: Loose, kubeconfig = '/nonexistent/kubeconfig', more: Loose = {}) {
  const { program = process.env.CRDSHIFT_HELM ?? 'helm', driver = 'secret' } = more
  const home = scratch()
  const env = {
    KUBECONFIG: kubeconfig,
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
    HELM_DRIVER: driver,
  }
  const input = values && JSON.stringify({ image: { repository: 'crdshift' }, ...values })
  return start(program, [...args, ...(input ? ['--values=-'] : [])], { env, input }).done
}

export const template = (values: Loose) => helm(['template', 'crdshift', CHART, '--kube-version=1.29.0'], values)

export async function render(values: Loose): Promise<Loose[]> {
  const { stdout, stderr } = await template(values)
  expect(stderr).toBe('')
  return parseAllDocuments(stdout).map((document) => document.toJS())
}

/**
 * A release called `crdshift`. The sandbox has no nodes, so this also does the work of the kubelet, the Job controller
 * and kube-proxy: a pod is a local process with its own arguments, files and ServiceAccount.
 */
export async function helmRelease(cluster: Cluster, namespace: string, parentOf?: (port: number) => string) {
  const name = 'crdshift'
  const port = await freePort()
  const run = (args: string[], values?: Loose) =>
    helm([...args, `--namespace=${namespace}`], values, cluster.sandbox.kubeconfig)
  const get = (apiVersion: string, plural: string, objectName = name): Promise<Loose> =>
    cluster.resource(apiVersion, plural).get({ namespace, name: objectName })
  const endpoints = await balancer(port)

  async function kubeconfigOf(account: string) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`
    const { body } = await cluster.client.request<Loose>({ method: 'POST', path, body: { spec: {} } })
    const config = readYaml(cluster.sandbox.kubeconfig)
    config.users[0].user = { token: body.status.token }
    const file = join(scratch(), 'kubeconfig')
    writeFileSync(file, JSON.stringify(config))
    return file
  }

  async function startPod({ serviceAccountName, containers, volumes }: Loose, moreArgs: string[] = []) {
    const [{ command, args, volumeMounts = [] }] = containers
    const root = scratch()
    let mounted: string[] = args
    for (const mount of volumeMounts) {
      const { configMap } = volumes.find((volume: Loose) => volume.name === mount.name)
      const folder = join(root, mount.mountPath)
      mkdirSync(folder, { recursive: true })
      for (const [file, text] of Object.entries<string>((await get('v1', 'configmaps', configMap.name)).data))
        writeFileSync(join(folder, file), text)
      mounted = mounted.map((arg) => arg.replace(mount.mountPath, folder))
    }
    const options = { cwd: ROOT, env: { KUBECONFIG: await kubeconfigOf(serviceAccountName) } }
    return command
      ? start(command[0], [...command.slice(1), ...mounted], options)
      : startCli([...mounted, ...moreArgs], options)
  }

  /** `parentOf` gives the folder of a chart that has ours inside it. */
  function upgrade(values: Loose) {
    const ours = { ...values, serve: { ...values.serve, port } }
    const args = ['upgrade', '--install', '--create-namespace', name, parentOf?.(port) ?? CHART]
    return run(args, parentOf ? { crdshift: ours } : ours)
  }

  return {
    get,
    upgrade,
    uninstall: (...flags: string[]) => run(['uninstall', name, ...flags]),

    /** Endpoints cannot hold a loopback address, so the Service becomes an ExternalName. */
    async install(values: Loose) {
      expect(await upgrade(values)).toMatchObject({ code: 0 })
      if (values.serve.enabled === false) return
      const spec = { type: 'ExternalName', externalName: '127.0.0.1' }
      await cluster.resource('v1', 'services').patch({ namespace, name }, { spec })
    },

    /** Starts one of the Deployment's pods, and adds it to the Service once it is ready. */
    async startReplica() {
      const [webhookPort, healthPort] = [await freePort(), await freePort()]
      const { spec } = (await get('apps/v1', 'deployments')).spec.template
      const pod = await startPod(spec, [`--listen=127.0.0.1:${webhookPort}`, `--health-port=${healthPort}`])
      const probe = `http://127.0.0.1:${healthPort}${spec.containers[0].readinessProbe.httpGet.path}`
      await until(
        async () => pod.child.exitCode !== null || (await fetch(probe).catch(() => undefined))?.ok,
        () => `readiness: ${pod.output.stderr}`,
      )
      if (pod.child.exitCode !== null) throw new Error(`serve exited: ${pod.output.stderr}`)
      endpoints.add(webhookPort)
      return {
        ...pod,
        count: (message: string) => pod.output.stderr.split(`"${message}"`).length - 1,
        stop(signal: NodeJS.Signals) {
          endpoints.delete(webhookPort)
          pod.child.kill(signal)
          return pod.done
        },
      }
    },

    /** Waits for a hook's Job to be created, runs its pod, and records how it ended. */
    async runJob(jobName: string) {
      let job: Loose
      await until(async () => {
        job = await get('batch/v1', 'jobs', jobName).catch(() => undefined)
        return job && !job.status.conditions
      })
      const result = await (await startPod(job.spec.template.spec)).done
      const now = new Date().toISOString()
      const conditions = (...types: string[]) => types.map((type) => ({ type, status: 'True' }))
      const status =
        result.code === 0
          ? { startTime: now, completionTime: now, conditions: conditions('SuccessCriteriaMet', 'Complete') }
          : { startTime: now, conditions: conditions('FailureTarget', 'Failed') }
      await cluster.resource('batch/v1', 'jobs').patch(job.metadata, { status }, { subresource: 'status' })
      return result
    },
  }
}

/** Hands each connection to the next of the loopback ports in the set that it returns. */
async function balancer(port: number) {
  const ports = new Set<number>()
  let turn = 0
  const server = net.createServer({ noDelay: true }, (client) => {
    if (ports.size === 0) return void client.destroy()
    const backend = net.connect({ host: '127.0.0.1', port: [...ports][turn++ % ports.size], noDelay: true })
    client.on('error', () => backend.destroy())
    backend.on('error', () => client.destroy())
    client.pipe(backend).pipe(client)
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return ports
}
