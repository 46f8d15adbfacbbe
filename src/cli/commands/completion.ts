import { Argument, Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { SCRIPTS } from '../completion/scripts.js'

export function createCommand(): CommandUnknownOpts {
  return new Command('completion')
    .description('Print the script with which a shell completes commands, flags, contexts, packs and CRD names.')
    .addArgument(new Argument('<shell>', 'the shell').choices(['bash', 'zsh', 'fish'] as const))
    .action((shell) => void process.stdout.write(SCRIPTS[shell]))
}
