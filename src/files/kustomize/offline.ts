import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { LIMITS } from '../../core/yaml/syntax.js'

const TIMEOUT = 120_000

/** The commands that run a program with no network, on Linux and on macOS. Many containers allow neither. */
export const NO_NETWORK: string[][] = [
  ['unshare', '--map-current-user', '--net'],
  ['sandbox-exec', '-p', '(version 1) (allow default) (deny network*)'],
]

/** Nothing can listen on port 0. */
const DEAD_PROXY = 'http://127.0.0.1:0'

/**
 * Runs kustomize so that each of its ways to fetch fails, also where the system cannot take the network away. The rest of the
 * environment and the working folder stay, since a version manager's shim needs them. `scratch` is a private folder.
 */
export async function runOffline(
  [program = '', ...args]: string[],
  scratch: string,
  signal?: AbortSignal,
): Promise<string> {
  const inherited = Object.entries(process.env).filter(([name]) => !/_proxy$/i.test(name))
  const env = {
    ...Object.fromEntries(inherited),
    HTTP_PROXY: DEAD_PROXY,
    HTTPS_PROXY: DEAD_PROXY,
    // Go passes a proxy by for loopback. But where this is set, it refuses every plain HTTP request instead.
    REQUEST_METHOD: 'none',
    GIT_ALLOW_PROTOCOL: 'none',
    KUBECONFIG: join(scratch, 'none'),
  }
  return (await promisify(execFile)(program, args, { env, signal, timeout: TIMEOUT, maxBuffer: LIMITS.size })).stdout
}
