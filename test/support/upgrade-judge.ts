import { versionOf } from '../../src/object/crd.js'
import type { Change } from './etcd-history.js'
import type { Loose } from './servers.js'
import { LEAVING, type Story } from './upgrade-stories.js'
import type { Ledger } from './upgrade-writers.js'

/** One run of the command, as its user saw it. */
export interface Run {
  flags: string[]
  /** The revisions of etcd before and after it. */
  from: number
  to: number
  /** Null if it was killed. */
  code: number | null
  stderr: string
  /** What it printed, unless it was killed or could not run. */
  result: Loose
}

export interface Evidence {
  story: Story
  changes: Change[]
  ledger: Ledger
  runs: Run[]
  target: Loose
  /** The text of every backup file. */
  backups: string
}

/** The promises that were broken up to the end of the last run. It knows nothing of how the command works. */
export function judge(evidence: Evidence) {
  const moments = replay(evidence)
  const [last, { runs }] = [moments.at(-1) as Moment, evidence]
  const broken = [
    ...falseStoredVersions(moments),
    ...deletedObjects(moments, evidence),
    ...endangeredDependents(moments, evidence),
    ...lossesOf(moments, evidence).flatMap((loss) => objectionsTo(loss, evidence)),
    ...(runs.at(-1)?.code === 0 ? leftUndone(last, evidence).map((each) => `"Done", but ${each}`) : []),
  ]
  return [...new Set(broken)]
}

/** What etcd held after one change. */
interface Moment {
  revision: number
  /** It comes before the first run. */
  isSetup: boolean
  crd: Loose
  widgets: Record<string, Loose>
  dependents: Record<string, Loose>
}

function replay({ changes, runs }: Evidence) {
  let now: Moment = { revision: 0, isSetup: true, crd: undefined, widgets: {}, dependents: {} }
  return changes.map(({ revision, key, object }) => {
    const [name] = key.split('/').slice(-1)
    now = { ...now, revision, isSetup: revision <= runs[0].from }
    if (key.includes('/customresourcedefinitions/')) now.crd = object
    else if (key.includes('/widgets/')) now.widgets = { ...now.widgets, [name]: object }
    else if (name.includes('-dependent')) now.dependents = { ...now.dependents, [name]: object }
    return now
  })
}

const steps = (moments: Moment[]) => moments.slice(1).map((after, index) => ({ before: moments[index], after }))
const present = (objects: Record<string, Loose>) => Object.entries(objects).filter(([, object]) => object)
const storageOf = (crd: Loose) => crd?.spec.versions.find(({ storage }: Loose) => storage).name
const runAt = (runs: Run[], revision: number) => runs.findLast(({ from }) => from < revision)

function* falseStoredVersions(moments: Moment[]) {
  const unlisted = ({ crd, widgets }: Moment) =>
    present(widgets).filter(([, { apiVersion }]) => !crd.status.storedVersions.includes(versionOf(apiVersion)))
  // A rescue starts from a false `storedVersions`. Once that is true, it has to stay so.
  for (const { before, after } of steps(moments))
    if (!after.isSetup && unlisted(before).length === 0)
      for (const [name] of unlisted(after)) yield `storedVersions hides ${name} at revision ${after.revision}`
}

function* deletedObjects(moments: Moment[], { ledger }: Evidence) {
  for (const { widgets } of moments)
    for (const [name, widget] of Object.entries(widgets))
      if (!widget && !ledger.deleted.has(name) && !LEAVING.includes(name)) yield `${name} was deleted`
}

const ownerOf = (dependent: Loose) => dependent?.metadata.ownerReferences?.find(({ kind }: Loose) => kind === 'Widget')

function isCollectable({ crd, dependents }: Moment, name: string) {
  const owner = ownerOf(dependents[name])
  return owner && !crd.spec.versions.some((each: Loose) => each.served && each.name === versionOf(owner.apiVersion))
}

/**
 * The real garbage collector knows a story's kind only if its look at discovery, every 30 s, falls within the story. So
 * a reference to a version that is not served counts as if the dependent had been collected. The collector may take a
 * dependent only if someone else had left it so: before a rescue, by applying a CRD, or as a latecomer.
 */
