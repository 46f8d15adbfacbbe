#!/usr/bin/env node
import { basename } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { CommanderError } from '@commander-js/extra-typings'
import { EXIT } from '../core/findings/verdict.js'
import { createProgram } from './program.js'

// Where memory is plentiful, V8 lets the heap grow to four times what is in use. A long run makes that much garbage.
setFlagsFromString('--heap-growing-percent=50')
// A pack's syntax tree outlives its parse, from which V8 would conclude that every manifest's does too.
setFlagsFromString('--no-allocation-site-pretenuring')

const interruption = new AbortController()
for (const [name, status] of [
  ['SIGINT', 130],
  ['SIGTERM', 143],
  ['SIGHUP', 129],
] as const) {
  // The first signal lets the command finish cleanly; the second does not wait.
  process.on(name, () => (interruption.signal.aborted ? process.exit(status) : interruption.abort(status)))
}
// A reader that has left, such as `head`, is no reason to stop half way through a migration.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined)

run().catch(async (error: unknown) => (process.exitCode = await report(error)))

async function run(): Promise<unknown> {
  const [, path = '', ...args] = process.argv
  const program = await createProgram(args, interruption.signal)
  // kubectl completes a plugin's arguments through a program of this name.
  const words = basename(path) === 'kubectl_complete-crdshift' ? args : args[0] === '__complete' && args.slice(1)
  if (!words) return program.parseAsync()
  const { complete } = await import('./completion/complete.js')
  return process.stdout.write(`${(await complete(program, words)).join('\n')}\n`)
}

async function report(error: unknown): Promise<number> {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.couldNotRun
  const [{ log }, { CrdshiftError, messageOf }] = await Promise.all([
    import('./output.js'),
    import('../core/object/errors.js'),
  ])
  if (interruption.signal.aborted) {
    log('Interrupted. It is safe to run the same command again.')
    return Number(interruption.signal.reason)
  }
  const hint = error instanceof CrdshiftError ? '' : ' (unexpected; CRDSHIFT_DEBUG=1 shows where it arose)'
  log(`error: ${messageOf(error)}${hint}`)
  if (process.env.CRDSHIFT_DEBUG && error instanceof Error) log(...(error.stack ?? '').split('\n'))
  return EXIT.couldNotRun
}
