import { pMapIterable } from 'p-map'
import type { Client } from '../kube/client.js'
import { allCrds, namedCrds } from '../kube/resolve.js'
import type { Crd } from '../object/crd.js'
import type { WithPackSet } from '../pack/pack-set.js'
import { carryOut } from '../plan/carry-out.js'
import type { PlanEvent, PlanOptions, PlanResult } from '../plan/types.js'
import { diagnose } from './diagnose.js'
import { planRescue, type RescuePlan } from './plan.js'

export interface RescueOptions extends PlanOptions {
  /** CRD names or globs. Without any: every CRD. */
  crds?: readonly string[]
}

/** Later releases may add types. */
export type RescueEvent =
  { type: 'diagnosed'; crds: RescueResult['crds'] } | PlanEvent | { type: 'finished'; result: RescueResult }

export interface RescueResult extends PlanResult {
  /** The CRDs that need a rescue. docs/rescue.md lists the codes. */
  crds: { name: string; problems: { code: string; message: string }[] }[]
}

export async function* runRescue(
  client: Client,
  options: WithPackSet<RescueOptions>,
): AsyncGenerator<RescueEvent, void> {
  const { crds: names = [], packs, signal } = options
  const candidates = names.length > 0 ? await namedCrds(client, names, signal) : allCrds(client, signal)
  const found: { crd: Crd; plan: RescuePlan }[] = []
  for await (const diagnosis of pMapIterable(candidates, (crd) => diagnose(client, crd, options), { concurrency: 4 })) {
    const plan = planRescue(diagnosis, packs.converterOf(diagnosis.crd) !== undefined)
    if (plan.problems.length > 0) found.push({ crd: diagnosis.crd, plan })
  }
  // A conversion that looks another kind up needs that kind mended first.
  const looksUp = (crd: Crd): number => Number(packs.converterOf(crd)?.conversion.lookup !== undefined)
  found.sort((a, b) => looksUp(a.crd) - looksUp(b.crd))
  const crds = found.map(({ crd, plan }) => ({
    name: crd.metadata.name,
    problems: plan.problems.map(({ reportedAs, message }) => ({ code: reportedAs, message })),
  }))
  yield { type: 'diagnosed', crds }

  const plans = found.map(({ plan }) => plan)
  const ifStopped = (): string[] => [
    'A version that was put back stays, so that its objects can be read. Deal with the cause, and run the same command.',
  ]
  const result = yield* carryOut(client, { plans, ifStopped }, options)
  const todo = plans.flatMap(({ problems }) => problems.flatMap(({ next }) => next || []))
  yield {
    type: 'finished',
    result: { ...result, ok: result.ok && todo.length === 0, crds, todo: [...todo, ...result.todo] },
  }
}
