import { stringifyJson, type Json } from '../../object/json.js'
import { count, firstOf } from '../../object/text.js'
import { advice, crdshift, type Advice } from '../command.js'
import { BLOCKS, INFO, NEEDS_ACCEPT, offer, WARNING, type Offer, type Sentences } from './sentences.js'

type Version = { version: string }
type Hop = { from: string; to: string }

/** With a chart, the order can be given as commands. */
type Order = { order?: Advice }

export const INSTALL_ORDER =
  'Install the new controller and its webhook first, and leave the CRDs as they are. Do not turn them off in a Helm chart, as Helm would delete them with their objects: apply the other objects of "helm template". Then run "crdshift upgrade", and only then let your installer apply the CRDs.'

/** What comparing a CRD with its successor shows. */
export const CRD_SENTENCES = {
  immutable: ({ what, from, to }: Hop & { what: 'scope' | 'kind' }): Sentences => ({
    ...BLOCKS,
    message: `the CRD's ${what} would change from ${from} to ${to}, which the API server refuses`,
    next: 'If you only install this release, look for its upgrade notes, or stay on the present one. The only way there is to export the objects, delete the CRD, which deletes them and their dependents, and create them again. If you write the CRD, give the new API another name.',
  }),
  busy: ({ crd }: { crd: string }): Sentences => ({
    ...BLOCKS,
    message: 'the CRD is being deleted',
    next: advice`Run "${crdshift('rescue', crd)}" if it is stuck.`,
  }),
  'refused/crd': ({ reason, isDenied }: { reason: string; isDenied: boolean }): Sentences => ({
    ...BLOCKS,
    message: `${isDenied ? 'admission forbids this change of the CRD' : 'the API server refuses it'}: ${reason}`,
    next: isDenied
      ? 'If the change is meant all the same, have the owner of that policy or webhook lift it for the duration.'
      : 'Fix the CRD.',
  }),
  'stored-version-removed': ({ version }: Version): Sentences => ({
    message: `${version} is in storedVersions but not in the new CRD, so the API server will refuse it`,
    handling: 'rewrites the objects first. Never trim storedVersions by hand.',
  }),
  'version-unserved': ({ from, to }: Hop): Sentences => ({
    ...WARNING,
    message: `${from} will no longer be served`,
    next: `Move its manifests and clients to ${to}. Given a pack, "crdshift convert" edits the manifests.`,
  }),
  'way-back': ({ version }: Version): Sentences => ({
    ...INFO,
    message: `the present CRD has no ${version}, so once that is stored, applying the present CRD again will be refused`,
    next: 'To go back, run "crdshift restore" with the backup that the upgrade makes.',
  }),
  'misspelt-step': ({ version, given, meant }: { version: string; given: string; meant?: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `a step of the pack names ${given}, which ${version} does not have${meant ? `, and none converts ${meant}` : ''}`,
    next: 'Correct the path in the pack, unless the step is for another release.',
  }),
  'no-converter': ({
    from,
    to,
    webhookIsDead,
    offeredPack = 'PACK',
    hasPack,
  }: Hop & Offer & { webhookIsDead: boolean; hasPack?: boolean }): Sentences => ({
    ...BLOCKS,
    message: `${from} and ${to} need converting, and ${webhookIsDead ? 'the conversion webhook does not answer' : 'no conversion webhook is registered'}`,
    next: `Run "crdshift upgrade" with ${hasPack ? 'the same pack and' : `--pack ${offeredPack}`} --pause-api, which converts the objects itself while the kind is not served. To keep it served, start the project's own webhook, or "crdshift serve --pack ${offeredPack} --take-over".`,
  }),
  'unpredictable/webhook': ({ from, to, isReadable }: Hop & { isReadable: boolean }): Sentences => ({
    ...WARNING,
    message: isReadable
      ? `what the webhook loses on the way back from ${to} to ${from} cannot be seen by reading`
      : `how a webhook will convert ${from} to ${to} cannot be predicted`,
    next: 'Pass --pack if there is one. "crdshift upgrade" reads every object through the webhook before it stores anything.',
  }),
  'unpredictable/unserved': ({ version }: Version): Sentences => ({
    ...WARNING,
    message: `objects may be stored as ${version}, which is not served, so what they would lose cannot be read`,
    next: '"crdshift upgrade" serves it for the duration, and checks each object.',
  }),
  unconverted: ({ version }: Version): Sentences => ({
    message: `the new CRD has no webhook, so objects stored as ${version} would be read without conversion`,
    handling: 'converts them first.',
  }),
  'leftover-conversion': ({ managers }: { managers: string[] }): Sentences => ({
    severity: managers.length > 0 ? 'error' : 'warning',
    message: `the new CRD has no conversion webhook, but the present one has${managers.length > 0 ? `, and ${managers.join(' and ')} owns a part of it, so a server-side apply of the new CRD will be refused` : ''}`,
    handling: 'removes the whole stanza in one write.',
  }),
  'shapes-differ': ({
    from,
    to,
    removed,
    retyped,
    offeredPack,
  }: Hop & Offer & Record<'removed' | 'retyped', string[]>): Sentences => {
    const some = (paths: string[], verb: string): string[] => (paths.length > 0 ? [`${verb} ${firstOf(paths, 5)}`] : [])
    return {
      ...WARNING,
      message: `nothing converts ${from} to ${to}, which ${[...some(removed, 'lacks'), ...some(retyped, 'has another type for')].join(', and ')}`,
      next: offeredPack
        ? offer(offeredPack)
        : 'If those fields were moved and not dropped, give "crdshift upgrade" a pack and --pause-api. "crdshift draft" proposes one.',
    }
  },
  'default-changed': ({ before, after }: { before?: Json; after?: Json }): Sentences => ({
    ...WARNING,
    message: `the default changes from ${before === undefined ? 'none' : stringifyJson(before)} to ${after === undefined ? 'none' : stringifyJson(after)}`,
    next: `Set it in manifests that ${before === undefined ? 'should not get that value' : 'rely on the old default'}.`,
  }),
  'no-webhook-service': ({ service, isNeeded, order }: Order & { service: string; isNeeded: boolean }): Sentences => ({
    ...(isNeeded ? BLOCKS : WARNING),
    message: `the new CRD's conversion webhook is behind the Service ${service}, which does not exist`,
    next: order ?? INSTALL_ORDER,
  }),
  'no-webhook-service/endpoints': ({ service }: { service: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `the new CRD's conversion webhook is behind the Service ${service}, which has no ready endpoint`,
    next: 'Wait until its pods are ready. "crdshift upgrade" waits 45 seconds for the webhook, and then puts the CRD back.',
  }),
  'unpredictable/dead-webhook': ({ from, to }: Hop): Sentences => ({
    ...WARNING,
    message: `the conversion webhook does not answer. ${to} has every field of ${from}, so the objects would be stored with their values as they are`,
    next: 'If the webhook also changed values, such as a unit, start it first.',
  }),
  'leftover-conversion/kept': ({ versions, isPatchedIn }: { versions: string[]; isPatchedIn: boolean }): Sentences => ({
    // An apply removes only what an apply has set.
    severity: isPatchedIn ? 'warning' : 'error',
    message: `the new CRD names no conversion webhook, although it serves ${versions.join(' and ')}, between which the present one converts`,
    handling: 'keeps that webhook. To remove it, give the new CRD the conversion strategy None.',
  }),
  'unpredictable/stored-versions': ({ version }: Version): Sentences => ({
    severity: 'info',
    message: `only storedVersions says that no object is stored as ${version}, and it may have been trimmed by hand`,
    handling: 'rewrites every object before that version goes.',
  }),
  'unpredictable/new-webhook': ({ address, order }: Order & { address: string }): Sentences => ({
    ...WARNING,
    message: `the new CRD's conversion webhook, at ${address}, cannot be tried until the CRD names it`,
    next: order ?? INSTALL_ORDER,
  }),
  'unpredictable/service': ({ service }: { service: string }): Sentences => ({
    ...WARNING,
    message: `the Service ${service} of the new CRD's conversion webhook was not looked for, as that is forbidden`,
    next: 'Make sure that it exists. "crdshift upgrade" tries the webhook before it stores anything.',
  }),
  'too-large': ({ bytes }: { bytes: number }): Sentences => ({
    ...BLOCKS,
    message: `the old and the new version together take ${count(bytes, 'byte')} even without descriptions, which is more than etcd accepts`,
    next: 'Remove the versions that are not in storedVersions from the present CRD first, or go through a release in between.',
  }),
  unreadable: ({ reason, next }: { reason: string; next: Advice }): Sentences => ({
    ...BLOCKS,
    message: `its objects cannot be listed: ${reason}`,
    next,
  }),
}
