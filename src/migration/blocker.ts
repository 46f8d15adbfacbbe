import type { ApiError } from '../kube/errors.js'

/** What stops a whole resource, and what to do about it: a command, or a sentence where no command will do. */
export interface Blocker {
  message: string
  next: string
}

/** Advice on an error that the server gave for a resource as a whole. */
export function blockerFor(error: ApiError, resource: string): Blocker {
  const { message } = error
  if (removedVersionIn(error)) return { message, next: `crdshift rescue ${resource}` }
  if (message.includes('conversion webhook'))
    return { message, next: `Repair the conversion webhook, or if it is gone for good: crdshift rescue ${resource}` }
  return { message, next: "Look into the server's error, and try again." }
}

/** The version that an object is stored in, if the error says that the CRD no longer has it. */
export function removedVersionIn({ message }: ApiError): string | undefined {
  return /from an invalid group\/version: [^\s/]+\/([a-z0-9-]+)/.exec(message)?.[1]
}
