import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { startSandbox } from '../../sandbox/sandbox.js'
import { tellPauseStory } from '../demo/pause.js'
import { tellWebhookStory } from '../demo/webhook.js'
import { Widgets } from '../demo/widgets.js'
import { kubernetesVersionFlag } from '../flags.js'
import { log } from '../output.js'

const WIDGETS = 300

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
        const widgets = new Widgets(sandbox, signal)
        widgets.step(`On Kubernetes ${sandbox.version}, create ${WIDGETS} Widgets at v1alpha1`)
        await widgets.create(WIDGETS)
        await widgets.showEtcd()
        // The sandbox's own folder goes when it stops.
        await tellPauseStory(widgets, WIDGETS, `${sandbox.kubeconfig}.backups`)
        await tellWebhookStory(widgets, WIDGETS)
      } finally {
        await sandbox.stop()
      }
    })
}
