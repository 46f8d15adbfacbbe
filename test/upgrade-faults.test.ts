import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import pMap from 'p-map'
import { describe, expect, test } from 'vitest'
import { BRIEF_PROCESS, MAIN, scratch, start } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { useControllerManager } from './support/controller-manager.js'
import { watchEtcd, type Change } from './support/etcd-history.js'
import { withPlantedBugs } from './support/planted.js'
import { gateway, type Loose } from './support/servers.js'
import { judge, type Run } from './support/upgrade-judge.js'
import { setStage, storyOf, usesPack, type Story } from './support/upgrade-stories.js'
import { troublesOf } from './support/upgrade-troubles.js'
import { widgets } from './support/widgets.js'

// The judge reads the dependents from etcd too, which would otherwise hold them as protobuf.
const cluster = useCluster({ apiServerArgs: ['--storage-media-type=application/json'] })
const collector = useControllerManager(cluster, { isStarted: false })

const FIRST = Number(process.env.CRDSHIFT_FAULT_FIRST_SEED ?? 0)
const COUNT = Number(process.env.CRDSHIFT_FAULT_SEEDS ?? 0)
const [SEEDS_IN_A_TEST, SIDE_BY_SIDE, MOST_RUNS] = [30, 4, 14]

/** Sets every stage before the garbage collector starts, so that it knows their kinds, as it would in any real cluster. */
async function setStages(stories: Story[]) {
  collector.stop()
  async function set(story: Story) {
    const w = widgets(cluster)
    return { story, w, etcd: await watchEtcd(cluster, w.group), stage: await setStage(cluster, story, w) }
  }
  const stages = await pMap(stories, set, { concurrency: SIDE_BY_SIDE })
  await collector.start()
  return stages
}

type Setting = Awaited<ReturnType<typeof setStages>>[number]

/** Runs each of a story's commands as a user would until it says "Done". Returns an account of it if a promise was broken. */
async function weather({ story, w, etcd, stage }: Setting, main = MAIN) {
  const { changes, ...history } = etcd
  await stage.doDamage()
  const troubles = troublesOf(cluster, story, stage, collector.caughtUp)
  const [runs, backupDir] = [[] as Run[], scratch()]
  let mayForget = story.forgetsFlags

  async function run(args: string[], flags: string[]): Promise<Run> {
    const from = await history.now()
    const { kubeconfig, drained } = await gateway(cluster, (request) =>
      child.killed ? 'reset' : troubles.before(request, () => child.kill('SIGKILL')),
    )
    const always = ['--yes', '--verbose', `--settle=${story.settleMs / 1000}s`, '--backup-dir', backupDir, '-o', 'json']
    const { child, done } = start(process.execPath, [
      ...BRIEF_PROCESS,
      main,
      ...args,
      ...flags,
      ...always,
      '--kubeconfig',
      kubeconfig,
    ])
    const { code, stdout, stderr } = await done
    await drained()
    await troubles.calm()
    const [isRestore, result] = [args[0] === 'restore', stdout ? JSON.parse(stdout) : undefined]
    return { isRestore, flags, from, to: await history.now(), code, stderr, result }
  }

  /** Reruns a command until it is done, or at most `mostRuns` times. Returns the promises that it broke. */
  async function persist(args: string[], flags: string[], consent: Set<string>, mostRuns = Infinity) {
    let forgets = false
    for (let count = 0; count < mostRuns; count++) {
      if (runs.length === MOST_RUNS) return ['it never said "Done"']
      const last = await run(args, forgets ? [] : [...flags, ...consent])
      runs.push(last)
      const { before, target } = stage
      const broken = judge({
        story,
        runs,
        changes,
        ledger: troubles.ledger,
        before,
        target,
        backups: textIn(backupDir),
      })
      if (last.stderr.includes('unexpected')) broken.push('it crashed')
      if (broken.length > 0 || last.code === 0) return broken

      if (!forgets) for (const flag of consentTo(lossesNamedIn(last), story, runs)) consent.add(flag)
      // Under a webhook that summarises, an old version that stays served cannot hold what only the new one has.
      if (story.webhook === 'summarises' && last.stderr.includes('needs --accept unconverted'))
        consent.add('--accept=unconverted')
      for (const path of conflictsNamedIn(last)) consent.add(`--give-up=${path}`)
      forgets = mayForget && last.code === null && last.flags.length > 0
      mayForget &&= !forgets
      // The namespace controller can miss objects whose version has just changed, and then they outlive the namespace.
      const [, name] = /kubectl create namespace ([\w-]+)/.exec(JSON.stringify(last.result ?? '')) ?? []
      const metadata = { name, labels: { story: w.group } }
      if (name) await cluster.resource('v1', 'namespaces').create({ apiVersion: 'v1', kind: 'Namespace', metadata })
      await troubles.betweenRuns()
    }
    return []
  }

  try {
    const consent = new Set(story.startsWithAllowLoss ? ['--allow-loss'] : [])
    const isCutShort = story.restores === 'after the first run'
    const flags = [...stage.pack, ...(story.keepsOld ? ['--keep-old'] : [])]
    let broken = await persist(stage.args, flags, consent, isCutShort ? 1 : undefined)
    // The run that ends `--keep-old` has a backup of its own, which does not lead all the way back.
    const backup = latestIn(backupDir)
    if (broken.length === 0 && story.keepsOld && !isCutShort) broken = await persist(stage.args, stage.pack, consent)
    if (broken.length === 0 && story.restores && backup) {
      await troubles.betweenRuns()
      troubles.beginRestore()
      broken = await persist(['restore', backup], [], new Set())
    }
    return broken.length > 0 ? account(story, runs, changes, broken) : undefined
  } finally {
    history.stop()
    await stage.clear()
  }
}

