import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { dirname, join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import which from 'which'
import { crdsOf } from '../src/kube/resource.js'
import { chartOf, codesIn, helmCommandIn, onlyIf, releaseBy } from './support/charts.js'
import { scratch, until } from './support/cli.js'
import { useCluster } from './support/cluster.js'
import { commandsIn, reader } from './support/docs.js'
import { fileOf } from './support/kinds.js'
import { bundleOf, killedAtCrdWrite, planFlags } from './support/plans.js'
import { CANARY, HELMS } from './support/releases.js'
import { conversionWebhook, type Loose } from './support/servers.js'
import { selfSigned } from './support/tls.js'
import { findingsIn } from './support/upgrades.js'
import { integer, object, widgets } from './support/widgets.js'

const cluster = useCluster()
const WORKS = { code: 0 }
const HAS_JQ = which.sync('jq', { nothrow: true }) !== null
const SPEC = object({ size: integer })

/** Endpoints cannot hold a loopback address. */
const SERVICE = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: '{{ .Release.Name }}' },
  spec: { type: 'ExternalName', externalName: '127.0.0.1' },
}

type Widgets = ReturnType<typeof widgets>
const only = (w: Widgets, version: string, spec = SPEC) => w.crd(version, { specs: { [version]: spec } })
const uidsOf = async (w: Widgets) => (await cluster.sandbox.stored(w.name)).map(({ metadata }) => metadata.uid)

/** Makes an object that no chart has, and returns a test that it and its CRD are still the same ones. */
async function withObject(w: Widgets, version = 'v1') {
  await until(() => w.apply(version, 'users', { size: 1 }).catch(() => false))
  const uids = await uidsOf(w)
  return async () => {
    expect((await crdsOf(cluster.client).get({ name: w.name })).metadata.deletionTimestamp).toBeUndefined()
    expect(await uidsOf(w)).toEqual(expect.arrayContaining(uids))
  }
}

