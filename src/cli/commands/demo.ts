import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { startSandbox } from '../../sandbox/sandbox.js'
import { tellStory } from '../demo/story.js'
import { kubernetesVersionFlag } from '../flags.js'
import { log } from '../output.js'

export function createCommand(signal: AbortSignal): CommandUnknownOpts {
  return new Command('demo')
    .description(
      'Take an example CRD from one version to the next on a throwaway control plane. Your own cluster is not touched.',
    )
    .addOption(kubernetesVersionFlag)
    .action(async ({ kubernetesVersion }) => {
      log('Starting a throwaway etcd and kube-apiserver')
      const sandbox = await startSandbox({ kubernetesVersion, signal, onProgress: log })
      try {
        await tellStory(sandbox, signal)
      } finally {
        await sandbox.stop()
      }
    })
}
