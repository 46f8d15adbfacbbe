import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { EXIT } from '../exit.js'
import { outputFlag, repeated } from '../flags.js'
import { print, printJson } from '../output.js'

export function createCommand(): CommandUnknownOpts {
  return new Command('validate')
    .description("Run packs' admission rules on manifests, as if each object were being created. Needs no cluster.")
    .requiredOption('-f, --filename <path>', 'a file, a folder, or - for standard input (repeatable)', repeated)
    .requiredOption('--pack <name|file>', 'a built-in pack, or a TypeScript or JavaScript file (repeatable)', repeated)
    .addOption(outputFlag)
    .action(async ({ filename, pack, output }) => {
      const [{ validateManifests }, { readObjects }, { loadPacks }, { renderValidation }] = await Promise.all([
        import('../../manifests/validate.js'),
        import('../../manifests/read.js'),
        import('../../library/load-packs.js'),
        import('../render/validate.js'),
      ])
      const packs = await loadPacks(pack)
      const report = await validateManifests(await readObjects(filename), packs)
      if (output === 'json') printJson(report)
      else print(...renderValidation(report))
      if (!report.passed) process.exitCode = EXIT.needsAttention
    })
}
