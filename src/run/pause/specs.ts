import {
  KEEP_EVERYTHING,
  storageVersion,
  usesWebhook,
  type Crd,
  type CrdSpec,
  type CrdVersion,
  type Schema,
} from '../../core/object/crd.js'
import { setIn } from '../../core/object/edit.js'
import {
  FENCED,
  isExposed,
  isPaused,
  isPrivateVersion,
  privateVersionName,
  RUN_FIELD,
  UNCONVERTED,
} from '../../core/record/pause.js'
import { recordOf, STORED_AS } from '../../core/record/record.js'
import { closed, opened } from './open-schema.js'

// The specs that a CRD has in turn while its objects are converted with no webhook. docs/explanation/safety.md explains each.

const NONE = { strategy: 'None' } as const

/** Only the private version is served, and it refuses every write. Storage stays, so this can be undone. */
export function pausedSpec(crd: Crd, runId: string): CrdSpec {
  // A CRD that was applied in between may declare less of an old version than its objects hold.
  const opensAll = isExposed(crd)
  const versions = publicVersions(crd).map((version) =>
    unserved(version, (schema) => marked(version.storage || opensAll ? opened(schema) : schema, version.name)),
  )
  return { ...crd.spec, versions: [...versions, privateVersion(crd, runId)], conversion: NONE }
}

/** The same, storing the target's version. That has no marker, so the private version takes a converted object. */
export function switchedSpec(crd: Crd, target: { spec: CrdSpec }, runId: string): CrdSpec {
  const paused = pausedSpec(crd, runId)
  const storage = unserved(storageVersion(target), opened)
  const others = paused.versions.filter(({ name }) => name !== storage.name)
  return { ...paused, versions: [storage, ...others.map((version) => ({ ...version, storage: false }))] }
}

/**
 * A spec with the private version still served, since `ownerReferences` name it. No webhook knows that version, so one
 * that the spec names has to wait, and with it the versions that need it.
 */
export function resumedSpec(crd: Crd, { spec }: { spec: CrdSpec }, runId: string): CrdSpec {
  const versions = spec.versions.map((each) => ({
    ...each,
    served: each.served && (each.storage || !usesWebhook({ spec })),
  }))
  return { ...spec, versions: [...versions, privateVersion(crd, runId)], conversion: NONE }
}

/** The CRD without what a pause has done to its versions. */
export function withoutPause(crd: Crd): Crd {
  if (!isPaused(crd)) return { ...crd, spec: { ...crd.spec, versions: publicVersions(crd) } }
  const served = recordOf(crd).paused?.served ?? [storageVersion(crd).name]
  const versions = publicVersions(crd).map((version) => ({
    ...unserved(version, (schema) => closed(marked(schema, undefined))),
    served: served.includes(version.name),
  }))
  return { ...crd, spec: { ...crd.spec, versions } }
}

/**
 * With no schema of its own and no status subresource, it shows all that is stored, and takes a whole object in one write.
 * It takes that only from the run with this id, so an older run that wakes up cannot convert anything.
 */
export function privateVersion(crd: Crd, runId: string): CrdVersion {
  const openAPIV3Schema = {
    ...KEEP_EVERYTHING,
    properties: { [STORED_AS]: { type: 'string' }, [RUN_FIELD]: { type: 'string' } },
    'x-kubernetes-validations': [
      { rule: `!has(self.${STORED_AS})`, message: UNCONVERTED },
      { rule: `!has(self.${RUN_FIELD}) || self.${RUN_FIELD} == '${runId}'`, message: FENCED },
    ],
  }
  return { name: privateVersionName(crd), served: true, storage: false, schema: { openAPIV3Schema } }
}

function publicVersions({ spec }: Crd): CrdVersion[] {
  return spec.versions.filter(({ name }) => !isPrivateVersion(name))
}

function unserved(version: CrdVersion, change: (schema: Schema) => Schema): CrdVersion {
  const openAPIV3Schema = change(version.schema?.openAPIV3Schema ?? KEEP_EVERYTHING)
  return { ...version, served: false, schema: { openAPIV3Schema } }
}

function marked(schema: Schema, version: string | undefined): Schema {
  const { [STORED_AS]: _earlier, ...declared } = schema.properties ?? {}
  const properties = { ...declared, ...(version && { [STORED_AS]: { type: 'string', default: version } }) }
  return setIn(schema, ['properties'], Object.keys(properties).length > 0 ? properties : undefined)
}
