import { Command, Option, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { outputFlag, repeated, withClusterFlags } from '../flags.js'
import { runRevisions, type RevisionsJob } from '../run-revisions.js'

const JOBS = {
  list: 'show what each revision holds, and what refers to it',
  label: 'add the labels that say what each revision holds',
  upgrade: 'replace old revisions with converted ones',
  dedupe: 'merge identical revisions within each namespace',
} as const

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const revisions = new Command('revisions').description(
    'Find, label, upgrade and merge objects that are embedded in ControllerRevisions.',
  )
  for (const job of Object.keys(JOBS) as RevisionsJob[]) {
    const command = new Command(job)
      .description(JOBS[job])
      .exitOverride()
      .requiredOption('--pack <name|file>', 'a pack that describes revisions (repeatable)', repeated)
      .addOption(new Option('-n, --namespace <name>', "default: the context's").conflicts('allNamespaces'))
      .option('-A, --all-namespaces', 'every namespace')
      .addOption(outputFlag)
    if (job !== 'list') command.option('--dry-run', 'show what would be done, and store nothing')
    if (job === 'dedupe') command.option('--yes', 'do not ask')
    withClusterFlags(command).action((flags) => runRevisions(job, flags, signal))
    revisions.addCommand(command)
  }
  return revisions
}
