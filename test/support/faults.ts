import { setTimeout as sleep } from 'node:timers/promises'
import type { Cluster } from './cluster.js'
import type { Loose, Seen, Verdict } from './servers.js'
import type { widgets } from './widgets.js'

/** Numbers from 0 to 1 that depend only on the seed. */
export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0
    return (state >>> 8) / 2 ** 24
  }
}

const status = (code: number, message: string, metadata = {}) => ({
  status: code,
  body: JSON.stringify({ kind: 'Status', code, message, metadata }),
})

/** What a bad day does to one request in five. */
export async function misfortune(random: () => number, { method, url }: Seen): Promise<Verdict> {
  const faults: Verdict[] = [
    'reset',
    'lose the reply',
    'lose the reply',
    { status: 429, headers: { 'retry-after': '0' }, body: 'Too many requests' },
    status(500, 'etcdserver: leader changed'),
    status(401, 'the token has expired'),
    method === 'PATCH' && url.includes('/widgets/')
      ? status(400, 'admission webhook "flaky" denied the request')
      : undefined,
  ]
  const draw = Math.floor(random() * 40)
  const cursor = new URLSearchParams(url.split('?')[1]).get('continue')
  if (cursor && draw >= 30) return expired(cursor)
  if (draw === faults.length) await sleep(400)
  // Small pages, so that a list of a few objects has tokens too.
  return (
    faults[draw] ?? { url: url.replace(/(\/(?:widgets|controllerrevisions)\?limit=)\d{2,}/, (_, start) => `${start}7`) }
  )
}

/** As the server refuses a list's token after a compaction: with another, which goes on from the same key on newer data. */
function expired(cursor: string): Verdict {
  const token = JSON.parse(Buffer.from(cursor, 'base64url').toString())
  if (token.rv < 0) return undefined
  const next = Buffer.from(JSON.stringify({ ...token, rv: -1 })).toString('base64url')
  return status(410, 'The provided continue parameter is too old', { continue: next })
}

/** Clients that create, edit and delete Widgets, and remember what the server has acknowledged. */
export function otherClients(
  cluster: Cluster,
  w: ReturnType<typeof widgets>,
  random: () => number,
  initial: Record<string, Loose>,
) {
  /** For each name, the specs that it may have; undefined if it may not exist. A write that failed may have landed. */
  const possible = new Map<string, Loose[]>(Object.entries(initial).map(([id, spec]) => [id, [spec]]))
  let writes = 0

  async function act(version: string) {
    const ids = [...possible].filter(([, states]) => states.some(Boolean)).map(([id]) => id)
    const [draw, size, once] = [random(), 1000 + ++writes, { attempts: 1 }]
    const id = draw < 0.15 || ids.length === 0 ? `new${writes}` : ids[Math.floor(random() * ids.length)]
    const before = possible.get(id) ?? [undefined]
    const created = { ...Object.values(initial)[0], size }
    const [after, request] = !possible.has(id)
      ? [[created], w.at(version).create(w.manifest(version, id, created), once)]
      : draw < 0.25
        ? [[undefined], cluster.client.request({ method: 'DELETE', path: w.at(version).path(w.ref(id)), ...once })]
        : [
            before.filter(Boolean).map((spec) => ({ ...spec, size })),
            w.at(version).patch(w.ref(id), { spec: { size } }, once),
          ]
    possible.set(
      id,
      await request.then(
        () => after,
        () => [...before, ...after],
      ),
    )
  }

  return {
    possible,
    /** Keeps writing, through either version, for as long as `work` takes. */
    async during<T>(work: Promise<T>) {
      const state = { done: false }
      const finished = work.finally(() => (state.done = true))
      for (let count = 0; !state.done && count < 2000; count++)
        await Promise.all([act(random() < 0.5 ? 'v1' : 'v2'), sleep(100)])
      return finished
    },
  }
}
