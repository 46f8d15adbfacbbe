import { count, firstOf, shellWord } from '../../object/text.js'
import { advice, kubectl, type Command } from '../command.js'
import { BLOCKS, NEEDS_ACCEPT, type Sentences } from './sentences.js'

function rerunDiffers({ job, lacking, command }: { job: string; lacking: string[]; command: Command }): Sentences {
  return {
    ...BLOCKS,
    message: `an unfinished ${job} was started with ${lacking.join(' and ')}, unlike this run`,
    next: command,
  }
}

/** What the record of an earlier run means for this one. */
export const RECORD_SENTENCES = {
  'busy/held': ({ job, command }: { job: string; command: Command }): Sentences => ({
    ...BLOCKS,
    message: `${job === 'upgrade' ? 'an' : 'a'} ${job} of this CRD is unfinished`,
    next: command,
  }),
  'busy/upgrade-left': ({ crd, command }: { crd: string; command: Command }): Sentences => ({
    ...BLOCKS,
    message: "only an unfinished upgrade's own audit can show what the objects have lost since it began",
    next: advice`An upgrade of ${crd} is unfinished. Afterwards, run: ${command}`,
  }),
  'busy/rerun': rerunDiffers,
  'unfinished/rerun': rerunDiffers,
  'record-unreadable': ({ crd, annotation }: { crd: string; annotation: string }): Sentences => ({
    ...BLOCKS,
    message: `the record of an unfinished run, in the annotation ${annotation}, is damaged or is from a later release of crdshift`,
    next: advice`Use the release that began the run. If the record is damaged, find that run's command, with the very same pack, and run it after this: ${kubectl('annotate', 'crd', crd, `${annotation}-`)}`,
  }),
  'changed-pack': (): Sentences => ({
    ...NEEDS_ACCEPT,
    message:
      'an unfinished run has stored objects under other steps than this pack has, so going on would leave two shapes in etcd',
    next: 'Use the pack as it was then, to finish or to go back. If the change alters nothing in the objects that are converted already, add --accept changed-pack.',
  }),
  'unknown-shape': ({ to }: { to: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `it is stored as ${to}, but a client may have stored it there unconverted while the kind was served`,
    next: `To take such objects as they are, add --accept unknown-shape. Then correct by hand any that still has its old values.`,
  }),
  'unknown-shape/other-writer': ({ taken, written }: { taken: string; written: string }): Sentences => ({
    ...NEEDS_ACCEPT,
    message: `the pack would take the value to be in the terms of ${taken}, but it may have been written through ${written}, with nothing that converted it`,
    next: `If it is in the terms of ${written}, write its ${taken} value through ${taken}. If all that are left are in the terms of ${taken}, add --accept unknown-shape. If the kind cannot be written now, add that too, and set the value again when the run is done.`,
  }),
  'lost-earlier': ({ paths, objects }: { paths: string[]; objects: number }): Sentences => ({
    handling: 'is not done until they are back, or are given up.',
    message: `an earlier run found that ${count(objects, 'object')} had lost ${firstOf(paths, 3)}`,
    next: `Put the values back from that run's backup, or give them up: ${paths.map((path) => `--give-up ${shellWord(path)}`).join(' ')}`,
  }),
}
