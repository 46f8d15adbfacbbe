import http from 'node:http'
import https from 'node:https'
import { isIP } from 'node:net'
import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls'
import { CrdshiftError, messageOf } from '../object/errors.js'
import type { Connection } from './connection.js'
import type { Credential } from './credentials.js'
import { createAgent, hostOf } from './proxy.js'

export interface Exchange {
  method: string
  /** With its query, already escaped. */
  path: string
  headers: Record<string, string>
  body: string | undefined
  signal: AbortSignal
  /** Use a connection of its own, which a load balancer may hand to another API server. */
  freshConnection: boolean
}

interface Pool {
  cert: string | undefined
  secureContext: SecureContext
  shared: Promise<http.Agent>
  oneOff: Promise<http.Agent>
}

const CONNECT_TIMEOUT_MS = 10_000

/** Keep-alive connections to one API server. They end when `closed` aborts. */
export class Transport {
  readonly #connection: Connection
  readonly #closed: AbortSignal
  readonly #pools: Pool[] = []

  constructor(connection: Connection, closed: AbortSignal) {
    this.#connection = connection
    this.#closed = closed
    closed.addEventListener('abort', () => this.#close())
  }

  /** Resolves when the response's headers have arrived. */
  async send(exchange: Exchange, credential: Credential): Promise<http.IncomingMessage> {
    const { server, cluster } = this.#connection
    const pool = this.#poolFor(credential)
    const options: https.RequestOptions & { secureContext: SecureContext } = {
      // Without it the proxy agents guess from the call stack, and then fail to find their idle connections.
      protocol: server.protocol,
      host: hostOf(server),
      port: server.port || undefined,
      // Gateways such as Rancher put a cluster under a path.
      path: server.pathname.replace(/\/$/, '') + exchange.path,
      method: exchange.method,
      headers: { ...credential.headers, ...exchange.headers },
      signal: exchange.signal,
      agent: await (exchange.freshConnection ? pool.oneOff : pool.shared),
      secureContext: pool.secureContext,
      ...serverIdentity(this.#connection),
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    }
    return new Promise((resolve, reject) => {
      const request = (server.protocol === 'https:' ? https : http).request(options, resolve).on('error', reject)
      // Otherwise a proxy's refusal would pass for the API server's.
      request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) reject(new Error(`the proxy answered HTTP ${statusCode}`))
      })
      // A request that still waits for a proxy's tunnel has no socket through which to report its end.
      const abandon = (): void => reject(exchange.signal.reason as Error)
      exchange.signal.addEventListener('abort', abandon)
      const timer = setTimeout(() => {
        const error = new Error(`no connection within ${CONNECT_TIMEOUT_MS / 1000}s`)
        reject(error)
        request.destroy(error)
      }, CONNECT_TIMEOUT_MS).unref()
      // 'finish' means that the request has left, which it cannot do before the handshake is over.
      request.once('finish', () => clearTimeout(timer)).once('close', () => clearTimeout(timer))
      // Given text, Node would write the headers in the body's encoding too, and garble those that are not ASCII.
      request.end(exchange.body === undefined ? undefined : Buffer.from(exchange.body))
    })
  }

  #close(): void {
    for (const { shared, oneOff } of this.#pools) {
      for (const agent of [shared, oneOff]) void agent.then((ready) => ready.destroy())
    }
  }

  /** A client certificate is bound to its connections, so a new certificate needs new ones. */
  #poolFor({ cert, key }: Credential): Pool {
    const latest = this.#pools.at(-1)
    if (latest && latest.cert === cert) return latest
    const { server, proxy, ca } = this.#connection
    let secureContext: SecureContext
    try {
      secureContext = createSecureContext({ ca, cert, key })
    } catch (error) {
      throw new CrdshiftError(`the client certificate or key is not usable: ${messageOf(error)}`, { cause: error })
    }
    const pool = {
      cert,
      secureContext,
      shared: createAgent(server, proxy, true, this.#closed),
      oneOff: createAgent(server, proxy, false, this.#closed),
    }
    this.#pools.push(pool)
    return pool
  }
}

/** The name to ask for in the handshake, and to hold the server's certificate to. */
function serverIdentity({ server, cluster, proxy }: Connection): https.RequestOptions {
  const name = cluster['tls-server-name'] ?? hostOf(server)
  if (!isIP(name)) return { servername: name }
  if (!proxy && name === hostOf(server)) return {}
  // TLS cannot ask for an address, and inside a tunnel Node would check the certificate against the proxy's name.
  return { servername: '', checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate) }
}
