// The limit for Node: an empty merge patch for each object, 16 at a time, with no check and no retry.
import { readFileSync } from 'node:fs'
import https from 'node:https'

const [, server, ca, token] = /server: (\S+)[^]*authority-data: (\S+)[^]*token: (\S+)/.exec(
  readFileSync(process.env.KUBECONFIG, 'utf8'),
)
const agent = new https.Agent({ keepAlive: true, ca: Buffer.from(ca, 'base64') })
const base = `${server}/apis/${process.argv[2]}/v2/namespaces/default/widgets`

function send(url, method, as, body) {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: `application/json;as=${as};g=meta.k8s.io;v=v1`,
    'content-type': 'application/merge-patch+json',
  }
  return new Promise((resolve, reject) => {
    const request = https.request(url, { method, agent, headers }, (response) => {
      let text = ''
      response.on('data', (chunk) => (text += chunk)).on('end', () => resolve(text))
    })
    request.on('error', reject).end(body)
  })
}

let cursor = ''
do {
  const { items, metadata } = JSON.parse(
    await send(`${base}?limit=500&continue=${cursor}`, 'GET', 'PartialObjectMetadataList'),
  )
  const work = async () => {
    for (let item; (item = items.pop());)
      await send(`${base}/${item.metadata.name}`, 'PATCH', 'PartialObjectMetadata', '{}')
  }
  await Promise.all(Array.from({ length: 16 }, work))
  cursor = metadata.continue
} while (cursor)
