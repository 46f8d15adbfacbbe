import { Backup } from '../backup/backup.js'
import { requirePermissions, type Permission } from '../kube/access.js'
import type { Client } from '../kube/client.js'
import { CRDS } from '../kube/resource.js'
import type { WithPackSet } from '../pack/pack-set.js'
import { CrdWriter } from './crd-writer.js'
import { execute, type Stop } from './execute.js'
import type { Run } from './run.js'
import { describeStep, type Plan, type Step } from './step.js'
import type { PlanEvent, PlanOptions, PlanResult } from './types.js'

/** What `upgrade` or `rescue` would do. */
export interface Proposal {
  /** Each runs to its end or its stop, whatever became of the others. */
  plans: Plan[]
  /** What to tell the user after a stop, given the folder of this run's backup. */
  ifStopped(backup: string | null): string[]
}

/** Checks the permissions for a proposal, asks, and runs it. */
export async function* carryOut(
  client: Client,
  proposal: Proposal,
  options: WithPackSet<PlanOptions>,
): AsyncGenerator<PlanEvent, PlanResult> {
  const { packs, signal, confirm = (): boolean => true, dryRun = false, allowLoss = false } = options
  const steps = proposal.plans.flatMap((each) => each.steps)
  const plan = steps.map(describeStep)
  await requirePermissions(client, permissionsFor(steps), signal)
  yield { type: 'planned', plan }

  const result: PlanResult = { ok: true, dryRun, plan, stopped: null, migrations: [], todo: [], backup: null }
  if (steps.length === 0 || dryRun) return result
  if ((await confirm(plan)) !== true) return { ...result, ok: false }

  const backup = new Backup(options.backupDir)
  const stops: Stop[] = []
  for (const each of proposal.plans) {
    const writer = new CrdWriter(client, each.crds, signal)
    const run: Run = { client, writer, packs, backup, allowLoss, signal, migrations: [], todo: [], stranded: new Set() }
    const stop = yield* execute(run, each)
    if (stop) stops.push(stop)
    result.migrations.push(...run.migrations)
    result.todo.push(...run.todo)
  }
  const [[first, ...others], folder] = [stops, backup.isUsed ? backup.folder : null]
  const stopped = first ? { ...first, next: proposal.ifStopped(folder) } : null
  const todo = [...result.todo, ...others.map(({ message }) => `${message}.`)]
  return { ...result, ok: !first, stopped, todo, backup: folder }
}

function permissionsFor(steps: readonly Step[]): Permission[] {
  const needs = steps.flatMap(({ action, crds }) =>
    crds.flatMap((name): Permission[] => {
      const [plural = '', ...group] = name.split('.')
      const onObjects = (...verbs: string[]): Permission[] =>
        verbs.map((verb) => ({ verb, plural, group: group.join('.') }))
      const crd = { group: CRDS.group, plural: CRDS.plural, name }
      if (action === 'migrate')
        return [...onObjects('get', 'list', 'patch'), { ...crd, verb: 'patch', subresource: 'status' }]
      if (action === 'convert') return onObjects('update')
      if (action === 'create') return [{ ...crd, verb: 'create' }]
      return action === 'release' ? [{ ...crd, verb: 'patch' }] : []
    }),
  )
  return [...new Map(needs.map((need) => [JSON.stringify(need), need])).values()]
}
