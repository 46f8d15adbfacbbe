import type { Schema } from '../object/crd.js'
import { getIn, leavesOf } from '../object/edit.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { findLosses } from './loss.js'

/** What reading one object through two versions says of a webhook whose rules we do not know. */
export interface ViewComparison {
  /** Values that the new view lacks, while it has nothing that they could have become. */
  lost: Path[]
  /** Values that the new view lacks, but that may have become something else in it. Only a round trip can tell. */
  undecided: Path[]
}

type Leaf = { path: Path; text: string }

export function compareViews(
  old: { view: KubeObject; schema: Schema },
  next: { view: KubeObject; schema: Schema },
  bookkeeping: readonly string[],
): ViewComparison {
  const before = old.view
  const after = { ...next.view, apiVersion: old.view.apiVersion }
  const missing = findLosses(before, after, old.schema, bookkeeping).filter(
    (loss) => loss.isMissing && !loss.wasDefault,
  )
  if (missing.length === 0) return { lost: [], undecided: [] }
  const added = findLosses(after, before, next.schema, bookkeeping).filter((loss) => !loss.wasDefault)

  // Each value in the new view can account for one that moved. A moved value may also have become a map's key.
  const arrivals = added.flatMap(({ path }) => scalarsAt(after, path))
  const keys = new Set(arrivals.flatMap(({ path }) => path.map(String)))
  const arrived = new Set(arrivals.map(({ text }) => text))
  const hasArrived = ({ text }: Leaf): boolean => {
    const index = arrivals.findIndex((arrival) => arrival.text === text)
    return index >= 0 ? arrivals.splice(index, 1).length > 0 : keys.has(text)
  }
  // A Go webhook omits `false` and `0`, and may well bring them back.
  // And of several fields that held one value, nothing shows which moved.
  const isUnsure = ({ text }: Leaf): boolean => text === 'false' || text === '0' || arrived.has(text)
  const unaccounted = missing.flatMap(({ path }) => {
    const leaves = scalarsAt(before, path).filter((leaf) => !hasArrived(leaf))
    return leaves.length > 0 ? [{ path, isCertain: !leaves.every(isUnsure) }] : []
  })
  const isLost = ({ isCertain }: { isCertain: boolean }): boolean => isCertain && arrivals.length === 0
  return {
    lost: unaccounted.filter(isLost).map(({ path }) => path),
    undecided: unaccounted.filter((each) => !isLost(each)).map(({ path }) => path),
  }
}

function scalarsAt(object: KubeObject, at: Path): Leaf[] {
  return leavesOf(getIn(object, at), at).flatMap(({ path, value }) =>
    typeof value === 'object' ? [] : [{ path, text: String(value) }],
  )
}
