import { groupOf } from '../../object/crd.js'
import type { TypeMeta } from '../../object/types.js'
import { BLOCKS, INFO, LOSES, NEEDS_ACCEPT, WARNING, type Sentences } from './sentences.js'

type Reason = { reason: string }

const oneOf = (kind: string): string => `${/^[AEIO]/.test(kind) ? 'an' : 'a'} ${kind}`

const LOSSES = {
  'no-place': 'has no place in',
  'other-value': 'would have another value in',
  'no-form': 'has a value that the pack cannot convert to',
}

/** Why a manifest was not converted. */
export const FILE_SENTENCES = {
  'loss/in-file': ({ version, cause }: { version: string; cause: keyof typeof LOSSES }): Sentences => ({
    ...LOSES,
    message: `${LOSSES[cause]} ${version}`,
    next: 'Correct the manifest, or give the value up with "crdshift convert --give-up PATH".',
  }),
  'kept-default': ({ version }: { version: string }): Sentences => ({
    ...INFO,
    message: `its old default is written out, since leaving it out means something else in ${version}`,
  }),
  'schema-comment': ({ apiVersion }: TypeMeta): Sentences => ({
    ...INFO,
    message: `this comment may still give editors the old schema. Point it at that of ${apiVersion}`,
  }),
  'unconverted/other-pack': ({ apiVersion, pack }: { apiVersion: string; pack: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `stays in ${apiVersion}. To convert it, pass --pack ${pack}. To leave it, name another pack, or a group in --to`,
  }),
  'error/behind-link': (): Sentences => ({
    ...BLOCKS,
    message: 'a symbolic link leads to this file, which is outside the folders that -f names. Name it with -f too',
  }),
  'invalid/manifest': ({ version, reason }: Reason & { version: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `${version} would refuse it: ${reason}`,
  }),
  'unconverted/unnamed-kind': ({
    apiVersion,
    kind,
    isCertain,
  }: {
    apiVersion: string
    kind: string
    isCertain: boolean
  }): Sentences => ({
    ...(isCertain ? NEEDS_ACCEPT : INFO),
    message: `stays in ${apiVersion}, because no pack converts the kind ${kind}`,
  }),
  'unconverted/other-target': ({
    apiVersion,
    target,
    newest,
    hasPack,
  }: {
    apiVersion: string
    target: string
    newest: string
    hasPack: boolean
  }): Sentences => ({
    ...WARNING,
    message: `stays in ${apiVersion}, because ${hasPack ? 'the pack has' : 'the CRDs serve'} no ${target} of this kind. Its newest version is ${newest}`,
  }),
  decision: ({ question }: { question: string }): Sentences => ({ ...NEEDS_ACCEPT, message: question }),
  error: ({ reason }: Reason): Sentences => ({ ...BLOCKS, message: reason }),
  linked: ({ file, tie, isOutside }: { file: string; tie: 'value' | 'reference'; isOutside: boolean }): Sentences => ({
    ...BLOCKS,
    message:
      `waits for ${file}, because ${tie === 'value' ? 'a value moves between these files' : 'an object and what selects or names it change together'}` +
      (isOutside ? '. Name that file with -f too' : ''),
  }),
  'unconverted/unknown-version': ({ apiVersion, newest }: { apiVersion: string; newest: string }): Sentences => ({
    ...WARNING,
    message: `stays in ${apiVersion}, which the packs and CRDs do not have. Their newest version of this kind is ${newest}`,
  }),
  'unconverted/no-crd': ({ apiVersion, kind }: TypeMeta): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `stays in ${apiVersion}, because --crds has no CRD for the kind ${kind}`,
  }),
  'unconverted/outside': ({ apiVersion, file }: { apiVersion: string; file: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `builds ${file}, which stays in ${apiVersion}. Name that file with -f too`,
  }),
  'unconverted/no-successor': ({ apiVersion, kind }: TypeMeta): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `stays in ${apiVersion}, because neither a pack nor the CRDs give the kind ${kind} one successor`,
  }),
  'unconverted/has-successor': ({ apiVersion, successor }: { apiVersion: string; successor: TypeMeta }): Sentences => ({
    ...WARNING,
    message: `stays in ${apiVersion}. --from ${groupOf(apiVersion)} makes it ${oneOf(successor.kind)} of ${successor.apiVersion}`,
  }),
  mention: ({ name }: { name: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `names ${name} in a place that cannot be converted. Change it by hand`,
  }),
  'mention/selects-elsewhere': ({ apiVersion, kind }: TypeMeta): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `selects ${oneOf(kind)} of ${apiVersion} that is not in these files. Change it when that object is converted`,
  }),
  'mention/old-path': ({ apiVersion, kind }: TypeMeta): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `names a field of ${oneOf(kind)} of ${apiVersion} that moves. Change it by hand`,
  }),
  'mention/old-rule': ({ name, successor }: { name: string; successor: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `this rule covers ${name} and not ${successor}. Add that by hand`,
  }),
  build: ({ overlay, difference }: { overlay: string; difference: string }): Sentences => ({
    ...BLOCKS,
    message: `after the conversion, ${overlay} ${difference}`,
  }),
  unbuilt: ({ overlay, reason }: Reason & { overlay: string }): Sentences => ({
    ...INFO,
    message: `${overlay} was not built before and after, because ${reason}`,
  }),
  'error/encrypted': (): Sentences => ({
    ...BLOCKS,
    message: 'SOPS could not decrypt this file after a change. Decrypt it, convert it, and encrypt it again',
  }),
  'unreadable/file': ({ reason }: Reason): Sentences => ({ ...BLOCKS, message: reason }),
  'unreadable/mention': ({ apiVersion, isTemplate }: { apiVersion: string; isTemplate: boolean }): Sentences => ({
    ...BLOCKS,
    message: `${apiVersion} is not converted, because ${isTemplate ? 'this template may need more than another apiVersion line. Edit it by hand' : 'the file cannot be read'}`,
  }),
  'unwritable/file': ({ file, reason }: Reason & { file: string }): Sentences => ({
    ...BLOCKS,
    message: `cannot write ${file}: ${reason}`,
  }),
}
