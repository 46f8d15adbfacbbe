import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { readPackageFile } from '../api/package-file.js'

type Load = () => Promise<{ createCommand: (signal: AbortSignal) => CommandUnknownOpts }>

export const COMMANDS: Record<string, [summary: string, load: Load]> = {
  check: ['show what applying new CRDs would do to your objects', () => import('./commands/check.js')],
  upgrade: ['take the cluster to new CRDs, or back to old ones', () => import('./commands/upgrade.js')],
  backup: ['save CRDs and their objects, and change nothing', () => import('./commands/backup.js')],
  restore: ['undo an upgrade from its backup', () => import('./commands/restore.js')],
  rescue: ['repair a cluster where a version was removed too early', () => import('./commands/rescue.js')],
  status: ['show which CRDs need attention, and what to run next', () => import('./commands/status.js')],
  protect: ['print a policy under which CRDs cannot be deleted by accident', () => import('./commands/protect.js')],
  migrate: ['rewrite stored objects, then trim storedVersions', () => import('./commands/migrate.js')],
  copy: ['copy objects to the kind that succeeds theirs in another group', () => import('./commands/copy.js')],
  revisions: ['work on objects embedded in ControllerRevisions', () => import('./commands/revisions.js')],
  convert: ['convert manifests to another version, keeping comments and layout', () => import('./commands/convert.js')],
  validate: ["run packs' admission rules on files", () => import('./commands/validate.js')],
  draft: ['propose a pack from the schemas of two versions', () => import('./commands/draft.js')],
  verify: ["test a pack's conversions against the CRDs' schemas", () => import('./commands/verify.js')],
  serve: ['run webhooks and controllers', () => import('./commands/serve.js')],
  demo: ['watch a whole migration on a throwaway control plane', () => import('./commands/demo.js')],
  sandbox: ['run a throwaway control plane to try things on', () => import('./commands/sandbox.js')],
  completion: ['print the completion script for bash, zsh or fish', () => import('./commands/completion.js')],
}

/** Only the commands that the arguments mention are loaded. The others need only be listed, which keeps `--help` quick. */
export async function createProgram(args: readonly string[], signal: AbortSignal): Promise<Command> {
  const { version } = JSON.parse(readPackageFile('package.json')) as { version: string }
  const program = new Command('crdshift')
    .description('Move Kubernetes APIs from one version to the next, with no lost field.')
    .version(version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText('after', '\nExit status: 0 done or safe, 1 needs attention, 2 could not run.')
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = args.includes(name) ? (await load()).createCommand(signal) : new Command(name)
    program.addCommand(command.summary(summary).copyInheritedSettings(program))
  }
  return program
}
