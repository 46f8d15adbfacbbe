import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import net, { type AddressInfo } from 'node:net'
import type { Sandbox } from '../src/testing.js'

/** A kubeconfig that leads through a relay, which holds all bytes back for a while, in each direction. */
export async function delayedKubeconfig(sandbox: Sandbox, milliseconds: number) {
  const { port } = new URL(sandbox.client.server)
  const pipe = (from: net.Socket, to: net.Socket) =>
    from
      .on('data', (chunk) => setTimeout(() => to.write(chunk), milliseconds))
      .on('error', () => to.destroy())
      .on('close', () => setTimeout(() => to.destroy(), 2 * milliseconds))
  const relay = net.createServer({ noDelay: true }, (client) => {
    const server = net.connect({ host: '127.0.0.1', port: Number(port), noDelay: true })
    pipe(client, server)
    pipe(server, client)
  })
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening')
  const file = `${sandbox.kubeconfig}.far`
  const relayPort = (relay.address() as AddressInfo).port
  writeFileSync(file, readFileSync(sandbox.kubeconfig, 'utf8').replace(`:${port}`, `:${relayPort}`))
  return file
}
