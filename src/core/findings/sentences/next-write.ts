import { firstOf } from '../../object/text.js'
import type { Write } from '../../schema/next-write.js'
import { LOSES, NEEDS_ACCEPT, WARNING, type Sentences } from './sentences.js'

/** `isKnown`: it is so under the present CRD already. */
type Through = { version: string; isKnown: boolean }
type Refusal = Through & { reason: string; write: Write; isWrongType?: boolean }

const WRITES: Record<Write, string> = { update: 'every write', status: 'a status update', apply: 'server-side apply' }

const CONVERT = 'Give the CRD a conversion webhook, as "crdshift serve" does, or stop serving that version.'

function describeRefusal({ version, reason, write, isKnown }: Refusal, when: string = ''): string {
  return `${reason}, so ${WRITES[write]} through ${version} ${isKnown ? 'fails' : `would fail${when}`}`
}

function afterApply(facts: Refusal): Sentences {
  return { message: describeRefusal(facts, ' after a plain apply'), handling: 'rewrites the objects first.' }
}

/** What the next ordinary write to an object would do, once the CRD is in place. */
export const NEXT_WRITE_SENTENCES = {
  'unconverted/next-write': ({
    version,
    isKnown,
    isDeprecated,
    hasWebhook,
  }: Through & Record<'isDeprecated' | 'hasWebhook', boolean>): Sentences => ({
    // Projects go on serving a deprecated version for clients that know only its fields.
    ...(isKnown && isDeprecated ? WARNING : NEEDS_ACCEPT),
    message: `${version} is served and has no place for the value, so any write through it, even a label, ${isKnown ? 'removes' : 'would remove'} the value`,
    next: `${hasWebhook ? 'Have the webhook keep the value, or stop serving that version.' : CONVERT} Until then, make sure that no client writes these objects through ${version}.`,
  }),
  'unconverted/served': ({ from, to, paths }: { from: string; to: string; paths: string[] }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `the new CRD serves ${to} with no webhook, although ${from}, which is stored, does not hold ${firstOf(paths, 3) || 'its unknown fields'}, so clients of ${to} would not get their values back`,
    next: CONVERT,
  }),
  'loss/next-write': ({ version }: { version: string }): Sentences => ({
    ...LOSES,
    message: `${version} is the storage version and has no place for the value, so the next write by anyone removes it`,
    next: `Give ${version} the field, or move the value, before anything writes to these objects.`,
  }),
  'invalid/unwritable': (facts: Refusal): Sentences => ({
    ...NEEDS_ACCEPT,
    message: describeRefusal(facts),
    next: facts.isKnown
      ? 'Replace or remove the values with "kubectl patch". For a status, add --subresource=status.'
      : 'Correct the objects first, or the new CRD.',
  }),
  'managed-fields/on-apply': afterApply,
  'unconverted/on-apply': afterApply,
}
