import type { Crd } from '../../core/object/crd.js'
import { workInProgress } from '../../core/record/record.js'
import { allCrds } from '../../kube/resolve.js'
import type { Batch, JobStep } from '../../run/goal.js'
import { moveOwners } from '../../run/references.js'
import type { Diagnosis } from './diagnose.js'

/** Objects that could not be read may name an old version of any other kind, so a last batch looks at their references. */
export function repointing(batches: readonly Batch[], diagnoses: readonly Diagnosis[]): Batch[] {
  const unreadable = batches.flatMap(({ changes }) => changes).filter(({ route }) => route.isUnreadable)
  if (unreadable.length === 0 || diagnoses.length === 1) return []
  const names = new Set(diagnoses.map(({ crd }) => crd.metadata.name))
  const step: JobStep = {
    action: 'repoint',
    summary: 'move the ownerReferences of the rescued objects off versions that are not served',
    changes: [],
    crds: unreadable.map(({ name }) => name),
    async act(run) {
      const owners: Crd[] = []
      for await (const crd of allCrds(run.client, run.signal))
        if (names.has(crd.metadata.name) && !workInProgress(crd)) owners.push(crd)
      await moveOwners(run, owners)
    },
  }
  return [{ first: [step], changes: [], fresh: [], bundle: [], settleMs: 0 }]
}
