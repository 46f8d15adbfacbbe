import { randomBytes } from 'node:crypto'
import { mkdir, open } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { toYaml } from '../manifests/yaml.js'
import type { Crd } from '../object/crd.js'
import { CrdshiftError, messageOf } from '../object/errors.js'
import type { KubeObject } from '../object/types.js'

const SERVER_OWNED = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
]
/** Applying these again would bring back a stale record. */
const TRANSIENT = /^(crdshift\.dev\/(upgrade|rescue)|kubectl\.kubernetes\.io\/last-applied-configuration)$/

/** One run's backups: a new folder of plain manifests, readable by its owner only. */
export class Backup {
  readonly folder: string
  readonly #savedCrds = new Set<string>()
  #isUsed = false
  #writing: Promise<unknown> = Promise.resolve()

  constructor(parent: string = 'crdshift-backup') {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '')
    this.folder = resolve(parent, `${time}-${randomBytes(3).toString('hex')}`)
  }

  /** The folder is made for the first object. */
  get isUsed(): boolean {
    return this.#isUsed
  }

  /** Adds an object to a file, and resolves once it is on disk. */
  save(name: string, object: KubeObject): Promise<void> {
    return this.#write(name, [object], 'a')
  }

  /** Writes a whole file. */
  saveAll(name: string, objects: AsyncIterable<KubeObject>): Promise<void> {
    return this.#write(name, objects, 'w')
  }

  /** Adds a CRD to `crds.yaml`, the first time that it is given. */
  async saveCrd({ status: _status, ...crd }: Crd): Promise<void> {
    if (this.#savedCrds.has(crd.metadata.name)) return
    this.#savedCrds.add(crd.metadata.name)
    await this.save('crds', crd as KubeObject)
  }

  #write(name: string, objects: Iterable<KubeObject> | AsyncIterable<KubeObject>, flags: string): Promise<void> {
    const written = this.#writing.then(async () => {
      await mkdir(this.folder, { recursive: true, mode: 0o700 }).catch(cannotWrite)
      const file = await open(join(this.folder, `${encodeURIComponent(name).slice(0, 240)}.yaml`), flags, 0o600).catch(
        cannotWrite,
      )
      try {
        for await (const object of objects)
          await file.appendFile(`---\n${toYaml(asManifest(object))}`).catch(cannotWrite)
        await file.sync().catch(cannotWrite)
        this.#isUsed = true
      } finally {
        await file.close()
      }
    })
    this.#writing = written.catch(() => undefined)
    return written
  }
}

function cannotWrite(error: unknown): never {
  throw new CrdshiftError(
    `cannot write a backup, so nothing was given up: ${messageOf(error)}. Choose another --backup-dir.`,
    { cause: error },
  )
}

/** Without the fields that belong to the server, which would make `kubectl apply` refuse it. */
function asManifest({ apiVersion, kind, metadata, ...content }: KubeObject): KubeObject {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !TRANSIENT.test(key))
  const kept = Object.entries(metadata).filter(([key]) => !SERVER_OWNED.includes(key) && key !== 'annotations')
  return {
    apiVersion,
    kind,
    metadata: {
      ...Object.fromEntries(kept),
      ...(annotations.length > 0 && { annotations: Object.fromEntries(annotations) }),
    },
    ...content,
  }
}
