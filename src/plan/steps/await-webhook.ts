import { conversionWorks, untilServed } from '../../check/probe.js'
import { typeOf } from '../../kube/resource.js'
import { waitFor } from '../../kube/wait.js'
import { isServedBy, usesWebhook } from '../../object/crd.js'
import { Stopped, type Run } from '../run.js'
import type { Step } from '../step.js'

const WEBHOOK_WAIT_MS = 45_000

/** Waits until a webhook converts to a new version, and serves that version. Failing that, it puts the CRD back. */
export async function awaitWebhook(
  { client, writer, signal }: Run,
  step: Step & { action: 'await-webhook' },
  name: string,
): Promise<void> {
  async function converts(): Promise<boolean> {
    let crd = await writer.read(name)
    if (!usesWebhook(crd)) return false
    if (!isServedBy(crd, step.version)) {
      const versions = crd.spec.versions.map((each) => ({ ...each, served: each.served || each.name === step.version }))
      crd = await writer.write(name, { spec: { ...crd.spec, versions, conversion: undefined } })
    }
    await untilServed(client.resource(typeOf(crd, step.version), { signal, attempts: 1 }), signal)
    return (await conversionWorks(client, crd, signal)) !== false
  }
  if (await waitFor(converts, { timeoutMs: WEBHOOK_WAIT_MS, intervalMs: 500, signal })) return
  await writer.write(name, { spec: step.otherwise })
  await writer.release(name)
  throw new Stopped(
    `no webhook converted ${name} to ${step.version}, so that CRD is back as it was. Start the project's webhook, or "crdshift serve --pack PACK --take-over"`,
  )
}
