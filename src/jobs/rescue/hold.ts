import { advice, crdshift } from '../../core/findings/command.js'
import { Stopped } from '../../core/findings/stopped.js'
import { hasVersion, isServedBy, storedVersions, versionOf, type Crd } from '../../core/object/crd.js'
import { firstOf } from '../../core/object/text.js'
import { workInProgress } from '../../core/record/record.js'
import { pagesAcross, resourcesOf } from '../../kube/list-across.js'
import type { Change, JobStep } from '../../run/goal.js'
import { giveUpFlags } from '../../run/proof/consent.js'
import { repairOwners } from '../../run/references.js'
import { HOLD, readingRemoved, withRemoved } from '../../run/removed-versions.js'
import { hold } from '../../run/reshape.js'
import { storageSchema } from '../../run/route.js'
import type { Run } from '../../run/run.js'
import { ShapeSurvey } from './shape.js'

/** Whether each object could be read through the version that it is stored in. */
export function canHold(crd: Crd): boolean {
  return storedVersions(crd).every((each) => isServedBy(crd, each) || !hasVersion(crd, each))
}

/**
 * Backs up the objects of removed versions while no client can read them as another version, write them or delete them.
 * With `checksShape`, it goes no further if they seem to need converting, since a controller would act on what it misreads.
 */
export function holdingStep(change: Change, checksShape: boolean): JobStep {
  return {
    action: 'hold',
    summary: `put ${change.record.added?.join(', ')} back so that no controller sees its objects yet, and back them up`,
    changes: [change],
    async act(run) {
      const survey = await saveUnderHold(run, change)
      const paths = checksShape ? survey.mayHaveMoved().filter((path) => !run.consent.covers(change.name, path)) : []
      if (paths.length > 0) await refuse(run, change, paths)
    },
  }
}

async function saveUnderHold(run: Run, change: Change): Promise<ShapeSurvey> {
  const { name, original, route } = change
  const record = run.recordOf(name)
  await run.backup.saveCrd(original)
  record.conversion = original.spec.conversion
  const steps = {
    async putBack(): Promise<void> {
      const { spec } = withRemoved(await run.holder.read(name), record)
      const versions = spec.versions.map((each) => ({
        ...each,
        served: each.served || record.added.includes(each.name),
      }))
      const crd = await hold(run, change, 'prepare', { spec: { ...spec, versions, conversion: HOLD } })
      await run.holder.setStoredVersions(name, [...new Set([...record.added, ...storedVersions(crd)])])
    },
    async read(): Promise<ShapeSurvey> {
      const crd = await run.holder.read(name)
      const save = await run.ledger.saver(crd, false)
      const survey = new ShapeSurvey(storageSchema(route))
      const resources = resourcesOf(run.client, crd, record.added.at(-1) ?? '', { signal: run.signal })
      for await (const { objects } of pagesAcross(resources)) {
        await save(objects)
        for (const object of objects) if (record.added.includes(versionOf(object.apiVersion))) survey.note(object)
      }
      return survey
    },
  }
  await steps.putBack()
  return readingRemoved(run, name, steps)
}

async function refuse(run: Run, { name, found, route }: Change, paths: string[]): Promise<never> {
  const { holder } = run
  if (!workInProgress(found)) {
    // The garbage collector may have learnt of the version, and would take its going for that of the owners.
    await repairOwners(run, [found])
    await holder.setStoredVersions(name, storedVersions(found))
    await holder.restore(found)
  }
  throw new Stopped(
    `${name}: ${route.to} has no place for ${firstOf(paths, 5)}, which may have moved. The objects stay unreadable, so that no controller misreads them, and the backup shows them`,
    [
      advice`If the values have moved, convert them: ${crdshift('rescue', name, '--pack', 'PACK')}`,
      `If they are gone for good, give them up with: ${giveUpFlags(paths)}`,
    ],
  )
}
