import { equal, type Json } from './json.js'
import type { KubeObject, LiveObject } from './types.js'

/** The OpenAPI subset that a CRD version declares. */
export type Schema = {
  title?: string
  type?: string
  format?: string
  nullable?: boolean
  default?: Json
  properties?: Record<string, Schema>
  additionalProperties?: Schema | boolean
  items?: Schema
  required?: string[]
  enum?: Json[]
  pattern?: string
  minimum?: number | bigint
  maximum?: number | bigint
  exclusiveMinimum?: boolean
  exclusiveMaximum?: boolean
  multipleOf?: number | bigint
  minLength?: number
  maxLength?: number
  minItems?: number
  maxItems?: number
  minProperties?: number
  maxProperties?: number
  allOf?: Schema[]
  anyOf?: Schema[]
  oneOf?: Schema[]
  not?: Schema
  'x-kubernetes-preserve-unknown-fields'?: boolean
  'x-kubernetes-embedded-resource'?: boolean
  'x-kubernetes-int-or-string'?: boolean
  'x-kubernetes-list-type'?: string
  'x-kubernetes-list-map-keys'?: string[]
  'x-kubernetes-validations'?: ValidationRule[]
}

/** A CEL rule. One that mentions `oldSelf` is a transition rule. */
export type ValidationRule = {
  rule: string
  message?: string
  messageExpression?: string
  fieldPath?: string
  optionalOldSelf?: boolean
}

export type CrdVersion = {
  name: string
  served: boolean
  storage: boolean
  schema?: { openAPIV3Schema?: Schema }
  subresources?: { status?: Record<string, never>; scale?: Record<string, string> }
  deprecated?: boolean
  additionalPrinterColumns?: { name: string }[]
  selectableFields?: { jsonPath: string }[]
}

export type CrdNames = {
  plural: string
  kind: string
  singular?: string
  listKind?: string
  shortNames?: string[]
  categories?: string[]
}

/** How the API server reaches a webhook. */
export type WebhookClientConfig = {
  url?: string
  service?: { namespace: string; name: string; path?: string; port?: number }
  caBundle?: string
}

export type CrdSpec = {
  group: string
  scope: 'Namespaced' | 'Cluster'
  names: CrdNames
  versions: CrdVersion[]
  conversion?: {
    strategy: 'None' | 'Webhook'
    webhook?: { conversionReviewVersions: string[]; clientConfig: WebhookClientConfig }
  }
  preserveUnknownFields?: boolean
}

/** A CustomResourceDefinition as a file gives it. */
export interface CrdManifest extends KubeObject {
  spec: CrdSpec
}

export type CrdCondition = { type: string; status: string; reason?: string; message?: string }

/** A CustomResourceDefinition as a server returns it. */
export interface Crd extends LiveObject {
  spec: CrdSpec
  status?: {
    storedVersions?: string[] | null
    acceptedNames?: CrdNames
    conditions?: CrdCondition[] | null
  }
}

export function storageVersion({ spec }: { spec: CrdSpec }): CrdVersion {
  const version = spec.versions.find(({ storage }) => storage)
  if (!version) throw new Error(`${spec.names.plural}.${spec.group} has no storage version`)
  return version
}

export function storedVersions(crd: Crd): string[] {
  return crd.status?.storedVersions ?? []
}

/** The versions other than the storage version in which, by the CRD's own account, objects may be stored. */
export function oldStoredVersions(crd: Crd): string[] {
  const storage = storageVersion(crd).name
  return storedVersions(crd).filter((version) => version !== storage)
}

/**
 * Whether a version is on its way out. A served version that is newer than the storage version, and has never been
 * stored, is on its way in.
 */
export function isOldVersion(crd: Crd, name: string): boolean {
  const storage = storageVersion(crd).name
  if (name === storage) return false
  return !isServedBy(crd, name) || storedVersions(crd).includes(name) || compareVersions(name, storage) > 0
}

