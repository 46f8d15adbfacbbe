import type { IncomingMessage } from 'node:http'
import type { Credential } from './credentials.js'
import { ConnectionError } from './errors.js'

const REDIRECTS = [301, 302, 303, 307, 308]
const KEEP_METHOD = [307, 308]
/** Where kubectl stops too. */
const MAX_REQUESTS = 10

const ANONYMOUS: Credential = { headers: {}, cert: undefined, key: undefined, expiresAt: Infinity }

/** Sends a request on to wherever it is redirected. Only the origin of `first` ever gets the credential. */
export async function followRedirects(
  first: URL,
  method: string,
  credential: Credential,
  send: (url: URL, credential: Credential) => Promise<IncomingMessage>,
): Promise<IncomingMessage> {
  let url = first
  // It stays set if the request comes back, or another host could choose what is done in the user's name.
  let hasLeft = false
  for (let sent = 0; sent < MAX_REQUESTS; sent++) {
    const response = await send(url, hasLeft ? ANONYMOUS : credential)
    const { statusCode = 0, headers } = response
    if (hasLeft && (statusCode === 401 || statusCode === 403)) {
      response.destroy()
      throw new ConnectionError(
        `${url.origin} answered HTTP ${statusCode}, because credentials do not follow a redirect away from ${first.origin}. Put the final address in the kubeconfig.`,
      )
    }
    if (!REDIRECTS.includes(statusCode) || !headers.location) return response
    response.destroy()
    // kubectl goes on with a GET, whose success would pass for that of a write that never happened.
    if (method !== 'GET' && !KEEP_METHOD.includes(statusCode)) {
      throw new ConnectionError(
        `${url.origin} redirected a ${method} with HTTP ${statusCode}, which would turn it into a GET. Put the final address in the kubeconfig.`,
      )
    }
    url = targetOf(headers.location, url)
    hasLeft ||= url.origin !== first.origin
  }
  throw new ConnectionError(`${first.origin} redirected a request ${MAX_REQUESTS} times without answering it`)
}

function targetOf(location: string, from: URL): URL {
  const target = URL.canParse(location, from.href) ? new URL(location, from) : undefined
  if (target?.protocol === 'https:' || target?.protocol === 'http:') return target
  // The location may hold a token, so it is not repeated.
  throw new ConnectionError(`${from.origin} redirected a request to something that is not an HTTP address`)
}
