import { count, firstOf } from '../object/text.js'
import { formatRef } from '../object/types.js'
import type { FindingGroup } from './findings.js'

/** What a finding of `check` leaves for a person once the upgrade is done, if anything. */
export function todoFor(crd: string, { finding, objects }: FindingGroup): string[] {
  const { code, facts, path } = finding
  const examples = `${crd} ${firstOf(objects.map(formatRef), 3)}`
  if (code === 'version-unserved')
    return [
      `Convert manifests that use a version of ${crd} that is no longer served, to ${facts.to}. Given a pack, "crdshift convert -f PATH --to ${facts.to}" does it.`,
    ]
  if (code === 'old-writer')
    return [
      `Make "${facts.manager}" use ${facts.to}: it wrote ${count(objects.length, 'object')} of ${crd} through a version that is no longer served.`,
    ]
  if (
    code === 'status-removed' ||
    code === 'served-unconverted' ||
    code === 'keep-old-webhook' ||
    code === 'keep-old-narrower' ||
    code === 'scale-changed'
  )
    return [`${crd}: ${finding.message}. ${finding.next}`]
  if (code === 'uncopied')
    return [`Copy ${count(objects.length, 'object')} of ${facts.from} to ${facts.to}: ${finding.next}`]
  if (code === 'old-group-role')
    return [
      `Add ${facts.to} to the RBAC rules of ${firstOf(
        objects.map((role) => `${role.kind} ${formatRef(role)}`),
        3,
      )}.`,
    ]
  if (code === 'unchecked-successors') return [`${finding.message}.`]
  if (code === 'invalid') return [`Fix ${examples}, at ${path || 'the root'}: ${facts.reason}`]
  return code === 'remainder' ? [`${path} of ${examples} now lives only in the remainder annotation.`] : []
}
