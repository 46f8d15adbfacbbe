import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { loadPacks } from '../../api/load-packs.js'
import { readRepository } from '../../files/repository.js'
import { validateManifests } from '../../files/validate.js'
import { exitWith } from '../exit.js'
import { outputFlag, repeated } from '../flags.js'
import { print, printJson } from '../output.js'
import { renderValidation } from '../render/validate.js'

export function createCommand(): CommandUnknownOpts {
  return new Command('validate')
    .description("Run packs' admission rules on manifests, as if each object were being created. Needs no cluster.")
    .requiredOption('-f, --filename <path>', 'a file, a folder, or - for standard input (repeatable)', repeated)
    .requiredOption('--pack <name|file>', 'a built-in pack, or a TypeScript or JavaScript file (repeatable)', repeated)
    .addOption(outputFlag)
    .action(async ({ filename, pack, output }) => {
      const packs = await loadPacks(pack)
      const report = await validateManifests(await readRepository(filename), packs)
      if (output === 'json') printJson(report)
      else print(...renderValidation(report))
      exitWith({ ok: report.passed })
    })
}
