import { allowShownLosses } from '../../core/findings/consent.js'
import { Findings, foundIn, type Found } from '../../core/findings/findings.js'
import { usesWebhook, wasEstablished } from '../../core/object/crd.js'
import { isExposed } from '../../core/record/pause.js'
import { isSameWebhook } from '../../kube/conversion-webhook.js'
import { serverMinor } from '../../kube/discovery.js'
import { ignoreStatus } from '../../kube/errors.js'
import { Lookups } from '../../kube/lookups.js'
import type { Stage } from '../converters/converter.js'
import type { Change } from '../goal.js'
import { readingRemoved } from '../removed-versions.js'
import { reshape } from '../reshape.js'
import type { Run } from '../run.js'
import { requireAccepted } from './consent.js'
import type { Inspection } from './inspection.js'
import { Namespaces } from './namespaces.js'

/**
 * Reads every object as the target will hold it, and backs it up from the same list. It stops at one that cannot be read
 * or converted, or that would lose a value which the user has not accepted.
 */
export async function prove(run: Run, changes: readonly Change[], stage: Stage): Promise<void> {
  const found: Found[] = []
  for (const change of changes) {
    const read = (): Promise<Findings> => proveOne(run, change, stage)
    const putBack = (): Promise<unknown> => reshape(run, [change], stage)
    const findings = await (change.route.isUnreadable ? readingRemoved(run, change.name, { read, putBack }) : read())
    found.push(...foundIn(change.name, findings.list()))
  }
  if (run.allowsProvedLosses) allowShownLosses(run.consent, found)
  await requireAccepted(run, found)
}

async function proveOne(run: Run, { name, route, converter }: Change, stage: Stage): Promise<Findings> {
  const { client, packs, bundle, ledger, signal } = run
  const live = await run.holder.read(name)
  const findings = new Findings()
  if (!wasEstablished(live)) return findings
  const lookups = new Lookups(client)
  // Such objects could not be read before the pause, so only an earlier run, perhaps with no pack, has saved them.
  const wasJudged = stage !== 'prepare' && !route.isUnreadable && !isExposed(route.live)
  const inspection: Inspection = {
    client,
    packs,
    bundle,
    ledger,
    signal,
    findings,
    route: {
      ...route,
      live,
      webhookIsDead: route.webhookIsDead && isSameWebhook(live, route.live) && usesWebhook(live),
    },
    namespaces: new Namespaces(client, signal),
    serverMinor: await serverMinor(client, signal).catch(ignoreStatus(403)),
    isProof: true,
    lookUp: (wanted) => lookups.find(wanted),
    onPage: await ledger.saver(live, stage !== 'prepare' && !route.isUnreadable),
    isKnown: (view) => wasJudged && ledger.baseline.holds(name, view),
  }
  await converter.inspect(inspection)
  await converter.prove?.(run, live, findings)
  return findings
}
