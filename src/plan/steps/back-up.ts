import { unlistableVersions, untilServed } from '../../check/probe.js'
import { schemasOf } from '../../conversion/converter.js'
import { pagesAcross, resourcesOf } from '../../kube/list-across.js'
import { typeOf } from '../../kube/resource.js'
import { servedVersions, storedVersions, usesWebhook, versionOf, type Crd, type CrdVersion } from '../../object/crd.js'
import { groupBy } from '../../object/groups.js'
import type { LiveObject } from '../../object/types.js'
import { recordFor, type Run } from '../run.js'

/** Saves the CRD, and its objects through each version that they may be stored in. */
export async function backUp(run: Run, name: string): Promise<void> {
  const { client, writer, signal } = run
  const crd = await writer.read(name)
  await run.backup.saveCrd(crd)
  for (const version of versionsToSave(crd)) {
    await untilServed(client.resource(typeOf(crd, version.name), { signal }), signal)
    // An object that a webhook cannot convert is saved in the version that it is stored in.
    for await (const { objects } of pagesAcross(resourcesOf(client, crd, version.name, { signal })))
      for (const [each, views] of groupBy(objects, ({ apiVersion }) => versionOf(apiVersion)))
        await saveObjects(run, crd, each, views)
  }
  // A version that could not be listed before the upgrade is not held against it afterwards.
  const record = recordFor(run, name)
  if (usesWebhook(crd) && record.backups.length === 0)
    record.unlistable = [...(await unlistableVersions(client, crd, signal)).keys()]
}

/** Under a webhook, one view shows all that can be read. */
function versionsToSave(crd: Crd): CrdVersion[] {
  return servedVersions(crd).filter(
    ({ name }, index) => index === 0 || (!usesWebhook(crd) && storedVersions(crd).includes(name)),
  )
}

/** Adds objects to the backup file `CRD.part.yaml`, and to the baseline of the audit. */
export async function saveObjects(
  { backup, baseline }: Run,
  crd: Crd,
  part: string,
  views: LiveObject[],
): Promise<void> {
  const [{ name }, schemas] = [crd.metadata, schemasOf(crd)]
  const fresh = views.filter((view) => !baseline.has(name, view))
  const locations = await backup.saveAll(`${name}.${part}`, fresh)
  fresh.forEach((view, index) =>
    baseline.add(name, view, schemas.get(versionOf(view.apiVersion)) ?? {}, locations[index]),
  )
}
