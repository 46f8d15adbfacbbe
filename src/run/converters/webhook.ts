import { setTimeout as sleep } from 'node:timers/promises'
import { probeConversion, untilAllServed } from '../../cluster/rewriting/probe.js'
import { Tally } from '../../cluster/rewriting/tally.js'
import { KnownMoves } from '../../core/conversion/webhook/moves.js'
import { type Advice } from '../../core/findings/command.js'
import { finding, type Finding } from '../../core/findings/finding.js'
import { INSTALL_ORDER } from '../../core/findings/sentences/crds.js'
import { Stopped } from '../../core/findings/stopped.js'
import {
  hasVersion,
  isServedBy,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
  type CrdSpec,
} from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import { withAnyItem } from '../../core/object/path.js'
import { refOf } from '../../core/object/types.js'
import { isExposed, isInPause } from '../../core/record/pause.js'
import { resumeCommand } from '../../core/record/resume.js'
import { earlierAnnotation, isOurs, registeredIn } from '../../kube/conversion-webhook.js'
import { isConversionFailure, isUnreachable } from '../../kube/errors.js'
import { waitFor } from '../../kube/wait.js'
import { callerOf, type Webhook } from '../../kube/webhook-caller.js'
import { describeClientConfig } from '../../kube/webhook-endpoint.js'
import { declared, fitted, plainTarget, widenedVersion, withStorage } from '../bridge.js'
import { withCaBundle } from '../holder.js'
import { compareValues } from '../ledger/compare.js'
import { type Inspection } from '../proof/inspection.js'
import { checkViews, readStored } from '../proof/objects.js'
import { predictorFor, type Passage } from '../proof/predict.js'
import { tryWebhook } from '../proof/webhook-trial.js'
import { otherViewFindings } from '../proof/webhook-views.js'
import { narrows, needsMigration, unconvertedByApply, type Route } from '../route.js'
import type { Run } from '../run.js'
import type { CrdConverter } from './converter.js'
import { storingRewriter } from './storing.js'

/**
 * Which webhook converts.
 * - `present`: the one that the CRD has now.
 * - `target`: the one that the new CRD names.
 * - `serve`: a running `crdshift serve`, once the CRD has two versions.
 * - `missing`: one is needed, and there is none. That can be checked, but never runs.
 */
export type WebhookSource = 'present' | 'target' | 'serve' | 'missing'

const WEBHOOK_WAIT_MS = 45_000

/** The API server converts, through the project's own webhook or through `serve`. Each rewrite is guarded. */
export function webhookConverter(route: Route, source: WebhookSource): CrdConverter {
  const { live, target, to } = route
  const isServes = (source === 'serve' || isOurs(registeredIn(live) ?? {})) && target.spec.versions.length > 1
  const predicted: Passage = {
    converts: true,
    isLive: source === 'present',
    replacesWebhook: source === 'target',
    staysInPlace: isServes || source === 'missing',
  }
  // Where `serve` keeps its webhook, it is the target's conversion that it hands back later.
  const handsBack = isServes && source !== 'target' && !isOurs(registeredIn(target) ?? {})
  const webhook = projectsWebhook(route, source)
  const moves = new KnownMoves()
  return {
    name: 'webhook',
    converts: true,
    webhook,
    specs: { prepare: (crd) => preparedSpec(route, source, crd), switch: (crd) => bridgeSpec(route, crd) },
    final: {
      // The target's own webhook stays as the earlier phases proved it.
      spec: isServes || source === 'target' ? { ...target.spec, conversion: undefined } : plainTarget(route),
      annotations: handsBack ? earlierAnnotation(target.spec.conversion) : undefined,
    },
    isLossless: () => false,

    findings: (offeredPack, order) => webhookFindings(route, source, offeredPack, order),
    keeping: (old) => ({
      conversion: source === 'present' ? live.spec.conversion : target.spec.conversion,
      findings: ['present', 'serve'].includes(source)
        ? old.map(({ name }) => finding('keep-old/webhook', { from: name }))
        : [],
    }),
    judge: (prediction, version, isFirst) => predictorFor(prediction, predicted, version, isFirst),
    async inspect(inspection) {
      if (!inspection.isProof) {
        const isKept = usesWebhook(live) && !route.webhookIsDead && (isServes || usesWebhook(target))
        const isTried = webhook !== undefined && (await tryFirst(inspection, webhook, moves, source))
        const objects = await checkViews(inspection, { ...predicted, isTried })
        if (isKept && objects)
          for await (const found of otherViewFindings(inspection, declared(live), target))
            inspection.findings.add(found)
        return objects
      }
      // The backup holds the objects as they are stored, and the proof reads them as they will be.
      await readStored(inspection, inspection.route.live, (views) => inspection.onPage(views))
      const proof = { ...inspection, route: { ...inspection.route, pack: undefined }, onPage: (): void => undefined }
      return needsMigration(route) || source === 'target' || narrows(route)
        ? checkViews(proof, { converts: true, isLive: true })
        : null
    },
    rewriter: (rewriting) => storingRewriter(rewriting, moves),
    afterPrepare: (run) =>
      source === 'present' && isServedBy(live, to) ? Promise.resolve() : awaitWebhook(run, route, source),
    async prove(run, crd, findings) {
      for (const each of source === 'target' && usesWebhook(live) ? await lossesToNewWebhook(run, crd) : [])
        findings.add(each)
    },
  }
}

