import { count } from '../../object/text.js'
import { formatRef } from '../../object/types.js'
import type { CheckReport, CrdReport } from '../../upgrade/check.js'
import type { UpgradeFinding } from '../../upgrade/findings.js'
import type { Line } from '../output.js'

const EXAMPLES = 3
const STYLES = { error: 'red', warning: 'yellow', info: 'dim' } as const

export function renderFindings({ crds }: CheckReport): Line[] {
  const quiet = crds.filter(({ findings }) => findings.length === 0)
  const fresh = quiet.filter(({ storedVersions }) => !storedVersions).length
  return [
    ...crds.filter(({ findings }) => findings.length > 0).flatMap(renderCrd),
    ...(quiet.length > 0
      ? [`Nothing found in ${count(quiet.length, 'CRD')}${fresh > 0 ? ` (${fresh} new)` : ''}.`, '']
      : []),
  ]
}

export function renderVerdict({ safeToApply, upgrade }: CheckReport): Line[] {
  const verdicts = {
    safe: { text: 'crdshift upgrade: can do it safely.', style: 'green' },
    'needs-allow-loss': { text: 'crdshift upgrade: would lose values, so it needs --allow-loss.', style: 'red' },
    blocked: { text: 'crdshift upgrade: is blocked until the errors above are dealt with.', style: 'red' },
  } as const
  return [
    safeToApply
      ? { text: 'kubectl apply:    is safe.', style: 'green' }
      : { text: 'kubectl apply:    would fail, or do harm.', style: 'red' },
    verdicts[upgrade],
  ]
}

function renderCrd({ name, storedVersions, storageVersion, objects, findings }: CrdReport): Line[] {
  const way = `${storedVersions?.join(', ') ?? 'new'} -> ${storageVersion}${objects === null ? '' : `, ${count(objects, 'object')}`}`
  // Findings with the same next step share one line for it.
  return [
    { text: `${name} (${way})`, style: 'bold' },
    ...findings.flatMap((finding, index) => renderFinding(finding, finding.next !== findings[index + 1]?.next)),
    '',
  ]
}

function renderFinding({ severity, path, message, objects, next }: UpgradeFinding, withNext: boolean): Line[] {
  const indent = ' '.repeat(11)
  const examples = objects
    .slice(0, EXAMPLES)
    .map((object) => `${object.kind ? `${object.kind} ` : ''}${formatRef(object)}`)
  return [
    { text: `  ${severity.padEnd(9)}${path ? `${path}: ` : ''}${message}`, style: STYLES[severity] },
    ...(objects.length > 0
      ? [
          `${indent}${count(objects.length, 'object')}: ${examples.join(', ')}${objects.length > EXAMPLES ? ', ...' : ''}`,
        ]
      : []),
    ...(withNext ? [`${indent}Next: ${next}`] : []),
  ]
}
