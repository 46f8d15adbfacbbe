import { flagWords, type Command } from '../../core/findings/command.js'
import type { Weighed } from '../../core/findings/finding.js'
import { isGapCode } from '../../core/findings/gaps.js'
import { draftCommand, type LikelyMove } from '../../core/findings/sentences/objects.js'
import { weighedIn, type CheckReport, type CrdReport, type UpgradeFinding } from '../../jobs/check/report.js'
import { count, firstOf } from '../../core/object/text.js'
import { examplesOf } from '../../core/findings/findings.js'
import type { Line } from '../output.js'

/** Whether a finding says that not all was seen. */
const isUnseen = (code: string): boolean => code === 'unpredictable' || isGapCode(code)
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

export function renderVerdict(report: CheckReport): Line[] {
  const [apply, upgrade] = verdictsOf(report)
  return [
    { text: `${`${plainWayOf(report)}:`.padEnd(18)}${apply.text}.`, style: apply.style },
    { text: `crdshift upgrade: ${upgrade.text}.`, style: upgrade.style },
  ]
}

/** What would install the CRDs without crdshift. */
export function plainWayOf({ helm }: CheckReport): string {
  return helm ? 'helm upgrade' : 'kubectl apply'
}

type Verdict = Exclude<Line, string>

export function verdictsOf(report: CheckReport): [apply: Verdict, upgrade: Verdict] {
  return [applyVerdict(report), upgradeVerdict(report, weighedIn(report))]
}

function applyVerdict({ safeToApply, acceptance, invalidObjects, crds, fromFiles }: CheckReport): Verdict {
  const doomed = crds.filter(({ findings }) => findings.some(({ code }) => code === 'helm-deletes'))
  if (doomed.length > 0) return { text: `would delete ${describeDoomed(doomed)}`, style: 'red' }
  if (acceptance === 'refused') return { text: 'would fail', style: 'red' }
  if (!safeToApply) return { text: 'would do harm', style: 'red' }
  const invalid = invalidObjects > 0 ? `${count(invalidObjects, 'object')} would be invalid` : undefined
  if (acceptance === 'untried')
    return {
      text: `was not tried, as that needs ${fromFiles ? 'a cluster' : 'permission'}. ${invalid ?? 'Nothing was found against it'}`,
      style: 'yellow',
    }
  const isUnsure = crds.some(({ findings }) => findings.some(({ code }) => isUnseen(code)))
  const caveat = invalid ?? uncopied(crds) ?? (isUnsure && 'not all that it does can be seen from here')
  return caveat ? { text: `would be accepted, but ${caveat}`, style: 'yellow' } : { text: 'is safe', style: 'green' }
}

function describeDoomed(crds: CrdReport[]): string {
  const total = crds.reduce((sum, { objects }) => sum + (objects ?? Number.NaN), 0)
  const names = crds.map(({ name }) => name)
  return `${firstOf(names, 3)}, with ${Number.isNaN(total) ? 'every object' : count(total, 'object')}`
}

/** `open` are the findings that no consent covers. */
export function upgradeVerdict(report: CheckReport, open: readonly Weighed[]): Verdict {
  const { upgrade, invalidObjects, crds, fromFiles } = report
  if (upgrade === 'blocked') return { text: 'is blocked until each "blocker" is dealt with', style: 'red' }
  const findings = crds.flatMap((crd) => crd.findings)
  const invalid = invalidObjects > 0 && `${count(invalidObjects, 'object')} would be invalid`
  const flags = consentFlags(open).join(' ')
  const also = invalid ? `. ${invalid}` : ''
  if (upgrade === 'needs-allow-loss' && likelyMoveIn(report))
    return {
      text: `would lose values that look moved, so it needs a pack, which "crdshift draft" proposes${also}`,
      style: 'red',
    }
  if (upgrade === 'needs-allow-loss') return { text: `would lose values, so it needs ${flags}${also}`, style: 'red' }
  if (upgrade === 'needs-accept')
    return { text: `does not handle every error, so it needs ${flags}${also}`, style: 'red' }
  const caveats = [
    invalid,
    uncopied(crds),
    findings.some(({ code, severity }) => code === 'loss' && severity === 'warning') &&
      'it gives up values, as a pack intends',
    fromFiles && 'only files were checked',
    fromFiles && crds.every(({ objects }) => objects === 0) && 'no manifest is of these CRDs',
    findings.some(({ code }) => code === 'lost-earlier') && 'it is not done until the lost values are back or given up',
    findings.some(({ code, handling }) => (isUnseen(code) && !handling) || code === 'untried') &&
      'not all that it does can be seen from here',
  ].filter(Boolean)
  return caveats.length > 0
    ? { text: `can go ahead, but ${caveats.join(', and ')}`, style: 'yellow' }
    : { text: 'can do it safely', style: 'green' }
}

/** The flags that accept these findings. */
export function consentFlags(findings: readonly Weighed[]): string[] {
  const codes = findings.filter(({ effect }) => effect === 'needs-accept').map(({ code }) => code)
  const loses = findings.some(({ effect }) => effect === 'needs-allow-loss')
  return [...(loses ? ['--allow-loss'] : []), ...flagWords('--accept', [...new Set(codes)])]
}

/** The command that drafts a pack, if a lost value looks moved. Giving such a value up is seldom what anyone wants. */
export function likelyMoveIn({ crds }: Pick<CheckReport, 'crds'>): Command | undefined {
  const { move, version } =
    crds.flatMap(({ findings }) => findings).find(({ upgrade, facts }) => upgrade !== 'proceeds' && facts.move)
      ?.facts ?? {}
  return typeof version === 'string' ? draftCommand(move as unknown as LikelyMove, version) : undefined
}

function uncopied(crds: CrdReport[]): string | undefined {
  const isLeft = crds.some(({ findings }) => findings.some(({ code }) => code === 'uncopied'))
  return isLeft ? 'objects stay in the old kind until "crdshift copy" is run' : undefined
}

/** What needs a person comes first, and then the error that people arrive with. */
function urgency({ upgrade, code }: UpgradeFinding): number {
  return [upgrade === 'blocked', upgrade !== 'proceeds', code === 'stored-version-removed', true].indexOf(true)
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

type Shown = Omit<UpgradeFinding, 'upgrade' | 'handling' | 'facts' | 'samples'> & Partial<UpgradeFinding>

export function renderFinding(
  { code, severity, upgrade, path, message, objects, next, samples = [] }: Shown,
  withNext: boolean,
): Line[] {
  const indent = ' '.repeat(11)
  return [
    {
      text: `  ${(upgrade === 'blocked' ? 'blocker' : severity).padEnd(9)}${path ? `${path}: ` : ''}${message}`,
      style: STYLES[severity],
    },
    ...(objects.length > 0 ? [`${indent}${count(objects.length, 'object')}: ${examplesOf(objects)}`] : []),
    ...(samples.length > 0 ? [`${indent}Such as ${samples.join(' or ')}`] : []),
    ...(withNext ? [`${indent}Next: ${next}`] : []),
    ...(withNext && upgrade === 'needs-accept' ? [`${indent}${toAccept(code)}`] : []),
  ]
}

export function toAccept(code: string): string {
  return `To go on in spite of it: --accept ${code}`
}
