export const EXIT = { done: 0, needsAttention: 1, couldNotRun: 2 } as const
