import { createRequire } from 'node:module'
import { Command } from '@commander-js/extra-typings'
import { checkCommand } from './commands/check.js'
import { convertCommand } from './commands/convert.js'
import { demoCommand } from './commands/demo.js'
import { migrateCommand } from './commands/migrate.js'
import { rescueCommand } from './commands/rescue.js'
import { revisionsCommand } from './commands/revisions.js'
import { sandboxCommand } from './commands/sandbox.js'
import { serveCommand } from './commands/serve.js'
import { statusCommand } from './commands/status.js'
import { validateCommand } from './commands/validate.js'
import { upgradeCommand } from './commands/upgrade.js'
import { verifyCommand } from './commands/verify.js'

/** Each command imports its work only when it runs, which keeps `--help` quick. */
export function createProgram(signal: AbortSignal): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string }
  const program = new Command('crdshift')
    .description('Move Kubernetes APIs from one version to the next, with no downtime and no lost field.')
    .version(version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText('after', '\nExit status: 0 done or safe, 1 needs attention, 2 could not run.')
  for (const create of [
    checkCommand,
    upgradeCommand,
    rescueCommand,
    statusCommand,
    migrateCommand,
    revisionsCommand,
    convertCommand,
    validateCommand,
    verifyCommand,
    serveCommand,
    demoCommand,
    sandboxCommand,
  ]) {
    program.addCommand(create(signal).copyInheritedSettings(program))
  }
  return program
}
