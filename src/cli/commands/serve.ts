import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings'
import { port, repeated, withClient, withClusterFlags } from '../flags.js'

export function serveCommand(signal: AbortSignal): CommandUnknownOpts {
  const command = new Command('serve')
    .summary("run packs' webhooks")
    .description("Run packs' conversion webhooks, and register them in their CRDs.")
    .requiredOption('--pack <name|file>', 'a built-in pack or a pack file (repeatable)', repeated)
    .requiredOption('--url <url>', 'how the API server reaches this process; it listens on that port')
    .option('--health-port <port>', 'serve /healthz, /readyz and /metrics over plain HTTP too', port)
    .option('--take-over', "replace a CRD's conversion webhook that someone else registered")

  return withClusterFlags(command).action(async (flags) => {
    const [{ serve }, { loadPacks }, { urlEndpoint }, { jsonLogger }] = await Promise.all([
      import('../../serve/serve.js'),
      import('../../packs/load.js'),
      import('../../webhook/endpoint.js'),
      import('../../runtime/log.js'),
    ])
    const options = {
      ...flags,
      endpoint: urlEndpoint(flags.url),
      packs: await loadPacks(flags.pack),
      log: jsonLogger(),
    }
    await withClient(flags, (client) => {
      options.log.info({ context: client.context, server: client.server }, 'starting')
      return serve(client, options, signal)
    })
  })
}
