// The yardstick: the example Widget's conversion written by hand, with no checks, on a bare HTTPS server.
import https from 'node:https'

function toV1({ spec: { size, mode, host, ports, ...rest }, ...widget }) {
  const spec = {
    ...rest,
    scale: { replicas: size },
    mode: mode === 'Fast' ? 'Burst' : mode,
    hosts: [host],
    tier: 'standard',
    ports: ports.map(({ num }) => ({ number: num })),
  }
  return { ...widget, apiVersion: 'example.com/v1', spec }
}

https
  .createServer({ cert: process.env.CERT, key: process.env.KEY }, (request, response) => {
    const chunks = []
    request.on('data', (chunk) => chunks.push(chunk))
    request.on('end', () => {
      const { apiVersion, kind, request: review } = JSON.parse(Buffer.concat(chunks).toString())
      const answer = { uid: review.uid, result: { status: 'Success' }, convertedObjects: review.objects.map(toV1) }
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response: answer }))
    })
  })
  .listen(Number(process.env.PORT), '127.0.0.1')
