import { readFileSync, writeFileSync } from 'node:fs'
import https from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { parse } from 'yaml'
import { freePort } from '../../src/sandbox/launch.js'
import { scratch, until, type RunOptions } from './cli.js'
import type { Cluster } from './cluster.js'
import type { Loose } from './servers.js'

/** Starts `crdshift serve`, by default at a loopback URL of its own, and waits until it is ready. */
export async function startServe(cluster: Cluster, args: string[], options?: RunOptions) {
  const [port, healthPort] = [await freePort(), await freePort()]
  const address = args.some((arg) => /^--(url|service)/.test(arg)) ? [] : [`--url=https://127.0.0.1:${port}`]
  const run = cluster.startCli(['serve', ...address, ...args, `--health-port=${healthPort}`], options)
  const agent = new https.Agent({ keepAlive: true })
  onTestFinished(() => agent.destroy())
  const probe = (path: string) => fetch(`http://127.0.0.1:${healthPort}${path}`)
  await until(
    async () => run.child.exitCode !== null || (await probe('/readyz').catch(() => undefined))?.ok,
    () => `readiness: ${run.output.stderr}`,
  )
  if (run.child.exitCode !== null) throw new Error(`serve exited: ${run.output.stderr}`)
  return {
    ...run,
    port,
    probe,
    metrics: async () => (await probe('/metrics')).text(),
    /** Sends a request straight to the webhook's port. */
    send: (path: string, body?: string | Buffer) =>
      new Promise<{ status?: number; body: string }>((resolve, reject) => {
        const request = {
          host: '127.0.0.1',
          port,
          path,
          method: body === undefined ? 'GET' : 'POST',
          rejectUnauthorized: false,
          agent,
        }
        https
          .request(request, (reply) =>
            resolve(text(reply).then((answer) => ({ status: reply.statusCode, body: answer }))),
          )
          .on('error', reject)
          .end(body)
      }),
  }
}

/** A pack file for the Widgets of a group, with steps given as source text. */
export function packFor(group: string, steps: string, more = '') {
  // CommonJS needs no compiler, which would take longer to load than the rest of the program.
  const file = join(scratch(), 'pack.cjs')
  writeFileSync(
    file,
    `module.exports = { name: '${group}', conversions: [{ group: '${group}', kind: 'Widget', hops: [{ from: 'v1', to: 'v2', steps: [${steps}] }], ${more} }] }`,
  )
  return file
}

export const readYaml = (file: string): Loose => parse(readFileSync(file, 'utf8'))

/** The same CRD with another storage version. */
export function storing(crd: Loose, storage: string) {
  return {
    ...crd,
    spec: {
      ...crd.spec,
      versions: crd.spec.versions.map((version: Loose) => ({ ...version, storage: version.name === storage })),
    },
  }
}
