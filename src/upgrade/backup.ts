import { randomBytes } from 'node:crypto'
import { mkdir, open } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { toYaml } from '../manifests/yaml.js'
import { CrdshiftError, messageOf } from '../object/errors.js'
import type { KubeObject } from '../object/types.js'

/** One run's backups: a new folder with a file of plain manifests for each resource, readable by its owner only. */
export class Backup {
  readonly folder: string
  #isUsed = false
  #writing: Promise<unknown> = Promise.resolve()

  constructor(parent: string) {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '')
    this.folder = resolve(parent, `${time}-${randomBytes(3).toString('hex')}`)
  }

  /** The folder is made for the first object. */
  get isUsed(): boolean {
    return this.#isUsed
  }

  /** Resolves once the object is on disk. */
  save(resource: string, object: KubeObject): Promise<void> {
    const saved = this.#writing.then(() => this.#append(resource, object))
    this.#writing = saved.catch(() => undefined)
    return saved
  }

  async #append(resource: string, object: KubeObject): Promise<void> {
    try {
      await mkdir(this.folder, { recursive: true, mode: 0o700 })
      const file = await open(join(this.folder, `${encodeURIComponent(resource).slice(0, 240)}.yaml`), 'a', 0o600)
      try {
        await file.appendFile(`---\n${toYaml(asManifest(object))}`)
        await file.sync()
      } finally {
        await file.close()
      }
      this.#isUsed = true
    } catch (error) {
      const message = `cannot write a backup, so nothing was given up: ${messageOf(error)}. Choose another --backup-dir.`
      throw new CrdshiftError(message, { cause: error })
    }
  }
}

/** Without the fields that belong to the server, which would make `kubectl apply` refuse it. */
function asManifest({ apiVersion, kind, metadata, ...content }: KubeObject): KubeObject {
  const serverOwned = [
    'uid',
    'resourceVersion',
    'generation',
    'creationTimestamp',
    'deletionTimestamp',
    'deletionGracePeriodSeconds',
    'managedFields',
  ]
  const kept = Object.entries(metadata).filter(([key]) => !serverOwned.includes(key))
  return { apiVersion, kind, metadata: Object.fromEntries(kept), ...content }
}
