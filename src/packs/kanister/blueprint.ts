import { nearest, type Finding, type Json, type JsonObject, type KubeObject } from '../../index.js'

export type Path = NonNullable<Finding['path']>

export interface Action {
  name: string
  path: Path
  phases: Phase[]
  deferPhase: Phase | undefined
  outputArtifacts: Json | undefined
}

export interface Phase {
  name: string
  path: Path
  func: string
  args: JsonObject
  objects: Json | undefined
}

/** A Blueprint's actions, by name. No schema has checked a file, so a malformed part is reported and read as empty. */
export function readBlueprint(blueprint: KubeObject): { actions: Action[]; faults: Finding[] } {
  const faults: Finding[] = []
  function expect<T extends Json>(value: Json | undefined, path: Path, is: (value: Json) => value is T, empty: T): T {
    if (value === undefined || value === null) return empty
    if (is(value)) return value
    const noun = empty === '' ? 'a string' : Array.isArray(empty) ? 'a list' : 'a map'
    faults.push({ path, message: `Failed to decode: ${path.join('.')} must be ${noun}` })
    return empty
  }
  const map = (value: Json | undefined, path: Path): JsonObject => expect(value, path, isMap, {})
  const text = (value: Json | undefined, path: Path): string =>
    expect<string>(value, path, (each) => typeof each === 'string', '')
  const readPhase = (value: Json, path: Path): Phase => {
    const { name, func, args, objects } = map(value, path)
    return {
      path,
      objects,
      name: text(name, [...path, 'name']),
      func: text(func, [...path, 'func']),
      args: map(args, [...path, 'args']),
    }
  }

  const actions = sortedEntries(map(blueprint.actions, ['actions'])).map(([name, value]): Action => {
    const path = ['actions', name]
    const { phases, deferPhase = null, outputArtifacts } = map(value, path)
    const listed = expect<Json[]>(phases, [...path, 'phases'], Array.isArray, [])
    return {
      name,
      path,
      outputArtifacts,
      phases: listed.map((phase, index) => readPhase(phase, [...path, 'phases', index])),
      deferPhase: deferPhase === null ? undefined : readPhase(deferPhase, [...path, 'deferPhase']),
    }
  })
  return { actions, faults }
}

/** In the order in which they run. */
export function allPhases({ phases, deferPhase }: Action): Phase[] {
  return deferPhase ? [...phases, deferPhase] : phases
}

export function isMap(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Findings come in one order, whether a map's keys are in a file's order or the API server's. */
export function sortedEntries(map: JsonObject): [string, Json][] {
  return Object.keys(map)
    .sort()
    .map((key) => [key, map[key] ?? null])
}

/** A "Did you mean" suffix for a message, or nothing. */
export function suggestion(word: string, candidates: Iterable<string>): string {
  const guess = word && nearest(word, candidates)
  return guess ? `. Did you mean ${guess}?` : ''
}
