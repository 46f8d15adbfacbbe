import type { Conversion } from '../conversion/steps.js'
import type { Json } from '../object/json.js'
import { parsePath } from '../object/path.js'
import type { KubeObject, LiveObject } from '../object/types.js'

export interface Revision extends LiveObject {
  data?: Json
  revision?: number
}

/** A place where one kind names a revision of its own namespace. */
export interface Referrer {
  group: string
  plural: string
  /** A path under `status` is written through the status subresource. */
  paths: string[]
  /** It cannot, or must not, be changed. What it names is kept as it is. */
  immutable?: boolean
}

/** An object that names a revision, and where. */
export interface RevisionUse {
  object: LiveObject
  path: string
}

/** How one project keeps copies of objects in ControllerRevisions. */
export interface RevisionFamily {
  /** Such as `instancetype.kubevirt.io`, for the labels `instancetype.kubevirt.io/object-name` and so on. */
  labelPrefix: string
  /** The API group of the embedded objects, and the version that they should be in. */
  group: string
  version: string
  /** For kinds whose CRDs need no webhook. The pack's own conversions apply too. Without either, only `apiVersion` changes. */
  conversions?: Conversion[]
  /**
   * Reads a payload that is not a whole object of the group. Returns undefined if it is not this family's, and throws if it
   * is but is damaged. The kind may be a guess, since no label is made from it.
   */
  decode?(data: Json): KubeObject | undefined
  /** Before an upgrade, works out what such a payload lacks, from the revision and from what refers to it. */
  complete?(object: KubeObject, revision: LiveObject, uses: RevisionUse[]): KubeObject
  /** A revision's name. One that is too long is shortened. */
  name(owner: string, object: KubeObject): string
  referrers: Referrer[]
  /** Kinds whose revisions are kept as they are even while nothing names them, such as a snapshot that is being taken. */
  frozenOwners?: string[]
  /** What `dedupe` must tell the user about sharing revisions. */
  dedupeWarning?: string
}

export interface RevisionPack {
  conversions?: Conversion[]
  revisions?: RevisionFamily[]
}

/** The packs' families, each with its pack's conversions. */
export function familiesOf(packs: readonly RevisionPack[]): RevisionFamily[] {
  return [...new Set(packs)].flatMap(({ conversions = [], revisions = [] }) =>
    revisions.map((family) => ({ ...family, conversions: [...(family.conversions ?? []), ...conversions] })),
  )
}

export const REVISIONS = { group: 'apps', version: 'v1', plural: 'controllerrevisions' }

export function isInStatus(path: string): boolean {
  return parsePath(path)[0] === 'status'
}
