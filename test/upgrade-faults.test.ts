import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import pMap from 'p-map'
import { describe, expect, test } from 'vitest'
import { MAIN, scratch, start } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { useControllerManager } from './support/controller-manager.js'
import { watchEtcd, type Change } from './support/etcd-history.js'
import { withPlantedBugs } from './support/planted.js'
import { gateway, type Loose } from './support/servers.js'
import { judge, type Run } from './support/upgrade-judge.js'
import { setStage, storyOf, type Story } from './support/upgrade-stories.js'
import { troublesOf } from './support/upgrade-troubles.js'
import { widgets } from './support/widgets.js'

// The judge reads the dependents from etcd too, which would otherwise hold them as protobuf.
const cluster = useCluster({ apiServerArgs: ['--storage-media-type=application/json'] })
useControllerManager(cluster)

const FIRST = Number(process.env.CRDSHIFT_FAULT_FIRST_SEED ?? 0)
const COUNT = Number(process.env.CRDSHIFT_FAULT_SEEDS ?? 6)
const [SEEDS_IN_A_TEST, SIDE_BY_SIDE, MOST_RUNS] = [30, 4, 10]
/** Optimising costs a process that lives for seconds more than it saves. */
const BRIEF_PROCESS = ['--no-opt', '--single-threaded']

/** Runs a story's command as a user would until it says "Done". Returns an account of it if a promise was broken. */
async function weather(story: Story, main = MAIN) {
  const w = widgets(cluster)
  const { changes, ...history } = await watchEtcd(cluster, w.group)
  const stage = await setStage(cluster, story, w)
  const troubles = troublesOf(cluster, story, stage)
  const [runs, backupDir] = [[] as Run[], scratch()]

  async function run(flags: string[]): Promise<Run> {
    const from = await history.now()
    const { kubeconfig, drained } = await gateway(cluster, (request) =>
      child.killed ? 'reset' : troubles.before(request, () => child.kill('SIGKILL')),
    )
    const always = ['--yes', `--settle=${story.settleMs / 1000}s`, '--backup-dir', backupDir, '-o', 'json']
    const { child, done } = start(process.execPath, [
      ...BRIEF_PROCESS,
      main,
      ...stage.args,
      ...flags,
      ...always,
      '--kubeconfig',
      kubeconfig,
    ])
    const { code, stdout, stderr } = await done
    await drained()
    await troubles.calm()
    return { flags, from, to: await history.now(), code, stderr, result: stdout ? JSON.parse(stdout) : undefined }
  }

  try {
    const consent = new Set(story.startsWithAllowLoss ? ['--allow-loss'] : [])
    let [forgets, mayForget] = [false, story.forgetsFlags]
    while (runs.length < MOST_RUNS) {
      const last = await run(forgets ? [] : [...stage.pack, ...consent])
      runs.push(last)
      const broken = judge({
        story,
        runs,
        changes,
        ledger: troubles.ledger,
        target: stage.target,
        backups: textIn(backupDir),
      })
      if (last.stderr.includes('unexpected')) broken.push('it crashed')
      if (broken.length > 0) return account(story, runs, changes, broken)
      if (last.code === 0) return undefined

      if (!forgets) for (const flag of consentTo(lossesNamedIn(last), story, runs)) consent.add(flag)
      forgets = mayForget && last.code === null && last.flags.length > 0
      mayForget &&= !forgets
      // The namespace controller can miss objects whose version has just changed, and then they outlive the namespace.
      const [, name] = /kubectl create namespace ([\w-]+)/.exec(JSON.stringify(last.result ?? '')) ?? []
      const metadata = { name, labels: { story: w.group } }
      if (name) await cluster.resource('v1', 'namespaces').create({ apiVersion: 'v1', kind: 'Namespace', metadata })
      await troubles.betweenRuns()
    }
    return account(story, runs, changes, ['it never said "Done"'])
  } finally {
    history.stop()
    await stage.clear()
  }
}

/** The paths whose loss a run gave as its reason to stop. */
function lossesNamedIn({ result }: Run): string[] {
  const findings: Loose[] = result?.check?.crds[0].findings ?? []
  const failures: Loose[] = result?.migrations[0]?.failures ?? []
  const advice = result?.stopped?.next?.join(' ') ?? ''
  return [
    ...findings.filter(({ upgrade }) => upgrade === 'needs-allow-loss').map(({ path }) => path),
    ...failures.filter(({ cause }) => cause === 'loss').flatMap(({ paths }) => paths),
    ...[...advice.matchAll(/--give-up ([\w.]+\w)/g)].map(([, path]) => path),
  ]
}

