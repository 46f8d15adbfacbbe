import pMap, { pMapSkip } from 'p-map'
import { isServeRunning } from '../../cluster/rewriting/probe.js'
import type { Converter } from '../../core/conversion/converter.js'
import { storageVersion, storedVersions, usesWebhook, type Crd, type CrdSpec } from '../../core/object/crd.js'
import { CrdshiftError } from '../../core/object/errors.js'
import { equal } from '../../core/object/json.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import { isExposed } from '../../core/record/pause.js'
import { recordOf } from '../../core/record/record.js'
import type { Client } from '../../kube/client.js'
import { isOurs, registeredIn } from '../../kube/conversion-webhook.js'
import { ignoreGone } from '../../kube/errors.js'
import { crdsOf } from '../../kube/resource.js'
import type { SavedRun } from '../../run/backup/read.js'
import { unfinishedOn } from '../../run/summary.js'
import { createdBy, type SavedCrd } from './saved-crds.js'

/** A CRD of the backups that the cluster has. */
export interface UpgradedCrd extends SavedCrd {
  /** As the restore found it. */
  live: Crd
  /** What the upgrade made of it. Undefined if neither the backups nor the cluster show that any longer. */
  upgraded: { spec: CrdSpec } | undefined
  /** Whether a pack or a webhook converted its objects. Otherwise they were only pruned. */
  converts: boolean
  /** The runs themselves applied that pack. */
  wasByPack: boolean
  /** The backups show every change that the upgrade made to its objects. */
  isAccounted: boolean
  /** How many of the first runs had changed no value when they ended, whatever they were about to do. */
  intactRuns: number
  /** Something ended its pause, so any client's write may have pruned an object. */
  wasExposed: boolean
  /** From a pack, if it knows the way there and back. */
  converter: Converter | undefined
  /** Whether the pack converts its objects back with no webhook, unless `serve` is there to do it. */
  pauses: boolean
}

/** The CRDs that an upgrade created, as far as the cluster has them. */
export async function findAdded(client: Client, runs: readonly SavedRun[], signal?: AbortSignal): Promise<Crd[]> {
  const api = crdsOf(client, { signal })
  return pMap(createdBy(runs), async (name) => (await api.get({ name }).catch(ignoreGone)) ?? pMapSkip, {
    concurrency: 4,
  })
}

/** `attempts` are the backups of earlier attempts to restore it. */
export function describeUpgrade(
  saved: SavedCrd,
  live: Crd,
  attempts: readonly SavedRun[],
  packs: PackSet,
): UpgradedCrd {
  const { name, old, runs } = saved
  const targets = runs.flatMap(({ summary }) => summary?.targets.filter((each) => each.name === name) ?? [])
  const attempt = attempts.find(({ crds }) => crds.get(name)?.metadata.uid === live.metadata.uid)
  const changed = attempt?.crds.get(name) ?? (equal(live.spec.versions, old.spec.versions) ? undefined : live)
  // The objects that are there now are not those that the upgrade changed.
  const isAnother = saved.isReplaced || saved.recreatedAt !== undefined
  const upgraded = isAnother ? changed : (targets.at(-1) ?? changed)
  const from = storageVersion(old).name
  const to = storageVersion(upgraded ?? old).name
  const given = packs.converterOf(old)
  const converter = [from, to].every((version) => given?.versions.includes(version)) ? given : undefined
  const converts =
    targets.length > 0
      ? targets.some((target) => target.converts)
      : (from !== to && [old, upgraded ?? old].some(usesWebhook)) || Boolean(converter?.hasSteps(from, to))
  const wasByPack = targets.some(({ packDigest, pauses }) => packDigest !== undefined || pauses)
  const hasOwnWebhook = usesWebhook(live) && !isOurs(registeredIn(live) ?? {})

  // Each run, and then the restore, has found what the one before it left.
  const left = attempt ? attempt.summary?.found?.[name]?.unfinished : unfinishedOn(live)
  const last = runs.at(-1)?.summary
  const isLastHolder = left?.undisturbed !== undefined && left.undisturbed === last?.run
  const found = [...runs.map(({ summary }) => summary?.found?.[name]?.unfinished), isLastHolder ? left : undefined]
  return {
    ...saved,
    live,
    upgraded,
    converter,
    converts,
    wasByPack,
    isAccounted: !isAnother && (isLastHolder || last?.ending?.isAccounted === true),
    intactRuns: Math.max(
      0,
      found.findLastIndex((each) => each?.isIntact),
    ),
    wasExposed: isExposed(live) || recordOf(live).paused?.exposedAs !== undefined,
    pauses: converter !== undefined && (wasByPack || (converter.hasSteps(to, from) && !hasOwnWebhook)),
  }
}

/** Throws if nothing leads from the CRD as it is now to the one of the backup. */
export async function requireWayBack(
  client: Client,
  { name, old, live, upgraded = old, converts, converter }: UpgradedCrd,
  signal: AbortSignal | undefined,
): Promise<void> {
  const from = storageVersion(old).name
  const to = storageVersion(upgraded).name
  const now = storageVersion(live).name
  if (now !== from && now !== to)
    throw new CrdshiftError(
      `this upgrade took ${name} from ${from} to ${to}, but it now stores ${now}. Restore the backup of the later upgrade first.`,
    )
  // Equal schemas would let the objects go back as they are, with values that only the new version understands.
  const hasConverter = converter !== undefined || usesWebhook(live) || usesWebhook(old)
  if (!converts || hasConverter || from === to || !storedVersions(live).includes(to)) return
  if (!(await isServeRunning(client, live, signal)))
    throw new CrdshiftError(
      `the upgrade converted the objects of ${name} from ${from} to ${to}, and nothing is there to convert them back. Name the pack with --pack.`,
    )
}
