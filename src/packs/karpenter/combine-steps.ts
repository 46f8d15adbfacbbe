import type { FunctionStep } from '../../index.js'

/** Combines steps that edit in place. Each function step copies the object, which takes most of a conversion's time. */
export function combineSteps<T extends object>(...steps: FunctionStep<T>[]): FunctionStep<T> {
  const reversed = steps.toReversed()
  return {
    forward: (object, context) => steps.forEach((step) => step.forward(object, context)),
    backward: (object, context) => reversed.forEach((step) => step.backward(object, context)),
    renames: Object.fromEntries(steps.flatMap(({ renames = {} }) => Object.entries(renames))),
  }
}