function* endangeredDependents(moments: Moment[], { ledger }: Evidence) {
  const [excused, generationAtBirth] = [new Set<string>(), new Map<string, number>()]
  const missedOwners = new Set<string>()
  for (const { before, after } of steps(moments)) {
    for (const name of Object.keys(after.dependents)) {
      const isNew = !(name in before.dependents)
      if (isNew && !after.isSetup) generationAtBirth.set(name, after.crd.metadata.generation)
      if (isCollectable(after, name) && !isCollectable(before, name)) {
        // One that is made just before its owner's version goes can only be repaired afterwards.
        const isLatecomer = isNew || generationAtBirth.get(name) === before.crd.metadata.generation
        if (after.isSetup || isLatecomer || ledger.crdWrites.has(after.revision)) excused.add(name)
        else yield `${name} names a version that is not served at revision ${after.revision}`
      }
      // The collector remembers an owner that it could not find through a version, also once that version is back.
      const owner = ownerOf(after.dependents[name])
      const reference = `${owner?.apiVersion} ${owner?.uid}`
      if (excused.has(name) && isCollectable(after, name)) missedOwners.add(reference)
      if (isNew && missedOwners.has(reference)) excused.add(name)
      if (!owner && !excused.has(name)) yield `${name} was deleted, or lost its owner`
    }
  }
}

interface Loss {
  name: string
  path: string
  value: string
  writtenAt: number
  lostAt: number
  /** The revision at which v2 had last become the storage version. */
  switchedAt: number
  /** Another client's write destroyed it. */
  isByOther: boolean
  /** Its owner has deleted the object since. */
  isDeleted?: boolean
}

/** `spec.replicas` is v2's name for `spec.size`. */
const inV1 = (path: string) => path.replace('spec.replicas', 'spec.size')

function valuesOf({ spec = {}, status = {} }: Loose = {}): Record<string, string> {
  const { note, legacy, relic, size = spec.replicas } = spec
  const all = { 'spec.note': note, 'spec.legacy': legacy, 'spec.relic': relic, 'spec.size': size }
  const entries = Object.entries({ ...all, 'status.phase': status.phase })
  return Object.fromEntries(entries.filter(([, value]) => value).map(([path, value]) => [path, String(value)]))
}

/** The values that left etcd although no client had replaced them. */
function lossesOf(moments: Moment[], { ledger }: Evidence) {
  const firstSeen = new Map<string, number>()
  let [losses, switchedAt] = [[] as Loss[], Infinity]
  for (const { before, after } of steps(moments)) {
    if (storageOf(after.crd) !== storageOf(before.crd))
      switchedAt = storageOf(after.crd) === 'v2' ? after.revision : Infinity
    for (const [name, widget] of Object.entries(after.widgets)) {
      if (widget === before.widgets[name]) continue
      const [old, now] = [valuesOf(before.widgets[name]), valuesOf(widget)]
      const fresh = Object.values(now).filter((value) => !firstSeen.has(value))
      for (const value of fresh) firstSeen.set(value, after.revision)
      const asked = widget ? fresh.flatMap((value) => ledger.writes.get(value) ?? []) : undefined
      // Nobody misses a value that another client destroyed, once its owner has replaced it or deleted the object.
      const isReplaced = (path: string) => !asked || asked.includes(path)
      losses = losses.filter((loss) => !(loss.isByOther && loss.name === name && isReplaced(loss.path)))
      if (!widget) for (const loss of losses) loss.isDeleted ||= loss.name === name
      for (const [path, value] of Object.entries(old)) {
        if (now[path] === value || isReplaced(path)) continue
        const [writtenAt, isByOther] = [firstSeen.get(value) ?? 0, Boolean(asked?.length)]
        losses.push({ name, path, value, writtenAt, lostAt: after.revision, switchedAt, isByOther })
      }
    }
  }
  return losses
}

