import http from 'node:http'
import { createInterface } from 'node:readline'
import { until } from './cli.js'
import type { Cluster } from './cluster.js'
import type { Loose } from './servers.js'

export interface Change {
  /** Also the resourceVersion that the writer was told. */
  revision: number
  key: string
  /** Undefined for a deletion. */
  object: Loose
}

/** Records each change to the keys of etcd that hold a word. Their values must be JSON. */
export async function watchEtcd({ sandbox: { etcdUrl } }: Cluster, word: string) {
  const everyKey = { key: btoa('\0'), range_end: btoa('\0') }
  async function latest() {
    const reply = await fetch(`${etcdUrl}/v3/kv/range`, { method: 'POST', body: JSON.stringify({ key: btoa('none') }) })
    return Number(((await reply.json()) as Loose).header.revision)
  }

  const changes: Change[] = []
  let seen = await latest()
  function record(line: string) {
    for (const { type, kv } of JSON.parse(line).result?.events ?? []) {
      const key = atob(kv.key)
      seen = Number(kv.mod_revision)
      if (key.includes(word))
        changes.push({ revision: seen, key, object: type === 'DELETE' ? undefined : JSON.parse(atob(kv.value)) })
    }
  }
  // One watch on every key gives all changes in order, and shows how far it has come.
  const watch = http.request(`${etcdUrl}/v3/watch`, { method: 'POST', agent: false }, (reply) =>
    createInterface(reply)
      .on('line', record)
      .on('error', () => undefined),
  )
  watch.on('error', () => undefined).end(JSON.stringify({ create_request: { ...everyKey, start_revision: seen + 1 } }))

  return {
    changes,
    stop: () => void watch.destroy(),
    /** Waits until `changes` is complete up to this moment, and returns its revision. */
    async now() {
      const revision = await latest()
      await until(() => seen >= revision)
      return revision
    },
  }
}
