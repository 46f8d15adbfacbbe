import { crdshift, flagWords, withFlags, type Command } from '../findings/command.js'
import type { Consent } from '../findings/consent.js'
import { finding, type Finding } from '../findings/finding.js'
import { storageVersion, type Crd, type CrdSpec } from '../object/crd.js'
import { isCode, sourceWords } from '../object/sources.js'
import { firstOf } from '../object/text.js'
import { chartCommand } from './chart.js'
import { digestOf } from './copy.js'
import { isExposed } from './pause.js'
import { hasMarked, RECORD_ANNOTATIONS, recordOf, unreadableRecordOn, workInProgress, type Job } from './record.js'

/** The whole command that goes on with the run which a CRD records. Capitals stand for what format 1 did not record. */
export function resumeCommand(crd: Crd, job: Job = workInProgress(crd) ?? 'upgrade'): Command {
  const { files, chart, packs, allowLoss, giveUp, accept, restores, paused, keepsOld } = recordOf(crd, job)
  const sources =
    packs.length === 0 && job === 'rescue' && rescueNeedsPack(crd) ? ['PACK'] : packs.map(({ source }) => source)
  const subject = job === 'rescue' ? [crd.metadata.name] : sourceWords(files)
  const command = chart ? chartCommand('upgrade', chart) : crdshift(job, ...subject)
  return withFlags(
    restores ? crdshift('restore', restores) : command,
    ...flagWords('--pack', [...new Set(sources)]),
    ...(job === 'upgrade' && paused && !restores ? ['--pause-api'] : []),
    ...(keepsOld ? ['--keep-old'] : []),
    ...(allowLoss ? ['--allow-loss'] : flagWords('--give-up', giveUp)),
    ...flagWords('--accept', accept),
  )
}

/** The command that goes back to a backup. A pack that is code runs only if it is named. */
export function restoreCommand(backup: string, packs: readonly string[]): Command {
  return crdshift('restore', backup, ...flagWords('--pack', packs.some(isCode) ? packs : []))
}

/** Whether an unfinished rescue has objects that only its pack can convert. */
export function rescueNeedsPack(crd: Crd): boolean {
  return hasMarked(crd, recordOf(crd, 'rescue').added)
}

/** Why a job must keep off a CRD: its record is another job's, or cannot be read. */
export function heldAgainst(crd: Crd, job?: Job): Finding | undefined {
  const { name } = crd.metadata
  const unreadable = unreadableRecordOn(crd)
  if (unreadable) return finding('record-unreadable', { crd: name, annotation: RECORD_ANNOTATIONS[unreadable] })
  const holder = workInProgress(crd)
  if (!holder || holder === job) return undefined
  const command = resumeCommand(crd, holder)
  return isExposed(crd) ? finding('busy/exposed', { command }) : finding('busy/held', { job: holder, command })
}

export interface Rerun {
  /** The names of its packs. */
  packs: readonly string[]
  /** Whether one of them converts this kind. */
  hasConverter: boolean
  allowLoss: boolean
  consent: Consent
}

/** A finding if a rerun lacks something that the recorded run had. */
export function checkRerun(crd: Crd, job: Job, rerun: Rerun): Finding | undefined {
  const { packs, giveUp } = recordOf(crd, job)
  const missingPacks = packs.filter(({ name }) => !rerun.packs.includes(name)).map(({ name }) => `the pack ${name}`)
  const missingConsent = rerun.allowLoss ? [] : giveUp.filter((entry) => !rerun.consent.includes(entry))
  const lacking = [
    ...missingPacks,
    ...(job === 'rescue' && rescueNeedsPack(crd) && !rerun.hasConverter && missingPacks.length === 0 ? ['a pack'] : []),
    ...(missingConsent.length > 0 ? [`consent to lose ${firstOf(missingConsent, 3)}`] : []),
  ]
  const facts = { job, lacking, command: resumeCommand(crd, job) }
  return lacking.length > 0 ? finding(job === 'upgrade' ? 'busy/rerun' : 'unfinished/rerun', facts) : undefined
}

/** A finding if objects have been stored under other steps than those with this digest. */
export function checkPack(crd: Crd, digest: string | undefined, isResumed: boolean): Finding | undefined {
  const { digests, before } = recordOf(crd)
  // The way back from a run that had no pack is free to use one.
  const differs = digests && !before && digest !== undefined && (digests.pack ?? (isResumed ? '' : digest)) !== digest
  return differs ? finding('changed-pack', {}) : undefined
}

export function digestOfTarget(target: { spec: CrdSpec }): string {
  return digestOf(storageVersion(target).schema)
}

/** Whether a target goes on with the recorded upgrade, and not back from it. */
export function isResumedBy(crd: Crd, target: { spec: CrdSpec }): boolean {
  const storage = storageVersion(target).name
  const { from, to = storage, digests } = recordOf(crd, 'upgrade')
  // Where the storage version stays, only its schema shows the direction.
  const isOtherWay = from === to && digests !== undefined && digests.target !== digestOfTarget(target)
  return workInProgress(crd) === 'upgrade' && to === storage && !isOtherWay
}
