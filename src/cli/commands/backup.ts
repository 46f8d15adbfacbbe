import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { backup } from '../../api/clusters.js'
import { crdshift, renderAdvice, type Aimed } from '../../core/findings/command.js'
import { count, shellWord } from '../../core/object/text.js'
import type { BackupResult, SavedKind } from '../../jobs/backup/backup.js'
import { exitWith } from '../exit.js'
import {
  backupDirFlag,
  clusterOf,
  describeCluster,
  filenameFlag,
  kustomizeFlag,
  outputFlag,
  sourcesOf,
  withClient,
  withClusterFlags,
} from '../flags.js'
import { log, print, printJson, type Line } from '../output.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('backup')
    .description('Save CRDs and their objects, and change nothing. Run it before any tool upgrades those CRDs.')
    .argument('[crds...]', 'CRD names or globs (default: those that -f would change or drop, or else all)')
    .addOption(filenameFlag)
    .addOption(kustomizeFlag)
    .addOption(backupDirFlag)
    .addOption(outputFlag)

  return withClusterFlags(command).action(async (crds, flags) => {
    const changedBy = flags.filename || flags.kustomize ? sourcesOf(flags) : undefined
    const show = flags.output === 'json' ? log : print
    await withClient(flags, async (client) => {
      log(describeCluster(client))
      for await (const event of backup(client, { crds, changedBy, backupDir: flags.backupDir, signal })) {
        if (event.type === 'saved') show(...renderSaved(event.crd))
        if (event.type !== 'finished') continue
        if (flags.output === 'json') printJson({ cluster: clusterOf(client), ...event.result })
        else print(...renderEnding(event.result, client))
        exitWith(event.result)
      }
    })
  })
}

function renderSaved({ name, objects, problem }: SavedKind): Line[] {
  return [`${name}: ${count(objects, 'object')}`, ...(problem ? [{ text: `  ${problem}`, style: 'red' } as const] : [])]
}

function renderEnding({ ok, backup: folder, crds }: BackupResult, cluster: Aimed): Line[] {
  if (crds.length === 0)
    return ['There is no CRD to save, so no backup was made. If a release drops a whole group, name that.']
  const verdict: Line = ok
    ? { text: `Done. ${count(crds.length, 'CRD')} saved.`, style: 'green' }
    : { text: 'The backup is not complete.', style: 'red' }
  if (!folder) return [verdict]
  return [
    verdict,
    `The backup is in ${folder}`,
    `To rehearse on it: crdshift sandbox --from ${shellWord(folder)}`,
    `To go back to it: ${renderAdvice(crdshift('restore', folder), cluster)}`,
  ]
}
