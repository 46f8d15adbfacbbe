import { constants, copyFile, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { CrdshiftError, messageOf } from '../../core/object/errors.js'
import { buildCommand, findBuilder } from './builder.js'
import { NO_NETWORK, runOffline } from './offline.js'
import { withBases, type Overlay } from './tree.js'

/** Builds an overlay as it would be with these contents, which are by real path. Undefined if that fails. */
type Build = (overlay: Overlay, contents: ReadonlyMap<string, Buffer>) => Promise<string | undefined>

/** Undefined if there is no kustomize. One that builds nothing at all is an error, so that no overlay is blamed for it. */
export async function offlineBuilder(signal?: AbortSignal): Promise<Build | undefined> {
  const program = await findBuilder()
  if (!program) return undefined
  let failure: unknown
  for (const wrapper of [...NO_NETWORK, []]) {
    const command = [...wrapper, program, buildCommand(program), '--load-restrictor=LoadRestrictionsNone']
    const buildIn = (fill: (root: string) => Promise<string>): Promise<string> =>
      inTemporaryFolder(async (root) => runOffline([...command, await fill(root)], root, signal))
    try {
      await buildIn(placeTrial)
    } catch (error) {
      signal?.throwIfAborted()
      failure = error
      continue
    }
    // What kustomize says of an overlay may quote a Secret.
    return (overlay, contents) =>
      buildIn((root) => placeOverlay(root, overlay, contents)).catch(() => {
        signal?.throwIfAborted()
        return undefined
      })
  }
  const reason = (failure as { stderr?: string }).stderr?.trim().split('\n')[0] || messageOf(failure)
  throw new CrdshiftError(
    `${program} cannot build a trivial kustomization: ${reason}. Set CRDSHIFT_KUSTOMIZE to a kustomize that works offline, or to an empty value to compare no builds`,
  )
}

async function inTemporaryFolder<T>(work: (root: string) => Promise<T>): Promise<T> {
  const root = await mkdtemp(join(tmpdir(), 'crdshift-build-'))
  return work(root).finally(() => rm(root, { recursive: true, force: true }))
}

async function placeTrial(root: string): Promise<string> {
  await writeFile(join(root, 'kustomization.yaml'), 'configMapGenerator: [name: trial]\n')
  return root
}

/** Makes a private copy of an overlay from links, so that only the changed files are ever copied. Returns its folder. */
async function placeOverlay(root: string, overlay: Overlay, contents: ReadonlyMap<string, Buffer>): Promise<string> {
  const inRoot = (path: string): string => join(root, 'tree', path.replace(':', ''))
  const overlays = withBases(overlay)
  const folders = new Set(overlays.map(({ folder }) => folder))
  for (const folder of folders) await mkdir(inRoot(folder), { recursive: true })
  const named = [...new Map(overlays.flatMap((each) => each.named.map(({ path, real }) => [path, real])))]
  for (const [path, real] of named) if (!folders.has(real)) await place(real, inRoot(path), contents.get(real))
  for (const [path, real] of named) if (folders.has(real) && path !== real) await place(inRoot(real), inRoot(path))
  return inRoot(overlay.folder)
}

async function place(real: string, copy: string, content?: Buffer): Promise<void> {
  await mkdir(dirname(copy), { recursive: true })
  if (content) await writeFile(copy, content, { flag: 'wx' })
  // Windows lets few users make links.
  else await symlink(real, copy).catch(() => copyFile(real, copy, constants.COPYFILE_EXCL))
}
