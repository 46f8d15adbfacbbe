import { spawn, type ChildProcess } from 'node:child_process'
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll } from 'vitest'
import { findPrograms } from '../../src/sandbox/programs.js'
import type { Cluster } from './cluster.js'

/**
 * Runs the real garbage collector and namespace controller for a file's tests, if the program lies beside the API server.
 * The collector learns of new kinds only every 30 s, and until then leaves their dependents alone.
 */
export function useControllerManager(cluster: Cluster) {
  let child: ChildProcess | undefined
  beforeAll(async () => {
    const program = join(dirname((await findPrograms()).apiServer), 'kube-controller-manager')
    const flags = [
      `--kubeconfig=${cluster.sandbox.kubeconfig}`,
      '--controllers=garbage-collector-controller,namespace-controller',
      '--leader-elect=false',
      '--secure-port=0',
    ]
    if (existsSync(program)) child = spawn(program, flags, { stdio: 'ignore' })
  })
  afterAll(() => void child?.kill('SIGKILL'))
}
