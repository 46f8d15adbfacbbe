import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { connect } from '../src/index.js'
import { findPrograms } from '../src/sandbox/programs.js'
import { startSandbox } from '../src/testing.js'
import { scratch, startCli, until } from './support/cli.js'

/** Every process of a sandbox names the sandbox's folder in its arguments. */
function processesIn(folder: string) {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,args='], { encoding: 'utf8' }).split('\n')
  return lines.filter((line) => line.includes(folder)).map((line) => ({ pid: parseInt(line), line }))
}

function runSandbox(args: string[] = [], env: object = {}) {
  const TMPDIR = scratch()
  const run = startCli(['sandbox', ...args], { env: { TMPDIR, ...env } })
  const processes = () => processesIn(TMPDIR)
  return { ...run, processes, leftovers: () => [...processes(), ...readdirSync(TMPDIR)] }
}

function script(name: string, body: string) {
  const path = join(scratch(), name)
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 })
  return path
}

/** The addresses on which a process listens, as Linux spells them. */
function listeningAddresses(pid: number) {
  const open = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`)
    } catch {
      return []
    }
  })
  return readdirSync('/proc/net')
    .filter((table) => /^tcp6?$/.test(table))
    .flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && open.includes(`socket:[${row[9]}]`))
    .map((row) => row[1].split(':')[0])
}

describe('crdshift sandbox', () => {
  test('prints a usable KUBECONFIG, listens on loopback only, and leaves nothing after Ctrl-C', async () => {
    const run = runSandbox()
    await run.printed('export KUBECONFIG=')
    const KUBECONFIG = execFileSync('sh', ['-c', `${run.output.stdout}printf %s "$KUBECONFIG"`], { encoding: 'utf8' })
    const client = await connect({ kubeconfig: KUBECONFIG, env: {} })
    onTestFinished(() => client.close())
    expect((await client.request({ path: '/api/v1/namespaces/default' })).body).toMatchObject({ kind: 'Namespace' })
    // The API server's port and etcd's two. Only Linux lists them without another tool.
    const loopback = Array(3).fill('0100007F')
    const addresses =
      process.platform === 'linux' ? run.processes().flatMap(({ pid }) => listeningAddresses(pid)) : loopback
    expect(addresses).toEqual(loopback)
    run.child.kill('SIGINT')
    expect((await run.done).code).toBe(0)
    expect(run.leftovers()).toEqual([])
  })

  test('leaves nothing after Ctrl-C during the start', async () => {
    const run = runSandbox()
    await until(() => run.processes().some(({ line }) => line.includes('--etcd-servers')))
    run.child.kill('SIGINT')
    expect(await run.done).toMatchObject({ code: 130, stdout: '' })
    expect(run.leftovers()).toEqual([])
  })

  test('leaves nothing after SIGKILL, even behind a wrapper script', async () => {
    const run = runSandbox([], { TEST_ASSET_ETCD: script('etcd', `'${(await findPrograms()).etcd}' "$@"; exit`) })
    await run.printed('export KUBECONFIG=')
    run.child.kill('SIGKILL')
    await vi.waitFor(() => expect(run.leftovers()).toEqual([]), 30_000)
  })

  test("a failed start gives the server's last words and exit 2, and leaves nothing", async () => {
    const run = runSandbox([], {
      TEST_ASSET_ETCD: script('etcd', `'${(await findPrograms()).etcd}' "$@"; exit`),
      TEST_ASSET_KUBE_APISERVER: script('kube-apiserver', 'echo out of luck >&2; exit 1'),
    })
    expect(await run.done).toMatchObject({
      code: 2,
      stderr: 'error: kube-apiserver exited while starting: out of luck\n',
    })
    await vi.waitFor(() => expect(run.leftovers()).toEqual([]), 30_000)
  })

  test('says so if the environment overrides the chosen version, and ends if a server dies', async () => {
    const { apiServer, etcd } = await findPrograms()
    const env = { TEST_ASSET_KUBE_APISERVER: apiServer, TEST_ASSET_ETCD: etcd }
    const run = runSandbox(['--kubernetes-version=1.2', '--output=json'], env)
    await run.printed('"kubeconfig"')
    process.kill(run.processes().filter(({ line }) => line.includes('--data-dir'))[0].pid, 'SIGKILL')
    const { code, stderr, json } = await run.done
    expect(stderr).toContain(`Running Kubernetes ${json.version}, not 1.2, because TEST_ASSET_KUBE_APISERVER is set`)
    expect(stderr).toContain('error: etcd exited')
    expect(code).toBe(2)
    expect(run.leftovers()).toEqual([])
  })
})

test('a restart is no crash, but the death of the restarted server is', async () => {
  const sandbox = await startSandbox()
  onTestFinished(() => sandbox.stop())
  await sandbox.restartApiServer()
  await sandbox.client.request({ path: '/version' })
  expect(await Promise.race([sandbox.crashed, Promise.resolve('running')])).toBe('running')
  const folder = join(sandbox.kubeconfig, '..')
  process.kill(processesIn(folder).filter(({ line }) => line.includes('--etcd-servers'))[0].pid, 'SIGKILL')
  expect(await sandbox.crashed).toContain('kube-apiserver exited')
  await sandbox.stop()
  await expect(sandbox.restartApiServer()).rejects.toThrow('the sandbox is stopped')
  expect(processesIn(folder)).toEqual([])
})
