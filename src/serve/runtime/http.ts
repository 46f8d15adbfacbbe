import { once } from 'node:events'
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { CrdshiftError, messageOf } from '../../core/object/errors.js'
import { Budget } from './budget.js'

export interface Answer {
  status: number
  body: string
  contentType?: string
}

/** A route is read with GET, or takes a POST, whose text it is given. */
export type Route = { get(): Answer | Promise<Answer> } | { post(body: string): Answer | Promise<Answer> }

export interface Address {
  /** Default: every interface. */
  host?: string
  port: number
}

/** An admission review holds two objects of up to 3 MiB. Parsed, the densest body of this size takes about 200 MB. */
const MAX_BODY_BYTES = 8 * 1024 * 1024
/** Nearly every review is smaller. These never wait, so a large or slow sender cannot hold them up. */
const SMALL_BODY_BYTES = 64 * 1024
/** With those that wait. An API server sends at most 600 by default. */
const MOST_IN_FLIGHT = 1024
const REQUEST_TIMEOUT_MS = 30_000

/** Serves routes by their exact path. Once the signal aborts, each answer also ends its connection. */
export function router(routes: ReadonlyMap<string, Route>, closing: AbortSignal): RequestListener {
  const admit = admitter()
  return (request, response) => {
    const send = (answer: Answer): void => respond(response, answer, closing.aborted)
    const run = (handle: () => Answer | Promise<Answer>): void => {
      const fail = (error: unknown): void => send({ status: 500, body: `${messageOf(error)}\n` })
      try {
        const answer = handle()
        if (answer instanceof Promise) answer.then(send, fail)
        else send(answer)
      } catch (error) {
        fail(error)
      }
    }
    const route = routes.get(pathOf(request))
    if (!route) send({ status: 404, body: 'not found\n' })
    else if ('get' in route !== (request.method !== 'POST')) send({ status: 405, body: 'method not allowed\n' })
    else if ('get' in route) run(() => route.get())
    else admit(request, response, () => readBody(request, response, (body) => run(() => route.post(body))))
  }
}

function pathOf({ url = '' }: IncomingMessage): string {
  const query = url.indexOf('?')
  return query < 0 ? url : url.slice(0, query)
}

/** Bounds the memory of the requests in flight. A failed review can cost an object its `managedFields`, so large ones wait. */
function admitter(): (request: IncomingMessage, response: ServerResponse, read: () => void) => void {
  const largeBodies = new Budget(2 * MAX_BODY_BYTES)
  let inFlight = 0
  const leave = (): number => inFlight--
  return (request, response, read) => {
    if (inFlight >= MOST_IN_FLIGHT) {
      // The API server sends a request again if the answer has this header.
      response.setHeader('retry-after', 1)
      return respond(response, { status: 429, body: `${MOST_IN_FLIGHT} requests are in flight\n` }, true)
    }
    inFlight++
    response.on('close', leave)
    const bytes = Number(request.headers['content-length'] ?? MAX_BODY_BYTES)
    if (bytes <= SMALL_BODY_BYTES || bytes > MAX_BODY_BYTES) return read()
    // A client that never reads its answer must not keep its share.
    response.setTimeout(REQUEST_TIMEOUT_MS).on('close', largeBodies.take(bytes, read))
  }
}

function readBody(request: IncomingMessage, response: ServerResponse, use: (body: string) => void): void {
  const declared = Number(request.headers['content-length'])
  let chunks: Buffer[] | undefined = []
  let size = 0
  const refuse = (): void => {
    chunks = undefined
    // The rest is read and thrown away, so that the sender gets this answer and not a reset.
    respond(response, { status: 413, body: `the body is larger than ${MAX_BODY_BYTES} bytes\n` }, false)
  }
  const finish = (): void => {
    const body = chunks?.length === 1 ? chunks[0] : chunks && Buffer.concat(chunks)
    chunks = undefined
    if (body) use(body.toString())
  }
  if (declared > MAX_BODY_BYTES) refuse()
  request.on('end', finish).on('data', (chunk: Buffer) => {
    size += chunk.length
    if (chunks && size > MAX_BODY_BYTES) refuse()
    chunks?.push(chunk)
    // The API server converts a list one object after another, so even the wait for 'end' adds up.
    if (size === declared) finish()
  })
}

function respond(response: ServerResponse, answer: Answer, close: boolean): void {
  const { status, body, contentType = 'text/plain; charset=utf-8' } = answer
  if (close) response.setHeader('connection', 'close')
  else response.removeHeader('connection')
  // Every header costs both ends time on each review. Nothing reads the date, and HTTP/1.1 keeps a connection unasked.
  response.sendDate = false
  response.writeHead(status, { 'content-type': contentType, 'content-length': Buffer.byteLength(body) }).end(body)
}

const DRAIN_MS = 20_000

/** Starts listening. Returns a function that stops, after the requests under way have been answered. */
export async function listen(server: Server, { host, port }: Address): Promise<() => Promise<void>> {
  // Go clients keep an idle connection for 90 s. If we closed it first, a request could be sent as it closes.
  server.keepAliveTimeout = 120_000
  server.requestTimeout = REQUEST_TIMEOUT_MS
  // Go clients dial spare connections. Node does not count one as idle until it has carried a request.
  const unused = new Set<Socket>()
  server.on('secureConnection', (socket: Socket) => unused.add(socket.once('close', () => unused.delete(socket))))
  server.on('request', ({ socket }: IncomingMessage) => unused.delete(socket))
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw new CrdshiftError(`cannot listen on port ${port}: ${messageOf(error)}`, { cause: error })
  }
  return async () => {
    const closed = once(server.close(), 'close')
    for (const socket of unused) if (socket.bytesRead === 0) socket.destroy()
    // The HTTP server does not close a connection that is stuck in its TLS handshake, so the wait has a timeout.
    await Promise.race([closed, once(AbortSignal.timeout(DRAIN_MS), 'abort')])
    server.closeAllConnections()
  }
}
