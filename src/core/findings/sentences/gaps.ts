import { firstOf } from '../../object/text.js'
import { advice, crdshift } from '../command.js'
import { BLOCKS, INFO, NEEDS_ACCEPT, WARNING, type Sentences } from './sentences.js'

type Resources = { resources: string[] }

/** What could not be looked at. These are printed whatever their severity. */
export const GAP_SENTENCES = {
  'unchecked-owners': ({ resources }: Resources): Sentences => ({
    ...INFO,
    message: `ownerReferences and other references were not checked in ${firstOf(resources, 3)}, which could not be listed`,
    next: 'Grant list on them, or mend what serves them, if they may name this kind.',
  }),
  'unchecked-owners/at-risk': ({ resources }: Resources): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `${firstOf(resources, 3)} could not be listed, so a dependent there that has a second owner could be garbage collected`,
    next: 'Before the pause, grant list and patch on them, or mend what serves them.',
  }),
  'unchecked-references': ({ places }: { places: string[] }): Sentences => ({
    ...INFO,
    message: `references to old versions were not looked for in ${firstOf(places, 4)}, which could not be read`,
    next: 'Run it again with a role that may read them. A single Helm record that is named here is damaged or too large. A Helm release that holds a version which is not served cannot be upgraded.',
  }),
  'unchecked-successors': ({ resources }: Resources): Sentences => ({
    ...INFO,
    message: `a renamed group was not checked for in ${firstOf(resources, 3)}, which could not be read`,
    next: 'Grant get on those CRDs, and list on their objects.',
  }),
  'unchecked-roles': ({ resources }: Resources): Sentences => ({
    ...INFO,
    message: `RBAC rules were not checked in ${resources.join(' and ')}, which could not be listed`,
    next: 'Grant list on them, or look there for rules that name only the old group.',
  }),
  'unchecked-objects': ({ resources }: Resources): Sentences => ({
    ...BLOCKS,
    message: `the objects of ${firstOf(resources, 3)} were not looked at, as listing them is forbidden`,
    next: 'Grant list on them.',
  }),
  'unchecked-writes': ({ resources }: Resources): Sentences => ({
    ...WARNING,
    message: `values that clients wrote to ${firstOf(resources, 3)} just as the CRD changed were not audited, as the watch was forbidden or failed`,
    next: 'Grant watch on them before the next run.',
  }),
  'unchecked-writes/unserved': ({ version }: { version: string }): Sentences => ({
    ...WARNING,
    message: `what a write through ${version} would do was not judged, as only the webhook can show that version, and it is not served yet`,
    next: advice`Run "${crdshift('status')}" right after the upgrade, before any client uses ${version}.`,
  }),
  'unchecked-rule/crds': ({ resources }: Resources): Sentences => ({
    ...INFO,
    message: `only the server can evaluate some rules of ${firstOf(resources, 3)}, so it may refuse writes that were not predicted`,
    next: 'Try a write with --dry-run=server.',
  }),
  'unchecked-files': ({ places }: { places: string[] }): Sentences => ({
    ...INFO,
    message: `${firstOf(places, 5)} could not be read as manifests, and ${places.length === 1 ? 'was' : 'were'} not judged`,
    next: 'Render any templates first. "crdshift convert --check" gives the reason for each.',
  }),
  'unchecked-files/no-match': (): Sentences => ({
    ...WARNING,
    message: 'no manifest in --objects is of these CRDs, so the CRDs were judged for any object',
    next: 'Check the path.',
  }),
  'unchecked-names': (): Sentences => ({
    ...INFO,
    message: 'its names were not compared with those of other CRDs, which may not be listed',
    next: 'Grant list on CRDs.',
  }),
  'unchecked-rule': ({ rule }: { rule: string }): Sentences => ({
    ...INFO,
    message: `only the server can evaluate ${rule}`,
    next: 'Try the manifests with --dry-run=server afterwards.',
  }),
}
