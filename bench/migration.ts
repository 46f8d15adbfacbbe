import { startSandbox } from '../src/testing.js'
import { compare, timeShell, type Contender } from './measure.js'
import { benchWidgets, shellEnv } from './widgets.js'

const OBJECTS = 2000
const GROUP = 'bench.example.com'

export async function benchMigration() {
  const sandbox = await startSandbox()
  const widgets = benchWidgets(sandbox, GROUP, OBJECTS)
  const contender = (name: string, script: string): Contender => ({
    name,
    async run() {
      await widgets.reset()
      const seconds = await timeShell(script, shellEnv(sandbox))
      await widgets.expectInEtcd('v2')
      return OBJECTS / seconds
    },
  })
  try {
    await compare(`Migrating ${OBJECTS} objects of 2 KB on Kubernetes ${sandbox.version}`, 'objects/s', 3, [
      contender('kubectl get | kubectl replace', `"$KUBECTL" get ${widgets.name} -A -o json | "$KUBECTL" replace -f -`),
      contender('bare patch loop', `"$NODE" bench/bare-loop.mjs ${GROUP}`),
      contender('crdshift migrate', `"$NODE" "$CRDSHIFT" migrate ${widgets.name} --settle 2s`),
    ])
  } finally {
    await sandbox.stop()
  }
}
