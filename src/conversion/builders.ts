import { compileStep, type Step, type Steps } from './steps.js'

/** Checks a step as it is built, so that a fault is reported at the line that holds it. */
function builder<Name extends keyof Steps>(name: Name): (options: Steps[Name]) => Step {
  return (options) => {
    const step = { [name]: options } as unknown as Step
    compileStep(step)
    return step
  }
}

/** Moves or renames a field: `move({ from: 'spec.size', to: 'spec.scale.replicas' })`. */
export const move: (options: Steps['move']) => Step = builder('move')
/** Renames values, one to one: `mapValues({ path: 'spec.mode', values: { Fast: 'Burst' } })`. */
export const mapValues: (options: Steps['mapValues']) => Step = builder('mapValues')
/** One value becomes a list: `wrap({ from: 'spec.host', to: 'spec.hosts' })`. */
export const wrap: (options: Steps['wrap']) => Step = builder('wrap')
/** Only the newer version has this field: `add({ path: 'spec.tier', default: 'standard' })`. */
export const add: (options: Steps['add']) => Step = builder('add')
/** Only the older version has this field: `remove({ path: 'spec.legacy' })`. */
export const remove: (options: Steps['remove']) => Step = builder('remove')
/** Runs steps on each item of a list or map: `each({ path: 'spec.ports', steps: [move({ from: 'num', to: 'number' })] })`. */
export const each: (options: Steps['each']) => Step = builder('each')
/** `[{ name: 'A', value: '1' }]` becomes `{ A: '1' }`: `listToMap({ path: 'spec.env', key: 'name', value: 'value' })`. */
export const listToMap: (options: Steps['listToMap']) => Step = builder('listToMap')
/** The reverse of `listToMap`. */
export const mapToList: (options: Steps['mapToList']) => Step = builder('mapToList')
/** `"80"` becomes `80`: `changeType({ path: 'spec.port', from: 'string', to: 'integer' })`. */
export const changeType: (options: Steps['changeType']) => Step = builder('changeType')
