import { hasVersion, storageVersion } from '../../core/object/crd.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import type { SavedRun } from '../../run/backup/read.js'
import { byStart, restoredBy, type Runs } from './runs.js'
import type { UpgradedCrd } from './upgraded.js'

/** What to know before going back to a backup. `others` are those of the same CRDs' other upgrades. */
export function notesOn(
  runs: Runs,
  others: readonly SavedRun[],
  crds: readonly UpgradedCrd[],
  packs: PackSet,
): string[] {
  const [first] = runs
  const upgrades = others.filter((run) => !restoredBy(run))
  const earlier = upgrades.filter((run) => byStart(run, first) < 0)
  const later = first.summary?.job === 'upgrade' ? upgrades.filter((run) => !earlier.includes(run)) : []
  return [
    ...(!first.summary && packs.named.length === 0
      ? [
          'An earlier release wrote this backup, and it names no pack. If one converted the objects, pass it with --pack.',
        ]
      : []),
    ...(first.summary?.job === 'backup' && packs.named.length === 0 && crds.some(hasMoved)
      ? ['If a pack has converted the objects since this backup, pass it with --pack.']
      : []),
    ...runs.flatMap(({ folder, changed }) =>
      changed.map((each) => `In ${folder}, ${each}. Only what is there now can come back.`),
    ),
    ...later.map(
      ({ folder }) => `A later upgrade made the backup ${folder}. To get back all that it took, restore it first.`,
    ),
    ...crds
      .filter(({ isRebuilt }) => isRebuilt)
      .map(
        ({ name }) =>
          `The first run's backup is not here, so ${name} gets its old versions back as the upgrade kept them. Apply the old release's CRD afterwards.`,
      ),
    ...crds
      .filter(({ restored }) => restored)
      .map(
        ({ name }) =>
          `The values of ${name} were put back earlier, so only those come back that may have been pruned since.`,
      ),
    ...new Set(crds.flatMap((crd) => ifMigratedEarlier(crd, earlier))),
  ]
}

function hasMoved({ old, live }: UpgradedCrd): boolean {
  return storageVersion(old).name !== storageVersion(live).name
}

/** The run that ends `--keep-old` finds the objects migrated, so its backup does not lead back to the old stored version. */
function ifMigratedEarlier({ name, old, live }: UpgradedCrd, earlier: readonly SavedRun[]): string[] {
  const stored = storageVersion(old).name
  const storedBy = ({ crds }: SavedRun): string => storageVersion(crds.get(name) ?? old).name
  const run = stored === storageVersion(live).name ? earlier.findLast((each) => storedBy(each) !== stored) : undefined
  return run && hasVersion(old, storedBy(run))
    ? [`The objects of ${name} stay in ${stored}. To store them in ${storedBy(run)} again, restore ${run.folder}.`]
    : []
}
