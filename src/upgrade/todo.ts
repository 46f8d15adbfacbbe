import type { CheckReport } from '../check/check.js'
import { INVALID } from '../check/stored.js'
import { count, firstOf } from '../object/text.js'
import { formatRef } from '../object/types.js'

/** What an upgrade leaves for a person, from what the check found. */
export function todoAfter({ crds }: CheckReport): string[] {
  const todo = crds.flatMap(({ name, storageVersion, findings }) =>
    findings.flatMap(({ code, message, path, objects, next }): string[] => {
      const examples = firstOf(objects.map(formatRef), 3)
      switch (code) {
        case 'version-unserved':
          return [
            `Convert manifests that use a version of ${name} that is no longer served, to ${storageVersion}. Given a pack, "crdshift convert -f PATH --to ${storageVersion}" does it.`,
          ]
        case 'old-writer':
          return [
            `${next.replace(/\.$/, '')}: it wrote ${count(objects.length, 'object')} of ${name} through a version that is no longer served.`,
          ]
        case 'invalid':
          return [`Fix ${name} ${examples}, at ${path || 'the root'}: ${message.replace(INVALID, '')}`]
        case 'remainder':
          return [`${path} of ${name} ${examples} now lives only in the remainder annotation.`]
        default:
          return []
      }
    }),
  )
  return [...new Set(todo)]
}
