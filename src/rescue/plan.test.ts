import { expect, test } from 'vitest'
import { crdIn } from '../../test/support/crds.js'
import { finding } from '../report/finding.js'
import type { Diagnosis } from './diagnose.js'
import { planRescue } from './plan.js'

const crd = crdIn({ versions: { v2: ['a'] } })
const hooked = crdIn({ versions: { v1: ['a'], v2: ['a'] }, webhook: 'https://example.com/' })
const unfinished = crdIn({
  versions: { v1: ['a'], v2: ['a'] },
  annotations: { 'crdshift.dev/rescue': '{"format":1,"added":["v1"]}' },
})
const removable = { problem: finding('dead-webhook', {}), versions: hooked.spec.versions }
const needed = { problem: finding('webhook-needed', { crd: 'widgets.example.com', isNamed: true }) }

test.each<[string, Partial<Diagnosis>, boolean, string[], string]>([
  ['a healthy CRD', {}, false, [], ''],
  ['a removed version', { removedVersion: 'v1' }, false, ['removed-version'], 're-add migrate take-out release'],
  ['with a pack', { removedVersion: 'v1' }, true, ['removed-version'], 're-add convert migrate take-out release'],
  [
    'under a webhook, which converts in place of the pack',
    { crd: hooked, removedVersion: 'v0' },
    true,
    ['removed-version'],
    're-add migrate take-out release',
  ],
  ['a record of format 1', { crd: unfinished }, false, ['unfinished'], 're-add migrate take-out release'],
  ['stale managedFields', { staleObjects: 2 }, false, ['stale-managed-fields'], 'migrate'],
  [
    'a dead webhook',
    { crd: hooked, webhook: removable },
    false,
    ['dead-webhook'],
    'back-up-crd write back-up migrate release',
  ],
  [
    'one that may work',
    { crd: hooked, webhook: { ...removable, mayWork: true } },
    false,
    ['dead-webhook'],
    'back-up migrate write migrate release',
  ],
  ['one that is needed', { crd: hooked, webhook: needed, listError: 'refused' }, false, ['webhook-needed'], ''],
  ['an unknown cause', { listError: 'etcd is down' }, false, ['unreadable'], ''],
])('%s', (_name, found, hasConverter, codes, actions) => {
  const { problems, steps } = planRescue({ crd, staleObjects: 0, settleMs: 0, ...found }, hasConverter)
  expect([problems.map(({ code }) => code), steps.map(({ action }) => action).join(' ')]).toEqual([codes, actions])
})
