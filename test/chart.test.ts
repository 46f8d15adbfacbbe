import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { builtInPacks, loadPacks } from '../src/api/load-packs.js'
import { cli, scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { blocks } from './support/docs.js'
import { CHART, helm, helmRelease, render, template } from './support/helm.js'
import type { Loose } from './support/servers.js'
import { readYaml, storing } from './support/serve.js'
import { treeOf } from './support/tree.js'
import { widgets } from './support/widgets.js'

const WIDGETS = 'widgets.example.com'
const customPacks = { widgets: { source: readFileSync('examples/widgets/pack.yaml', 'utf8'), converts: [WIDGETS] } }
const everything = {
  serve: { packs: ['karpenter', 'kanister'], customPacks, migrate: ['gadgets.example.com'] },
  job: { enabled: true, crds: [WIDGETS] },
}
const ofKind = (objects: Loose[], ...kinds: string[]) => objects.filter(({ kind }) => kinds.includes(kind))
const rulesIn = (objects: Loose[]) => ofKind(objects, 'Role', 'ClusterRole').flatMap(({ rules }) => rules)

test("the line that check prints for another project's chart renders all its CRDs", async () => {
  const [chart, kinds] = [scratch(), [widgets(undefined as never), widgets(undefined as never)]]
  const [plain, templated] = kinds.map((each) => stringify(each.crd('v1')))
  for (const [name, content] of Object.entries({
    'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0',
    'values.yaml': 'installCRDs: false',
    'crds/plain.yaml': plain,
    'templates/crd.yaml': `{{- if .Values.installCRDs }}\n${templated}{{- end }}`,
  })) {
    mkdirSync(dirname(join(chart, name)), { recursive: true })
    writeFileSync(join(chart, name), content)
  }
  const check = (source: string, input?: string) =>
    cli(['check', '--from', join(chart, 'crds'), '-f', source, '-o', 'json'], { input })
  const args = /helm (template .*) > /.exec((await check(chart)).stderr)?.[1].split(' ') ?? []
  const { json } = await check('-', (await helm(args)).stdout)
  expect(json.crds.map(({ name }: Loose) => name)).toEqual(kinds.map(({ name }) => name))
})

describe('the templates', () => {
  test('pass helm lint', async () => {
    expect(await helm(['lint', CHART])).toMatchObject({ code: 0 })
    expect(await helm(['lint', '--strict', CHART], everything)).toMatchObject({ code: 0, stderr: '' })
  })

  test('know this version, and every built-in pack', async () => {
    expect(readYaml(join(CHART, 'Chart.yaml')).appVersion).toBe(readYaml('package.json').version)
    const table = readYaml(join(CHART, 'files/built-in-packs.yaml'))
    const packs = [...(await builtInPacks()), ...(await loadPacks(['flux']))]
    expect(Object.keys(table).sort()).toEqual(packs.map(({ name }) => name).sort())
    for (const { name, conversions = [], admission = [] } of packs) {
      const { converts = [], validates = [], mutates = [] } = table[name]
      expect(converts).toHaveLength(conversions.length)
      const guarded = admission.map(({ plural, group }) => `${plural}.${group}`)
      expect(new Set([...validates, ...mutates])).toEqual(new Set(guarded))
    }
  })

  test.for<[string, Loose]>([
    ['takeover', { serve: { takeover: true } }],
    ['replicas', { serve: { replicas: 0 } }],
    ['settle', { serve: { settle: 60 } }],
    ['migrate', { serve: { migrate: ['*.karpenter.sh'] } }],
    ['source', { serve: { customPacks: { widgets: { converts: [WIDGETS] } } } }],
    ['"carpenter" is not a built-in pack', { serve: { packs: ['carpenter'] } }],
    ['Rename yours', { serve: { packs: ['karpenter'], customPacks: { karpenter: customPacks.widgets } } }],
    ['nothing to serve', {}],
    ['nothing to do', { serve: { enabled: false }, job: { enabled: true } }],
    ['Set image.repository', { ...everything, image: {} }],
  ])('refuse bad values: %s', async ([message, values]) => {
    expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) })
  })

  test('grant no wildcard, and name each object that could give more power', async () => {
    const rules = rulesIn(await render(everything))
    expect(JSON.stringify(rules)).not.toContain('*')
    const unnamed = rules
      .filter(({ resourceNames, resources }) => !resourceNames?.length && !/^(ec2|node|.+dgets)/.test(resources[0]))
      .map(({ resources, verbs }) => `${verbs} ${resources}`)
    expect(unnamed.sort()).toEqual([
      'create blueprints',
      'create events',
      'create repositoryservers',
      'list,watch customresourcedefinitions',
    ])
  })

  test('give the Job access to Secrets only when asked for by name', async () => {
    const granted = async (job: Loose) =>
      rulesIn(await render({ serve: { enabled: false }, job: { ...everything.job, ...job } })).flatMap<string>(
        ({ resources, nonResourceURLs }) => resources ?? nonResourceURLs,
      )
    const withReferences = await granted({ references: true })
    expect(withReferences).toEqual(expect.arrayContaining(['/metrics', 'validatingadmissionpolicies']))
    expect(await granted({ references: true, helmStorage: ['secrets'] })).toEqual([...withReferences, 'secrets'])
    expect(withReferences).not.toContain('secrets')
  })

  test('let what is converted be created only in the release namespace', async () => {
    const objects = await render({ serve: { customPacks } })
    const creates = (kind: string) =>
      rulesIn(ofKind(objects, kind)).flatMap<string>(({ verbs, resources }) =>
        verbs.includes('create') ? resources : [],
      )
    expect([creates('Role').sort(), creates('ClusterRole')]).toEqual([['events', 'widgets'], []])
  })

  test('give no webhook, certificate or right to edit a CRD to a release that only migrates', async () => {
    const objects = await render({ serve: { migrate: [WIDGETS] } })
    expect(ofKind(objects, 'Secret', 'Job')).toEqual([])
    const patched = rulesIn(objects).flatMap<string>(({ verbs, resources }) =>
      verbs.includes('patch') ? resources : [],
    )
    expect(patched.sort()).toEqual(['customresourcedefinitions/status', 'leases', 'widgets', 'widgets/status'])
  })

  test('give no webhook or certificate to packs that are only controllers', async () => {
    const objects = await render({ serve: { packs: ['kubevirt', 'kaito'] } })
    expect(ofKind(objects, 'Secret')).toEqual([])
    expect(JSON.stringify(objects)).not.toMatch(/--service|https-webhook|secrets/)
  })

  test('mount an existing certificate, and then grant no Secret', async () => {
    const objects = await render({ serve: { packs: ['karpenter'], tls: { existingSecret: 'issued' } } })
    const { containers, volumes } = ofKind(objects, 'Deployment')[0].spec.template.spec
    expect(volumes).toEqual([{ name: 'tls', secret: { secretName: 'issued' } }])
    expect(containers[0].args).toContain(`--cert-dir=${containers[0].volumeMounts[0].mountPath}`)
    expect(rulesIn(objects).flatMap(({ resources }) => resources)).not.toContain('secrets')
  })
})

