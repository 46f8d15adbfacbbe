import type { Consent } from './consent.js'
import type { Weighed } from './finding.js'

/** The gravest first. */
const VERDICTS = ['blocked', 'needs-allow-loss', 'needs-accept'] as const

export type Verdict = (typeof VERDICTS)[number] | 'safe'

export interface Judgement<T> {
  verdict: Verdict
  /** The findings that stand in the way. */
  open: T[]
  ok: boolean
}

/** Every command's verdict comes from here, and so does its exit status. */
export function judge<T extends Weighed>(findings: readonly T[], consent?: Consent): Judgement<T> {
  const open = findings.filter((each) => each.effect !== 'proceeds' && !consent?.allows(each))
  const verdict = VERDICTS.find((each) => open.some(({ effect }) => effect === each)) ?? 'safe'
  return { verdict, open, ok: verdict === 'safe' }
}

export const LEVELS = ['blocked', 'loss', 'error', 'warning'] as const

/** What `check --fail-on` lets pass at each level. At `error` it judges a plain apply, which handles nothing. */
const PASSES: Record<(typeof LEVELS)[number], (finding: Weighed) => boolean> = {
  blocked: ({ effect }) => effect !== 'blocked',
  // A manifest that could not be judged may lose anything, and so may a version or a field that is not converted.
  loss: ({ effect, code }) =>
    effect === 'proceeds' ||
    (effect === 'needs-accept' && !['manifest-unknown', 'unconverted', 'misspelt-step'].includes(code)),
  error: ({ severity }) => severity !== 'error',
  warning: ({ severity }) => severity === 'info',
}

export function judgeAt(level: (typeof LEVELS)[number], findings: readonly Weighed[]): Judgement<Weighed> {
  return judge(findings.map((each) => ({ ...each, effect: PASSES[level](each) ? 'proceeds' : 'blocked' })))
}

export const EXIT = { done: 0, needsAttention: 1, couldNotRun: 2 } as const

export function exitStatusOf({ ok }: Pick<Judgement<unknown>, 'ok'>): number {
  return ok ? EXIT.done : EXIT.needsAttention
}
