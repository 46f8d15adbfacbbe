import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { compare, cost, type Contender } from './measure.js'

export async function benchStream() {
  const manifest = `---\n${readFileSync('examples/widgets/widget.yaml', 'utf8')}`
  const folder = mkdtempSync(join(tmpdir(), 'crdshift-bench-'))
  const file = join(folder, 'stream.yaml')
  const count = Math.floor((30 * 2 ** 20) / (manifest.length + 6))
  writeFileSync(
    file,
    Array.from({ length: count }, (_, index) => manifest.replace(/name: \S+/, `$&-${index}`)).join(''),
  )
  const contender = (name: string, command: string, args: string): Contender => ({
    name,
    async run() {
      const [seconds, MB] = Object.values(await cost(command, `-f ${file} ${args}`))
      return { seconds, MB }
    },
  })
  await compare(`A stream of ${count} small manifests, 30 MiB in all`, 1, [
    contender('validate', 'validate', '--pack kanister'),
    contender('convert, which changes none', 'convert', '--to v1alpha1 --pack examples/widgets/pack.yaml'),
    contender('convert, which changes all', 'convert', '--to v1 --pack examples/widgets/pack.yaml'),
  ]).finally(() => rmSync(folder, { recursive: true }))
}
