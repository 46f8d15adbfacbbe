import { renderAdvice } from '../../core/findings/command.js'
import { allowShownLosses, consentFor } from '../../core/findings/consent.js'
import { finding } from '../../core/findings/finding.js'
import { Findings, foundIn, type FindingGroup } from '../../core/findings/findings.js'
import { describeGaps, gapsBeforePause } from '../../core/findings/gaps.js'
import { todoFor } from '../../core/findings/todo.js'
import { judge } from '../../core/findings/verdict.js'
import { usesWebhook, type Crd } from '../../core/object/crd.js'
import { formatRef } from '../../core/object/types.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import { isPaused } from '../../core/record/pause.js'
import { RECORD_ANNOTATIONS, recordOf } from '../../core/record/record.js'
import { resumeCommand } from '../../core/record/resume.js'
import type { Client } from '../../kube/client.js'
import { noConverter } from '../../run/converters/none.js'
import { carryOut, concluded } from '../../run/engine.js'
import { changesOf, type Goal } from '../../run/goal.js'
import { Namespaces } from '../../run/proof/namespaces.js'
import { misspeltSteps } from '../../run/route.js'
import type { Manner } from '../../run/run.js'
import type { PlanEvent, PlanOptions, PlanResult } from '../../run/types.js'
import { acceptsWidening } from '../check/converter.js'
import { previewLosses } from '../migrate/migrate.js'
import { repointing } from './dependents.js'
import { diagnoseAll, type Diagnosis } from './diagnose.js'
import { planRescue, type RescuePlan, type RescueSettings } from './plan.js'

export interface RescueOptions extends PlanOptions {
  /** CRD names or globs. Without any: every CRD. */
  crds?: readonly string[]
}

/** Later releases may add types. */
export type RescueEvent =
  { type: 'diagnosed'; crds: RescueResult['crds'] } | PlanEvent | { type: 'finished'; result: RescueResult }

export interface RescueResult extends PlanResult {
  /** The CRDs that need a rescue. docs/reference/findings.md lists the codes. */
  crds: { name: string; problems: { code: string; message: string }[] }[]
}

const MANNER: Manner = {
  job: 'rescue',
  repairsAll: true,
  returnsOriginals: false,
  notesOldWriters: true,
  mendsLosses: false,
  moot: [],
}

