import type { Converter } from '../conversion/converter.js'
import type { Blocker } from '../migration/blocker.js'
import {
  compareVersions,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  type Crd,
  type CrdVersion,
} from '../object/crd.js'
import { holdsEverything } from '../schema/compare.js'
import type { Mover } from './managed-fields.js'

/** How the objects of one CRD can be rewritten safely. It holds for one generation of the CRD. */
export interface Plan extends Mover {
  storage: CrdVersion
  /** The version to write through: the storage version, unless that is not served. */
  main: CrdVersion
  /** The other served versions, in the order in which to fall back on them. */
  others: CrdVersion[]
  /** Served versions that may hold values which a rewrite would lose. Each object is checked against them. */
  guarded: CrdVersion[]
  /** Versions like those, but neither served nor in `storedVersions`. Only `managedFields` can hint at their values. */
  hidden: CrdVersion[]
}

export function planMigration(crd: Crd, converter?: Converter): Plan | Blocker {
  const storage = storageVersion(crd)
  const isListed = ({ name }: CrdVersion): boolean => storedVersions(crd).includes(name)
  const fits = (from: CrdVersion, to: CrdVersion): boolean =>
    from === to || (!usesWebhook(crd) && holdsEverything(schemaOf(crd, from), schemaOf(crd, to)))

  const served = crd.spec.versions
    .filter((version) => version.served)
    .sort((a, b) => Number(isListed(b)) - Number(isListed(a)) || compareVersions(a.name, b.name))
  // A write through another version passes every object through that version's schema.
  const isSafeDoor = (door: CrdVersion): boolean =>
    usesWebhook(crd)
      ? served.length === 1
      : crd.spec.versions.every((version) => !(version.storage || isListed(version)) || fits(version, door))
  const main = storage.served ? storage : served.find(isSafeDoor)
  if (!main) {
    const message = `the storage version ${storage.name} is not served, and no served version is known to hold all of its fields`
    return { message, next: servePatch(crd, [storage]) }
  }

  // `storedVersions` may have been trimmed by hand, so every version is a possible source.
  const risky = crd.spec.versions.filter((version) => !fits(version, storage))
  const unreadable = risky.filter((version) => !version.served && isListed(version))
  if (unreadable.length > 0) {
    const names = unreadable.map(({ name }) => name).join(' and ')
    const message = `objects stored as ${names} may lose values in ${storage.name}, and checking that needs ${names} to be served`
    return { message, next: servePatch(crd, unreadable) }
  }
  return {
    crd,
    converter,
    storage,
    main,
    others: served.filter((version) => version !== main),
    // Under a webhook, a trip through a version that was never stored shows faults that no rewrite would meet.
    guarded: risky.filter(
      (version) => version.served && (isListed(version) || !usesWebhook(crd) || isOnlySuspect(crd, version)),
    ),
    hidden: risky.filter((version) => !version.served && !usesWebhook(crd)),
  }
}

/** With no old version on record, one that is older than the storage version may have been trimmed too early. */
function isOnlySuspect(crd: Crd, version: CrdVersion): boolean {
  const storage = storageVersion(crd).name
  return storedVersions(crd).every((name) => name === storage) && compareVersions(version.name, storage) > 0
}

/** The command that serves these versions. It fails if the CRD's list of versions has changed meanwhile. */
export function servePatch(crd: Crd, versions: CrdVersion[]): string {
  const operations = versions.flatMap(({ name }) => {
    const entry = `/spec/versions/${crd.spec.versions.findIndex((version) => version.name === name)}`
    return [
      { op: 'test', path: `${entry}/name`, value: name },
      { op: 'replace', path: `${entry}/served`, value: true },
    ]
  })
  return `kubectl patch crd ${crd.metadata.name} --type=json -p '${JSON.stringify(operations)}'`
}
