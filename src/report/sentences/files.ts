import type { Sentences } from './sentences.js'

type Reason = { reason: string }

/** Why a manifest was not converted. */
export const FILE_SENTENCES = {
  'no-place': ({ version }: { version: string }): Sentences => ({
    reportedAs: 'loss',
    message: `has no place in ${version}`,
  }),
  'other-value': ({ version }: { version: string }): Sentences => ({
    reportedAs: 'loss',
    message: `would have another value in ${version}`,
  }),
  'no-form': ({ version }: { version: string }): Sentences => ({
    reportedAs: 'loss',
    message: `has a value that the pack cannot convert to ${version}`,
  }),
  'refused-result': ({ version, reason }: Reason & { version: string }): Sentences => ({
    reportedAs: 'invalid',
    message: `${version} would refuse it: ${reason}`,
  }),
  'unnamed-kind': ({
    apiVersion,
    kind,
    isCertain,
  }: {
    apiVersion: string
    kind: string
    isCertain: boolean
  }): Sentences => ({
    severity: isCertain ? 'error' : 'info',
    reportedAs: 'unconverted',
    message: `stays in ${apiVersion}, because no pack converts the kind ${kind}`,
  }),
  'other-target': ({
    apiVersion,
    target,
    newest,
  }: {
    apiVersion: string
    target: string
    newest: string
  }): Sentences => ({
    severity: 'warning',
    reportedAs: 'unconverted',
    message: `stays in ${apiVersion}, because the pack has no ${target} of this kind. Its newest version is ${newest}`,
  }),
  decision: ({ question }: { question: string }): Sentences => ({ message: question }),
  'not-converted': ({ reason }: Reason): Sentences => ({ reportedAs: 'error', message: reason }),
  linked: ({ file }: { file: string }): Sentences => ({
    message: `waits for ${file}, because a value moves between these files`,
  }),
  'unreadable-file': ({ reason }: Reason): Sentences => ({ reportedAs: 'unreadable', message: reason }),
  'unread-mention': ({ apiVersion }: { apiVersion: string }): Sentences => ({
    reportedAs: 'unreadable',
    message: `${apiVersion} is not converted, because the file cannot be read`,
  }),
  unwritable: ({ file, reason }: Reason & { file: string }): Sentences => ({
    message: `cannot write ${file}: ${reason}`,
  }),
}
