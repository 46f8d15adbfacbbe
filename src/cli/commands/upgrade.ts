import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { repeated, withClusterFlags, withPlanFlags } from '../flags.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('upgrade')
    .description(
      'Check, back up, migrate and apply: take the cluster from the CRDs that it has to these, across any number of releases.',
    )
    .requiredOption('-f, --filename <path>', 'the CRDs to arrive at: a file, a folder or - (repeatable)', repeated)

  return withClusterFlags(withPlanFlags(command)).action(async (flags) => {
    const { runUpgrade } = await import('../run-plan.js')
    await runUpgrade(flags.filename, flags, signal)
  })
}
