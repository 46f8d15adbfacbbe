import { isServeRunning, probeConversion } from '../../cluster/rewriting/probe.js'
import type { Finding } from '../../core/findings/finding.js'
import type { Findings } from '../../core/findings/findings.js'
import { judge } from '../../core/findings/verdict.js'
import {
  hasVersion,
  isServedBy,
  usesWebhook,
  wasEstablished,
  type Crd,
  type CrdManifest,
  type CrdSpec,
} from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import type { LiveObject } from '../../core/object/types.js'
import type { PackSet } from '../../core/pack/pack-set.js'
import type { Client } from '../../kube/client.js'
import { ApiError, hasStatus, impatiently, isDenial, isUnreachable } from '../../kube/errors.js'
import { crdBytes, declared, fitted, MOST_CRD_BYTES } from '../../run/bridge.js'
import { chooseConverter, type Circumstances, type MakeConverter } from '../../run/converters/choose.js'
import type { CrdConverter } from '../../run/converters/converter.js'
import { fitInPlace } from '../../run/converters/in-place.js'
import { CrdHolder } from '../../run/holder.js'
import type { ConversionContext } from '../../run/pack-conversion.js'
import { storedPages } from '../../run/pause/stored.js'
import { hiddenVersions } from '../../run/proof/objects.js'
import { needsMigration, routeFor, type Route } from '../../run/route.js'
import { stillNeededWebhook } from './served-versions.js'

export interface Choice {
  route: Route
  converter: CrdConverter
  make: MakeConverter
  /** Present if the route's target has been given the present webhook. */
  keptWebhook?: Finding
}

type Context = ConversionContext & { client: Client }

/** Looks at what is running and at what is stored, as far as the choice of a converter depends on that. */
export async function findConverter(
  context: Context,
  live: Crd,
  given: CrdManifest,
  wishes: Pick<Circumstances, 'mayPause' | 'goesBack'>,
): Promise<Choice> {
  const { client, packs, signal } = context
  const webhookIsDead = usesWebhook(live) && isUnreachable(await probeConversion(client, live, signal))
  const keptWebhook = webhookIsDead ? undefined : await stillNeededWebhook(client, declared(live), given, signal)
  const target = keptWebhook ? { ...given, spec: { ...given.spec, conversion: live.spec.conversion } } : given
  const route = routeFor(live, target, packs.converterOf(target), webhookIsDead)
  const circumstances = { ...wishes, serveIsRunning: false, fitsInPlace: false }
  // Each of these costs requests, so it is found out only where it decides.
  const matters = (fact: Partial<Circumstances>): boolean =>
    chooseConverter(route, circumstances) !== chooseConverter(route, { ...circumstances, ...fact })
  if (matters({ serveIsRunning: true })) circumstances.serveIsRunning = await isServeRunning(client, live, signal)
  if (matters({ fitsInPlace: true })) circumstances.fitsInPlace = await objectsFitInPlace(context, route)
  const canWiden =
    !needsMigration(route) || (await acceptsWidening(client, route, chooseConverter(route, circumstances), signal))
  const make = chooseConverter({ ...route, canWiden }, circumstances)
  return { route: { ...route, canWiden }, converter: make({ ...route, canWiden }), make, keptWebhook }
}

async function objectsFitInPlace(context: Context, route: Route): Promise<boolean> {
  const { client, signal } = context
  const { live, webhookIsDead } = route
  if (!wasEstablished(live)) return true
  if (hiddenVersions(route).length > 0) return false
  async function* objects(): AsyncGenerator<LiveObject> {
    const options = { signal, ...(webhookIsDead && impatiently(live.metadata.name)) }
    for await (const page of storedPages(client, live, options)) yield* page.objects.map(({ object }) => object)
  }
  // The check meets the same error, and reports it.
  return fitInPlace(context, route, objects()).catch((error: unknown) =>
    error instanceof ApiError ? false : Promise.reject(error as Error),
  )
}

/** Whether the API server takes the converter's bridge with its schemas widened. A CEL rule may not compile against those. */
export async function acceptsWidening(
  client: Client,
  route: Route,
  make: MakeConverter,
  signal: AbortSignal | undefined,
  found: Crd = route.live,
): Promise<boolean> {
  const bridge = (canWiden: boolean): CrdSpec | undefined => make({ ...route, canWiden }).specs.switch?.(route.live, '')
  const spec = bridge(true)
  if (!spec || equal(spec, bridge(false))) return true
  if (crdBytes(route, spec) > MOST_CRD_BYTES) return false
  const holder = new CrdHolder(client, [found], { signal })
  return holder.write(found.metadata.name, { ...route.target.metadata, spec }, true).then(
    () => true,
    // Whatever else is wrong, the check says so.
    (error: unknown) => !hasStatus(error, 422) || isDenial(error),
  )
}

/** The way to a target that also serves every version which is served now, with whatever converts on the way. */
export function keepingOld(
  { route, converter, make }: Choice,
  packs: PackSet,
  findings: Findings,
): Omit<Choice, 'make'> {
  const { live, target, to } = route
  const present = declared(live)
  const old = present.spec.versions.filter(({ name, served }) => served && !isServedBy(target, name) && name !== to)
  const kept = converter.keeping(old, packs.allNamed().converterOf(target))
  for (const each of kept.findings) findings.add(each)
  if (old.length === 0 || !judge(kept.findings).ok) return { route, converter }
  const versions = [
    ...target.spec.versions.map((each) => ({ ...each, served: each.served || isServedBy(present, each.name) })),
    ...old.filter(({ name }) => !hasVersion(target, name)).map((each) => ({ ...each, storage: false })),
  ]
  const spec = fitted(route, { ...target.spec, versions, conversion: kept.conversion })
  const keeping = { ...route, target: { ...target, spec } }
  return { route: keeping, converter: make(keeping) }
}
