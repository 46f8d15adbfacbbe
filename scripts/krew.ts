// Prints the krew manifest of a release. Usage: krew.ts REPOSITORY_URL TAG SHA256SUMS
import { readFileSync } from 'node:fs'
import { stringify } from 'yaml'

const [homepage, version, sums] = process.argv.slice(2)
const archives = readFileSync(sums, 'utf8').matchAll(/^(\w{64}) [ *](crdshift-(\w+)-(\w+)\.tar\.gz)$/gm)
const platforms = [...archives].map(([, sha256, file, os, arch]) => ({
  selector: { matchLabels: { os, arch } },
  uri: `${homepage}/releases/download/${version}/${file}`,
  sha256,
  bin: 'crdshift',
}))
if (platforms.length === 0) throw new Error(`${sums} names no archive`)

const spec = {
  version,
  homepage,
  shortDescription: 'Upgrade CRDs without losing a field',
  description:
    'Shows what new CRDs would do to your objects, takes the cluster there, and undoes or repairs an upgrade.',
  platforms,
}
process.stdout.write(
  stringify({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'crdshift' },
    spec,
  }),
)
