import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { expect, test } from 'vitest'
import { cli, MAIN, scratch, start } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { widgets } from './support/widgets.js'

const cluster = useCluster()
const wordsIn = ({ stdout }: { stdout: string }) => stdout.match(/^[^\t\n]+/gm)

/** A PATH on which crdshift is installed under each of its names. */
function installed() {
  const folder = scratch()
  const program = join(folder, 'main.mjs')
  writeFileSync(program, `#!${process.execPath}\nimport ${JSON.stringify(MAIN)}\n`, { mode: 0o700 })
  for (const name of Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).bin))
    symlinkSync(program, join(folder, name))
  return folder + delimiter + process.env.PATH
}

test.each([
  ['res', 'restore rescue :4'],
  ['revisions d', 'dedupe :4'],
  ['upgrade --yes --pa', '--pause-api --pack :4'],
  ['upgrade --pack k', 'kaito kanister karpenter kubevirt :0'],
  ['check --fail-on=l', 'loss :4'],
  ['check -f ', ':0'],
  ['restore --yes ', ':0'],
  ['completion z', 'zsh :4'],
  // There is no cluster to ask.
  ['status ', ':4'],
])('"%s" completes to %s', async (line, expected) => {
  const run = await cli(['__complete', ...line.split(' ')])
  expect([run.code, run.stderr, wordsIn(run)?.join(' ')]).toEqual([0, '', expected])
})

test('kubectl completes the names of CRDs for the plugin', async () => {
  const w = widgets(cluster)
  await w.store('v1')
  const run = await cluster.kubectl(['__complete', 'crdshift', 'migrate', 'wid'], { env: { PATH: installed() } })
  expect(wordsIn(run)).toEqual([w.name, ':4'])
})

test('bash completes a context whose name holds a colon, and is offered none that it could run', async () => {
  const file = join(scratch(), 'kubeconfig')
  writeFileSync(file, JSON.stringify({ contexts: ['arn:aws:prod', 'arn:$(false)'].map((name) => ({ name })) }))
  const script = `eval "$(crdshift completion bash)"
    COMP_LINE='crdshift status --kubeconfig ${file} --context=arn:' COMP_POINT=\${#COMP_LINE}
    _crdshift crdshift '' :
    echo "\${COMPREPLY[@]}"`
  expect(await start('bash', ['-c', script], { env: { PATH: installed() } }).done).toMatchObject({
    stdout: 'aws:prod\n',
    stderr: '',
  })
})
