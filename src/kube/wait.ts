import { setTimeout as sleep } from 'node:timers/promises'

/** Asks until there is an answer, and returns it. Undefined if the time ran out first. */
export async function waitFor<T>(
  ask: () => Promise<T | false | undefined>,
  { timeoutMs, intervalMs = 100, signal }: { timeoutMs: number; intervalMs?: number; signal: AbortSignal | undefined },
): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs
  for (;;) {
    const answer = await ask()
    if (answer) return answer
    if (performance.now() >= deadline) return undefined
    await sleep(intervalMs, undefined, { signal })
  }
}

/** Sleeps, and wakes early, without an error, if the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined)
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve(), { once: true }),
  )
}

/** The delay after a number of failures in a row: it doubles each time, up to a limit. */
export function backoff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs)
}
