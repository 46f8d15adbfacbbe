import { renderAdvice } from '../../core/findings/command.js'
import { allowShownLosses, Consent, consentFor } from '../../core/findings/consent.js'
import { finding, type Weighed } from '../../core/findings/finding.js'
import { foundIn } from '../../core/findings/findings.js'
import { todoAcross } from '../../core/findings/todo.js'
import { judge, type Verdict } from '../../core/findings/verdict.js'
import { storageVersion, usesWebhook } from '../../core/object/crd.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import { recordOf, workInProgress } from '../../core/record/record.js'
import { checkPack, checkRerun, resumeCommand } from '../../core/record/resume.js'
import type { Client } from '../../kube/client.js'
import { carryOut, concluded, mayPlan } from '../../run/engine.js'
import { type Change } from '../../run/goal.js'
import type { PlanEvent, PlanOptions, PlanResult } from '../../run/types.js'
import { approvalFor, approvedReports } from '../check/approval.js'
import { basisOf } from '../check/basis.js'
import { checkCrds, intentsFor, type CheckOptions, type CheckProgress } from '../check/check.js'
import type { CheckedCrd } from '../check/checked.js'
import { reportOf, type CheckReport } from '../check/report.js'
import { previewLosses } from '../migrate/migrate.js'
import { changeFor, FORWARDS, goalFor, type Way } from './goal.js'
import { wayBackFrom, type WayBack } from './way-back.js'

export interface UpgradeOptions extends PlanOptions, Pick<CheckOptions, 'crds' | 'chart'> {
  /** Permit a pause. A kind whose objects `packs` cannot convert in place is then not served while they are converted. */
  pauseApi?: boolean
  /** Stop with the objects migrated, and the old versions still served. */
  keepOld?: boolean
  /** @internal Where `crds` were read from, for the run's record. */
  files?: readonly string[]
  /** A reviewed result of `check`. It accepts the losses and errors that it shows, on its own cluster only. */
  approved?: unknown
  /** @internal */
  intended?: CheckOptions['intended']
  /** @internal */
  offered?: CheckOptions['offered']
}

/** Later releases may add types. */
export type UpgradeEvent = CheckProgress | Checked | PlanEvent | { type: 'finished'; result: UpgradeResult }

/** `verdict` and `open` count the consent that was given, which the report does not. */
export type Checked = { type: 'checked'; report: CheckReport; isBlocked: boolean; verdict: Verdict; open: Weighed[] }

export interface UpgradeResult extends PlanResult {
  check: CheckReport
  /** Null if no backup leads back. */
  wayBack: WayBack<string> | null
}

/** Checks the new CRDs, makes a goal of them, and hands that to the engine. */
export async function* runUpgrade(
  client: Client,
  options: WithPackSet<UpgradeOptions>,
  way: Way = FORWARDS,
): AsyncGenerator<UpgradeEvent, void> {
  const consent = consentFor(options)
  const approved = options.approved === undefined ? undefined : approvedReports(options.approved)
  const bundle = yield* checkCrds(client, { ...options, returnsOriginals: way.manner.returnsOriginals })
  const { checked } = bundle
  const changes = checked.flatMap((crd) => changeFor(crd, options.packs, way) ?? [])
  const approval = approved
    ? approvalFor(await basisOf(client, checked, options), approved, reportOf(bundle, client))
    : []
  if (Array.isArray(approval)) for (const each of approval) consent.grant(each)
  else checked[0]?.findings.add(approval)
  for (const { name, target } of checked)
    for (const { code, path } of intentsFor(target, options)) if (code === 'loss') consent.add(`${name}:${path}`)
  await checkResumed(client, checked, changes, { ...options, consent })

  const found = checked.flatMap(({ name, project, findings }) =>
    foundIn(name, findings.list()).map((each) => ({ ...each, project })),
  )
  if (options.allowLoss) allowShownLosses(consent, found)
  const goal = goalFor(bundle, changes, { findings: found, consent }, options, way)
  const report = reportOf(bundle, client)
  const { verdict, open } = judge(found, consent)
  yield { type: 'checked', report, isBlocked: !mayPlan(goal, options), verdict, open: open.map(weightOf) }

  const ran = yield* carryOut(client, goal, options)
  const hasRun = !ran.dryRun && ran.plan.length > 0 && !ran.open.some(({ code }) => code === 'declined')
  const left = found.filter(({ code }) => !way.manner.moot.includes(code))
  if (hasRun && !ran.stopped) {
    ran.todo.unshift(...todoAcross(left, client))
    if (options.keepOld)
      ran.todo.push('When no manifest or client uses the old versions, run this again without --keep-old.')
  }
  // The CRDs can be in place, and the objects still in another group.
  if (verdict === 'safe' && ran.plan.length === 0)
    ran.todo.push(
      ...todoAcross(
        left.filter(({ code }) => code === 'uncopied'),
        client,
      ),
    )
  if (report.helm && !ran.dryRun && judge(ran.open).ok) ran.todo.unshift(`Upgrade the release: ${report.helm.command}`)
  const undo = ran.backup && !way.record.restores ? await wayBackFrom(ran.backup) : null
  const wayBack = undo && { ...undo, command: renderAdvice(undo.command, client) }
  yield { type: 'finished', result: concluded({ ...ran, check: report, wayBack }) }
}

function weightOf({ crd, code, severity, effect, path }: Weighed): Weighed {
  return { crd, code, severity, effect, path }
}

/** Holds this run to the record of an unfinished one. With `allowLoss`, it takes over the losses which that one had accepted. */
async function checkResumed(
  client: Client,
  checked: CheckedCrd[],
  changes: Change[],
  options: WithPackSet<UpgradeOptions> & { consent: Consent },
): Promise<void> {
  const { packs, allowLoss = false, consent } = options
  const rerun = { packs: packs.named.map(({ name }) => name), hasConverter: true, allowLoss, consent }
  for (const { name, found, route, isResumed, record } of changes) {
    const findings = checked.find((crd) => crd.name === name)?.findings
    if (!findings || workInProgress(found) !== 'upgrade') continue
    const { from, to, giveUp } = recordOf(found, 'upgrade')
    const isElsewhere = from !== undefined && from !== route.to && to !== route.to
    const differences = [
      isElsewhere &&
        finding('busy/rerun', { job: 'upgrade', lacking: ['another target'], command: resumeCommand(found) }),
      isResumed && checkRerun(found, 'upgrade', rerun),
      checkPack(found, record.digests?.pack, isResumed),
    ]
    for (const each of differences) if (each) findings.add(each)
    if (!isResumed || !allowLoss) continue
    for (const entry of giveUp) consent.add(entry)
    // Without this, the plan could not show what a webhook loses on the way back, and so `allowLoss` could not accept it.
    if (usesWebhook(found) && !route.webhookIsDead && storageVersion(found).name === route.to)
      for await (const loss of previewLosses(client, name, options)) findings.add(loss)
  }
}
