import { Command, Option, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { CrdshiftError } from '../../object/errors.js'
import { EXIT } from '../exit.js'
import { outputFlag, repeated } from '../flags.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  return new Command('convert')
    .description('Convert manifests to another version, changing only the lines that must change. Needs no cluster.')
    .requiredOption('-f, --filename <path>', 'a file, a folder, or - for standard input (repeatable)', repeated)
    .requiredOption('--to <version>', 'such as v1, or karpenter.sh/v1 for one group')
    .option('--pack <name|file>', 'the conversions to use (repeatable; default: the built-in packs)', repeated)
    .option('--crds <path>', 'CRDs, to find the fields that the target version would prune (repeatable)', repeated)
    .addOption(new Option('--in-place', 'rewrite the files instead of printing them').conflicts(['diff', 'check']))
    .addOption(new Option('--diff', 'print the changes as a patch').conflicts('check'))
    .option('--check', 'change nothing, and exit 1 if a file needs converting')
    .option('--allow-loss', 'convert in spite of the reported losses and open decisions')
    .addOption(outputFlag)
    .action(async ({ filename: paths, to, allowLoss, ...flags }) => {
      if (flags.inPlace && paths.includes('-')) throw new CrdshiftError('--in-place cannot rewrite standard input')
      if (paths.includes('-') && flags.crds?.includes('-'))
        throw new CrdshiftError('-f and --crds cannot both read standard input')
      const [
        { convertersOf },
        { builtInPacks, loadPacks },
        { convertFiles },
        { readCrds },
        { writeInPlace },
        { show },
      ] = await Promise.all([
        import('../../conversion/converter.js'),
        import('../../library/load-packs.js'),
        import('../../manifests/convert.js'),
        import('../../manifests/read.js'),
        import('../../manifests/write.js'),
        import('../render/convert.js'),
      ])
      const converters = convertersOf(await (flags.pack ? loadPacks(flags.pack) : builtInPacks()))
      const crds = flags.crds && (await readCrds(flags.crds))
      const results = await convertFiles({ paths, to, converters, crds, allowLoss, signal })
      if (flags.inPlace) await writeInPlace(results, signal)

      const mode = flags.inPlace ? 'in-place' : flags.diff ? 'diff' : flags.check ? 'check' : 'print'
      const groups = flags.pack ? undefined : [...new Set(converters.map(({ conversion }) => conversion.group))]
      show(results, { mode, to, output: flags.output, allowLoss, groups })
      if (results.some(({ findings }) => findings.some(({ type }) => type === 'unwritable')))
        process.exitCode = EXIT.couldNotRun
      else if (results.some(({ status }) => status === 'held-back' || (flags.check && status === 'converted')))
        process.exitCode = EXIT.needsAttention
    })
}
