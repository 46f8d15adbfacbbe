import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pMap from 'p-map'
import { print } from '../src/cli/output.js'
import { table } from '../src/cli/render/table.js'
import { crdsOf } from '../src/kube/resource.js'
import { startSandbox } from '../src/testing.js'
import { compare, CRDSHIFT, timeShell } from './measure.js'
import { benchWidgets, shellEnv } from './widgets.js'

/** Each job at one size and at ten times that, once. */
export async function benchScale() {
  const sandbox = await startSandbox()
  const folder = dirname(sandbox.kubeconfig)
  const [probe, peak] = [join(folder, 'peak.cjs'), join(folder, 'peak')]
  writeFileSync(
    probe,
    `process.on('exit', () => require('fs').writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS / 1024)))`,
  )
  const rows = [['', 'SIZE', 'SECONDS', 'PEAK MB', 'TIME RATIO', 'MEMORY RATIO']]
  const first = new Map<string, number[]>()
  /** Exit status 1 only means that there was something to report. */
  async function measure(job: string, size: number, args: string) {
    const seconds = await timeShell(`"$NODE" -r ${probe} "$CRDSHIFT" ${job} ${args} || [ $? = 1 ]`, shellEnv(sandbox))
    const figures = [seconds, Number(readFileSync(peak, 'utf8'))]
    const base = first.get(job) ?? figures
    first.set(job, base)
    rows.push([
      job,
      String(size),
      figures[0].toFixed(1),
      figures[1].toFixed(0),
      ...figures.map((figure, index) => (figure / base[index]).toFixed(2)),
    ])
  }

  try {
    for (const size of [200, 2000]) {
      const [files, manifest] = [join(folder, `files-${size}`), readFileSync('examples/widgets/widget.yaml')]
      mkdirSync(files)
      for (let index = 0; index < size; index++) writeFileSync(join(files, `${index}.yaml`), manifest)
      await measure('convert', size, `-f ${files} --to v1 --pack examples/widgets/pack.yaml --in-place`)
    }
    const crds = Array.from({ length: 300 }, (_, index) => benchWidgets(sandbox, `g${index}.example.com`, 0).crd('v2'))
    for (const [from, size] of [
      [0, 30],
      [30, 300],
    ]) {
      await pMap(crds.slice(from, size), (crd) => crdsOf(sandbox.client).create(crd), { concurrency: 4 })
      await sleep(10_000)
      await measure('status', size, '')
    }
    await pMap(crds, ({ metadata }) => crdsOf(sandbox.client).delete(metadata), { concurrency: 4 })
    for (const size of [2000, 20_000]) {
      const widgets = benchWidgets(sandbox, `n${size}.example.com`, size)
      await widgets.reset()
      writeFileSync(join(folder, 'next.json'), JSON.stringify(widgets.crd('v2', ['v2'])))
      await measure('check', size, `-f ${join(folder, 'next.json')}`)
      await measure('migrate', size, `${widgets.name} --settle 2s`)
      await widgets.expectInEtcd('v2')
    }
    print('', 'Ten times the work', ...table(rows))
  } finally {
    await sandbox.stop()
  }
}

export function benchStart() {
  const time = (name: string, script: string) => ({
    name,
    run: async () => 1000 * (await timeShell(script, { NODE: process.execPath, CRDSHIFT })),
  })
  return compare('Start-up', 'ms', 21, [
    time('node -e 0', '"$NODE" -e 0'),
    time('crdshift --help', '"$NODE" "$CRDSHIFT" --help'),
  ])
}