/** The paths whose loss a run gave as its reason to stop. */
function lossesNamedIn({ result }: Run): string[] {
  const findings: Loose[] = result?.check?.crds[0].findings ?? []
  const failures: Loose[] = result?.migrations[0]?.failures ?? []
  const advice = [...(result?.stopped?.next ?? []), ...(result?.todo ?? [])].join(' ')
  return [
    ...findings.filter(({ upgrade }) => upgrade === 'needs-allow-loss').map(({ path }) => path),
    ...failures.filter(({ cause }) => cause === 'loss').flatMap(({ paths }) => paths),
    ...[...advice.matchAll(/--give-up ([\w.]+\w)/g)].map(([, path]) => path),
  ]
}

/** The values that a restore has left because their place was edited, or because a client has used a version that lacks them. */
function conflictsNamedIn({ result }: Run): string[] {
  const left: Loose[] = result?.values?.[0]?.left ?? []
  return left
    .filter(({ cause, message }) => cause === 'conflict' || message.includes('would erase'))
    .flatMap(({ paths }) => paths)
}

/** No plan shows a value that has already gone, so a user whom `--allow-loss` has failed twice names the path. */
function consentTo(paths: string[], { consent }: Story, runs: Run[]) {
  const tries = runs.filter(({ flags, code }) => flags.includes('--allow-loss') && code === 1).length
  return paths.map((path) => (consent === '--allow-loss' && tries < 2 ? consent : `--give-up=${path}`))
}

/** The backup that was made last, if any. */
function latestIn(parent: string): string | undefined {
  const folders = readdirSync(parent).map((name) => join(parent, name))
  return folders.sort((a, b) => statSync(a).mtimeMs - statSync(b).mtimeMs).at(-1)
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
  const told = runs.map(({ isRestore, flags, from, to, code, stderr, result }, index) => {
    const { stopped, migrations = [], todo, values } = result ?? {}
    const named = migrations.map(({ failures, acceptedLosses }: Loose) => ({ failures, acceptedLosses }))
    const heading = `${isRestore ? 'Restore' : 'Run'} ${index + 1} [${flags.join(' ')}], revisions ${from} to ${to}, exit status ${code}`
    return `${heading}\n${stderr}${JSON.stringify({ stopped, named, todo, values })}`
  })
  return [`Seed ${story.seed}: ${broken.join('\n')}`, JSON.stringify(story), ...told, life.join('\n')].join('\n\n')
}

