import pMap from 'p-map'
import { isServedBy, type CrdManifest } from '../../object/crd.js'
import { count } from '../../object/text.js'
import { repairDependents, type Dependent } from '../../references/owners.js'
import { Stopped } from '../../report/stopped.js'
import type { Run } from '../run.js'

/** Moves `ownerReferences` off the versions that these targets do not serve. Returns how many dependents it changed. */
export async function repairOwners(run: Run, targets: CrdManifest[]): Promise<number> {
  const { client, writer, packs, signal } = run
  // A reference must name a version that is served both now and afterwards.
  const owners = await pMap(
    targets,
    async ({ metadata, spec }) => {
      const now = await writer.read(metadata.name ?? '')
      return {
        spec: {
          ...spec,
          versions: spec.versions.map((each) => ({ ...each, served: each.served && isServedBy(now, each.name) })),
        },
      }
    },
    { concurrency: 4 },
  )
  const beforeEach = async ({ stale }: Dependent): Promise<void> => {
    for (const crd of new Set(stale.map((each) => each.crd))) await writer.verifyQuickly(crd)
  }
  const { repaired, left, unlisted } = await repairDependents(client, owners, { packs, signal, beforeEach })
  run.unrepaired = left
  for (const { metadata } of targets) run.unsearched.set(metadata.name ?? '', unlisted)
  // The garbage collector deletes such a dependent when its other owner goes, although this one is still there.
  const endangered = left.filter((each) => each.code === 'owner-not-repaired' && each.facts.hasOtherOwner)
  if (endangered.length > 0)
    throw new Stopped(
      `${count(endangered.length, 'dependent')} with several owners could not be repaired, and could be garbage collected`,
    )
  return repaired
}
