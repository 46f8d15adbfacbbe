import { CrdshiftError } from '../../index.js'
import type { Requirement, Selector } from './types.js'

type Labels = Record<string, string>

/** Keys whose values a provisioner decides, such as the zone. A claim can ask for them, but not set them. */
const PROVISIONERS_KEY = /^(([^/]+\.)?(kubernetes|k8s)\.io|karpenter\.[^/]+)\//

export function selects(selector: Selector, labels: Labels = {}): boolean {
  return termsOf(selector).every((term) => holds(term, valueOf(labels, term.key)))
}

/** The Workspace's CRD does not check its selector. */
export function selectorFault({ matchExpressions = [] }: Selector): string | undefined {
  for (const { key, operator, values = [] } of matchExpressions) {
    const takesValues = operator === 'In' || operator === 'NotIn'
    if (!takesValues && operator !== 'Exists' && operator !== 'DoesNotExist')
      return `the operator "${operator}" on ${key} is none of In, NotIn, Exists and DoesNotExist`
    if (takesValues !== values.length > 0) return `${operator} on ${key} takes ${takesValues ? 'some' : 'no'} values`
  }
  return undefined
}

/** What a claim must carry for its node to be selected. Throws if no node with the `fixed` labels could be. */
export function constraintsFor(selector: Selector, fixed: Labels): { labels: Labels; requirements: Requirement[] } {
  const { matchLabels, matchExpressions = [] } = selector
  const labels = { ...matchLabels }
  const requirements = matchExpressions.filter(({ key }) => PROVISIONERS_KEY.test(key))
  const terms = termsOf(selector)
  for (const key of new Set(terms.map((term) => term.key))) {
    const onKey = terms.filter((term) => term.key === key)
    const given = valueOf(fixed, key)
    const candidates =
      given === undefined ? [undefined, ...onKey.flatMap(({ values = [] }) => values), 'true'] : [given]
    const fitting = candidates.filter((value) => onKey.every((term) => holds(term, value)))
    if (fitting.length === 0)
      throw new CrdshiftError(`resource.labelSelector: no new node could meet what it asks of the label ${key}`)
    if (fitting[0] !== undefined && !PROVISIONERS_KEY.test(key)) labels[key] = fitting[0]
  }
  return { labels, requirements }
}

export function oneOf(key: string, ...values: string[]): Requirement {
  return { key, operator: 'In', values }
}

function termsOf({ matchLabels = {}, matchExpressions = [] }: Selector): Requirement[] {
  return [...Object.entries(matchLabels).map(([key, value]) => oneOf(key, value)), ...matchExpressions]
}

function valueOf(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined
}

function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  const isListed = value !== undefined && values.includes(value)
  if (operator === 'In') return isListed
  if (operator === 'NotIn') return !isListed
  return operator === (value === undefined ? 'DoesNotExist' : 'Exists')
}
