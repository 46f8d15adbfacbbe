import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { upgrade } from '../../library/clusters.js'
import { readCrds } from '../../manifests/read.js'
import { repeated, withClient, withClusterFlags, withPlanFlags } from '../flags.js'
import { followPlan, planOptions } from '../follow-plan.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('upgrade')
    .description(
      'Check, back up, migrate and apply: take the cluster from the CRDs that it has to these, across any number of releases.',
    )
    .requiredOption('-f, --filename <path>', 'the CRDs to arrive at: a file, a folder or - (repeatable)', repeated)
    .option('--pause-api', 'convert through --pack with no webhook, while the kind is not served')
    .option('--keep-old', 'stop with the objects migrated and the old versions still served')

  return withClusterFlags(withPlanFlags(command)).action(async (flags) => {
    const options = {
      crds: await readCrds(flags.filename),
      files: flags.filename,
      pauseApi: flags.pauseApi,
      keepOld: flags.keepOld,
      ...(await planOptions(flags, signal)),
    }
    await withClient(flags, (client) => followPlan(client, upgrade(client, options), flags))
  })
}
