import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { compare, cost, type Contender } from './measure.js'

const PACK = '--pack examples/widgets/pack.yaml'

/** Copies of the example Widget, each with its own name, that make up this many MiB. */
function manifests(mebibytes: number, wrap: (manifest: string) => string) {
  const manifest = wrap(readFileSync('examples/widgets/widget.yaml', 'utf8'))
  const length = Math.floor((mebibytes * 2 ** 20) / (manifest.length + 6))
  return Array.from({ length }, (_, index) => manifest.replace(/name: \S+/, `$&-${index}`))
}

async function measure(title: string, text: string) {
  const folder = mkdtempSync(join(tmpdir(), 'crdshift-bench-'))
  const file = join(folder, 'manifests.yaml')
  writeFileSync(file, text)
  const contender = (name: string, command: string, args: string): Contender => ({
    name,
    async run() {
      const [seconds, MB] = Object.values(await cost(command, `-f ${file} ${args}`))
      return { seconds, MB }
    },
  })
  await compare(title, 1, [
    contender('validate', 'validate', '--pack kanister'),
    contender('convert, which changes none', 'convert', `--to v1alpha1 ${PACK}`),
    contender('convert, which changes all', 'convert', `--to v1 ${PACK}`),
  ]).finally(() => rmSync(folder, { recursive: true }))
}

export async function benchStream() {
  const items = manifests(2, (manifest) => manifest.replace(/^(?=.)/gm, '  ').replace(' ', '-'))
  await measure(
    `A List of ${items.length} small items, 2 MiB in all`,
    `apiVersion: v1\nkind: List\nitems:\n${items.join('')}`,
  )
  const documents = manifests(30, (manifest) => `---\n${manifest}`)
  await measure(`A stream of ${documents.length} small manifests, 30 MiB in all`, documents.join(''))
}
