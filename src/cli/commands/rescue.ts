import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { withClusterFlags, withPlanFlags } from '../flags.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('rescue')
    .description(
      'Repair objects that are stored in a removed version, managedFields that name one, and a dead conversion webhook.',
    )
    .argument('[crds...]', 'names or globs (default: every CRD)')

  return withClusterFlags(withPlanFlags(command)).action(async (crds, flags) => {
    const { runRescue } = await import('../run-plan.js')
    await runRescue(crds, flags, signal)
  })
}
