import { expect, test } from 'vitest'
import { crdIn } from '../../../test/support/crds.js'
import { Converter } from '../../core/conversion/converter.js'
import { Consent } from '../../core/findings/consent.js'
import { finding } from '../../core/findings/finding.js'
import { changesOf } from '../../run/goal.js'
import { planBatch } from '../../run/plan.js'
import type { Diagnosis } from './diagnose.js'
import { planRescue } from './plan.js'

const crd = crdIn({ versions: { v2: ['a'] } })
const hooked = crdIn({ versions: { v1: ['a'], v2: ['a'] }, webhook: 'https://example.com/' })
const unfinished = crdIn({
  versions: { v1: ['a'], v2: ['a'] },
  annotations: { 'crdshift.dev/rescue': '{"format":1,"added":["v1"]}' },
})
const deleted = { ...crd, metadata: { ...crd.metadata, deletionTimestamp: '2026-01-01T00:00:00Z' } }
const withPack = crdIn({
  versions: { v1: ['a'], v2: ['a'] },
  annotations: { 'crdshift.dev/rescue': '{"format":2,"added":["v1"],"packs":[{"name":"p","source":"p.yaml"}]}' },
})
const removable = { problem: finding('dead-webhook', {}), versions: hooked.spec.versions }
const needed = { problem: finding('dead-webhook/needed', { crd: 'widgets.example.com', isNamed: true }) }

const upgrading = crdIn({
  versions: { v1: ['a'], v2: ['a'] },
  annotations: { 'crdshift.dev/upgrade': '{"format":2,"to":"v2"}' },
})
const cutShort = crdIn({ versions: { v2: ['a'] }, annotations: { 'crdshift.dev/rescue': '{"format":2,"add' } })
const pack = {
  converter: new Converter({ group: 'example.com', kind: 'Widget', hops: [{ from: 'v1', to: 'v2', steps: [] }] }),
  digest: '1',
}
const ALL = 'prepare switch rewrite retire apply audit'

test.each<[string, Partial<Diagnosis>, boolean, string[], string]>([
  ['a healthy CRD', {}, false, [], ''],
  ['a removed version', { removedVersion: 'v1' }, false, ['removed-version'], `none: hold ${ALL}`],
  ['with a pack', { removedVersion: 'v1' }, true, ['removed-version'], `paused: ${ALL}`],
  [
    'under a webhook, which converts in place of the pack',
    { crd: hooked, removedVersion: 'v0' },
    true,
    ['removed-version'],
    `webhook: ${ALL}`,
  ],
  ['a record of format 1', { crd: unfinished }, false, ['unfinished'], `none: ${ALL}`],
  ['stale managedFields', { staleObjects: 2 }, false, ['managed-fields'], 'none: prepare rewrite retire audit'],
  ['a dead webhook', { crd: hooked, webhook: removable }, false, ['dead-webhook'], `none: ${ALL}`],
  ['one that is needed', { crd: hooked, webhook: needed, listError: 'refused' }, false, ['dead-webhook'], ''],
  [
    'references to a version that is not served',
    { staleReferences: 1 },
    false,
    ['owner-references'],
    'none: retire audit',
  ],
  [
    'a CRD that is being deleted',
    { crd: deleted, removedVersion: 'v1' },
    false,
    ['removed-version', 'deletion-pending'],
    'none: hold await-deletion',
  ],
  ['a rerun that lacks the recorded pack', { crd: withPack }, false, ['unfinished', 'unfinished'], ''],
  ['an unfinished upgrade', { crd: upgrading, staleObjects: 1 }, false, ['managed-fields', 'busy'], ''],
  ['a record that is cut short', { crd: cutShort }, false, ['unfinished', 'record-unreadable'], ''],
  ['an unknown cause', { listError: 'etcd is down' }, false, ['unreadable'], ''],
])('%s', (_name, found, hasConverter, codes, plan) => {
  const settings = { packs: [], hasConverter, allowLoss: false, consent: new Consent(), canWiden: true }
  const { problems, batch } = planRescue(
    { crd, staleObjects: 0, staleReferences: 0, terminating: [], copies: [], settleMs: 0, ...found },
    { ...settings, pack: hasConverter ? pack : undefined },
  )
  const actions = batch && [...(batch.first ?? []), ...planBatch(batch)].map(({ action }) => action)
  const summary = batch ? `${changesOf(batch)[0].converter.name}: ${actions?.join(' ')}` : ''
  expect([problems.map(({ code }) => code), summary]).toEqual([codes, plan])
})
