import type { CheckReport, CrdReport, UpgradeFinding } from '../../check/report.js'
import { count } from '../../object/text.js'
import { formatRef } from '../../object/types.js'
import type { Line } from '../output.js'

const EXAMPLES = 3
const STYLES = { error: 'red', warning: 'yellow', info: 'dim' } as const

/** `isUpgrading` is for the upgrade's own report, which must not tell people to run it. */
export function renderFindings({ crds }: CheckReport, isUpgrading: boolean = false): Line[] {
  const quiet = crds.filter(({ findings }) => findings.length === 0)
  const fresh = quiet.filter(({ storedVersions }) => !storedVersions).length
  return [
    ...crds.filter(({ findings }) => findings.length > 0).flatMap((crd) => renderCrd(crd, isUpgrading)),
    ...(quiet.length > 0
      ? [`Nothing found in ${count(quiet.length, 'CRD')}${fresh > 0 ? ` (${fresh} new)` : ''}.`, '']
      : []),
  ]
}

export function renderVerdict({ safeToApply, upgrade, crds }: CheckReport): Line[] {
  const isUnproved = crds.some(({ findings }) => findings.some(({ code }) => code === 'unpredictable'))
  const verdicts = {
    safe: isUnproved
      ? ({
          text: 'crdshift upgrade: can try it. It proves what cannot be seen from here, and stops if that fails.',
          style: 'yellow',
        } as const)
      : ({ text: 'crdshift upgrade: can do it safely.', style: 'green' } as const),
    'needs-allow-loss': { text: 'crdshift upgrade: would lose values, so it needs --allow-loss.', style: 'red' },
    blocked: { text: 'crdshift upgrade: is blocked until each "blocker" above is dealt with.', style: 'red' },
  } as const
  return [
    safeToApply
      ? { text: 'kubectl apply:    is safe.', style: 'green' }
      : { text: 'kubectl apply:    would fail, or do harm.', style: 'red' },
    verdicts[upgrade],
  ]
}

/** What needs a person comes first, and then the error that people arrive with. */
function urgency({ upgrade, code }: UpgradeFinding): number {
  return [upgrade === 'blocked', upgrade === 'needs-allow-loss', code === 'stored-version-removed', true].indexOf(true)
}

function renderCrd(crd: CrdReport, isUpgrading: boolean): Line[] {
  const { name, storedVersions, storageVersion, objects } = crd
  const findings = crd.findings
    .toSorted((a, b) => urgency(a) - urgency(b))
    .map((finding) =>
      isUpgrading && finding.handling ? { ...finding, next: `This upgrade ${finding.handling}` } : finding,
    )
  const way = `${storedVersions?.join(', ') ?? 'new'} -> ${storageVersion}${objects === null ? '' : `, ${count(objects, 'object')}`}`
  // Findings with the same next step share one line for it.
  return [
    { text: `${name} (${way})`, style: 'bold' },
    ...findings.flatMap((finding, index) => renderFinding(finding, finding.next !== findings[index + 1]?.next)),
    '',
  ]
}

function renderFinding({ severity, upgrade, path, message, objects, next }: UpgradeFinding, withNext: boolean): Line[] {
  const indent = ' '.repeat(11)
  const examples = objects
    .slice(0, EXAMPLES)
    .map((object) => `${object.kind ? `${object.kind} ` : ''}${formatRef(object)}`)
  return [
    {
      text: `  ${(upgrade === 'blocked' ? 'blocker' : severity).padEnd(9)}${path ? `${path}: ` : ''}${message}`,
      style: STYLES[severity],
    },
    ...(objects.length > 0
      ? [
          `${indent}${count(objects.length, 'object')}: ${examples.join(', ')}${objects.length > EXAMPLES ? ', ...' : ''}`,
        ]
      : []),
    ...(withNext ? [`${indent}Next: ${next}`] : []),
  ]
}
