import type { FileResult } from './convert.js'
import { encode } from './files.js'
import { LIMITS } from '../core/yaml/syntax.js'

/** All files as they would be after conversion. One file keeps its encoding; several become one YAML stream in UTF-8. */
export function streamOf(results: FileResult[]): Buffer {
  // Only the beginning of an oversized file has been read.
  const whole = results.filter(({ source, isScript }) => !isScript && source.bytes.length <= LIMITS.size)
  const [only] = whole
  if (only && whole.length === 1)
    return only.status === 'converted' ? encode({ ...only.source, text: only.text }) : only.source.bytes
  const parts = whole.flatMap(({ text, source }, index) => {
    // kubectl takes a stream that starts with a brace for JSON throughout.
    const needsMarker = index === 0 ? /^\s*\{/.test(text) : !/^---\s/.test(text)
    // The text of a file in an unknown encoding has lost some of its bytes.
    return [needsMarker ? '---\n' : '', source.fault ? source.bytes : text, text.endsWith('\n') ? '' : '\n']
  })
  return Buffer.concat(parts.map((part) => Buffer.from(part)))
}
