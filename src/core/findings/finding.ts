import type { ObjectRef, TypeMeta } from '../object/types.js'
import type { Advice, Command } from './command.js'
import { CHART_SENTENCES } from './sentences/charts.js'
import { COPY_SENTENCES } from './sentences/copies.js'
import { CRD_SENTENCES } from './sentences/crds.js'
import { ENTRY_SENTENCES } from './sentences/entries.js'
import { FILE_SENTENCES } from './sentences/files.js'
import { GAP_SENTENCES } from './sentences/gaps.js'
import { INSTALLER_SENTENCES } from './sentences/installers.js'
import { NEXT_WRITE_SENTENCES } from './sentences/next-write.js'
import { OUTCOME_SENTENCES } from './sentences/outcomes.js'
import { OBJECT_SENTENCES } from './sentences/objects.js'
import { PAUSE_SENTENCES } from './sentences/pause.js'
import { RECORD_SENTENCES } from './sentences/records.js'
import { REFERENCE_SENTENCES } from './sentences/references.js'
import { RESCUE_SENTENCES } from './sentences/rescue.js'
import type { Effect, Sentences, Severity } from './sentences/sentences.js'
import { VERIFY_SENTENCES } from './sentences/verify.js'
import { WRITE_SENTENCES } from './sentences/writes.js'

export const SENTENCES = {
  ...CRD_SENTENCES,
  ...ENTRY_SENTENCES,
  ...OBJECT_SENTENCES,
  ...WRITE_SENTENCES,
  ...PAUSE_SENTENCES,
  ...RECORD_SENTENCES,
  ...REFERENCE_SENTENCES,
  ...INSTALLER_SENTENCES,
  ...CHART_SENTENCES,
  ...RESCUE_SENTENCES,
  ...COPY_SENTENCES,
  ...FILE_SENTENCES,
  ...VERIFY_SENTENCES,
  ...NEXT_WRITE_SENTENCES,
  ...GAP_SENTENCES,
  ...OUTCOME_SENTENCES,
}

/** A code, such as `loss`. Where one code has several wordings, a word after a slash chooses among them. */
export type Wording = keyof typeof SENTENCES

type CodeOf<W> = W extends `${infer Code}/${string}` ? Code : W

export type Code = CodeOf<Wording>

function codeOf(wording: string): Code {
  return wording.replace(/\/.*/, '') as Code
}

export const CODES: ReadonlySet<string> = new Set(Object.keys(SENTENCES).map(codeOf))

type Facts<W extends Wording> = Parameters<(typeof SENTENCES)[W]> extends [infer Given] ? Given : Record<never, never>

/** What a finding is about: an object in a cluster, a place in a file, or both. Empty for a whole resource. */
export interface Subject extends Partial<ObjectRef> {
  kind?: string
  file?: string
  line?: number
  /** In a file: the type that the place is about, which a patch need not spell out. */
  type?: TypeMeta
}

/** What a verdict needs of a finding. `crd` is where it was found, since consent can be for one CRD. */
export interface Weighed {
  code: string
  severity: Severity
  effect: Effect
  path: string | null
  crd?: string
}

interface Common {
  /** In `check`, an error means that a plain `kubectl apply` would fail or do harm. */
  severity: Severity
  effect: Effect
  handling: string | null
  message: string
  next: Advice
  remedy?: Command
  subject: Subject
  path: string | null
  sample?: string
}

/** Something that a command has to tell its user. Each command's JSON is a view of these. */
export type Finding = { [W in Wording]: Common & { code: CodeOf<W>; facts: Facts<W> } }[Wording]

/** Makes a finding from its facts. Code that needs a fact reads `facts`, and never the sentences. */
export function finding<W extends Wording>(
  wording: W,
  facts: Facts<W>,
  { path, sample, ...subject }: Subject & { path?: string; sample?: string } = {},
): Finding {
  const sentences = (SENTENCES[wording] as (facts: Facts<W>) => Sentences)(facts)
  const { severity = 'error', effect = 'proceeds', handling = null } = sentences
  const { next = handling ? `Run "crdshift upgrade", which ${handling}` : '' } = sentences
  const common: Common = { ...sentences, severity, effect, handling, next, subject, path: path ?? null, sample }
  return { ...common, code: codeOf(wording), facts } as Finding
}
