import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { CrdshiftError } from '../object/errors.js'
import { freePort, retryingPorts, untilReady } from './launch.js'
import type { Running, Workspace } from './workspace.js'

export interface Etcd {
  url: string
  process: Running
}

export function startEtcd(program: string, workspace: Workspace, signal?: AbortSignal): Promise<Etcd> {
  return retryingPorts(async () => {
    const name = randomUUID()
    const [url, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`]
    const args = [
      `--name=${name}`,
      `--data-dir=${join(workspace.path, `etcd-${name}`)}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=${name}=${peer}`,
      '--unsafe-no-fsync',
    ]
    // The user's ETCD_* and proxy variables must not reach it. etcd 3.4 asks for this one on Arm.
    const etcd = workspace.run(program, args, { ...systemEnv(), ETCD_UNSUPPORTED_ARCH: process.arch })
    // The name shows that the etcd which answers on this port is ours.
    const isOurs = async (): Promise<boolean> => {
      const { members } = await call<{ members: { name: string }[] }>(url, 'cluster/member/list', {})
      return members.some((member) => member.name === name)
    }
    await untilReady(etcd, isOurs, signal)
    return { url, process: etcd }
  })
}

/** The least environment in which a program, or a wrapper script around it, runs. */
export function systemEnv(): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH, SystemRoot: process.env.SystemRoot }
}

/** Every key under a prefix, with its bytes. */
export async function readPrefix(url: string, prefix: string): Promise<Map<string, Buffer>> {
  const key = Buffer.from(prefix)
  const range = { key: key.toString('base64'), range_end: Buffer.concat([key, Buffer.of(0xff)]).toString('base64') }
  const { kvs = [] } = await call<{ kvs?: { key: string; value: string }[] }>(url, 'kv/range', range)
  return new Map(kvs.map((pair) => [Buffer.from(pair.key, 'base64').toString(), Buffer.from(pair.value, 'base64')]))
}

async function call<T>(url: string, method: string, body: object): Promise<T> {
  const signal = AbortSignal.timeout(30_000)
  const response = await fetch(`${url}/v3/${method}`, { method: 'POST', body: JSON.stringify(body), signal })
  if (!response.ok) throw new CrdshiftError(`etcd answered ${response.status}: ${await response.text()}`)
  return (await response.json()) as T
}
