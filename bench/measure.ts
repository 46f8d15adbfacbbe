import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpus } from 'node:os'
import { fileURLToPath } from 'node:url'
import { print } from '../src/cli/output.js'
import { table } from '../src/cli/render/table.js'

export const CRDSHIFT = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url))

/** One way of doing a job. Each run returns one figure, such as its rate. */
export interface Contender {
  name: string
  run(): Promise<number>
}

/** Runs the contenders in turn, round after round, and prints their medians as ratios to the first contender's. */
export async function compare(title: string, unit: string, rounds: number, contenders: Contender[]) {
  const rates = new Map(contenders.map((contender) => [contender, [] as number[]]))
  for (let round = 0; round < rounds; round++) {
    // The order alternates, so that nobody always meets the warmer server.
    for (const contender of round % 2 ? contenders.toReversed() : contenders)
      rates.get(contender)?.push(await contender.run())
  }
  const sorted = [...rates].map(([{ name }, all]) => ({
    name,
    all: all.sort((a, b) => a - b),
    median: all[rounds >> 1],
  }))
  const rows = sorted.map(({ name, all, median }) => [
    name,
    median.toFixed(0),
    `${all[0].toFixed(0)}-${all[rounds - 1].toFixed(0)}`,
    (median / sorted[0].median).toFixed(2),
  ])
  print('', `${title} (medians of ${rounds}; ${cpus().length} x ${cpus()[0].model}, Node ${process.version})`)
  print(...table([['', unit.toUpperCase(), 'RANGE', 'RATIO'], ...rows]))
}

/** The seconds that a shell pipeline takes. */
export async function timeShell(script: string, env: NodeJS.ProcessEnv) {
  const start = performance.now()
  const child = spawn('bash', ['-o', 'pipefail', '-c', script], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  let errors = ''
  child.stderr.on('data', (chunk) => (errors += chunk))
  const [status] = await once(child, 'close')
  if (status !== 0) throw new Error(`${script} failed: ${errors}`)
  return (performance.now() - start) / 1000
}