function objectionsTo(loss: Loss, { story, runs, backups }: Evidence) {
  const { name, path, value, writtenAt, lostAt, switchedAt, isByOther } = loss
  const isDone = runs.at(-1)?.code === 0
  const unsaved = !backups.includes(value) && 'is in no backup'
  const subject = `${name} ${path} "${value}" was destroyed by ${isByOther ? 'a client' : 'crdshift'}, and`
  const tell = (...objections: (string | false)[]) =>
    objections
      .filter(Boolean)
      .map(
        (each) => `${subject} ${each} (written at revision ${writtenAt}, switch at ${switchedAt}, lost at ${lostAt})`,
      )
  // A killed run makes no report, and the next cannot list an object that has gone.
  const isPastNaming = loss.isDeleted && runAt(runs, lostAt)?.code === null
  const unnamed = isDone && !isPastNaming && !wasNamed(loss, runs) && 'was never named'
  if (!isByOther) return tell(!accepts(runs, runAt(runs, lostAt), path) && 'was not accepted', unsaved, unnamed)

  // While v1 is stored, what a client destroys by writing through v2 is none of the upgrade's doing.
  if (lostAt < switchedAt) return []
  // A value that is first written in the instant before the switch cannot be seen if crdshift is killed just then,
  // or if its watch is cut, as a webhook that dies can do.
  const switcher = runAt(runs, switchedAt)
  if (switcher && writtenAt > switcher.from && (switcher.code === null || story.webhookDies)) return []
  // After the switch, and while a rescue converts through a pack, crdshift cannot keep other clients from destroying a
  // value. It can only name the value, have it in the backup, and not say "Done" until the loss is accepted.
  return isDone ? tell(!runs.some((run) => accepts(runs, run, path)) && 'was not accepted', unsaved, unnamed) : []
}

/** Whether a run had consent for a path: by name, or by `--allow-loss` for what a plan had shown. */
function accepts(runs: Run[], run: Run | undefined, path: string): boolean {
  if (!run) return false
  if (run.flags.some((flag) => inV1(flag) === `--give-up=${path}`)) return true
  if (!run.flags.includes('--allow-loss')) return false
  // A killed run has printed no JSON, but its findings come before its plan. A warning about a schema shows no loss.
  const findings = run.stderr.split(/^Plan\b/m)[0].split(/^ {2}(?=\w)/m)
  const isShown = findings.some((each) => !/^(warning|info) /.test(each) && inV1(each).includes(path))
  return isShown || runs.slice(0, runs.indexOf(run)).some((each) => accepts(runs, each, path))
}

function wasNamed({ name, path, lostAt }: Loss, runs: Run[]) {
  const isListed = (each: Loose) => each.name === name && each.paths.map(inV1).includes(path)
  const lists = ({ failures, acceptedLosses }: Loose) => [...failures, ...acceptedLosses].some(isListed)
  const later = runs.filter(({ to }) => to >= lostAt)
  // A run that is killed at its very last write has printed no list, and leaves the next one nothing to do.
  const wasCutShort = runs.at(-2)?.code === null && runs.at(-1)?.result.plan.length === 0
  return wasCutShort || later.some(({ result }) => result?.migrations.some(lists))
}

/** `managedFields` may be missing: a kill between a rescue's two writes to one object can lose them. */
function leftUndone(last: Moment, { target }: Evidence) {
  const { spec, status, metadata } = last.crd
  const outline = ({ versions, conversion }: Loose) =>
    JSON.stringify([conversion.strategy, versions.map(({ name, served, storage }: Loose) => [name, served, storage])])
  const isRemoved = ({ apiVersion }: Loose) => !spec.versions.some(({ name }: Loose) => name === versionOf(apiVersion))
  return [
    outline(spec) !== outline(target.spec) && `the CRD is ${outline(spec)}`,
    String(status.storedVersions) !== 'v2' && `storedVersions is ${status.storedVersions}`,
    ...Object.keys(metadata.annotations ?? {}).map((key) => `the CRD has the annotation ${key}`),
    ...present(last.widgets).flatMap(([name, widget]) => [
      versionOf(widget.apiVersion) !== 'v2' && `${name} is stored as ${widget.apiVersion}`,
      widget.metadata.managedFields?.some(isRemoved) && `the managedFields of ${name} name a removed version`,
    ]),
    ...Object.keys(last.dependents).map((name) => isCollectable(last, name) && `${name} names an unserved version`),
  ].filter(Boolean)
}
