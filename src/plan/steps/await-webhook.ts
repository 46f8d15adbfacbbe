import { setTimeout as sleep } from 'node:timers/promises'
import { conversionWorks, untilServed } from '../../check/probe.js'
import { Resource, typeOf } from '../../kube/resource.js'
import { usesWebhook } from '../../object/crd.js'
import { Stopped } from '../crd-writer.js'
import type { Run } from '../run.js'
import type { Step } from '../step.js'

const WEBHOOK_WAIT_MS = 45_000

/** Waits until a webhook converts to a new version, and serves that version. Failing that, it puts the CRD back. */
export async function awaitWebhook(
  { client, writer, signal }: Run,
  step: Step & { action: 'await-webhook' },
  name: string,
): Promise<void> {
  for (
    const deadline = performance.now() + WEBHOOK_WAIT_MS;
    performance.now() < deadline;
    await sleep(500, undefined, { signal })
  ) {
    let crd = await writer.read(name)
    if (!usesWebhook(crd)) continue
    if (crd.spec.versions.some((version) => version.name === step.version && !version.served)) {
      const versions = crd.spec.versions.map((version) => ({
        ...version,
        served: version.served || version.name === step.version,
      }))
      crd = await writer.write(name, { spec: { ...crd.spec, versions, conversion: undefined } })
    }
    await untilServed(new Resource(client, typeOf(crd, step.version), { signal, attempts: 1 }), signal)
    if ((await conversionWorks(client, crd, signal)) !== false) return
  }
  await writer.write(name, { spec: step.otherwise })
  await writer.release(name)
  throw new Stopped(
    `no webhook converted ${name} to ${step.version}, so that CRD is back as it was. Start the project's webhook, or "crdshift serve --pack PACK --take-over"`,
  )
}
