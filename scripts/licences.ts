import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

/** The licence of Node, and of each package that one of these bundled modules comes from. */
export function licencesOf(modules: string[]) {
  const folders = modules.flatMap((path) => /^\/.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [])
  return [nodeLicence(), ...[...new Set(folders)].map(packageLicence).sort()].join(`\n${'-'.repeat(80)}\n\n`)
}

function packageLicence(folder: string) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying|copyright)/i.test(file))
  if (files.length === 0 && !license) throw new Error(`${name} names no licence`)
  return [`${name} ${version} (${license})\n`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n',
  )
}

/** Node's own archives keep it at their top, and Debian's packages with the documents. */
function nodeLicence() {
  const prefix = dirname(dirname(process.execPath))
  const file = ['LICENSE', 'share/doc/nodejs/copyright']
    .map((path) => join(prefix, path))
    .find((path) => existsSync(path))
  if (!file) throw new Error(`found no licence of Node under ${prefix}. Build with a release from nodejs.org.`)
  return `Node.js ${process.version}\n\n${readFileSync(file, 'utf8')}`
}
