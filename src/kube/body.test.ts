import type { IncomingMessage } from 'node:http'
import { Readable } from 'node:stream'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { readLines, readText } from './body.js'

const MIB = 2 ** 20

const gzipped = (bytes: Buffer) =>
  Object.assign(Readable.from([bytes]), {
    headers: { 'content-encoding': 'gzip', 'content-length': String(bytes.length) },
  }) as IncomingMessage

async function countLines(content: string) {
  const lines: string[] = []
  for await (const line of readLines(gzipped(gzipSync(content)), MIB)) lines.push(line)
  return lines.length
}

test('a reply is limited by its size after decompression', async () => {
  expect(await readText(gzipped(gzipSync('x'.repeat(MIB))), MIB)).toHaveLength(MIB)
  await expect(readText(gzipped(gzipSync('x'.repeat(MIB + 1))), MIB)).rejects.toThrow('a reply of more than 1 MiB')
})

test('a watch is limited by each event, and not by their sum', async () => {
  expect(await countLines(`${'x'.repeat(MIB / 2)}\n`.repeat(8))).toBe(8)
  await expect(countLines('x'.repeat(2 * MIB))).rejects.toThrow('a watch event of more than 1 MiB')
})

test('a reply that is cut short is an error, and an empty one is not', async () => {
  await expect(readText(gzipped(gzipSync('{}').subarray(0, -4)))).rejects.toThrow('unexpected end')
  expect(await readText(gzipped(Buffer.of()))).toBe('')
})
