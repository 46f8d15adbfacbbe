import { z } from 'zod'
import { storageVersion, type Crd, type CrdManifest, type CrdSpec } from '../object/crd.js'
import { stringifyJson } from '../object/json.js'

// Annotations on a CRD that record work in progress. While one is there, `serve` does not migrate the CRD.
export const UPGRADE_ANNOTATION = 'crdshift.dev/upgrade'
export const RESCUE_ANNOTATION = 'crdshift.dev/rescue'

export function workInProgress({ metadata }: Crd): 'upgrade' | 'rescue' | undefined {
  if (metadata.annotations?.[RESCUE_ANNOTATION] !== undefined) return 'rescue'
  return metadata.annotations?.[UPGRADE_ANNOTATION] === undefined ? undefined : 'upgrade'
}

type RescueRecord = { added: string[]; conversion?: CrdSpec['conversion'] }

const rescueShape = z.object({ format: z.literal(1), added: z.array(z.string()), conversion: z.unknown().optional() })

/** What a rescue has changed in a CRD, and must undo. */
export function rescueRecord(crd: Crd): RescueRecord {
  try {
    const { added, conversion } = rescueShape.parse(JSON.parse(crd.metadata.annotations?.[RESCUE_ANNOTATION] ?? ''))
    return { added, conversion: conversion as CrdSpec['conversion'] }
  } catch {
    return { added: [] }
  }
}

export function rescueAnnotation(record: RescueRecord): Record<string, string> {
  return { [RESCUE_ANNOTATION]: stringifyJson({ format: 1, ...record }) }
}

export function upgradeAnnotation(target: CrdManifest): Record<string, string> {
  return { [UPGRADE_ANNOTATION]: stringifyJson({ format: 1, to: storageVersion(target).name }) }
}
