import { schemaOf, versionOf, type CrdSpec } from '../object/crd.js'
import { setIn } from '../object/edit.js'
import { CrdshiftError } from '../object/errors.js'
import { entries, equal, isObject, own, type JsonObject } from '../object/json.js'
import { isLabelValue } from '../object/names.js'
import type { Path } from '../object/path.js'
import type { KubeObject } from '../object/types.js'
import { withoutDefaults } from '../schema/defaults.js'
import { fit } from '../schema/fit.js'
import type { Groups } from './groups.js'
import { compileHop, leadsToSuccessor, type Hop, type Schemas, type Way } from './hop.js'
import { callsFunctions, convertFieldSet, drops, run, trace, type Operation, type RunContext } from './operation.js'
import { attach, detach, type Remainder } from './remainder/annotation.js'
import { errorsBefore, errorsIn, standingUnder, withoutConflicts } from './remainder/conflicts.js'
import { diffResource, type FieldsPatch } from './remainder/patch.js'
import { restore, unprune, type Trials } from './remainder/restore.js'
import type { Conversion } from './steps.js'

export type { Schemas }

export interface ConvertOptions extends RunContext {
  /** Without the target's schema, only what the steps drop goes into the remainder. */
  schemas?: Schemas
  /** The CRD's storage version, if known. A result in any other version is read, never stored. */
  storageVersion?: string
}

/** Converts one kind between any two of its versions. */
export class Converter {
  readonly conversion: Conversion
  readonly versions: string[]
  /** By source version, then by target version. */
  readonly #routes = new Map<string, Map<string, Hop[]>>()

  constructor(conversion: Conversion, groups?: Groups) {
    this.conversion = conversion
    const hops = conversion.hops.flatMap((hop) => compileHop(hop, groups))
    this.versions = [...new Set(hops.map((hop) => hop.from))]
    for (const start of this.versions) {
      const routes = new Map<string, Hop[]>([[start, []]])
      for (const [version, route] of routes) {
        for (const hop of hops) if (hop.from === version && !routes.has(hop.to)) routes.set(hop.to, [...route, hop])
      }
      this.#routes.set(start, routes)
    }
  }

  /** Loses nothing: restores what the remainder annotation held, and saves in it what the target cannot hold. */
  convert(object: KubeObject, toVersion: string, options: ConvertOptions = {}): KubeObject {
    const from = versionOf(object.apiVersion)
    if (from === toVersion) return object
    const { bare, remainder } = detach(object)
    const versions = new Map(remainder.versions)
    const whole = this.#convertWhole(bare, toVersion, remainder, options, versions)
    const schema = options.schemas?.get(toVersion)
    const fitted = schema ? fit(whole, schema) : whole
    const pruned = fitted === whole ? undefined : diffResource(fitted, whole, schema)
    if (!pruned && versions.size === 0) return fitted
    const standing = standingUnder(options.schemas?.get(from) ?? {}, bare)
    const valid = { ...remainder.valid, [from]: standing, [toVersion]: undefined }
    return attach(fitted, { pruned, versions, valid }, (options.storageVersion ?? toVersion) === toVersion)
  }

  /** Runs the steps and brings back what the object's remainder holds, but prunes nothing and writes no remainder. */
  applySteps(object: KubeObject, toVersion: string, options: ConvertOptions = {}): KubeObject {
    const { bare, remainder } = detach(object)
    return this.#convertWhole(bare, toVersion, remainder, options)
  }

