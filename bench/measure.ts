import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { cpus, tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { log, print } from '../src/cli/output.js'
import { table } from '../src/cli/render/table.js'
import { startSandbox, type Sandbox, type SandboxOptions } from '../src/testing.js'

export const CRDSHIFT = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url))

/** One way of doing a job. Each run returns its figures by unit, such as `{ 'objects/s': 200 }`. */
export interface Contender {
  name: string
  run(): Promise<Record<string, number>>
}

/** Runs the contenders in turn, round after round, and prints their medians as ratios to the first contender's. */
export async function compare(title: string, rounds: number, contenders: Contender[]) {
  const runs = new Map(contenders.map((contender) => [contender, [] as Record<string, number>[]]))
  for (let round = 0; round < rounds; round++) {
    // The order alternates, so that nobody always meets the warmer server.
    for (const contender of round % 2 ? contenders.toReversed() : contenders) {
      const figures = await contender.run()
      runs.get(contender)?.push(figures)
      if (rounds <= 5)
        log(
          `${contender.name}: ${Object.entries(figures)
            .map(([unit, figure]) => `${rounded(figure)} ${unit}`)
            .join(', ')}`,
        )
    }
  }
  print('', `${title} (medians of ${rounds}; ${cpus().length} x ${cpus()[0].model}, Node ${process.version})`)
  for (const unit of Object.keys(runs.get(contenders[0])?.[0] ?? {})) {
    const sorted = [...runs.values()].map((all) => all.map((figures) => figures[unit]).sort((a, b) => a - b))
    const rows = sorted.map((all, index) => [
      contenders[index].name,
      rounded(all[rounds >> 1]),
      `${rounded(all[0])}-${rounded(all[rounds - 1])}`,
      (all[rounds >> 1] / sorted[0][rounds >> 1]).toFixed(2),
    ])
    print(...table([['', unit.toUpperCase(), 'RANGE', 'RATIO'], ...rows]))
  }
}

const rounded = (figure: number) => figure.toFixed(figure < 5 ? 2 : figure < 20 ? 1 : 0)

export async function withSandbox<T>(work: (sandbox: Sandbox) => Promise<T>, options?: SandboxOptions) {
  const sandbox = await startSandbox(options)
  return work(sandbox).finally(() => sandbox.stop())
}

/** The seconds that a shell pipeline takes. It finds its programs in `$NODE`, `$CRDSHIFT` and `$KUBECTL`. */
export async function timeShell(script: string, cluster?: Pick<Sandbox, 'kubeconfig' | 'kubectl'>) {
  const env = {
    PATH: process.env.PATH,
    NODE: process.execPath,
    CRDSHIFT,
    ...(cluster && {
      KUBECONFIG: cluster.kubeconfig,
      KUBECACHEDIR: `${cluster.kubeconfig}.cache`,
      KUBECTL: cluster.kubectl,
    }),
  }
  const start = performance.now()
  const child = spawn('bash', ['-o', 'pipefail', '-c', script], { env, stdio: ['ignore', 'ignore', 'pipe'] })
  let errors = ''
  child.stderr.on('data', (chunk) => (errors += chunk))
  const [status] = await once(child, 'close')
  if (status !== 0) throw new Error(`${script} failed: ${errors}`)
  return (performance.now() - start) / 1000
}

/** The time and the peak memory of a command. */
export async function cost(command: string, args: string, sandbox?: Pick<Sandbox, 'kubeconfig' | 'kubectl'>) {
  const folder = mkdtempSync(join(tmpdir(), 'crdshift-bench-'))
  try {
    // Exit status 1 only means that there was something to report.
    const script = `"$NODE" --import ./bench/peak-memory.mjs "$CRDSHIFT" ${command} ${args} 3>${folder}/peak || [ $? = 1 ]`
    const seconds = await timeShell(script, sandbox)
    return { [`${command} s`]: seconds, [`${command} MB`]: Number(readFileSync(`${folder}/peak`, 'utf8')) / 1024 }
  } finally {
    rmSync(folder, { recursive: true })
  }
}
