import { storageSchema, type ConversionRoute } from '../check/conversion-route.js'
import { hasStatus } from '../kube/errors.js'
import { pagesAcross, resourcesOf } from '../kube/list-across.js'
import { waitFor } from '../kube/wait.js'
import { schemaOf, servedVersions, versionOf } from '../object/crd.js'
import { messageOf } from '../object/errors.js'
import { equal } from '../object/json.js'
import { startsWith } from '../object/path.js'
import type { LiveObject } from '../object/types.js'
import { holdsEverything } from '../schema/compare.js'
import { findLosses } from '../schema/loss.js'
import { prune } from '../schema/prune.js'
import type { Run } from './run.js'
import { saveObjects } from './steps/back-up.js'

/**
 * Saves each value that clients write between the backup and the switch, if the switch puts it at risk. Afterwards
 * anyone's next write could destroy it before a list of ours had seen it. The server ends the watch once it has switched.
 */
export async function watchUntilSwitch(run: Run, route: ConversionRoute): Promise<void> {
  const { live: crd, to, via } = route
  const { name } = crd.metadata
  const [version] = servedVersions(crd)
  if (
    !version ||
    (via === 'none' ? holdsEverything(schemaOf(crd, version), storageSchema(route)) : version.name === to)
  )
    return
  const schema = schemaOf(crd, version)

  function holdsNewValueAtRisk(view: LiveObject): boolean {
    const saved = run.baseline
      .of(name)
      .get(view.metadata.uid)
      ?.findLast((each) => each.version === version?.name)
    if (saved?.resourceVersion === view.metadata.resourceVersion) return false
    const atRisk = via === 'none' ? findLosses(view, prune(view, storageSchema(route)), schema) : [{ path: [] }]
    const news = saved ? findLosses(view, saved.view(), schema) : [{ path: [] }]
    return atRisk.some((risk) => news.some(({ path }) => startsWith(path, risk.path) || startsWith(risk.path, path)))
  }
  const save = (views: LiveObject[]): Promise<void> =>
    saveObjects(run, crd, `${version.name}.later`, views.filter(holdsNewValueAtRisk))

  const stop = new AbortController()
  const { signal } = stop
  const resources = resourcesOf(run.client, crd, version.name, { signal: run.signal })
  /** Returns the resourceVersion from which a watch misses nothing. */
  async function catchUp(): Promise<string> {
    let first: string | undefined
    for await (const { objects, resourceVersion } of pagesAcross(resources)) {
      first ??= resourceVersion
      await save(objects.filter(({ apiVersion }) => versionOf(apiVersion) === version?.name))
    }
    return first ?? ''
  }
  async function follow(from: string): Promise<void> {
    for await (const { type, object } of resources[0]?.watch(from, { signal }) ?? [])
      if (type === 'ADDED' || type === 'MODIFIED') await save([object])
  }
  const hasSwitched = (): boolean => !equal(run.writer.lastKnown(name)?.spec.versions, crd.spec.versions)

  let from = await catchUp()
  // A watch that is refused or cut leaves a gap, which the next list closes as far as any list can.
  async function round(): Promise<boolean> {
    const isLast = await follow(from).then(hasSwitched, async (error: unknown) => {
      if (hasStatus(error, 403))
        await waitFor(() => Promise.resolve(hasSwitched()), { timeoutMs: Infinity, intervalMs: 20, signal })
      return hasSwitched()
    })
    signal.throwIfAborted()
    from = await catchUp()
    return isLast
  }
  const watching = waitFor(round, { timeoutMs: Infinity, intervalMs: 200, signal }).catch((error: unknown) => {
    if (!signal.aborted)
      run.todo.add(`Values that were written to ${name} during the switch were not audited: ${messageOf(error)}`)
  })
  run.watches.push(async () => {
    stop.abort()
    await watching
  })
}

export async function endWatches({ watches }: Run): Promise<void> {
  await Promise.all(watches.splice(0).map((end) => end()))
}
