import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { scratch } from './cli.js'

/** A copy of the built CLI with pieces of it replaced. Returns the path of its main file. */
export function withPlantedBugs(...bugs: [file: string, right: RegExp, wrong: string][]) {
  const copy = scratch()
  for (const part of ['dist', 'packs', 'package.json']) cpSync(part, join(copy, part), { recursive: true })
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'))
  for (const [file, right, wrong] of bugs) {
    const source = readFileSync(join(copy, 'dist', file), 'utf8')
    if (!right.test(source)) throw new Error(`${file} no longer holds ${right}`)
    writeFileSync(join(copy, 'dist', file), source.replace(right, wrong))
  }
  return join(copy, 'dist/cli/main.js')
}
