import { join } from 'node:path'
import { Backup } from '../backup/backup.js'
import { check } from '../check/check.js'
import type { Client } from '../kube/client.js'
import { readCrds } from '../manifests/read.js'
import type { Crd } from '../object/crd.js'
import { execute, type PlanEvent } from '../plan/execute.js'
import type { ExecuteOptions, Outcome } from '../plan/run.js'
import { describeStep, type Step } from '../plan/step.js'
import { workInProgress } from '../record/record.js'
import { planRescue } from '../rescue/plan.js'
import { rehearse, requirePlanPermissions } from '../upgrade/dry-run.js'
import { planUpgrade } from '../upgrade/plan.js'
import { todoAfter } from '../upgrade/todo.js'
import { confirm } from './confirm.js'
import { EXIT } from './exit.js'
import { packsFrom, withClient, type ClusterFlags, type PlanFlags } from './flags.js'
import { log, print, printJson, type Line } from './output.js'
import { renderFindings, renderVerdict } from './render/check.js'
import { renderOutcome, renderPlan } from './render/plan.js'
import { followMigration } from './render/progress.js'

type Flags = PlanFlags & ClusterFlags

/** What `upgrade` or `rescue` has found, and would do. */
interface Proposal {
  findings: { lines: Line[]; json: object }
  isBlocked: boolean
  /** Each runs to its end or its stop, whatever became of the others. */
  plans: { crds: Crd[]; steps: Step[] }[]
  todo: string[]
  /** Whether the things in `todo` mean that the job is not done. */
  isIncomplete?: boolean
  ifStopped(backup: Backup): string[]
}

export async function runUpgrade(files: string[], flags: Flags, signal: AbortSignal): Promise<void> {
  const crds = await readCrds(files)
  await carryOut(flags, signal, async (client, packs) => {
    const checked = await check(client, { crds, ...packs, signal })
    const { report, routes } = checked
    const current = report.upgrade === 'blocked' ? new Set<string>() : await rehearse(client, checked, signal)
    const isBlocked = report.upgrade === 'blocked' || (report.upgrade === 'needs-allow-loss' && !flags.allowLoss)
    const isResumed = routes.some(({ live }) => workInProgress(live))
    return {
      findings: {
        lines: [...renderFindings(report, true), ...(isBlocked ? renderVerdict(report).slice(1) : [])],
        json: { check: report },
      },
      isBlocked,
      plans: isBlocked
        ? []
        : [{ crds: routes.map(({ live }) => live), steps: planUpgrade(checked, current, flags.settle) }],
      todo: todoAfter(report),
      ifStopped: (backup) => [
        'Every object is still readable. To go on, deal with the cause and run the same command.',
        `To go back: crdshift upgrade -f ${isResumed || !backup.isUsed ? 'OLD_CRDS' : join(backup.folder, 'crds.yaml')}`,
      ],
    }
  })
}

export function runRescue(crds: string[], flags: Flags, signal: AbortSignal): Promise<void> {
  return carryOut(flags, signal, async (client, { packs }) => {
    const diagnoses = await planRescue(client, { crds, packs, settleMs: flags.settle, signal })
    const found = diagnoses.map(({ crd, problems }) => ({ name: crd.metadata.name, problems }))
    const todo = diagnoses.flatMap((diagnosis) => diagnosis.todo)
    return {
      findings: {
        lines: found.flatMap(({ name, problems }): Line[] => [
          { text: name, style: 'bold' },
          ...problems.map(({ message }) => `  ${message}`),
          '',
        ]),
        json: { crds: found },
      },
      isBlocked: false,
      plans: diagnoses.map(({ crd, steps }) => ({ crds: [crd], steps })),
      todo,
      isIncomplete: todo.length > 0,
      ifStopped: () => [
        'A version that was put back stays, so that its objects can be read. Deal with the cause, and run the same command.',
      ],
    }
  })
}

type Packs = Awaited<ReturnType<typeof packsFrom>>

/** Shows a proposal, asks, runs it, and reports. */
async function carryOut(
  flags: Flags,
  signal: AbortSignal,
  propose: (client: Client, packs: Packs) => Promise<Proposal>,
): Promise<void> {
  const packs = await packsFrom(flags)
  const [isJson, dryRun, backup] = [flags.output === 'json', flags.dryRun ?? false, new Backup(flags.backupDir)]
  const show = isJson ? log : print
  await withClient(flags, async (client) => {
    const { context, server } = client
    log(`Cluster: ${context} (${server})`)
    const proposal = await propose(client, packs)
    const steps = proposal.plans.flatMap((plan) => plan.steps)
    show(...proposal.findings.lines)
    await requirePlanPermissions(client, steps, signal)
    if (steps.length > 0) show(...renderPlan(steps))

    const isDeclined = steps.length > 0 && !dryRun && !(await confirm(flags.yes, signal))
    const runs = steps.length > 0 && !dryRun && !isDeclined
    const outcome = await runAll(client, runs ? proposal.plans : [], {
      ...packs,
      backup,
      allowLoss: flags.allowLoss ?? false,
      signal,
    })
    if (proposal.isIncomplete || (runs && !outcome.stopped)) outcome.todo.unshift(...proposal.todo)
    const ok = !proposal.isBlocked && !isDeclined && !outcome.stopped && !proposal.isIncomplete
    const folder = backup.isUsed ? backup.folder : null

    if (isJson)
      printJson({
        cluster: { context, server },
        ok,
        dryRun,
        ...proposal.findings.json,
        plan: steps.map(describeStep),
        ...outcome,
        backup: folder,
      })
    else if (runs) print(...renderOutcome(outcome, folder, proposal.ifStopped(backup)))
    else
      print(
        ...outcome.todo.map((each) => `Next: ${each}`),
        ok && steps.length === 0 ? 'Nothing to do.' : 'Nothing was changed.',
      )
    process.exitCode = ok ? EXIT.done : EXIT.needsAttention
  })
}

async function runAll(client: Client, plans: Proposal['plans'], options: ExecuteOptions): Promise<Outcome> {
  const total: Outcome = { stopped: null, migrations: [], todo: [] }
  async function* events(): AsyncGenerator<PlanEvent> {
    for (const { crds, steps } of plans) {
      const { stopped, migrations, todo } = yield* execute(client, crds, steps, options)
      total.stopped ??= stopped
      total.migrations.push(...migrations)
      total.todo.push(...todo, ...(stopped && stopped !== total.stopped ? [`${stopped.message}.`] : []))
    }
  }
  await followMigration(events()).catch((error: unknown) => {
    if (options.backup.isUsed) log(`The backup is in ${options.backup.folder}`)
    throw error
  })
  return total
}
