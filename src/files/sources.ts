import { execFile } from 'node:child_process'
import { resolve } from 'node:path'
import { promisify } from 'node:util'
import { openUrl } from '../kube/download.js'
import { codeOf, CrdshiftError, messageOf } from '../core/object/errors.js'
import { isLocal, isUrl, kustomizeFolderOf, kustomizeSource, withoutCredentials } from '../core/object/sources.js'
import { shellWord } from '../core/object/text.js'
import { LIMITS } from '../core/yaml/syntax.js'
import { decodeFile, findFiles, readBounded, readTextFile, STDIN, type TextFile } from './files.js'
import { buildCommand, findBuilder, whyNoBuilder } from './kustomize/builder.js'

const TIMEOUT_MS = 60_000

/** The text of each file, URL and kustomize build that the sources name, one at a time. */
export async function* readSources(sources: readonly string[], signal?: AbortSignal): AsyncGenerator<TextFile> {
  for (const file of await findFiles(sources.filter(isLocal))) yield readTextFile(file, signal)
  for (const source of new Set(sources.filter((each) => !isLocal(each)))) {
    const folder = kustomizeFolderOf(source)
    yield folder === undefined ? download(source, signal) : kustomize(folder, signal)
  }
}

/** The text of one file, URL or `-`. */
export function readSource(source: string, signal?: AbortSignal): Promise<TextFile> {
  return isUrl(source) ? download(source, signal) : readTextFile(source === '-' ? STDIN : source, signal)
}

/** The same source, in a form that works from any folder and holds no credentials. */
export function recordedSource(source: string): string {
  const folder = kustomizeFolderOf(source)
  if (folder !== undefined) return kustomizeSource(isUrl(folder) ? withoutCredentials(folder) : resolve(folder))
  return source === '-' || isUrl(source) ? withoutCredentials(source) : resolve(source)
}

async function download(url: string, signal: AbortSignal | undefined): Promise<TextFile> {
  const name = withoutCredentials(url)
  const timeout = AbortSignal.timeout(TIMEOUT_MS)
  try {
    const response = await openUrl(url, signal ? AbortSignal.any([signal, timeout]) : timeout)
    if (response.headers['content-type']?.startsWith('text/html')) {
      response.destroy()
      throw new CrdshiftError('it is a web page. Give the address of the raw file')
    }
    return decodeFile(name, await readBounded(response))
  } catch (error) {
    signal?.throwIfAborted()
    const reason = timeout.aborted ? `it took more than ${TIMEOUT_MS / 1000}s` : messageOf(error)
    throw new CrdshiftError(`cannot read ${name}: ${reason}`, { cause: error })
  }
}

async function kustomize(folder: string, signal: AbortSignal | undefined): Promise<TextFile> {
  const program = await findBuilder()
  const name = withoutCredentials(folder)
  if (!program) throw new CrdshiftError(`cannot build ${name}: ${whyNoBuilder()}`)
  const options = { signal, timeout: TIMEOUT_MS, maxBuffer: LIMITS.size, encoding: 'buffer' } as const
  try {
    const { stdout } = await promisify(execFile)(program, [buildCommand(program), '--', folder], options)
    return decodeFile(`the build of ${name}`, stdout)
  } catch (error) {
    signal?.throwIfAborted()
    // What kustomize says can quote a Secret.
    const reason =
      codeOf(error) === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'
        ? `the result is larger than ${LIMITS.size / 2 ** 20} MiB`
        : (error as { killed?: boolean }).killed
          ? `it took more than ${TIMEOUT_MS / 1000}s`
          : `to see why, run: ${shellWord(program)} ${buildCommand(program)} ${shellWord(name)}`
    throw new CrdshiftError(`cannot build ${name}: ${reason}`)
  }
}
