import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { scratch } from './cli.js'

/** A folder of these files, which goes when the test ends. */
export function treeOf(files: Record<string, string>) {
  const root = scratch()
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), text)
  }
  const read = (): Record<string, string> =>
    Object.fromEntries(
      readdirSync(root, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => join(parentPath, name))
        .map((file) => [relative(root, file), readFileSync(file, 'utf8')]),
    )
  return { root, read }
}

/** Splits files in which `«old|new»` marks each change into those before and those after. */
export function beforeAndAfter(files: Record<string, string>) {
  const side = (group: string) =>
    Object.fromEntries(Object.entries(files).map(([name, text]) => [name, text.replace(/«([^|]*)\|([^»]*)»/g, group)]))
  return [side('$1'), side('$2')] as const
}