describe('on a cluster', () => {
  const cluster = useCluster()

  test('every pod meets the restricted Pod Security Standard', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
    await cluster
      .resource('v1', 'namespaces')
      .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'restricted', labels } })
    const workloads = ofKind(await render(everything), 'Deployment', 'Job')
    expect(workloads).toHaveLength(3)
    for (const { metadata, spec } of workloads.map((workload) => workload.spec.template)) {
      const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, namespace: 'restricted', name: 'p' }, spec }
      await cluster.resource('v1', 'pods').create(pod, { dryRun: true })
    }
  })

  test.for<[Loose, number, number]>([
    [{}, 9443, 10250],
    [{ port: 9443 }, 9443, 9443],
    [{ port: 8443 }, 8443, 8443],
    [{ healthPort: 10250 }, 9443, 9443],
  ])('with %j, the Service has port %i and the pods listen on %i', async ([values, servicePort, podPort]) => {
    const objects = ofKind(await render({ serve: { customPacks, ...values } }), 'Service', 'Deployment')
    const [service, deployment]: Loose[] = await Promise.all(
      objects.map((object) =>
        cluster.resource(object.apiVersion, `${object.kind.toLowerCase()}s`).create(object, { dryRun: true }),
      ),
    )
    const [{ args, ports }] = deployment.spec.template.spec.containers
    expect(service.spec.ports[0]).toMatchObject({ port: servicePort, targetPort: ports[0].name })
    expect(ports[0].containerPort).toBe(podPort)
    expect(args.filter((arg: string) => /^--(service|listen)/.test(arg))).toEqual([
      `--service=default/crdshift:${servicePort}`,
      ...(values.port ? [] : [`--listen=:${podPort}`]),
    ])
  })

  test('the Job migrates under its own account, before the upgrade that enables it', async () => {
    const crd = await widgets(cluster).switched(3)
    const release = await helmRelease(cluster, 'hook')
    await release.install({ serve: { enabled: false } })
    const job = { enabled: true, crds: [crd.name], args: ['migrate', crd.name, '--settle=0s'] }
    const upgraded = release.upgrade({ serve: { enabled: false }, job })
    expect(await release.runJob('crdshift-job')).toMatchObject({ code: 0 })
    expect(await upgraded).toMatchObject({ code: 0 })
    expect([await crd.inEtcd(), await crd.storedVersions()]).toEqual([{ v2: 3 }, ['v2']])
    await expect(release.get('v1', 'serviceaccounts', 'crdshift-job')).rejects.toThrow('not found')
  })

  test("the Job can write to its volume as the image's user", async () => {
    const job = { enabled: true, crds: [WIDGETS], volumes: [{ name: 'backup', emptyDir: {} }] }
    const contextOf = async (values: Loose) =>
      ofKind(await render({ serve: { enabled: false }, ...values }), 'Job')[0].spec.template.spec.securityContext
    expect(await contextOf({ job })).toMatchObject({ fsGroup: 65532, runAsNonRoot: true })
    expect(await contextOf({ job, podSecurityContext: { fsGroup: 7 } })).toMatchObject({ fsGroup: 7 })
    expect(await contextOf({ job: { ...job, volumes: [] } })).not.toHaveProperty('fsGroup')
  })

  test('inside another chart, as the guide shows it, converts through an upgrade of that chart', async () => {
    const ours = (text: string) => text.replaceAll('example.com', 'example.org').replace('widgets-webhook', 'crdshift')
    const [values, webhook] = blocks('docs/guides/chart.md', 'yaml').map((block) => parse(ours(block)))
    values.crdshift.serve.customPacks.widgets.source = ours(customPacks.widgets.source)
    let crd = parse(ours(readFileSync('examples/widgets/crd.yaml', 'utf8')))
    const release = await helmRelease(cluster, 'parent', (port) => {
      webhook.spec.conversion.webhook.clientConfig.service.port = port
      const whole = {
        ...crd,
        metadata: { ...crd.metadata, ...webhook.metadata },
        spec: { ...crd.spec, ...webhook.spec },
      }
      const { root } = treeOf({
        'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0',
        'values.yaml': stringify(values),
        'templates/crd.yaml': stringify(whole),
      })
      cpSync(CHART, join(root, 'charts/crdshift'), { recursive: true })
      return root
    })
    await release.install({ serve: { settle: '0s' } })
    const replica = await release.startReplica()
    const widget = parse(ours(readFileSync('examples/widgets/widget.yaml', 'utf8')))
    widget.metadata.namespace = 'default'
    await cluster.resource('example.org/v1alpha1', 'widgets').create(widget)

    crd = storing(crd, 'v1')
    expect(await release.upgrade({ serve: { settle: '0s' } })).toMatchObject({ code: 0 })

    await replica.printed('migration finished')
    expect(await cluster.sandbox.stored('widgets.example.org')).toMatchObject([{ spec: { scale: { replicas: 3 } } }])
  })

  test('a release without packs migrates the CRDs that it names', async () => {
    const crd = await widgets(cluster).switched(3)
    const release = await helmRelease(cluster, 'migrator')
    await release.install({ serve: { migrate: [crd.name], settle: '0s' } })
    await (await release.startReplica()).printed('migration finished')
    expect([await crd.inEtcd(), await crd.storedVersions()]).toEqual([{ v2: 3 }, ['v2']])
  })

  test('a pack from values is served, and cannot be uninstalled while its CRD needs it', async () => {
    const crd = readYaml('examples/widgets/crd.yaml')
    await cluster.applyCrd(crd)
    const widget = readYaml('examples/widgets/widget.yaml')
    widget.metadata.namespace = 'default'
    await cluster.resource('example.com/v1alpha1', 'widgets').create(widget)
    const release = await helmRelease(cluster, 'custom')
    await release.install({ serve: { customPacks, settle: '0s' } })
    const replica = await release.startReplica()
    await replica.printed('the API server reaches the conversion webhook')
    const configurations = cluster.resource('admissionregistration.k8s.io/v1', 'mutatingwebhookconfigurations')
    const refresh = () => configurations.get({ name: 'crdshift-remainder.custom.crdshift' })
    expect((await refresh()).webhooks).toMatchObject([{ failurePolicy: 'Ignore' }])
    await cluster.applyCrd(storing(crd, 'v1'))
    await until(
      async () => String(await cluster.storedVersions(WIDGETS)) === 'v1',
      () => `the trim: ${replica.output.stderr}`,
    )
    expect(await cluster.sandbox.stored(WIDGETS)).toMatchObject([{ spec: { scale: { replicas: 3 } } }])

    const refused = release.uninstall()
    expect(await release.runJob('crdshift-uninstall')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${WIDGETS} still converts through custom/crdshift`),
    })
    expect(await refused).toMatchObject({ code: 1 })
    await release.get('apps/v1', 'deployments')

    const { spec } = storing(crd, 'v1')
    await cluster.applyCrd({ ...crd, spec: { ...spec, versions: spec.versions.slice(1) } })
    await replica.printed('removed the conversion webhook')
    const uninstalled = release.uninstall()
    expect(await release.runJob('crdshift-uninstall')).toMatchObject({ code: 0, stderr: '' })
    expect(await uninstalled).toMatchObject({ code: 0 })
    await expect(release.get('apps/v1', 'deployments')).rejects.toThrow('not found')
    await expect(refresh()).rejects.toThrow('not found')
  })
})