/** The webhook that will convert the objects, unless that is our own, whose pack says what it does. */
function projectsWebhook({ live, target }: Route, source: WebhookSource): Webhook | undefined {
  const conversion = { present: live, target, serve: undefined, missing: undefined }[source]?.spec.conversion
  const webhook = conversion && withCaBundle(conversion, live)?.webhook
  return webhook && !isOurs(webhook.clientConfig) ? webhook : undefined
}

async function tryFirst(
  inspection: Inspection,
  webhook: Webhook,
  moves: KnownMoves,
  source: WebhookSource,
): Promise<boolean> {
  const { client, route, findings, goesBack, signal } = inspection
  // A restore is urgent, and has the backup to say what each object should hold.
  if (goesBack) return false
  const call = callerOf(client, webhook, signal)
  const judgesResults = !route.pack && !(source === 'present' && isServedBy(route.live, route.to))
  const isTried = await tryWebhook(inspection, {
    call,
    address: describeClientConfig(webhook.clientConfig),
    moves,
    judgesResults,
  })
  if (isTried)
    findings.withdraw(({ code, facts }) => code === 'unpredictable' && ('isReadable' in facts || 'address' in facts))
  return isTried
}

function* webhookFindings(
  route: Route,
  source: WebhookSource,
  offeredPack?: string,
  order?: Advice,
): Generator<Finding> {
  const { live, target, to, pack, webhookIsDead } = route
  const from = storedVersions(live)
    .filter((version) => version !== to)
    .join(' and ')
  if (isInPause(live))
    return yield finding(isExposed(live) ? 'busy/exposed' : 'busy/paused', { command: resumeCommand(live) })
  if (source === 'missing')
    return yield finding('no-converter', {
      from: from || 'its versions',
      to,
      webhookIsDead,
      offeredPack,
      hasPack: pack !== undefined,
    })
  if (source === 'target')
    yield finding('unpredictable/new-webhook', { address: describeClientConfig(registeredIn(target) ?? {}), order })
  if (!from) return
  if (!pack)
    yield finding('unpredictable/webhook', { from, to, isReadable: source === 'present' && isServedBy(live, to) })
  yield* unconvertedByApply(route)
}

