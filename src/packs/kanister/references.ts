import type { Finding, Json } from '../../index.js'
import { allPhases, isMap, sortedEntries, suggestion, type Action, type Path } from './blueprint.js'
import { readTemplate, type Template } from './template.js'

type Reference = Template['phases'][number]

/** Templates that would not parse, or that read a phase which has not run by the time they are rendered. */
export function* templateWarnings(action: Action): Generator<Finding> {
  const names = action.phases.map(({ name }) => name)
  /** For a template that is rendered when this many phases have finished. */
  const after =
    (finished: number) =>
    ({ name, field }: Reference): string | undefined => {
      const index = names.indexOf(name)
      if (index < 0 && name === action.deferPhase?.name) return `${name} is the deferPhase. Read it as .DeferPhase`
      if (index < 0) return `action ${action.name} has no phase ${name}${suggestion(name, names)}`
      if (index > finished) return `phase ${name} runs later, so it cannot be read yet`
      return index === finished && field === 'Output' ? `phase ${name} cannot read its own Output` : undefined
    }

  for (const [index, { path, objects, args }] of allPhases(action).entries()) {
    yield* warningsIn(objects, [...path, 'objects'], () => 'objects are rendered first, so they cannot read .Phases')
    yield* warningsIn(args, [...path, 'args'], after(index))
  }
  yield* warningsIn(action.outputArtifacts, [...action.path, 'outputArtifacts'], after(names.length))
}

function* warningsIn(
  value: Json | undefined,
  at: Path,
  faultOf: (reference: Reference) => string | undefined,
): Generator<Finding> {
  for (const [path, text] of textsIn(value, at)) {
    const { fault, phases } = readTemplate(text)
    const messages = [fault && `the template is unbalanced: ${fault}`, ...phases.map(faultOf)]
    for (const message of new Set(messages)) if (message) yield { path, message, severity: 'warning' }
  }
}

/** Kanister renders every string, a map's keys included. */
function* textsIn(value: Json | undefined, path: Path): Generator<[Path, string]> {
  if (typeof value === 'string') yield [path, value]
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* textsIn(item, [...path, index])
  for (const [key, item] of isMap(value) ? sortedEntries(value) : []) {
    yield [[...path, key], key]
    yield* textsIn(item, [...path, key])
  }
}
