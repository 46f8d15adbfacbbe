import { stringifyJson, type Json } from '../../object/json.js'
import { sourceWords } from '../../object/sources.js'
import { firstOf } from '../../object/text.js'
import { advice, crdshift, kubectl, type Command } from '../command.js'
import { BLOCKS, INFO, LOSES, NEEDS_ACCEPT, offer, WARNING, type Offer, type Sentences } from './sentences.js'

type Version = { version: string }

const GIVE_UP =
  'Move or remove the values, or have "crdshift upgrade" back them up and give them up: one path with --give-up PATH, or all that are shown with --allow-loss.'

/** Where a lost value seems to belong, with what `draft` needs to find the same. */
export interface LikelyMove {
  targets: string[]
  from: string
  files: readonly string[]
}

export function draftCommand({ from, files }: LikelyMove, to: string): Command {
  return crdshift('draft', ...sourceWords(files), '--from', from, '--to', to)
}

type Writer = { manager: string; to: string }

/** Helm has no version of its own. It writes what a chart says. */
export function moveWriter({ manager, to }: Writer): string {
  return ['helm', 'helm-controller'].includes(manager)
    ? `Change the charts that "${manager}" installs to ${to}`
    : `Make "${manager}" use ${to}`
}

/** What would become of an object, or of what refers to it, under a new CRD. */
export const OBJECT_SENTENCES = {
  loss: ({ version, move, offeredPack }: Version & Offer & { move?: LikelyMove }): Sentences => {
    const ways = [
      ...(offeredPack ? [`${offer(offeredPack)} `] : []),
      ...(move ? [advice`"${draftCommand(move, version)}" proposes a pack that moves the values. `] : []),
    ]
    return {
      ...LOSES,
      message: `the value would be lost, as ${version} has no place for it${move ? `. It looks like a move to ${firstOf(move.targets, 3)}` : ''}`,
      next: ways.length > 0 ? advice`${ways}Otherwise: ${GIVE_UP}` : GIVE_UP,
    }
  },
  'loss/set-twice': ({ rival }: { rival: string }): Sentences => ({
    ...LOSES,
    message: `the value would be lost, as ${rival} is set too, and the two become one field`,
    next: `Remove the one that you do not want. Otherwise: ${GIVE_UP}`,
  }),
  'loss/replaced': (): Sentences => ({
    ...LOSES,
    message: 'the value would be lost, as the conversion puts another in its place',
    next: `If an old field that is set too becomes this one, remove the one that you do not want. Otherwise: ${GIVE_UP}`,
  }),
  'loss/webhook': ({ version }: Version): Sentences => ({
    ...LOSES,
    message: `the value would be lost, as the webhook drops it on the way to ${version}`,
    next: GIVE_UP,
  }),
  'loss/way-back': ({ version, from }: Version & { from: string }): Sentences => ({
    ...LOSES,
    message: `the value does not come back when the webhook converts the object to ${version} and back, so ${from} would no longer show it`,
    next: GIVE_UP,
  }),
  'loss/changed': ({ version, before, after }: Version & { before?: string; after?: string }): Sentences => ({
    ...LOSES,
    message: `the value would change: the webhook converts it to ${version} and back${before ? ` from ${before} into ${after}` : ' into another'}`,
    next: `If the two mean the same, accept that. ${GIVE_UP}`,
  }),
  'unconvertible/tried': ({ version, reason }: Version & { reason: string }): Sentences => ({
    ...BLOCKS,
    message: `it cannot be converted to ${version} and back, as ${reason}`,
    next: `Fix the object, or the webhook. Once ${version} is stored, the object could be neither changed nor deleted.`,
  }),
  'webhook-silent': ({ address, reason }: Record<'address' | 'reason', string>): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `the conversion webhook at ${address} hangs: ${reason}`,
    next: "Look at the webhook's log. While it hangs, the API server cannot convert the objects either.",
  }),
  'unchecked-webhook': ({ address, reason }: Record<'address' | 'reason', string>): Sentences => ({
    ...WARNING,
    message: `the objects were not tried on the conversion webhook at ${address}, which cannot be called from here: ${reason}`,
    next: 'For a Service, the role needs "create" on services/proxy. "crdshift upgrade" still guards each object before it rewrites it.',
  }),
  'loss/without-webhook': ({ crd }: { crd: string }): Sentences => ({
    ...LOSES,
    message: 'the value would be lost without the webhook, which keeps it elsewhere in the object',
    next: `Start the webhook of ${crd} again. Otherwise: ${GIVE_UP}`,
  }),
  'unpredictable/value': ({ version }: Version): Sentences => ({
    ...WARNING,
    message: `${version} does not show this value, but the webhook may have turned it into another`,
    next: '"crdshift upgrade" converts each object there and back before it rewrites it.',
  }),
  'unconvertible/webhook': ({ version, reason }: Version & { reason: string }): Sentences => ({
    ...BLOCKS,
    message: `it cannot be read in ${version}: ${reason}`,
    next: `Fix the object, or the webhook. Once ${version} is stored, the object could be neither changed nor deleted.`,
  }),
  'no-converter/remainder': ({ version }: Version): Sentences => ({
    ...BLOCKS,
    message: `the value is in the remainder annotation, from which only a conversion to ${version} brings it back`,
    next: 'Start "crdshift serve --pack PACK --take-over" with the pack that wrote it.',
  }),
  'no-namespace': ({ namespace }: { namespace: string }): Sentences => ({
    ...BLOCKS,
    message: `the namespace ${namespace} is gone, so the objects that are left in it refuse every write`,
    next: kubectl('create', 'namespace', namespace),
  }),
  'loss/on-apply': ({ version }: Version): Sentences => ({
    message: `the value would be lost, as the new ${version} has no place for it`,
    handling: 'moves the objects first.',
  }),
  'dropped-default': (): Sentences => ({
    ...INFO,
    message: 'the field goes, but held only its default',
    next: 'Nothing to do.',
  }),
  unconvertible: ({ reason }: { reason: string }): Sentences => ({
    ...BLOCKS,
    message: `the pack cannot convert it: ${reason}`,
    next: 'Fix the object or the pack.',
  }),
  'new-default': ({ value }: { value: Json | undefined }): Sentences => ({
    ...WARNING,
    message: `it would get the default ${stringifyJson(value)}`,
    next: 'Set the field if that is not what you want.',
  }),
  invalid: ({ reason }: { reason: string }): Sentences => ({
    ...WARNING,
    message: `${reason}, so the object would be invalid`,
    next: 'It is kept, but could not be created again and may refuse edits. Fix it.',
  }),
  'invalid/wrong-type': ({ reason }: { reason: string }): Sentences => ({
    ...BLOCKS,
    message: `${reason}, so server-side apply to the object would fail, and typed clients could not list the kind`,
    next: 'Remove the values first, or convert them to a new version with a pack.',
  }),
  'loss/possible': ({ version, reason }: Version & { reason: string }): Sentences => ({
    ...LOSES,
    message: `any value here would be lost in ${version}: ${reason}`,
    next: 'Keep the field, or ship a conversion that moves it. --objects shows which manifests set it.',
  }),
  'invalid/possible-type': ({ version, reason }: Version & { reason: string }): Sentences => ({
    ...BLOCKS,
    message: `any value here would have the wrong type in ${version}: ${reason}`,
    next: 'Keep the type, or change it in a new version that has a conversion.',
  }),
  'invalid/possible': ({ version, reason }: Version & { reason: string }): Sentences => ({
    ...WARNING,
    message: `an object could be invalid in ${version}: ${reason}`,
    next: 'Say so in the release notes. --objects shows which manifests it concerns.',
  }),
  'manifest-unknown': ({ version }: Version): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `the manifest is in ${version}, which neither release serves, so it was not judged`,
    next: 'Correct its apiVersion, or give the release that it is for with --from.',
  }),
  'manifest-unknown/unreadable': ({ reason }: { reason: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `a file that names this kind was not judged: ${reason}`,
    next: 'Correct the file. If it is a template, render it, and give the result to --objects.',
  }),
  'manifest-unknown/unconverted': ({ reason }: { reason: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `a place in the files was not judged: ${reason}`,
    next: 'Convert it by hand, and check again.',
  }),
  'crd-removed': ({ isUnused }: { isUnused: boolean }): Sentences => ({
    ...(isUnused ? WARNING : LOSES),
    message: 'the new CRDs do not have this one, so a tool that prunes will delete it, and every object with it',
    next: 'Keep it among the CRDs. If it is meant to go, remove its objects first. If it lives elsewhere, leave it out of --from.',
  }),
  remainder: ({ version }: Version): Sentences => ({
    ...WARNING,
    message: `${version} has no place for the value, so it lives only in the remainder annotation`,
    next: 'It has no effect there. Set its successor, if it has one.',
  }),
  pack: ({ severity, message, next }: { severity: 'error' | 'warning'; message: string; next: string }): Sentences => ({
    ...(severity === 'error' ? BLOCKS : WARNING),
    message,
    next,
  }),
  'unpredictable/pack-checks': (): Sentences => ({
    ...WARNING,
    message: "the pack's own checks were not run, as no pack converts the object",
    next: 'Pass a --pack that has the conversion.',
  }),
  'old-writer': (facts: Version & Writer & { canMoveNow: boolean }): Sentences => ({
    ...WARNING,
    message: `field manager "${facts.manager}" has written through ${facts.version}, which will no longer be served`,
    next: `${moveWriter(facts)}${facts.canMoveNow ? '' : ` after the upgrade. ${facts.to} is not served before it`}.`,
  }),
  'old-writer/several': ({ managers, versions }: Record<'managers' | 'versions', string>): Sentences => ({
    ...WARNING,
    message: `these field managers have written through ${versions}, which will no longer be served: ${managers}`,
    next: 'Move their manifests, charts and clients to the new version.',
  }),
  'managed-fields': ({ version }: Version): Sentences => ({
    message: `managedFields name ${version}, so server-side apply would fail and any other write would erase them`,
    handling: 'moves them.',
  }),
  'owner-references': ({ apiVersion }: { apiVersion: string }): Sentences => ({
    ...WARNING,
    message: `ownerReferences name ${apiVersion}, which the garbage collector could no longer follow`,
    handling: 'repairs them.',
  }),
  'owner-not-repaired': (facts: {
    object: string
    apiVersion: string
    reason: string
    hasOtherOwner: boolean
    isForbidden: boolean
  }): Sentences => ({
    // An upgrade's role need not be allowed to repair them.
    ...(facts.isForbidden ? WARNING : BLOCKS),
    message: `the ownerReferences of ${facts.object} could not be repaired: ${facts.reason}`,
    next: `Set the ownerReferences of ${facts.object} to ${facts.apiVersion}. They could not be changed: ${facts.reason}`,
  }),
  'owner-not-found': ({ object, owner, reason }: { object: string; owner: string; reason?: string }): Sentences => ({
    ...WARNING,
    message: `the ownerReferences of ${object} name ${owner}, which was not found`,
    next: reason
      ? `The ownerReferences of ${object} were left, since its owner ${owner} could not be read: ${reason}`
      : `Correct or remove the reference from ${object} to ${owner}. No such object has that uid, so a reference to a served version would get it garbage collected.`,
  }),
  embedded: ({ version, pack, isHeld }: Version & { pack: string; isHeld: boolean }): Sentences => ({
    ...WARNING,
    message: isHeld
      ? `ControllerRevisions hold copies in ${version} that cannot be converted, so a snapshot or whatever else holds them may not work with the new release`
      : `ControllerRevisions hold copies in ${version}, which the new release may not be able to read`,
    next: isHeld
      ? advice`"${crdshift('revisions', 'list', '-A', '--pack', pack)}" names the holders. Upgrade the other revisions, then make each holder anew and delete the old one.`
      : advice`Run "${crdshift('revisions', 'upgrade', '-A', '--pack', pack)}" first.`,
  }),
}
