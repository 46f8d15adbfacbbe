import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pMap from 'p-map'
import type { Sandbox } from '../src/testing.js'
import { compare, cost, withSandbox, type Contender } from './measure.js'
import { benchWidgets } from './widgets.js'

/** Each size has a control plane of its own, so that the small one does not pay for the large one's objects. */
const tenfold = (title: string, size: number, prepare: (sandbox: Sandbox, size: number) => Promise<Contender>) =>
  withSandbox((small) =>
    withSandbox(async (large) => compare(title, 3, [await prepare(small, size), await prepare(large, 10 * size)])),
  )

export const benchObjects = () =>
  tenfold('Ten times the objects', 2000, async (sandbox, size) => {
    const widgets = benchWidgets(sandbox, 'bench.example.com', size)
    const next = `${sandbox.kubeconfig}.next.json`
    writeFileSync(next, JSON.stringify(widgets.crd('v2', ['v2'])))
    return {
      name: `${size} objects`,
      async run() {
        await widgets.reset()
        const check = await cost('check', `-f ${next}`, sandbox)
        const migrate = await cost('migrate', `${widgets.name} --settle 2s`, sandbox)
        await widgets.expectInEtcd('v2')
        return { ...check, ...migrate }
      },
    }
  })

export const benchStatus = () =>
  tenfold('Ten times the CRDs', 30, async (sandbox, size) => {
    const kinds = Array.from({ length: size }, (_, index) => benchWidgets(sandbox, `g${index}.example.com`, 3))
    await pMap(kinds, (widgets) => widgets.reset(), { concurrency: 50 })
    // The server goes on building its OpenAPI documents for a while.
    await sleep(15_000)
    return { name: `${size} CRDs`, run: () => cost('status', '', sandbox) }
  })

export async function benchConvert() {
  const manifest = readFileSync('examples/widgets/widget.yaml')
  const folder = mkdtempSync(join(tmpdir(), 'crdshift-bench-'))
  const contender = (size: number): Contender => ({
    name: `${size} files`,
    async run() {
      const files = join(folder, String(size))
      mkdirSync(files, { recursive: true })
      for (let index = 0; index < size; index++) writeFileSync(join(files, `${index}.yaml`), manifest)
      const figures = await cost('convert', `-f ${files} --to v1 --pack examples/widgets/pack.yaml --in-place`)
      if (readFileSync(join(files, `${size - 1}.yaml`)).equals(manifest)) throw new Error('a file was not converted')
      return figures
    },
  })
  await compare('Ten times the files', 5, [contender(200), contender(2000)]).finally(() =>
    rmSync(folder, { recursive: true }),
  )
}
