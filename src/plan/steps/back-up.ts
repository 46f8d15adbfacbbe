import { untilServed } from '../../check/probe.js'
import { typeOf } from '../../kube/resource.js'
import { servedVersions, storedVersions, usesWebhook } from '../../object/crd.js'
import type { Run } from '../run.js'

/** Saves the CRD, and its objects through each version that they may be stored in. */
export async function backUp({ client, writer, backup, signal }: Run, name: string): Promise<void> {
  const crd = await writer.read(name)
  await backup.saveCrd(crd)
  // Under a webhook, one view shows all that can be read.
  const views = servedVersions(crd).filter(
    (version, index) => index === 0 || (!usesWebhook(crd) && storedVersions(crd).includes(version.name)),
  )
  for (const version of views) {
    const resource = client.resource(typeOf(crd, version.name), { signal })
    await untilServed(resource, signal)
    await backup.saveAll(`${name}.${version.name}`, resource.list({ limit: 250 }))
  }
}
