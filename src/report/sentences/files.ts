import type { Sentences } from './sentences.js'

type Reason = { reason: string }

/** Why a manifest was not converted. */
export const FILE_SENTENCES = {
  'no-place': ({ version }: { version: string }): Sentences => ({
    reportedAs: 'loss',
    message: `has no place in ${version}`,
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
