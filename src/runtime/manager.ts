import { setMaxListeners } from 'node:events'
import { collectDefaultMetrics, Counter, Registry } from 'prom-client'
import type { Client } from '../kube/client.js'
import { Resource, type ResourceType } from '../kube/resource.js'
import { messageOf } from '../object/errors.js'
import type { LiveObject } from '../object/types.js'
import type { Route } from './http.js'
import { Informer, type InformerOptions } from './informer.js'
import type { Logger } from './log.js'
import { WorkQueue, type QueueOptions } from './queue.js'
import { untilAborted } from './wait.js'

/** Whatever runs for long: it ends when its signal aborts. If it throws, the whole process stops. */
export type Task = (signal: AbortSignal) => Promise<void>

/** Runs informers, queues and other tasks together, and reports on them. */
export class Manager {
  readonly client: Client
  readonly log: Logger
  /** @internal */
  readonly metrics: Registry = new Registry()
  readonly #tasks: Task[] = []
  readonly #checks: (() => string | undefined)[] = []
  readonly #errors = new Counter({
    name: 'crdshift_reconcile_errors_total',
    help: 'Failed attempts, by queue.',
    labelNames: ['queue'],
    registers: [this.metrics],
  })
  #phase: 'starting' | 'running' | 'stopping' = 'starting'

  /** @internal */
  constructor(client: Client, log: Logger) {
    this.client = client
    this.log = log
    collectDefaultMetrics({ register: this.metrics })
  }

  informer<T extends LiveObject = LiveObject>(type: ResourceType, options: InformerOptions<T> = {}): Informer<T> {
    const informer = new Informer(new Resource<T>(this.client, type), options, this.log)
    this.add((signal) => informer.run(signal))
    return informer
  }

  /**
   * A queue that is worked on by every replica.
   * @internal
   */
  queue(name: string, options: QueueOptions): WorkQueue {
    const queue = new WorkQueue(options, (key, error) => {
      this.#errors.inc({ queue: name })
      this.log.error({ queue: name, key, error: messageOf(error) }, 'failed, and will be retried')
    })
    this.add((signal) => queue.run(signal))
    return queue
  }

  /** @internal */
  add(task: Task): void {
    this.#tasks.push(task)
  }

  /**
   * The process is ready when no check returns a reason.
   * @internal
   */
  addReadinessCheck(check: () => string | undefined): void {
    this.#checks.push(check)
  }

  /** @internal */
  probes(): [string, Route][] {
    const readiness = (): string[] =>
      this.#phase === 'running' ? this.#checks.flatMap((check) => check() ?? []) : [this.#phase]
    const answer = (reasons: string[]): { status: number; body: string } =>
      reasons.length > 0 ? { status: 503, body: `${reasons.join('\n')}\n` } : { status: 200, body: 'ok\n' }
    return [
      ['/healthz', { get: () => answer([]) }],
      ['/readyz', { get: () => answer(readiness()) }],
      [
        '/metrics',
        {
          get: async () => ({ status: 200, body: await this.metrics.metrics(), contentType: this.metrics.contentType }),
        },
      ],
    ]
  }

  /**
   * Runs every task until the signal aborts or one of them fails, and waits for them all to end.
   * @internal
   */
  async run(given: AbortSignal): Promise<void> {
    const failure = new AbortController()
    const signal = AbortSignal.any([given, failure.signal])
    setMaxListeners(0, signal)
    this.#phase = 'running'
    const running = this.#tasks.map((task) =>
      task(signal).catch((error: unknown) => signal.aborted || failure.abort(error)),
    )
    await untilAborted(signal)
    this.#phase = 'stopping'
    await Promise.all(running)
    failure.signal.throwIfAborted()
  }
}
