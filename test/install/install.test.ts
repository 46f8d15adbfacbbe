import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'
import { globSync } from 'tinyglobby'
import { expect, test } from 'vitest'
import { PACKAGE_FILES } from '../../src/api/package-file.js'
import { scratch, start } from '../support/cli.js'
import { useCluster } from '../support/cluster.js'

const cluster = useCluster()
const CHECKOUT = resolve('.')

async function succeed(cwd: string, program: string, ...args: string[]) {
  const run = await start(program, args, { cwd, env: { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS } }).done
  if (run.code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${run.stdout}${run.stderr}`)
  return run.stdout
}

/** The TypeScript examples of the docs that stand on their own. */
function examples() {
  const blocks = globSync('docs/**/*.md').flatMap((page) => [
    ...readFileSync(page, 'utf8').matchAll(/```ts\n((?:\/\/.*\n)?import [^]*?)```/g),
  ])
  return blocks.map(([, source]) => source)
}

test('installed from a tarball, it has its files, kubectl finds the plugin, and a TypeScript pack loads', async () => {
  const folder = scratch()
  // The tests have built dist/ already, and others are running it.
  const tarball = await succeed(CHECKOUT, 'npm', 'pack', '--silent', '--ignore-scripts', `--pack-destination=${folder}`)
  await succeed(
    folder,
    'npm',
    'install',
    '--global',
    '--prefer-offline',
    `--prefix=${folder}`,
    join(folder, tarball.trim().split('\n').at(-1) ?? ''),
  )
  const crdshift = join(folder, 'bin', 'crdshift')
  cpSync('examples/backups', join(folder, 'backups'), { recursive: true })

  expect(PACKAGE_FILES.filter((file) => !existsSync(join(folder, 'lib/node_modules/crdshift', file)))).toEqual([])
  const root = join(folder, 'lib/node_modules/crdshift')
  const linked = globSync(['*.md', 'bench/*.md', 'docs/**/*.md'], { cwd: root }).flatMap((page) =>
    [...readFileSync(join(root, page), 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, to]) =>
      join(dirname(page), to),
    ),
  )
  expect(linked).toContain('docs/troubleshooting.md')
  expect(linked.filter((file) => !existsSync(join(root, file)))).toEqual([])
  const env = { PATH: join(folder, 'bin') + delimiter + process.env.PATH }
  expect(await cluster.kubectl(['crdshift', 'status'], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('No CRD needs attention'),
  })
  expect(
    JSON.parse(
      await succeed(folder, crdshift, 'verify', '--pack=backups/pack.ts', '--crds=backups/crd.yaml', '-o', 'json'),
    ),
  ).toMatchObject({ ok: true })
})

test("installed from a git URL, it builds itself, and its types and the docs' examples check in a consumer's project", async () => {
  const folder = scratch()
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }')
  await succeed(folder, 'npm', 'install', '--prefer-offline', `git+file://${CHECKOUT}`, '@types/node@20')
  const sources = [readFileSync('examples/backups/pack.ts', 'utf8'), ...examples()]
  for (const [index, source] of sources.entries()) writeFileSync(join(folder, `example${index}.ts`), source)
  // What the examples leave to the reader.
  writeFileSync(join(folder, 'reader.d.ts'), 'declare const runMyOperator: Function, test: Function, expect: Function')
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], noEmit: true }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))

  expect(sources.length).toBeGreaterThan(4)
  expect(await succeed(folder, join(CHECKOUT, 'node_modules/.bin/tsc'))).toBe('')
  expect(await succeed(folder, join(folder, 'node_modules/.bin/crdshift'), '--version')).toMatch(/^\d+\.\d+\.\d+\n$/)
})
