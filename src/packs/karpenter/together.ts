import type { FunctionStep } from '../../index.js'

/** Steps that edit in place, as one. Each function step costs a copy of the object, which is most of a conversion's time. */
export function together<T extends object>(...steps: FunctionStep<T>[]): FunctionStep<T> {
  const reversed = steps.toReversed()
  return {
    forward: (object, context) => steps.forEach((step) => step.forward(object, context)),
    backward: (object, context) => reversed.forEach((step) => step.backward(object, context)),
    renames: Object.fromEntries(steps.flatMap(({ renames = {} }) => Object.entries(renames))),
  }
}