describe.each(HELMS)('%s', (_label, program = '') => {
  /** Runs `upgrade`, and then the command that it prints. */
  async function follow(release: ReturnType<typeof releaseBy>, chart: string, ...flags: string[]) {
    const upgraded = await release.upgrade(chart, ...flags)
    expect(upgraded).toMatchObject(WORKS)
    expect(await release.shell(helmCommandIn(upgraded))).toMatchObject(WORKS)
    return upgraded.json
  }

  test('keeps templates that move to crds/, are dropped, are turned off, or hide once they exist', async () => {
    const all = [1, 2, 3, 4, 5].map(() => widgets(cluster))
    const [moved, dropped, off, hiding, gated] = all
    const release = releaseBy(cluster, program)
    const kept = {
      'templates/off.yaml': onlyIf('.Values.crds', only(off, 'v1')),
      'values.yaml': { crds: true },
    }
    const old = chartOf({ ...kept, 'templates/crds.yaml': [moved, dropped, hiding, gated].map((w) => only(w, 'v1')) })
    await release.install(old)
    const areWhole = await Promise.all(all.map((w) => withObject(w)))
    const lookup = `(lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "${hiding.name}")`
    const chart = chartOf({
      ...kept,
      'crds/moved.yaml': only(moved, 'v1'),
      'templates/hiding.yaml': onlyIf(`not ${lookup}`, only(hiding, 'v1')),
      'templates/gated.yaml': onlyIf(`not (.Capabilities.APIVersions.Has "${gated.group}/v2")`, gated.crd('v1')),
    })

    const shown = await release.show(chart, '--set', 'crds=false')
    expect(shown.code).toBe(1)
    expect(shown.stdout).toMatch(/^helm upgrade: +would delete widgets\.g.* and 2 more, with 5 objects\./)
    await follow(release, chart, '--set', 'crds=false')

    for (const isWhole of areWhole) await isWhole()
    // Helm 3 cannot roll back to a template that it has kept, so the old chart is the way back.
    const { code, stderr } = await release.rollBack()
    expect(code === 0 || stderr.includes('no CustomResourceDefinition with the name')).toBe(true)
    await follow(release, old, '--set', 'crds=true')
    for (const isWhole of areWhole) await isWhole()
  })

  test('hands over CRDs from crds/ and from kubectl, so that a rollback keeps them, and none of another release', async () => {
    const all = [1, 2, 3].map(() => widgets(cluster))
    const [fromCrds, byHand, fresh] = all
    const release = releaseBy(cluster, program)
    await release.install(chartOf({ 'crds/a.yaml': only(fromCrds, 'v1') }))
    await cluster.kubectl(['apply', '-f', bundleOf(only(byHand, 'v1'))])
    const areWhole = await Promise.all([fromCrds, byHand].map((w) => withObject(w)))
    const wider = object({ size: integer, more: integer })
    const chart = chartOf({ 'templates/crds.yaml': all.map((w) => only(w, 'v1', wider)) })

    const { json } = await release.check(chart)
    expect([json.acceptance, codesIn(json, 'error')]).toEqual(['refused', ['helm-ownership', 'helm-ownership']])
    await follow(release, chart)
    areWhole.push(await withObject(fresh))
    expect(await release.check(chart)).toMatchObject(WORKS)

    const rival = releaseBy(cluster, program)
    await rival.install(chartOf({}))
    expect(await rival.upgrade(chart)).toMatchObject({ code: 1, json: { check: { upgrade: 'blocked' }, todo: [] } })

    expect(await release.rollBack()).toMatchObject(WORKS)
    for (const isWhole of areWhole) await isWhole()
  })

  test.each(['templates', 'crds'])('goes from only one version to only another, in %s/, and back', async (folder) => {
    const w = widgets(cluster)
    const release = releaseBy(cluster, program)
    const chartAt = (version: string) =>
      chartOf({
        [`${folder}/crd.yaml`]: only(w, version),
        'templates/own.yaml': onlyIf('.Values.own', w.manifest(version, 'own', { size: 2 })),
      })
    const [old, chart] = [chartAt('v1beta1'), chartAt('v1')]
    await release.install(old)
    await withObject(w, 'v1beta1')
    const own = `helm upgrade ${release.name} ${old} --reuse-values --set own=true`
    expect(await release.shell(own)).toMatchObject(WORKS)
    const isWhole = await withObject(w, 'v1beta1')

    const { json } = await release.check(chart)
    expect(json).toMatchObject({ acceptance: 'refused', upgrade: 'safe' })
    expect(codesIn(json, 'error')).toEqual(expect.arrayContaining(['chart-object', 'stored-version-removed']))
    expect(codesIn(json, 'error').includes('helm-skips')).toBe(folder === 'crds')
    expect(codesIn(json, 'warning').includes('faulty-helm')).toBe(program === process.env.CRDSHIFT_HELM)
    const { backup } = await follow(release, chart)
    expect(await w.inEtcd()).toEqual({ v1: 2 })

    // The old template lacks the stored version, so the server refuses it until the CRD is restored.
    const rollBack = () => release.shell(`helm rollback ${release.name} 2`)
    expect((await rollBack()).code).toBe(folder === 'crds' ? 0 : 1)
    await isWhole()
    expect(await cluster.cli(['restore', backup, ...planFlags()])).toMatchObject(WORKS)
    expect(await rollBack()).toMatchObject(WORKS)
    expect(await w.inEtcd()).toEqual({ v1beta1: 2 })
    await isWhole()
  })

  test('installs a new webhook before its CRD, by the commands that check prints', async () => {
    const release = releaseBy(cluster, program)
    const identity = await selfSigned('CN=test', `${release.name}.default.svc`)
    const { conversion } = await conversionWebhook((widget, to) => {
      if (widget.spec) widget.spec = to === 'v2' ? { replicas: widget.spec.size } : { size: widget.spec.replicas }
    }, identity)
    const { url, caBundle } = conversion.webhook.clientConfig
    const service = { namespace: 'default', name: release.name, port: Number(new URL(url).port) }
    const w = widgets(cluster, { specs: { v1: SPEC, v2: object({ replicas: integer }) } })
    await release.install(chartOf({ 'templates/crd.yaml': only(w, 'v1') }))
    const isWhole = await withObject(w)
    const refused = chartOf({
      'templates/crd.yaml': only(w, 'v1'),
      'templates/a.yaml': { ...SERVICE, spec: { type: 'None' } },
    })
    expect((await release.shell(`helm upgrade ${release.name} ${refused} --set password=failed`)).code).toBe(1)
    const webhook = { ...conversion.webhook, clientConfig: { service, caBundle } }
    const chart = chartOf({
      // Where one template has both, the commands need jq.
      'templates/crd.yaml': [w.crd('v2', { conversion: { ...conversion, webhook } }), ...(HAS_JQ ? [SERVICE] : [])],
      'templates/service.yaml': HAS_JQ ? '' : SERVICE,
      'templates/own.yaml': w.manifest('v2', 'own', { replicas: 2 }),
    })

    const [{ next, upgrade }] = findingsIn((await release.check(chart)).json, 'no-webhook-service')
    expect(upgrade).toBe('blocked')
    expect(await release.shell(next.replace(/.*To install them: /, ''))).toMatchObject(WORKS)
    expect((await cluster.resource('v1', 'secrets').get(service)).data).toEqual({ password: btoa(CANARY) })
    expect(await cluster.storedVersions(w.name)).toEqual(['v1'])
    await follow(release, chart)

    expect((await w.stored('users'))?.spec).toEqual({ replicas: 1 })
    await release.rollBack()
    await isWhole()
  })

  test('leaves the CRDs of a release in the cluster under the policy of protect', async () => {
    const w = widgets(cluster)
    const release = releaseBy(cluster, program)
    await release.install(chartOf({ 'templates/crd.yaml': only(w, 'v1') }))
    const isWhole = await withObject(w)
    expect(await release.shell(`crdshift protect ${w.name} | kubectl apply -f -`)).toMatchObject(WORKS)
    await until(async () => (await cluster.kubectl(['delete', 'crd', w.name, '--dry-run=server'])).code === 1)

    await follow(release, chartOf({ 'templates/crd.yaml': only(w, 'v2') }))
    expect((await release.shell(`helm uninstall ${release.name}`)).code).toBe(1)

    await isWhole()
  })
})