  /** Where the declared steps put what is at a path. Undefined if they drop it. */
  tracePath(path: Path, from: string, to: string, { schemas, trail }: ConvertOptions = {}): Path | undefined {
    return trace(this.#operations(from, to, schemas), path, trail)
  }

  /** Whether a step says that the value at a path may be dropped or rounded. */
  dropsPath(path: Path, from: string, to: string, schemas?: Schemas): boolean {
    return drops(this.#operations(from, to, schemas), path)
  }

  /** A `managedFields` entry's `fieldsV1`, for another version. */
  convertFieldSet(fields: JsonObject, from: string, to: string, schemas?: Schemas): JsonObject {
    return convertFieldSet(this.#operations(from, to, schemas), fields)
  }

  hasSteps(from: string, to: string): boolean {
    return this.#operations(from, to).length > 0
  }

  hasFunctions(from: string, to: string): boolean {
    return callsFunctions(this.#operations(from, to))
  }

  /** Fetches what it has been asked for and did not have. Returns whether there was any. A pack has all that it needs. */
  catchUp(): Promise<boolean> {
    return Promise.resolve(false)
  }

  /** Drops what it has fetched. */
  forget(): void {}

  /** The hops that lead from one version to another. */
  route(from: string, to: string): Hop[] {
    const route = this.#routes.get(from)?.get(to)
    if (route) return route
    const { kind, group } = this.conversion
    throw new CrdshiftError(
      `no hops lead from ${from} to ${to}: the pack knows ${kind}.${group} in ${this.versions.join(', ')}`,
    )
  }

  /** No edit is to blame for an error that the object had before, or for any under a schema that has changed since. */
  #convertWhole(
    bare: KubeObject,
    toVersion: string,
    remainder: Remainder,
    options: ConvertOptions,
    next?: Remainder['versions'],
  ): KubeObject {
    const { schemas, lookedUp, file, onStepError } = options
    const schema = schemas?.get(toVersion)
    const before = schema && errorsBefore(own(remainder.valid, toVersion), schema)
    const restored = this.#runHops(bare, toVersion, remainder, options, next)
    if (!before || errorsIn(restored, schema, before).length === 0) return restored
    const trial = { schemas, lookedUp, file, onStepError: onStepError && ((): void => undefined) }
    const chosen = withoutDefaults(bare, schemas?.get(versionOf(bare.apiVersion)))
    const plain = this.#runHops(bare, toVersion, { versions: new Map() }, trial)
    const undefaulted = this.#runHops(chosen, toVersion, remainder, trial)
    return withoutConflicts({ restored, plain, undefaulted }, schema, before)
  }

  /** At each hop, applies the remainder's patch for the version ahead. In `next`, it saves one for the version being left. */
  #runHops(
    bare: KubeObject,
    toVersion: string,
    { pruned, versions }: Remainder,
    options: ConvertOptions,
    next?: Remainder['versions'],
  ): KubeObject {
    const { lookedUp, file, implied, onStepError, trail, schemas } = options
    // The reverse is tried without the lookup, whose result may have changed by the time the object is converted back.
    const trial: RunContext = { onStepError: onStepError && ((): void => undefined) }
    let object = unprune(bare, pruned)
    for (const hop of this.route(versionOf(bare.apiVersion), toVersion)) {
      const { from, to } = hop
      const { operations, undo } = hop.way(schemas)
      const source = object
      object = this.#runHop(operations, source, to, { lookedUp, file, implied, onStepError, trail })
      const saved = versions.get(to)
      if (saved) object = this.#restore(object, saved, source, hop, schemas, trial)
      if (!next) continue
      next.delete(to)
      const lost = diffResource(run(undo, inputFor(undo, object), trial), source, schemas?.get(from))
      if (lost) next.set(from, lost)
      else next.delete(from)
    }
    return object
  }

  #restore(
    converted: KubeObject,
    saved: FieldsPatch,
    source: KubeObject,
    hop: Hop,
    schemas: Schemas | undefined,
    trial: RunContext,
  ): KubeObject {
    const trials = ({ operations, undo }: Way, context: RunContext): Trials<KubeObject> => ({
      convert: (each) => this.#runHop(operations, each, hop.to, context),
      convertBack: (each) => this.#runHop(undo, each, hop.from, context),
    })
    const current = trials(hop.way(schemas), trial)
    const { object, refused } = restore(converted, saved, source, current)
    if (refused === 0 || !schemas) return object
    // Some stored remainders were made by steps with the former rules, which knew nothing of the older version's schema.
    // They fit only those steps, which are trusted where they bring back more and hide nothing that `source` has.
    const unaware = trials(hop.way(), { ...trial, usesFormerRules: true })
    const second = restore(hop.isForward ? converted : unaware.convert(source), saved, source, unaware)
    const hidesNothing = hop.isForward || equal(unaware.convertBack(second.object), current.convertBack(object))
    return second.refused < refused && hidesNothing ? second.object : object
  }

  /** Of `metadata`, a conversion may change only labels and annotations, and the server refuses any that are not valid. */
  #runHop(operations: Operation[], object: KubeObject, version: string, context: RunContext): KubeObject {
    const { metadata, kind } = object
    const input = inputFor(operations, object)
    const output = run(operations, input, context)
    const result = { ...output } as KubeObject
    result.apiVersion = `${this.conversion.group}/${version}`
    result.kind = kind
    result.metadata = metadata
    if (output.metadata === input.metadata) return result
    const changed = isObject(output.metadata) ? output.metadata : {}
    for (const key of ['labels', 'annotations'] as const) {
      if (equal(changed[key], metadata[key])) continue
      const kept = entries(isObject(changed[key]) ? changed[key] : {}).filter(
        ([, value]) => typeof value === 'string' && (key === 'annotations' || isLabelValue(value)),
      )
      result.metadata = setIn(result.metadata, [key], kept.length > 0 ? Object.fromEntries(kept) : undefined)
    }
    return result
  }

