import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import type { CrdSpec } from '../../core/object/crd.js'
import { getIn } from '../../core/object/edit.js'
import { codeOf, CrdshiftError, messageOf } from '../../core/object/errors.js'
import { isObject, parseJson, type Json, type JsonObject } from '../../core/object/json.js'
import { decodeText } from '../../core/object/text.js'
import { beforeShape } from '../../core/record/record.js'
import { SUMMARY_FILE } from '../../files/backups.js'

export const SUMMARY_FORMAT = 2

const texts = z.array(z.string())
const text = z.string().optional()

/** A CRD that the run was to arrive at. */
const targetShape = z.object({
  name: z.string(),
  spec: z.custom<CrdSpec>((value) => Array.isArray(getIn(value as Json, ['versions']))),
  isNew: z.boolean(),
  converts: z.boolean(),
  /** The run itself applied a pack's steps, which have this digest. */
  packDigest: text,
  /** Format 1 said only that much. */
  pauses: z.boolean().optional(),
})

/** What an unfinished run had done to a CRD when this one found it. */
const unfinishedShape = z.object({
  /** The id of that run, unless something else may have cost an object a value. */
  undisturbed: text,
  /** Present if this run turned that one back from its bridge. It is the backup that a restore was going to, or else empty. */
  turnedBack: text,
  /** With these, the CRD from before that run can be worked out. */
  from: text,
  before: beforeShape.optional(),
  /** It had changed no value, whatever its backup says that it was about to do. */
  isIntact: z.boolean(),
  /** Only its backup has the values that it took. */
  mayHaveTaken: z.boolean(),
})

/** What `crds.yaml` cannot hold of a CRD. */
const foundShape = z.object({
  storedVersions: texts,
  /** It named the webhook of `serve`, which its saved form lacks. */
  hadServe: z.boolean().optional(),
  unfinished: unfinishedShape.optional(),
})

const endingShape = z.object({
  /** Its audit accounted for every object, so the backup shows all that the run did. */
  isAccounted: z.boolean(),
  /** The uids of the objects that others deleted meanwhile. */
  deleted: texts,
  /** The CRDs of which `backup` could not read everything. */
  incomplete: texts.optional(),
})

/** What a backup says of itself and of its run. The record on the CRD goes when the run ends, and `restore` comes later. */
const summaryShape = z.object({
  format: z.literal([1, SUMMARY_FORMAT]),
  id: text,
  /** As in the record on the CRD. */
  run: text,
  job: z.enum(['upgrade', 'rescue', 'migrate', 'backup']),
  startedAt: z.string(),
  /** The uid of the namespace `kube-system`, and the 34 of Kubernetes 1.34. */
  cluster: z.object({ uid: text, minor: z.number().optional() }).optional(),
  /** If the run was part of a restore: the backup that it went back to. */
  restores: text,
  /** As `--pack` takes them. */
  packs: texts,
  /** By source: each pack whose conversions hold no code, as the document of a YAML pack. */
  declared: z.record(z.string(), z.custom<JsonObject>(isObject)).optional(),
  /** The backups of the runs that this one went on with. */
  earlier: texts,
  /** It went on from a record of format 1, which names no backup. */
  followsUnnamedRun: z.boolean().optional(),
  targets: z.array(targetShape),
  found: z.record(z.string(), foundShape).optional(),
  /** Absent while the run goes on, and after a kill. */
  ending: endingShape.optional(),
  /** Format 1: the paths that were given up or found lost, and how many documents each file held. */
  lostPaths: texts.optional(),
  documents: z.record(z.string(), z.number()).optional(),
})

export type RunSummary = z.infer<typeof summaryShape>
export type SummaryTarget = z.infer<typeof targetShape>
export type Unfinished = z.infer<typeof unfinishedShape>
export type Ending = z.infer<typeof endingShape>

/** Undefined for a backup of the first release, which had none. */
export async function readSummary(folder: string): Promise<RunSummary | undefined> {
  const file = join(folder, SUMMARY_FILE)
  try {
    return summaryShape.parse(parseJson(decodeText(await readFile(file))))
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined
    const reason = error instanceof z.ZodError ? 'it is damaged, or a later release wrote it' : messageOf(error)
    throw new CrdshiftError(`cannot read ${file}: ${reason}`, { cause: error })
  }
}

/** Present if a run found a bridge of a run that went the other way, and so saved no CRD that anyone could go back to. */
export function turnedBackFrom(summary: RunSummary | undefined): string | undefined {
  return Object.values(summary?.found ?? {}).flatMap(({ unfinished }) => unfinished?.turnedBack ?? [])[0]
}
