// Exits 1 while a CRD's conversion webhook is the Service that is about to be deleted.
import { connect } from 'crdshift'

const [service, ...names] = process.argv.slice(1)
const client = await connect()

for (const name of names) {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`
  const reply = await client.request({ path }).catch((error) => {
    if (error.code !== 404) throw error
  })
  const target = reply?.body.spec.conversion?.webhook?.clientConfig?.service
  if (`${target?.namespace}/${target?.name}` !== service) continue
  process.stderr.write(
    `${name} still converts through ${service}, and its objects could not be read without it. ` +
      'Remove its old versions first. To uninstall all the same, pass --no-hooks.\n',
  )
  process.exitCode = 1
}
client.close()