  #operations(from: string, to: string, schemas?: Schemas): Operation[] {
    const ways = this.route(from, to).map((hop) => hop.way(schemas).operations)
    // A file's every field is traced through here, and `flat` is slow.
    return ([] as Operation[]).concat(...ways)
  }
}

/**
 * Does work that converts through packs or webhooks. With a webhook it is done several times over, so it must change nothing,
 * and nothing else may use these converters meanwhile.
 */
export async function answering<T>(converters: readonly Converter[], work: () => T | Promise<T>): Promise<T> {
  try {
    for (;;) {
      const [outcome] = await Promise.allSettled([Promise.resolve().then(work)])
      if ((await Promise.all(converters.map((each) => each.catchUp()))).includes(true)) continue
      if (outcome.status === 'rejected') throw outcome.reason
      return outcome.value
    }
  } finally {
    for (const each of converters) each.forget()
  }
}

/** Function steps copy the object, and managedFields can be most of it, so they do not get that field. */
function inputFor(operations: Operation[], object: KubeObject): KubeObject {
  return callsFunctions(operations) ? setIn(object, ['metadata', 'managedFields'], undefined) : object
}

/** The part of a pack that declares conversions. */
export interface Declared {
  conversions?: Conversion[]
  groups?: Groups
}

/** A converter for each kind that has hops between its own versions. */
export function convertersOf(packs: readonly Declared[]): Converter[] {
  return packs.flatMap(({ conversions = [], groups }) =>
    conversions.flatMap((conversion) => {
      const hops = conversion.hops.filter((hop) => !leadsToSuccessor(hop))
      return hops.length > 0 ? [new Converter({ ...conversion, hops }, groups)] : []
    }),
  )
}

/** The converter for a group and kind, if there is one. */
export function converterFor(converters: readonly Converter[], group: string, kind: string): Converter | undefined {
  return converters.find(({ conversion }) => conversion.kind === kind && conversion.group === group)
}

/** The converter for a CRD's kind, if there is one. */
export function converterOf(converters: readonly Converter[], { spec }: { spec: CrdSpec }): Converter | undefined {
  return converterFor(converters, spec.group, spec.names.kind)
}

export function schemasOf(crd: { spec: CrdSpec }): Schemas {
  return new Map(crd.spec.versions.map((version) => [version.name, schemaOf(crd, version)]))
}

/** A kind's schemas from all of its CRDs, as when two releases are given. Of two for one version, the later counts. */
export function schemasFor(crds: readonly { spec: CrdSpec }[], group: string, kind: string): Schemas {
  const own = crds.filter(({ spec }) => spec.group === group && spec.names.kind === kind)
  return new Map(own.flatMap((crd) => [...schemasOf(crd)]))
}
