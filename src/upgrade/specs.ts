import type { ConversionRoute } from '../check/conversion-route.js'
import { hasVersion, storedVersions, usesWebhook, type CrdSpec, type CrdVersion } from '../object/crd.js'
import { isOurs, registeredIn } from '../webhook/conversion/registration.js'

// The specs that a CRD has in turn. One without `conversion` keeps the CRD's present stanza, which others maintain.

const NONE = { strategy: 'None' } as const

/** The present CRD with its stored versions served, and with the target's storage version if a webhook must learn it. */
export function preparedSpec(route: ConversionRoute): CrdSpec {
  const { live, target, to, via } = route
  const versions = live.spec.versions.map((version) => ({
    ...version,
    served: version.served || storedVersions(live).includes(version.name),
  }))
  const coming = target.spec.versions.filter(({ name }) => name === to && via !== 'none' && !hasVersion(live, to))
  return {
    ...live.spec,
    // Until `serve` has registered, a request for the new version would be converted by pruning.
    versions: [...versions, ...coming.map((version) => ({ ...version, storage: false, served: via !== 'serve' }))],
    conversion: via === 'target' ? target.spec.conversion : undefined,
  }
}

/** The bridge: old and new versions together, storing the new. The old keep their schemas, so the guard sees every value. */
export function bridgeSpec(route: ConversionRoute): CrdSpec {
  const { live, target, to, via } = route
  const storage = target.spec.versions
    .filter(({ name }) => name === to)
    .map((version) => ({ ...version, served: true }))
  const old = live.spec.versions
    .filter(({ name }) => name !== to)
    .map((version): CrdVersion => {
      const isStored = storedVersions(live).includes(version.name)
      // Without its webhook, a version that was only ever converted to would accept writes in the wrong shape.
      if (!isStored && via === 'none' && usesWebhook(live))
        return { ...version, schema: storage[0]?.schema, served: false, storage: false }
      // Without a webhook, the guard can look through any version, even one that was trimmed from `storedVersions` too early.
      return {
        ...version,
        served: version.served || isStored || (via === 'none' && !usesWebhook(live)),
        storage: false,
      }
    })
  return {
    ...target.spec,
    preserveUnknownFields: live.spec.preserveUnknownFields,
    versions: [...old, ...storage],
    conversion: via === 'none' ? NONE : undefined,
  }
}

/** The bridge with the versions that are going unserved, so that no client can add `managedFields` entries for them. */
export function unservingSpec(route: ConversionRoute): CrdSpec {
  const open = bridgeSpec(route)
  return {
    ...open,
    versions: open.versions.map((version) => ({
      ...version,
      served: version.served && hasVersion(route.target, version.name),
    })),
  }
}

/** The target, which keeps a working webhook if it needs one and names the same, or if `serve` is standing in. */
export function finalSpec({ live, target, via, webhookIsDead }: ConversionRoute): CrdSpec {
  const [present, wanted] = [registeredIn(live), registeredIn(target)]
  const address = ({ url, service }: NonNullable<typeof present>): string =>
    [url, service?.namespace, service?.name].join()
  const isServes = via === 'serve' || (present !== undefined && isOurs(present) && !webhookIsDead)
  // A manifest seldom holds the caBundle, which an injector or the webhook itself adds.
  const isSame = via === 'target' || (present && wanted && !wanted.caBundle && address(present) === address(wanted))
  const keep = target.spec.versions.length > 1 && isServes ? true : Boolean(wanted && isSame)
  // A bridge with no converter has set the stanza aside, so it cannot simply be left as it is.
  const kept = via === 'none' ? live.spec.conversion : undefined
  return { ...target.spec, conversion: keep ? kept : (target.spec.conversion ?? NONE) }
}
