import { isServedBy, schemaOf, storageVersion } from '../object/crd.js'
import { keepsWebhook } from '../plan/steps/removed-versions.js'
import type { Action, Plan, Step } from '../plan/step.js'
import { rescueAnnotation, rescueRecord, workInProgress } from '../record/record.js'
import { finding, type Finding } from '../report/finding.js'
import { keepsUnknown } from '../schema/walk.js'
import type { Diagnosis } from './diagnose.js'

export interface RescuePlan extends Plan {
  /** One with a next step needs a person. */
  problems: Finding[]
}

/** The steps that mend one CRD. `hasConverter` says whether a pack converts its kind. */
export function planRescue(diagnosis: Diagnosis, hasConverter: boolean): RescuePlan {
  const { crd, listError, removedVersion, staleObjects, webhook, settleMs } = diagnosis
  const { name } = crd.metadata
  const isUnfinished = workInProgress(crd) === 'rescue'
  const step = (summary: string, action: Action): Step => ({ ...action, summary, crds: [name] })
  const migrate = (summary: string): Step => step(summary, { action: 'migrate', settleMs })
  const release = step('hand the CRD back to its manager', { action: 'release' })

  const plan: RescuePlan = { crds: [crd], problems: [], steps: [] }
  const { problems, steps } = plan
  if (isUnfinished) problems.push(finding('unfinished', {}))
  if (staleObjects > 0) problems.push(finding('stale-managed-fields', { objects: staleObjects }))
  if (removedVersion) problems.push(finding('removed-version', { version: removedVersion }))
  if (webhook) problems.push(webhook.problem)

  const versions = [...new Set([...rescueRecord(crd).added, ...(removedVersion ? [removedVersion] : [])])].join(', ')
  if (versions) {
    // A webhook that stays does the converting, and would convert the pack's result a second time.
    const withPack = hasConverter && !keepsWebhook(crd)
    if (withPack && keepsUnknown(schemaOf(crd, storageVersion(crd))))
      return { ...plan, problems: [...problems, finding('keeps-unknown-fields', { crd: name, versions })] }
    const reAdd = { action: 're-add', version: removedVersion, withPack } as const
    steps.push(
      step(`put ${versions} back, list it in storedVersions, and back up the objects`, reAdd),
      ...(withPack ? [step('convert the objects through the pack', { action: 'convert' })] : []),
      migrate('rewrite the objects, move their managedFields, and trim storedVersions'),
      step(`take ${versions} out again`, { action: 'take-out' }),
      release,
    )
    return plan
  }

  if (webhook?.versions) {
    const closing = webhook.versions
      .filter((each) => !each.served && isServedBy(crd, each.name))
      .map((each) => each.name)
    const remove = step(
      `remove the conversion webhook${closing.length > 0 ? `, and stop serving ${closing.join(', ')}, which only it could convert` : ''}`,
      {
        action: 'write',
        spec: { ...crd.spec, versions: webhook.versions, conversion: { strategy: 'None' } },
        annotations: rescueAnnotation({ added: [] }),
      },
    )
    const backUp = (summary: string): Step => step(summary, { action: 'back-up' })
    // If the webhook is dead, objects cannot be listed until it is removed, so they are backed up just after that.
    if (webhook.mayWork)
      steps.push(
        backUp('back up the CRD and its objects'),
        migrate('rewrite the objects, while the webhook is still there'),
        remove,
      )
    else steps.push(step('back up the CRD', { action: 'back-up-crd' }), remove, backUp('back up the objects'))
  } else if (listError && !webhook) {
    problems.push(finding('unreadable', { reason: listError, next: `Look into why ${name} cannot be listed.` }))
  }
  const isMarked = isUnfinished || steps.length > 0
  if (isMarked || staleObjects > 0) steps.push(migrate('rewrite the objects, and move their managedFields'))
  if (isMarked) steps.push(release)
  return plan
}
