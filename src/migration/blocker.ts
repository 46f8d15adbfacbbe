import type { ApiError } from '../kube/errors.js'

/** What stops a whole resource, and what to do about it: a command, or a sentence where no command will do. */
export interface Blocker {
  message: string
  next: string
}

/** Advice on an error that the server gave for a resource as a whole. */
export function blockerFor({ message }: ApiError): Blocker {
  const removed = /from an invalid group\/version: \S+\/([a-z0-9-]+)/.exec(message)?.[1]
  if (removed)
    return { message, next: `Objects are still stored as ${removed}. Put it back into the CRD, with its own schema.` }
  if (message.includes('conversion webhook')) return { message, next: 'Repair the conversion webhook.' }
  return { message, next: "Look into the server's error, and try again." }
}
