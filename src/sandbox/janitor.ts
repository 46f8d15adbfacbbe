import { spawn, type ChildProcess } from 'node:child_process'
import { createRequire } from 'node:module'
import { isSea } from 'node:sea'
import { compileFunction } from 'node:vm'

// Reads "+pid" and "-pid" lines. Its input ends when we exit, for whatever reason, SIGKILL included.
const SCRIPT = `
const pids = new Set()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => pids[line[0] === '+' ? 'add' : 'delete'](Number(line.slice(1))))
  .on('close', () => {
    for (const pid of pids) try { process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL') } catch {}
    require('node:fs').rmSync(process.env.CRDSHIFT_WORKSPACE, { recursive: true, force: true, maxRetries: 10 })
  })`

/** The standalone executable has no `-e`, and takes this argument in its place. */
export const JANITOR_ARGUMENT = '__janitor'

/** Starts the process that ends a workspace's programs and removes its folder, if we die without doing so. */
export function startJanitor(folder: string): ChildProcess {
  return spawn(process.execPath, isSea() ? [JANITOR_ARGUMENT] : ['-e', SCRIPT], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '', NODE_EXTRA_CA_CERTS: '', CRDSHIFT_WORKSPACE: folder },
    windowsHide: true,
  })
}

export function runJanitor(): void {
  compileFunction(SCRIPT, ['require'])(createRequire(process.execPath))
}
