import { readFileSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { expect, test } from 'vitest'
import { converterFor, convertersOf, schemasOf } from '../../src/core/conversion/converter.js'
import { groupOf, versionOf } from '../../src/core/object/crd.js'
import { setIn } from '../../src/core/object/edit.js'
import { parsePath } from '../../src/core/object/path.js'
import { parseDuration, parseQuantity } from '../../src/core/object/units.js'
import { ALIAS_VERSION, KUBELET, MIGRATED, REFERENCE, UBUNTU } from '../../src/packs/karpenter/annotations.js'
import karpenter from '../../src/packs/karpenter/index.js'
import type { Loose } from '../support/servers.js'
import { upstream, upstreamPath } from './upstream.js'

const lines = (file: string): Loose[] =>
  readFileSync(upstreamPath(`karpenter/${file}`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
const [vectors, edges] = [lines('conversions.jsonl'), lines('conversions-edge.jsonl')]
const converters = convertersOf([karpenter])
const schemas = new Map(upstream('karpenter/crds/v1.0.14').map((crd) => [crd.spec.names.kind, schemasOf(crd)]))

function convert(object: Loose, apiVersion: string, pools: Loose[] = []): Loose {
  const converter = converterFor(converters, groupOf(apiVersion), object.kind)
  const wanted = converter?.conversion.lookup?.(object, versionOf(apiVersion))
  const lookedUp = pools.find((pool) => pool.metadata.name === wanted?.name) ?? null
  return converter?.convert(object, versionOf(apiVersion), { schemas: schemas.get(object.kind), lookedUp })
}

/** An object without what Go's serialisation adds, drops or respells, and without our remainder. */
function withoutNoise(value: Loose, path: string[] = []): Loose {
  const [key, parent] = [path.at(-1) ?? '', path.at(-2) ?? '']
  if (key === 'crdshift.dev/remainder' || value === null) return undefined
  if (key === KUBELET)
    return JSON.stringify(JSON.parse(value), (name, child) =>
      name === 'evictionSoftGracePeriod' ? withoutNoise(child, [name]) : child,
    )
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => withoutNoise(item, path)) : undefined
  if (typeof value === 'object') {
    const kept = Object.entries(value)
      .map(([name, child]) => [name, withoutNoise(child, [...path, name])])
      .filter(([, child]) => child !== undefined)
    return kept.length > 0 || key === 'kubelet' ? Object.fromEntries(kept) : undefined
  }
  if (key === 'lastTransitionTime') return Math.floor(Date.parse(value) / 1000)
  if (key === 'duration' || parent === 'evictionSoftGracePeriod') return String(parseDuration(value))
  if (key === 'volumeSize' || ['limits', 'requests', 'capacity', 'allocatable', 'resources'].includes(parent))
    return String(parseQuantity(String(value)))
  const dropsZero = [
    'rootVolume',
    'observedGeneration',
    'role',
    'kind',
    'id',
    'name',
    'owner',
    'reason',
    'message',
  ].includes(key)
  return dropsZero && !value ? undefined : value
}

const annotation = (key: string) => `metadata.annotations["${key}"]`
const REF = 'spec.template.spec.nodeClassRef'
const placeholder = { 'spec.amiSelectorTerms': [{ id: 'ami-placeholder' }] }
const input = (name: string) => vectors.find((vector) => vector.name === name).input

/** Where we differ on purpose: upstream's fault, and what we give in its place. docs/packs/karpenter.md explains each. */
const DEVIATIONS: Record<string, [fault: string, instead: Record<string, Loose>]> = {
  'nodepool/v1-to-v1beta1/underutilized-never': ['F2', { 'spec.disruption.consolidateAfter': 'Never' }],
  'nodepool/v1beta1-to-v1/when-underutilized-never': ['F3', { 'spec.disruption.consolidateAfter': 'Never' }],
  'nodepool/v1-to-v1beta1/ref-annotation-stale': ['F4', { [`${REF}.name`]: 'new' }],
  'nodepool/v1-to-v1beta1/ref-annotation-null': ['F4', { [REF]: { kind: 'EC2NodeClass', name: 'default' } }],
  'nodepool/v1-to-v1beta1/ref-other-provider': ['F4', { [`${REF}.apiVersion`]: 'karpenter.azure.com' }],
  'nodeclaim/v1-to-v1beta1/ref-annotation-stale': ['F4', { 'spec.nodeClassRef.name': 'default' }],
  'ec2nodeclass/v1-to-v1beta1/alias-latest-leftover-version': ['F5', { [annotation(ALIAS_VERSION)]: undefined }],
  'ec2nodeclass/v1-to-v1beta1/ubuntu-stale-moved-to-alias': ['F5', { 'spec.amiFamily': 'AL2023' }],
  'ec2nodeclass/v1-to-v1beta1/ubuntu-stale-terms-and-devices-edited': [
    'F5',
    {
      spec: { ...input('ec2nodeclass/v1-to-v1beta1/ubuntu-stale-terms-and-devices-edited').spec, amiFamily: 'Ubuntu' },
    },
  ],
  'ec2nodeclass/v1beta1-to-v1/alias-version-family-changed': [
    'F5',
    { 'spec.amiSelectorTerms': [{ alias: 'windows2022@latest' }] },
  ],
  'ec2nodeclass/v1beta1-to-v1/leftover-ubuntu-annotation': ['F5', { [annotation(UBUNTU)]: undefined }],
  'ec2nodeclass/v1-to-v1beta1/alias-with-custom-family': ['F6', placeholder],
  'ec2nodeclass/v1-to-v1beta1/example-custom-family-with-alias': ['F6', placeholder],
  'ec2nodeclass/v1beta1-to-v1/alias-version-empty': ['F10', { 'spec.amiSelectorTerms': [{ alias: 'al2@latest' }] }],
  'ec2nodeclass/v1beta1-to-v1/tag-reserved-in-v1': ['F10', { 'spec.tags["eks:eks-cluster-name"]': undefined }],
  'nodepool/v1beta1-to-v1/ref-api-version-without-slash': ['F10', { [`${REF}.group`]: 'karpenter.k8s.aws' }],
}

test('every vector is there, and every deviation is a real one', () => {
  expect([vectors.length, edges.length]).toEqual([167, 8])
  const differs = ({ input: given, desiredAPIVersion, output, context }: Loose) =>
    !isDeepStrictEqual(withoutNoise(convert(given, desiredAPIVersion, context?.nodePools)), withoutNoise(output))
  expect(
    vectors
      .filter(differs)
      .map(({ name }) => String(name))
      .sort(),
  ).toEqual(Object.keys(DEVIATIONS).sort())
})

test.each(vectors)('$name', ({ name, input: given, desiredAPIVersion, output, context }) => {
  const expected = Object.entries(DEVIATIONS[name]?.[1] ?? {}).reduce(
    (object, [path, value]) => setIn(object, parsePath(path), value),
    output,
  )
  const converted = convert(given, desiredAPIVersion, context?.nodePools)
  expect(withoutNoise(converted)).toEqual(withoutNoise(expected))
  // Exactly, with no allowance for noise.
  expect({ ...convert(converted, given.apiVersion), metadata: undefined }).toEqual({ ...given, metadata: undefined })
})

test.each(edges)('$name converts, and loses nothing', ({ input: given, desiredAPIVersion }) => {
  const converted = convert(given, desiredAPIVersion)
  expect(['spec' in converted, converted.apiVersion]).toEqual(['spec' in given, desiredAPIVersion])
  const bare = (object: Loose) =>
    [REFERENCE, MIGRATED].reduce((rest, key) => setIn(rest, ['metadata', 'annotations', key], undefined), object)
  expect(convert(converted, given.apiVersion)).toMatchObject(bare(given))
})
