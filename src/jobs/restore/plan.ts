import pMap from 'p-map'
import { Consent } from '../../core/findings/consent.js'
import { count, firstOf } from '../../core/object/text.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import type { Permission } from '../../kube/access.js'
import type { Client } from '../../kube/client.js'
import type { PlanOptions, PlanStep } from '../../run/types.js'
import { savedLookups } from './lookups.js'
import { readOriginals } from './read-originals.js'
import type { DeletedCrd } from './recreate.js'
import { restoredVersion } from './round-trip.js'
import type { SavedCrd } from './saved-crds.js'
import type { UpgradedCrd } from './upgraded.js'
import type { ValueSources } from './values.js'

/** Reads all that the backups have of the objects, so that a damaged one is found before anything is changed. */
export function readSources(
  client: Client,
  crds: UpgradedCrd[],
  { packs, giveUp, accept, signal }: WithPackSet<PlanOptions>,
): Promise<ValueSources[]> {
  const find = savedLookups(client, crds)
  const givenUp = new Consent(giveUp, accept)
  const read = async (crd: UpgradedCrd): Promise<ValueSources> => {
    return { client, crd, packs, signal, givenUp, find, ...(await readOriginals(crd, find)) }
  }
  return pMap(crds, read, { concurrency: 1 })
}

/** The steps that follow the upgrade to the old CRDs. */
export function lastSteps(
  sources: ValueSources[],
  deleted: DeletedCrd[],
  webhooks: SavedCrd[],
  affected: number = sources.reduce((sum, each) => sum + each.affected, 0),
): PlanStep[] {
  const putBack = affected > 0 ? `put back the original values of ${count(affected, 'object')}, and ` : ''
  const summary = `${putBack}compare the objects with the backup`
  const namesOf = (crds: SavedCrd[]): string[] => crds.map(({ name }) => name)
  const gone = count(
    deleted.reduce((sum, { objects }) => sum + objects.size, 0),
    'object',
  )
  const steps = [
    {
      action: 'recreate',
      summary: `create again ${firstOf(namesOf(deleted.filter(({ isReplaced }) => isReplaced)), 3)}, deleted since the backup, and ${gone} that went with it`,
      crds: namesOf(deleted),
    },
    {
      action: 'restore-values',
      summary,
      crds: namesOf(sources.map(({ crd }) => crd).filter((crd) => !crd.isReplaced)),
    },
    { action: 'write', summary: "add the old CRD's other versions and its webhook", crds: namesOf(webhooks) },
  ]
  return steps.filter((step) => step.crds.length > 0)
}

export function permissionsFor({ crd, affected, changesStatus }: ValueSources): Permission[] {
  if (affected === 0) return []
  const patch = { verb: 'patch', group: crd.old.spec.group, plural: crd.old.spec.names.plural }
  return restoredVersion(crd).hasStatus && changesStatus ? [patch, { ...patch, subresource: 'status' }] : [patch]
}
