import type { Crd } from '../object/crd.js'

// Annotations on a CRD that record work in progress. While one is there, `serve` does not migrate the CRD.
export const UPGRADE_MARK = 'crdshift.dev/upgrade'
export const RESCUE_MARK = 'crdshift.dev/rescue'

export function workInProgress({ metadata }: Crd): 'upgrade' | 'rescue' | undefined {
  if (metadata.annotations?.[RESCUE_MARK] !== undefined) return 'rescue'
  return metadata.annotations?.[UPGRADE_MARK] === undefined ? undefined : 'upgrade'
}