function firstStory(isOfSort: (story: Story) => unknown) {
  for (let seed = 0; seed < 20_000; seed++) if (isOfSort(storyOf(seed))) return storyOf(seed)
  throw new Error('no seed tells such a story')
}

/** With no number of seeds, one story of each of these sorts is told. */
const USUAL: ((story: Story) => unknown)[] = [
  ({ pause, restores, kills }) => pause === 'drops' && restores === 'when it is done' && kills.length === 1,
  ({ inPlace, writers, kills }) => inPlace && writers.length > 1 && kills.length === 1,
  ({ webhook, keepsOld, restores }) => webhook && keepsOld && !restores,
  ({ command, pair, restores }) => command === 'upgrade' && pair === 'lossy' && !restores,
  (story) => story.command === 'rescue' && (story.pair === 'lossy' || usesPack(story)),
]
const seeds = COUNT
  ? Array.from({ length: COUNT }, (_, index) => FIRST + index)
  : USUAL.map((each) => firstStory(each).seed)
const batches = Array.from({ length: Math.ceil(seeds.length / SEEDS_IN_A_TEST) }, (_, index) =>
  seeds.slice(index * SEEDS_IN_A_TEST, (index + 1) * SEEDS_IN_A_TEST),
)

// A story spends much of its time waiting. Concurrent tests would not do, since `onTestFinished` cannot tell them apart.
test.each(batches.map((batch) => [batch.join(' '), batch] as const))(
  'seeds %s: upgrade, rescue and restore keep their promises on a bad day',
  { timeout: 1_200_000 },
  async (_seeds, batch) => {
    const stories = await setStages(batch.map(storyOf))
    async function tell(setting: Setting) {
      const { story } = setting
      const began = performance.now()
      const broken = await weather(setting).catch((error) => `Seed ${story.seed} could not be told: ${error.stack}`)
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
  return { ...firstStory((story) => isQuiet(story) && isOfSort(story)), keepsOld: false, restores: false as const }
}

const weatherAlone = async (story: Story, main: string) => weather((await setStages([story]))[0], main)

describe('the suite catches a planted bug:', () => {
  test('no audit, when a status writer destroys a value that no plan could show', async () => {
    const story = firstQuietStory(({ webhook, statusAtSwitch }) => webhook === 'summarises' && statusAtSwitch)
    const main = withPlantedBugs([
      'run/ledger/compare.js',
      /export async function compareValues\(.*\{/,
      '$& return [];',
    ])

    expect(await weatherAlone(story, main)).toMatch(/w0 spec.legacy .* destroyed by a client, and was never named/)
  })

  test('no guard, when a webhook loses a value that only the way back shows', async () => {
    const story = firstQuietStory(({ webhook, statusAtSwitch }) => webhook === 'summarises' && !statusAtSwitch)
    const main = withPlantedBugs(['cluster/write/write.js', /const unaccepted = .*/, 'const unaccepted = () => []'])

    expect(await weatherAlone(story, main)).toMatch(/w0 spec.legacy .* destroyed by crdshift, and was not accepted/)
  })

  test('no settle wait, when a write is held open across the switch', async () => {
    const story = firstQuietStory(({ pair, heldWrite }) => pair === 'same shape' && heldWrite)
    const main = withPlantedBugs(['run/settle.js', /while \(performance.now\(\) < endsAt\)/, 'while (false)'])

    // Nobody waits for this window, and however slow the machine is, the trim falls inside it.
    expect(await weatherAlone({ ...story, settleMs: 30_000 }, main)).toContain('storedVersions hides held')
  })
})
