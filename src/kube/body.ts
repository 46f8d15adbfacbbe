import type { IncomingMessage } from 'node:http'
import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { ConnectionError } from './errors.js'

const MIB = 2 ** 20
/** A small gzip stream can expand without end. This is about the longest text that Node can hold. */
const LIMIT = 500 * MIB

/** A whole reply, decompressed. */
export async function readText(response: IncomingMessage, limit = LIMIT): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of decompressed(response) as AsyncIterable<Buffer>) {
    size += chunk.length
    if (size > limit) throw tooLarge('a reply', limit)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks).toString()
}

/** A watch's lines, decompressed as they arrive. The limit is on each line, since a watch has no end. */
export async function* readLines(response: IncomingMessage, limit = LIMIT): AsyncGenerator<string> {
  let partial = ''
  for await (const chunk of decompressed(response).setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n')
    lines[0] = partial + lines[0]
    if (lines[0].length > limit) throw tooLarge('a watch event', limit)
    partial = lines.pop() ?? ''
    yield* lines.filter(Boolean)
  }
}

function decompressed(response: IncomingMessage): Readable {
  const { 'content-encoding': encoding, 'content-length': length } = response.headers
  if (encoding?.toLowerCase() !== 'gzip' || length === '0') return response
  // The reader gets any error from the stream that it reads.
  return pipeline(response, createGunzip(), () => undefined)
}

function tooLarge(what: string, limit: number): Error {
  return new ConnectionError(`the server sent ${what} of more than ${limit / MIB} MiB`)
}
