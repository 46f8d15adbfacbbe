import { converterFor, convertersOf, type Converter } from '../../core/conversion/converter.js'
import { detach, remainderPaths } from '../../core/conversion/remainder/annotation.js'
import { compareVersions, groupOf, versionOf } from '../../core/object/crd.js'
import { sorted } from '../../core/object/edit.js'
import { CrdshiftError, messageOf } from '../../core/object/errors.js'
import { isObject, type JsonObject } from '../../core/object/json.js'
import { asLabelValue } from '../../core/object/names.js'
import type { KubeObject, OwnerReference } from '../../core/object/types.js'
import type { RevisionFamily } from '../../core/pack/revision-family.js'
import type { Revision } from './family.js'

/** What a revision holds. `isWhole` is false for a payload that the family had to interpret. */
export type Payload = { object: KubeObject; isWhole: boolean } | { error: string }

/** Undefined if the payload is not this family's. */
export function decodePayload(family: RevisionFamily, { data = null }: Revision): Payload | undefined {
  if (
    isObject(data) &&
    typeof data.apiVersion === 'string' &&
    groupOf(data.apiVersion) === family.group &&
    typeof data.kind === 'string'
  ) {
    return { object: { ...data, metadata: isObject(data.metadata) ? data.metadata : {} } as KubeObject, isWhole: true }
  }
  try {
    const object = family.decode?.(data)
    return object && { object, isWhole: false }
  } catch (error) {
    return { error: messageOf(error) }
  }
}

const converters = new WeakMap<RevisionFamily, Converter[]>()

export function convertPayload(family: RevisionFamily, object: KubeObject, version: string): KubeObject {
  if (versionOf(object.apiVersion) === version) return object
  if (!converters.has(family)) converters.set(family, convertersOf([family]))
  const converter = converterFor(converters.get(family) ?? [], family.group, object.kind)
  if (!converter) return relabelled(family, object, version)
  const converted = converter.convert(object, version)
  // A remainder that only records which fields were absent is not worth keeping for good.
  return remainderPaths(converted).length > 0 ? converted : detach(converted).bare
}

/** A kind with no conversion has one shape, but only in the versions that the pack knows. */
function relabelled(family: RevisionFamily, object: KubeObject, version: string): KubeObject {
  const named = (converters.get(family) ?? [])
    .filter(({ conversion }) => conversion.group === family.group)
    .flatMap(({ versions }) => versions)
  // A pack that names no other version knows those that came before its own.
  const isKnown = (each: string): boolean =>
    each === family.version ||
    (named.length > 0 ? named.includes(each) : /^v\d+((alpha|beta)\d+)?$/.test(each) && isOlder(each, family.version))
  const unknown = [versionOf(object.apiVersion), version].find((each) => !isKnown(each))
  if (unknown) throw new CrdshiftError(`the pack does not know ${object.kind} in ${unknown}`)
  return { ...object, apiVersion: `${family.group}/${version}` }
}

/** By release order, in which v2alpha1 follows v1. */
function isOlder(version: string, than: string): boolean {
  const major = Number.parseInt(version.slice(1))
  const other = Number.parseInt(than.slice(1))
  return major === other ? compareVersions(version, than) > 0 : major < other
}

/** The labels for what a payload holds, and for nothing else. */
export function labelsFor(
  { labelPrefix }: RevisionFamily,
  { apiVersion, kind, metadata }: KubeObject,
  isWhole: boolean = true,
): Record<string, string> {
  const facts = {
    generation: metadata.generation,
    kind: isWhole ? kind : undefined,
    name: metadata.name,
    uid: metadata.uid,
    version: versionOf(apiVersion),
  }
  return Object.fromEntries(
    Object.entries(facts).flatMap(([fact, value]) =>
      value === undefined ? [] : [[`${labelPrefix}/object-${fact}`, asLabelValue(String(value))]],
    ),
  )
}

export interface Placement {
  name: string
  namespace: string | undefined
  ownerReferences: OwnerReference[] | undefined
}

/** A new revision that holds an object. */
export function buildRevision(family: RevisionFamily, object: KubeObject, placement: Placement): KubeObject {
  if (groupOf(object.apiVersion) !== family.group)
    throw new CrdshiftError(`${object.kind} of ${object.apiVersion} is not in the group ${family.group}`)
  // `data` is immutable byte for byte. Only with sorted keys does every kind of patch to the labels leave its bytes alone.
  const data = sorted(object as JsonObject)
  return {
    apiVersion: 'apps/v1',
    kind: 'ControllerRevision',
    metadata: { ...placement, labels: labelsFor(family, object) },
    data,
    revision: 0,
  }
}

/** A new revision with another's payload and labels. */
export function copyRevision({ data, revision = 0, metadata }: Revision, placement: Placement): KubeObject {
  return {
    apiVersion: 'apps/v1',
    kind: 'ControllerRevision',
    metadata: { ...placement, labels: metadata.labels },
    data,
    revision,
  }
}

/** What makes two payloads the same: all but the metadata that changes when the object does not. */
export function withoutVolatileMetadata({
  metadata: { name, namespace, uid, generation },
  ...content
}: KubeObject): JsonObject {
  return { ...content, metadata: { name, namespace, uid, generation } }
}