/** The present CRD with its stored versions served, and with the versions that a webhook must be shown to convert. */
function preparedSpec(route: Route, source: WebhookSource, crd: Crd): CrdSpec | undefined {
  const { target, to } = route
  const migrates = needsMigration(route)
  const versions = crd.spec.versions.map((version) => ({
    ...version,
    served: version.served || storedVersions(crd).includes(version.name) || version.name === to,
  }))
  const coming = target.spec.versions
    .filter(({ name, served }) => (migrates ? name === to : served) && !hasVersion(crd, name))
    // Until `serve` has registered, a request for the new version would be converted by pruning.
    .map((version) => ({ ...version, storage: false, served: source !== 'serve' }))
  const isNeeded = route.isUnreadable || (migrates && (coming.length > 0 || !equal(versions, crd.spec.versions)))
  if (source !== 'target' && !isNeeded && !(source === 'serve' && coming.length > 0)) return undefined
  const conversion = source === 'target' ? target.spec.conversion : undefined
  return fitted(route, { ...crd.spec, versions: [...versions, ...coming], conversion })
}

/** Old and new versions together, storing the new. The old keep their schemas, so the guard sees every value. */
function bridgeSpec(route: Route, crd: Crd): CrdSpec {
  const { target, to, canWiden } = route
  // If the new version has more fields now than in the target, those go only when that is applied.
  const present = crd.spec.versions.filter(({ name }) => name === to && canWiden).map((each) => schemaOf(crd, each))
  const versions = withStorage(crd, widenedVersion(crd, storageVersion(target), present)).map((version) => ({
    ...version,
    served: version.served || storedVersions(crd).includes(version.name),
  }))
  const { preserveUnknownFields } = crd.spec
  return fitted(route, { ...target.spec, preserveUnknownFields, versions, conversion: undefined })
}

/** Waits until a webhook answers for the versions that a CRD was just given, and serves the new storage version. */
async function awaitWebhook(run: Run, { live, to }: Route, source: WebhookSource): Promise<void> {
  const { client, holder, signal } = run
  const { name } = live.metadata
  let reason = 'none is registered'
  async function answers(): Promise<boolean> {
    let crd = await holder.read(name)
    if (!usesWebhook(crd)) return false
    if (!isServedBy(crd, to) && source === 'serve') {
      const versions = crd.spec.versions.map((each) => ({ ...each, served: each.served || each.name === to }))
      crd = await holder.write(name, { spec: { ...crd.spec, versions, conversion: undefined } })
    }
    await untilAllServed(client, crd, signal)
    // A webhook that answers but refuses an object is the proof's business, which names that object.
    const failure = await probeConversion(client, crd, signal)
    if (isUnreachable(failure)) reason = failure.message
    return !isUnreachable(failure)
  }
  // Nothing shows when the API server has let go of the CRD's earlier webhook. It takes milliseconds.
  if (source === 'target' && usesWebhook(live)) await sleep(1000, undefined, { signal })
  if (await waitFor(answers, { timeoutMs: WEBHOOK_WAIT_MS, intervalMs: 500, signal })) return
  const dead = finding('no-converter', { from: storageVersion(live).name, to, webhookIsDead: true })
  throw new Stopped(`no webhook converted ${name}: ${reason}`, [source === 'target' ? INSTALL_ORDER : dead.next])
}

/** Objects that the old webhook converted for the backup must read the same through the new one. */
async function lossesToNewWebhook({ client, ledger, packs, signal }: Run, crd: Crd): Promise<Finding[]> {
  const nothing = { accepts: () => false, saveGivenUp: () => Promise.resolve(), tally: new Tally(false) }
  const { baseline } = ledger
  const audit = { ...nothing, client, crd, baseline, signal, converts: true, bookkeeping: packs.bookkeepingOf(crd) }
  // An object that cannot be read at all is a finding already.
  const lost = await compareValues(audit).catch((error: unknown) => {
    if (!isConversionFailure(error)) throw error
    return []
  })
  return lost.flatMap(({ paths, ...object }) =>
    paths.map((path) =>
      finding('loss/webhook', { version: storageVersion(crd).name }, { ...refOf(object), path: withAnyItem(path) }),
    ),
  )
}
