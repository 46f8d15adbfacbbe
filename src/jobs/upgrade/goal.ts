import { recordedChart } from '../../cluster/installers/helm/values.js'
import { DEFAULT_SETTLE_MS, MOST_SETTLE_MS } from '../../cluster/rewriting/settle.js'
import { storageVersion } from '../../core/object/crd.js'
import { CrdshiftError } from '../../core/object/errors.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import { recordOf, workInProgress, type RunRecord } from '../../core/record/record.js'
import { digestOfTarget, isResumedBy } from '../../core/record/resume.js'
import { recordedSource } from '../../files/sources.js'
import type { Permission } from '../../kube/access.js'
import { withoutWidening } from '../../run/bridge.js'
import type { Change, Goal } from '../../run/goal.js'
import { needsMigration, stopsServing } from '../../run/route.js'
import type { Manner } from '../../run/run.js'
import type { CheckOptions } from '../check/check.js'
import type { CheckedBundle, CheckedCrd } from '../check/checked.js'
import { keepingAbsent, withHelmRelease } from './helm.js'
import { describeWayBack, wayBackFrom } from './way-back.js'

/** What differs between going to new CRDs and going back to a backup's. */
export interface Way {
  manner: Manner
  record: Partial<RunRecord>
  /** A role that may not convert Helm's records stops the run before it begins. */
  needsHelmAccess: boolean
}

export const FORWARDS: Way = {
  manner: {
    job: 'upgrade',
    repairsAll: false,
    returnsOriginals: false,
    notesOldWriters: true,
    mendsLosses: false,
    moot: [],
  },
  record: { restores: undefined },
  needsHelmAccess: true,
}

interface Settings {
  crds?: CheckOptions['crds']
  files?: readonly string[]
  keepOld?: boolean
  settleMs?: number
}

export function goalFor(
  { checked, chart }: CheckedBundle,
  changes: Change[],
  verdict: Pick<Goal, 'findings' | 'consent'>,
  settings: Settings,
  way: Way,
): Goal {
  const { keepOld = false, settleMs = DEFAULT_SETTLE_MS } = settings
  if (!(settleMs >= 0 && settleMs <= MOST_SETTLE_MS))
    throw new CrdshiftError('the settle time must be between 0 and 24h')
  const paths = settings.files ?? [settings.crds].flat().filter((source) => typeof source === 'string')
  const siblings = checked.flatMap(({ route }) => route ?? [])
  const fresh = checked.filter(({ route }) => !route).map(({ target }) => withHelmRelease(target, siblings))
  const keeping = keepingAbsent(checked)
  return {
    manner: way.manner,
    ...verdict,
    batches: [...keeping.batches, { changes, fresh, settleMs, bundle: checked.map(({ target }) => target) }],
    record: {
      files: paths.map(recordedSource),
      chart: chart && recordedChart(chart),
      keepsOld: keepOld,
      ...way.record,
    },
    permissions: [...keeping.permissions, ...(way.needsHelmAccess ? checked.flatMap(helmPermissions) : [])],
    async ifStopped(backup) {
      const wayBack = backup && !way.record.restores ? await wayBackFrom(backup) : undefined
      return [
        'To go on, deal with the cause and run the same command.',
        ...(wayBack ? describeWayBack(wayBack, 'To go back') : []),
      ]
    },
  }
}

/** What is to become of a CRD that the cluster has. Undefined if nothing is. */
export function changeFor(crd: CheckedCrd, packs: PackSet, way: Way): Change | undefined {
  const { name, route, converter, findings, listed, isUpToDate } = crd
  if (!route || !converter) return undefined
  const { live, target, to } = route
  const earlier = recordOf(live, 'upgrade')
  const isUnfinished = workInProgress(live) !== undefined
  const isResumed =
    isResumedBy(live, target) && (earlier.restores === undefined) === (way.record.restores === undefined)
  // A rerun cannot tell which objects an earlier run had got to.
  const isHalfDone = isResumed && (earlier.hidesValues || (converter.convert !== undefined && earlier.converts))
  const rewrites = needsMigration(route) || findings.has('managed-fields') || isHalfDone
  const writesCrd = rewrites || !isUpToDate || isUnfinished
  // After a kill a version may be unserved already, with references still to repair.
  const movesOwners = stopsServing(route) || isUnfinished || (rewrites && converter.specs.pause !== undefined)
  const hasHelmRecords = findings.has('helm-release')
  if (!writesCrd && !hasHelmRecords && !findings.has('lost-earlier')) return undefined
  return {
    name,
    route,
    converter,
    listed,
    isResumed,
    rewrites,
    writesCrd,
    movesOwners,
    hasHelmRecords,
    found: live,
    original: isUnfinished ? withoutWidening(live) : live,
    convertsCopies: movesOwners || hasHelmRecords,
    record: {
      to,
      from: isResumed ? earlier.from : storageVersion(live).name,
      converts: converter.converts || (isResumed && earlier.converts),
      digests: { target: digestOfTarget(target), pack: converter.convert && packs.digestOf(target) },
    },
  }
}

function helmPermissions({ findings }: CheckedCrd): Permission[] {
  return findings
    .list()
    .flatMap(({ finding: { code, facts }, objects }) =>
      code === 'helm-release' && facts.isServed
        ? objects.map(({ namespace }) => ({ verb: 'patch', group: '', plural: facts.storage, namespace }))
        : [],
    )
}