describe('a chart', () => {
  const program = HELMS[0]?.[1] ?? ''

  test("is rendered with the release's values, then files, then --set, and none reaches a command line", async () => {
    const [own, sub, disabled] = [1, 2, 3].map(() => widgets(cluster))
    const release = releaseBy(cluster, program)
    const crd = only(own, 'v1')
    crd.metadata.annotations = { seen: '{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ len .Values.token }}' }
    const subchart = (name: string, w: Widgets) => ({
      [`charts/${name}/Chart.yaml`]: { apiVersion: 'v2', name, version: '1.0.0' },
      [`charts/${name}/crds/crd.yaml`]: only(w, 'v1'),
    })
    const dependencies = ['on', 'off'].map((name) => ({
      name: `is${name}`,
      version: '1.0.0',
      condition: `is${name}.enabled`,
    }))
    const values = { a: 'chart', b: 'chart', c: 'chart', token: '', isoff: { enabled: false } }
    const chart = chartOf(
      { 'templates/crd.yaml': crd, 'values.yaml': values, ...subchart('ison', sub), ...subchart('isoff', disabled) },
      { dependencies },
    )
    await release.install(chartOf({}), '--set a=release,b=release,c=release')
    const file = fileOf('values.yaml', '\ufeff---\r\n---\r\nb: file\r\nc: file\r\n')

    const upgraded = await release.upgrade(chart, '--values', file, '--set', `c=set,token=${CANARY}`)

    expect(upgraded.json.check.crds.map(({ name }: Loose) => name).sort()).toEqual([own.name, sub.name].sort())
    expect(readFileSync(release.calls, 'utf8')).not.toContain(CANARY)
    const seen = async () => (await crdsOf(cluster.client).get({ name: own.name })).metadata.annotations?.seen
    expect(await seen()).toBe(`release file set ${CANARY.length}`)
    expect((await release.shell(helmCommandIn(upgraded))).stderr).toContain('VALUE_1')
    expect(await release.shell(helmCommandIn(upgraded), { VALUE_1: 'set', VALUE_2: CANARY })).toMatchObject(WORKS)
    expect(await seen()).toBe(`release file set ${CANARY.length}`)
  })

  test("is taken by the guide's commands", async () => {
    const w = widgets(cluster)
    const release = releaseBy(cluster, program)
    await release.install(chartOf({ 'crds/crd.yaml': only(w, 'v1') }))
    const chart = chartOf({ 'crds/crd.yaml': only(w, 'v2') })
    const ours = (line: string) =>
      `PATH="$PATH:${dirname(program)}" ${line.replace('shop', release.name).replace('./new-chart', chart)}`

    const user = reader(cluster)
    const [check, upgrade] = commandsIn('docs/installers/helm.md').map(ours)
    const [checked, upgraded] = [await user.type(check), await user.type(upgrade)]

    expect([checked.code, upgraded.code]).toEqual([1, 0])
    expect(await release.shell(/Upgrade the release: (.*)/.exec(upgraded.stdout)?.[1] ?? 'false')).toMatchObject(WORKS)
  })

  test('from a repository is pinned to the version that was checked, also for going on after a kill', async () => {
    const w = widgets(cluster)
    const release = releaseBy(cluster, program)
    await release.install(chartOf({ 'crds/crd.yaml': only(w, 'v1') }))
    const isWhole = await withObject(w)
    const folder = scratch()
    const server = createServer(({ url = '' }, response) => response.end(readFileSync(join(folder, url))))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const chart = chartOf({ 'crds/crd.yaml': only(w, 'v2') }, { version: '2.3.4' })
    const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
    await release.shell(
      `helm package ${chart} -d ${folder} && helm repo index ${folder} && helm repo add mine ${address}`,
    )

    const args = ['upgrade', '--release', release.name, '--chart', 'mine/shop', ...planFlags()]
    expect(await killedAtCrdWrite(cluster, 2, args, release.env)).toBe(true)
    const resume = (await cluster.cli(['status', w.name, '-o', 'json'])).json.crds[0].next.at(-1)
    expect(resume).toContain('--chart mine/shop --chart-version 2.3.4')
    const upgraded = await release.shell(`${resume} ${planFlags().join(' ')}`)

    expect(helmCommandIn(upgraded)).toBe(`helm upgrade ${release.name} mine/shop --namespace default --version 2.3.4`)
    expect(await w.inEtcd()).toEqual({ v2: 1 })
    await isWhole()
  })

  test('is stopped by a hook or a namespace with which Helm would delete objects, and by an object that is invalid', async () => {
    const [listed, w] = [1, 2].map(() => widgets(cluster))
    const release = releaseBy(cluster, program)
    const metadata = { annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } }
    const hook = { 'templates/hook.yaml': { apiVersion: 'v1', kind: 'List', metadata, items: [only(listed, 'v1')] } }
    const crd = { 'templates/crd.yaml': only(w, 'v1') }
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: release.name } }
    await release.install(chartOf({ ...hook, ...crd, 'templates/namespace.yaml': namespace }))

    const { json } = await release.check(
      chartOf({ ...hook, ...crd, 'templates/own.yaml': w.manifest('v1', 'a', { sise: 1 }) }),
    )

    expect([json.upgrade, codesIn(json, 'error').sort()]).toEqual([
      'blocked',
      ['chart-object', 'helm-hook', 'helm-namespace'],
    ])
    expect(await release.shell(findingsIn(json, 'helm-namespace')[0].next)).toMatchObject(WORKS)
    expect(await release.shell(helmCommandIn(await release.upgrade(chartOf(crd))))).toMatchObject(WORKS)
    expect((await cluster.resource('v1', 'namespaces').get(namespace.metadata)).status).toEqual({ phase: 'Active' })
  })

  test('that cannot be judged is refused, without a word of its values', async () => {
    const w = widgets(cluster)
    const release = releaseBy(cluster, program)
    const chart = chartOf({ 'templates/crd.yaml': only(w, 'v1') })
    const refusal = async (...args: Parameters<typeof release.show>) => {
      const { code, stderr } = await release.show(...args)
      return code === 2 ? stderr : `exit ${code}`
    }
    expect(await refusal(chart)).toContain(`there is no Helm release default/${release.name}`)
    await release.install(chart)

    expect(await refusal(chart, '--release-namespace', 'other')).toContain('Pass --release-namespace default')
    const failing = chartOf({ 'templates/bad.yaml': '{{ fail .Values.password }}' })
    expect(await refusal(failing)).toContain('at shop/templates/bad.yaml:1')
    expect(await refusal(chart, '--values', fileOf('values.yaml', `a: *${CANARY}`))).toContain('values.yaml:1')
    expect(await refusal(chart, '--set', CANARY)).toContain('cannot read --set')
    for (const version of ['4.0.5', '4.1.0', '3.13.3']) {
      writeFileSync(join(release.env.PATH.split(':')[0], 'helm'), `#!/bin/sh\necho v${version}+g1234567\n`)
      expect(await refusal(chart)).toContain(`helm is ${version}`)
    }
  })

  test('whose template would undo --keep-old needs consent, and plain -f warns of what else the release has', async () => {
    const [w, other, unused] = [1, 2, 3].map(() => widgets(cluster))
    const release = releaseBy(cluster, program)
    const others = { 'templates/others.yaml': [only(other, 'v1'), only(unused, 'v1')] }
    await release.install(chartOf({ 'templates/crd.yaml': only(w, 'v1'), ...others }))
    await withObject(other)

    const kept = await release.check(chartOf({ 'templates/crd.yaml': only(w, 'v2'), ...others }), '--keep-old')
    expect(findingsIn(kept.json, 'helm-reverts')).toMatchObject([{ upgrade: 'needs-accept' }])
    const { json } = await cluster.cli(['check', '-f', bundleOf(only(w, 'v1')), '-o', 'json'])
    expect(findingsIn(json, 'missing-crd')).toMatchObject([{ severity: 'warning', objects: [{ name: other.name }] }])
  })
})
