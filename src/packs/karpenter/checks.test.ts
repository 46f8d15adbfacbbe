import { expect, test } from 'vitest'
import type { JsonObject } from '../../index.js'
import { checks } from './checks.js'

function blockers(kind: string, spec: JsonObject, annotations = {}, versions = ['v1']) {
  const object = { apiVersion: 'any/v1', kind, metadata: { annotations }, spec }
  return checks.flatMap((each) => (each.kind === kind ? each.check(object, { versions }) : [])).map(({ path }) => path)
}

test('a nodeClassRef needs its group, kind and name once v1beta1 is gone', () => {
  const nodeClassRef = { name: 'default', kind: '' }
  expect(blockers('NodeClaim', { nodeClassRef })).toEqual(['spec.nodeClassRef.group', 'spec.nodeClassRef.kind'])
  expect(blockers('NodePool', { template: { spec: { nodeClassRef: { group: 'a', kind: 'B' } } } })).toEqual([
    'spec.template.spec.nodeClassRef.name',
  ])
  expect(blockers('NodeClaim', { nodeClassRef }, {}, ['v1beta1', 'v1'])).toEqual([])
})

test('a class that was Ubuntu blocks until it selects a real image', () => {
  const ubuntu = { 'compatibility.karpenter.k8s.aws/v1beta1-ubuntu': 'amiFamily,incompatible' }
  const selecting = (id: string) => ({ amiSelectorTerms: [{ id }] })
  expect(blockers('EC2NodeClass', selecting('ami-placeholder'), ubuntu)).toEqual(['spec.amiSelectorTerms'])
  expect(blockers('EC2NodeClass', selecting('ami-0123'), ubuntu)).toEqual([])
  expect(blockers('EC2NodeClass', selecting('ami-placeholder'))).toEqual([])
})