export function usesWebhook({ spec }: { spec: CrdSpec }): boolean {
  return spec.conversion?.strategy === 'Webhook'
}

export const KEEP_EVERYTHING: Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }

/** The schema by which the server prunes this version. */
export function schemaOf({ spec }: { spec: CrdSpec }, version: CrdVersion): Schema {
  return (spec.preserveUnknownFields ? undefined : version.schema?.openAPIV3Schema) ?? KEEP_EVERYTHING
}

/** The version part of `group/version`. */
export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1)
}

/** The group part of `group/version`; empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')))
}

/** Kubernetes' version priority, highest first: v2, v1, v1beta2, v1beta1, v1alpha1, then other names alphabetically. */
export function compareVersions(a: string, b: string): number {
  const left = rank(a)
  const right = rank(b)
  const order = right.stability - left.stability || right.major - left.major || right.minor - left.minor
  return order || Number(a > b) - Number(a < b)
}

function rank(version: string): { stability: number; major: number; minor: number } {
  const match = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version)
  if (!match) return { stability: 0, major: 0, minor: 0 }
  const stability = match[2] === 'alpha' ? 1 : match[2] === 'beta' ? 2 : 3
  return { stability, major: Number(match[1]), minor: Number(match[3] ?? 0) }
}

export function hasVersion({ spec }: { spec: CrdSpec }, name: string): boolean {
  return spec.versions.some((version) => version.name === name)
}

export function isServedBy({ spec }: { spec: CrdSpec }, name: string): boolean {
  return spec.versions.some((version) => version.name === name && version.served)
}

/** The version in which clients should name this kind afterwards. */
export function preferredVersion({ spec }: { spec: CrdSpec }): string | undefined {
  const served = spec.versions.filter((version) => version.served)
  return served.find(({ storage }) => storage)?.name ?? served.map(({ name }) => name).sort(compareVersions)[0]
}

/** The served versions, those in which objects are likeliest to be stored first. */
export function servedVersions(crd: Crd): CrdVersion[] {
  const rank = (version: CrdVersion): number =>
    version === storageVersion(crd) ? 0 : storedVersions(crd).includes(version.name) ? 1 : 2
  return crd.spec.versions.filter(({ served }) => served).sort((a, b) => rank(a) - rank(b))
}

/** Why the API server does not serve a CRD, if it does not. */
export function notEstablished({ spec, status }: Crd): string | undefined {
  // The server does not update `NamesAccepted` when a name that it refused is only taken out.
  const types = equal(spec.names, status?.acceptedNames) ? ['Established'] : ['NamesAccepted', 'Established']
  const conditions = types.map((type) => status?.conditions?.find((each) => each.type === type))
  const failing = conditions.findIndex((condition) => condition?.status !== 'True')
  return failing < 0 ? undefined : (conditions[failing]?.message ?? 'the API server has not looked at it yet')
}

/** A CRD that was never established has never been served, and so has no objects. */
export function wasEstablished({ status }: Crd): boolean {
  return status?.conditions?.some((each) => each.type === 'Established' && each.status === 'True') ?? false
}

/** Whether writing the manifest would plainly change nothing. Only a dry run can say that of other defaults. */
export function matchesManifest(live: Crd, { metadata, spec }: CrdManifest): boolean {
  const { names, conversion = { strategy: 'None' } } = spec
  const preserveUnknownFields = spec.preserveUnknownFields || undefined
  const holds = (key: 'labels' | 'annotations'): boolean =>
    equal({ ...live.metadata[key], ...metadata[key] }, { ...live.metadata[key] })
  const defaulted = { ...spec, names: withDefaultNames(names), conversion, preserveUnknownFields }
  return equal(defaulted, live.spec) && holds('labels') && holds('annotations')
}

/** With the names that the API server fills in. */
export function withDefaultNames(names: CrdNames): CrdNames {
  const { kind, singular = kind.toLowerCase(), listKind = kind && `${kind}List` } = names
  return { ...names, singular, listKind }
}
