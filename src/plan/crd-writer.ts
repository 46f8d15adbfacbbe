import type { Client } from '../kube/client.js'
import { crdsOf, type Resource } from '../kube/resource.js'
import { retryingConflicts } from '../kube/retry.js'
import { waitFor } from '../kube/wait.js'
import { setStoredVersions } from '../migration/trim.js'
import { storedVersions, type Crd, type CrdManifest, type CrdSpec } from '../object/crd.js'
import { equal, type Json } from '../object/json.js'
import { RESCUE_ANNOTATION, UPGRADE_ANNOTATION } from '../record/record.js'
import { Stopped } from './run.js'

const MANAGER = 'crdshift-upgrade'

export interface CrdChange {
  /** Without `conversion`, the CRD keeps the stanza that it has at that moment. */
  spec: CrdSpec
  annotations?: Record<string, string>
  labels?: Record<string, string>
}

/** Writes CRDs, each only while its versions are as we last saw them. */
export class CrdWriter {
  readonly #api: Resource<Crd>
  readonly #known: Map<string, Crd>
  readonly #signal: AbortSignal | undefined

  constructor(client: Client, planned: readonly Crd[], signal: AbortSignal | undefined) {
    this.#api = crdsOf(client, { signal })
    this.#known = new Map(planned.map((crd) => [crd.metadata.name, crd]))
    this.#signal = signal
  }

  /** The CRD as it is now. Its webhook stanza may have changed, since injectors and webhooks look after that. */
  async read(name: string): Promise<Crd> {
    const [crd, known] = [await this.#api.get({ name }), this.#known.get(name)]
    if (known && (known.metadata.uid !== crd.metadata.uid || !equal(known.spec.versions, crd.spec.versions))) {
      throw new Stopped(
        `something else has changed the versions of ${name}. If a GitOps tool manages it, suspend that first`,
      )
    }
    return crd
  }

  /** Replaces the whole spec in one write, so that nothing of the old one is left behind. */
  write(name: string, { spec, annotations, labels }: CrdChange, dryRun: boolean = false): Promise<Crd> {
    return this.#edit(name, dryRun, ({ metadata, spec: { conversion } }) => [
      { op: 'replace', path: '/spec', value: { ...spec, conversion: spec.conversion ?? conversion } },
      { op: 'add', path: '/metadata/annotations', value: { ...metadata.annotations, ...annotations } },
      { op: 'add', path: '/metadata/labels', value: { ...metadata.labels, ...labels } },
    ])
  }

  /** Adds versions to `storedVersions`, after which the API server itself refuses to remove them. */
  listAsStored(name: string, versions: string[]): Promise<void> {
    return retryingConflicts(async () => {
      const crd = await this.read(name)
      await setStoredVersions(this.#api, crd, [...new Set([...versions, ...storedVersions(crd)])])
    })
  }

  async create(manifest: CrdManifest, dryRun: boolean = false): Promise<void> {
    await this.#api.apply(manifest, { manager: MANAGER, dryRun, metadataOnly: true })
  }

  /** Leaves the fields that we wrote without an owner, so that whoever applies the CRD next meets no conflict with us. */
  async release(name: string): Promise<void> {
    // An empty list would be ignored. The server adds an entry of its own as it establishes a new CRD.
    const others = ({ metadata }: Crd): Json[] =>
      (metadata.managedFields ?? []).filter(({ manager }) => manager !== MANAGER)
    const hasOtherEntry = (crd: Crd): boolean => others(crd).length > 0 || !crd.metadata.managedFields
    await waitFor(() => this.read(name).then(hasOtherEntry), { timeoutMs: 5000, signal: this.#signal })
    await this.#edit(name, false, (crd) => {
      const annotations = Object.entries(crd.metadata.annotations ?? {}).filter(
        ([key]) => key !== UPGRADE_ANNOTATION && key !== RESCUE_ANNOTATION,
      )
      return [
        { op: 'add', path: '/metadata/annotations', value: Object.fromEntries(annotations) },
        { op: 'add', path: '/metadata/managedFields', value: others(crd) },
      ]
    })
  }

  #edit(name: string, dryRun: boolean, operations: (crd: Crd) => Json[]): Promise<Crd> {
    return retryingConflicts(async (isRetry) => {
      // After a lost reply, the versions may differ from those we know by our own write.
      const crd = await (isRetry ? this.#reread(name, operations) : this.read(name))
      const patch = [
        { op: 'replace', path: '/metadata/resourceVersion', value: crd.metadata.resourceVersion },
        ...operations(crd),
      ]
      const written = await this.#api.patch({ name }, patch, { type: 'json', manager: MANAGER, dryRun })
      if (!dryRun) this.#known.set(name, written)
      return written
    })
  }

  async #reread(name: string, operations: (crd: Crd) => Json[]): Promise<Crd> {
    const crd = await this.#api.get({ name })
    const tried = await this.#api.patch({ name }, operations(crd), { type: 'json', manager: MANAGER, dryRun: true })
    return equal(tried.spec.versions, crd.spec.versions) ? crd : this.read(name)
  }
}