export async function* runRescue(
  client: Client,
  options: WithPackSet<RescueOptions>,
): AsyncGenerator<RescueEvent, void> {
  const { packs, allowLoss = false } = options
  const consent = consentFor(options)
  const found: { crd: Crd; plan: RescuePlan }[] = []
  const { diagnoses, gaps } = await diagnoseAll(client, options)
  for (const diagnosis of diagnoses) {
    const { crd } = diagnosis
    const plan = await planFor(client, diagnosis, options)
    if (allowLoss) {
      for (const entry of recordOf(crd, 'rescue').giveUp) consent.add(entry)
      const losses = await showLosses(client, diagnosis, plan, options)
      allowShownLosses(consent, foundIn(crd.metadata.name, [...diagnosis.copies, ...losses]))
    }
    if (plan.problems.length > 0) found.push({ crd, plan })
  }
  const kinds = found.map(({ crd }) => crd.metadata.name)
  const risks = found.flatMap(({ crd, plan: { batch, problems } }) => {
    const pauses = !isPaused(crd) && batch?.changes.some(({ converter }) => converter.specs.pause)
    const routes = (batch?.changes ?? [])
      .filter(({ converter }) => converter.convert !== undefined)
      .map(({ route }) => route)
    const own = [...(pauses ? gapsBeforePause(gaps, kinds) : []), ...routes.flatMap(misspeltSteps)]
    problems.push(...own)
    return own.map((each) => ({ ...each, crd: crd.metadata.name }))
  })
  // A pack's kinds become readable only when they are done, so they go before the others lose a version. Among them, a
  // conversion that looks another kind up needs that kind mended first.
  const rank = ({ crd, plan }: (typeof found)[number]): number =>
    plan.batch?.isPlannedByProof ? Number(packs.converterOf(crd)?.conversion.lookup !== undefined) : 2
  found.sort((a, b) => rank(a) - rank(b))
  const crds = found.map(({ crd, plan }) => ({
    name: crd.metadata.name,
    problems: plan.problems.map(({ code, message }) => ({ code, message })),
  }))
  yield { type: 'diagnosed', crds }

  const batches = found.flatMap(({ plan }) => plan.batch ?? [])
  const goal: Goal = {
    manner: MANNER,
    batches: [...batches, ...repointing(batches, diagnoses)],
    findings: risks,
    consent,
    record: {},
    permissions: [],
    ifStopped: () => [
      'Deal with the cause, and run the same command. A version that was put back stays for as long as objects need it.',
    ],
  }
  const result = yield* carryOut(client, goal, options)
  const upgrades = found.filter(({ crd, plan }) => plan.batch && crd.metadata.annotations?.[RECORD_ANNOTATIONS.upgrade])
  const obstacles = [
    ...found.flatMap(({ plan }) => plan.obstacles),
    ...upgrades.map(({ crd }) =>
      finding('busy/upgrade-left', { crd: crd.metadata.name, command: resumeCommand(crd, 'upgrade') }),
    ),
  ]
  const unaccepted = result.plan.length === 0 || result.dryRun ? judge(risks, consent).open : []
  const steps = [
    ...obstacles.map(({ next }) => renderAdvice(next, client)),
    ...unaccepted.map(({ code, next }) => `${renderAdvice(next, client)} To go on without that, add --accept ${code}.`),
  ]
  // A run has searched again since, so it knows better.
  const unchecked = result.backup ? [] : describeGaps(gaps)
  const unserved = (result.backup ? found : []).flatMap(({ crd, plan }) =>
    plan.problems.flatMap((each) =>
      each.code === 'version-unserved'
        ? todoFor(crd.metadata.name, { finding: each, objects: [], samples: [] }, client)
        : [],
    ),
  )
  const todo = [...new Set([...steps, ...unserved, ...result.todo, ...unchecked])]
  yield { type: 'finished', result: concluded({ ...result, crds, todo }, ...obstacles) }
}

async function planFor(client: Client, diagnosis: Diagnosis, options: WithPackSet<RescueOptions>): Promise<RescuePlan> {
  const { packs, allowLoss = false, signal } = options
  const converter = packs.converterOf(diagnosis.crd)
  const settings: RescueSettings = {
    allowLoss,
    packs: packs.named.map(({ name }) => name),
    hasConverter: converter !== undefined,
    pack: converter && { converter, digest: packs.digestOf(diagnosis.crd) },
    consent: consentFor(options),
    canWiden: true,
  }
  const plan = planRescue(diagnosis, settings)
  const [change] = plan.batch ? changesOf(plan.batch) : []
  if (!change?.writesCrd || change.converter.converts) return plan
  const canWiden = await acceptsWidening(client, change.route, noConverter, signal, diagnosis.crd)
  return canWiden ? plan : planRescue(diagnosis, { ...settings, canWiden })
}

/** Adds to the plan's problems what its rewrite would lose, if the objects can be read yet, and returns that. */
async function showLosses(
  client: Client,
  { crd, listError, webhook }: Diagnosis,
  plan: RescuePlan,
  options: WithPackSet<RescueOptions>,
): Promise<FindingGroup[]> {
  const { packs, signal } = options
  const [change] = plan.batch?.changes ?? []
  if (!change?.rewrites || change.converter.convert || (listError && !webhook?.isGuarded)) return []
  const findings = new Findings()
  if (usesWebhook(crd) && !change.route.webhookIsDead)
    for await (const loss of previewLosses(client, crd.metadata.name, options)) findings.add(loss)
  else if (!usesWebhook(crd) || webhook?.isGuarded) {
    const namespaces = new Namespaces(client, signal)
    const nothing = { bundle: [], lookUp: () => Promise.resolve(null), onPage: () => undefined }
    await change.converter.inspect({
      ...nothing,
      client,
      packs,
      signal,
      findings,
      namespaces,
      route: change.route,
      isProof: true,
    })
  }
  const losses = findings.list().filter(({ finding: { effect } }) => effect === 'needs-allow-loss')
  for (const { finding: loss, objects } of losses)
    plan.problems.push(finding('loss/rescue', { field: loss.path ?? '', objects: objects.map(formatRef) }))
  return losses
}