/** No plan shows a value that has already gone, so a user whom `--allow-loss` has failed twice names the path. */
function consentTo(paths: string[], { consent }: Story, runs: Run[]) {
  const tries = runs.filter(({ flags, code }) => flags.includes('--allow-loss') && code === 1).length
  return paths.map((path) => (consent === '--allow-loss' && tries < 2 ? consent : `--give-up=${path}`))
}

function textIn(folder: string) {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name))
  return paths.map((path) => (statSync(path).isFile() ? readFileSync(path, 'utf8') : '')).join('\n')
}

/** What it takes to tell whether the judge or the command is wrong, since a seed's races may go another way next time. */
function account(story: Story, runs: Run[], changes: Change[], broken: string[]) {
  const [subject] = broken[0].replace('"Done", but ', '').split(' ')
  const life = changes
    .filter(({ key }) => key.endsWith(`/${subject}`))
    .map(({ revision, object }) => `${revision} ${JSON.stringify(object)}`)
  const told = runs.map(({ flags, from, to, code, stderr, result }, index) => {
    const { stopped, migrations = [], todo } = result ?? {}
    const named = migrations.map(({ failures, acceptedLosses }: Loose) => ({ failures, acceptedLosses }))
    const heading = `Run ${index + 1} [${flags.join(' ')}], revisions ${from} to ${to}, exit status ${code}`
    return `${heading}\n${stderr}${JSON.stringify({ stopped, named, todo })}`
  })
  return [`Seed ${story.seed}: ${broken.join('\n')}`, JSON.stringify(story), ...told, life.join('\n')].join('\n\n')
}

const batches = Array.from({ length: Math.ceil(COUNT / SEEDS_IN_A_TEST) }, (_, index) => [
  FIRST + index * SEEDS_IN_A_TEST,
  FIRST + Math.min(COUNT, (index + 1) * SEEDS_IN_A_TEST) - 1,
])

// A story spends much of its time waiting. Concurrent tests would not do, since `onTestFinished` cannot tell them apart.
test.each(batches)(
  'seeds %s to %s: upgrade and rescue keep their promises on a bad day',
  { timeout: 1_200_000 },
  async (first, last) => {
    const stories = Array.from({ length: last - first + 1 }, (_, index) => storyOf(first + index))
    async function tell(story: Story) {
      const began = performance.now()
      const broken = await weather(story).catch((error) => `Seed ${story.seed} could not be told: ${error.stack}`)
      const seconds = Math.round((performance.now() - began) / 1000)
      // A long run shows how far it has come.
      if (process.env.CRDSHIFT_FAULT_SEEDS)
        process.stderr.write(`${broken?.split('\n')[0] ?? `Seed ${story.seed} passed`} (${seconds} s)\n`)
      return broken
    }

    for (const broken of await pMap(stories, tell, { concurrency: SIDE_BY_SIDE }))
      expect.soft(broken === undefined, broken).toBe(true)
  },
)

/** The first story of a sort in which nothing is killed, applied again or down, so that it always goes the same way. */
function firstQuietStory(isOfSort: (story: Story) => unknown) {
  const isQuiet = ({ kills, crdAppliedAgain, webhookDies, writers, namespaceDeleted }: Story) =>
    kills.length + writers.length === 0 && !crdAppliedAgain && !webhookDies && !namespaceDeleted
  for (let seed = 0; seed < 20_000; seed++) if (isQuiet(storyOf(seed)) && isOfSort(storyOf(seed))) return storyOf(seed)
  throw new Error('no seed tells such a story')
}

describe('the suite catches a planted bug:', () => {
  test('no audit, when a status writer destroys a value that no plan could show', async () => {
    const story = firstQuietStory(({ webhook, statusAtSwitch }) => webhook === 'summarises' && statusAtSwitch)
    const main = withPlantedBugs(['plan/steps/audit.js', /baseline\.of\(name\)\.size === 0/, 'true'])

    expect(await weather(story, main)).toMatch(/w0 spec.legacy .* destroyed by a client, and was never named/)
  })

  test('no guard, when a webhook loses a value that only the way back shows', async () => {
    const story = firstQuietStory(({ webhook, statusAtSwitch }) => webhook === 'summarises' && !statusAtSwitch)
    const main = withPlantedBugs(['write/write.js', /const unaccepted = .*/, 'const unaccepted = () => []'])

    expect(await weather(story, main)).toMatch(/w0 spec.legacy .* destroyed by crdshift, and was not accepted/)
  })

  test('no settle wait, when a write is held open across the switch', async () => {
    const story = firstQuietStory(({ pair, heldWrite }) => pair === 'same shape' && heldWrite)
    const main = withPlantedBugs(['migration/migrate-crd.js', /await sleep\(waitMs, .*/, ''])

    // Nobody waits for this window, and however slow the machine is, the trim falls inside it.
    expect(await weather({ ...story, settleMs: 30_000 }, main)).toContain('storedVersions hides held')
  })
})
