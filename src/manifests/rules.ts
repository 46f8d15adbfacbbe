import { versionOf } from '../object/crd.js'
import { finding } from '../report/finding.js'
import type { Context } from './context.js'
import type { Site } from './site.js'

/**
 * Reports an RBAC or admission rule that covers only what is being left. Widening a permission is for a person to do.
 * Returns the fields that need no further look.
 */
export function reportRule(rule: Site, owner: Site, context: Context): string[] {
  const groups = rule.at('apiGroups').items()
  if (groups.length === 0) return []
  const resources = listAt(rule, 'resources')
  const rules = owner.at(...rule.path.slice(owner.path.length, -1)).items()
  const isCovered = (apiGroup: string, version?: string): boolean =>
    resources.every((resource) =>
      [rule, ...rules].some(
        (other) =>
          covers(other, 'apiGroups', apiGroup) &&
          covers(other, 'resources', resource) &&
          listAt(rule, 'verbs').every((verb) => covers(other, 'verbs', verb)) &&
          (version === undefined || covers(other, 'apiVersions', version)),
      ),
    ) && [rule, ...rules].some((other) => covers(other, 'apiGroups', apiGroup))

  for (const { text: group = '', line } of groups) {
    const [successor = ''] = context.mentions.newGroups
    if (context.mentions.isOnlyOldGroup(group, isCovered))
      rule.file.findings.push(finding('old-rule', { name: group, successor }, { line }))
    else if (group !== context.routes.from) reportVersions(rule, group, context, isCovered)
  }
  return ['apiGroups']
}

function reportVersions(
  rule: Site,
  group: string,
  { routes }: Context,
  isCovered: (group: string, version: string) => boolean,
): void {
  const resources = listAt(rule, 'resources').map((resource) => resource.split('/')[0])
  const isNamed = (kind: string): boolean => {
    // Without its CRD, a kind's plural is known only roughly.
    const plural = routes.crdsOf(group, kind)[0]?.spec.names.plural
    const stem = kind.toLowerCase().replace(/y$/, '')
    return resources.some((name) => name === '*' || (plural ? name === plural : name?.startsWith(stem)))
  }
  for (const { text, line } of rule.at('apiVersions').items()) {
    const name = `${group}/${text}`
    const uncovered = routes.types
      .map(({ kind }) => (isNamed(kind) ? routes.of({ apiVersion: name, kind }) : undefined))
      .find((route) => route && !isCovered(group, versionOf(route.to.apiVersion)))
    if (uncovered) rule.file.findings.push(finding('old-rule', { name, successor: uncovered.to.apiVersion }, { line }))
  }
}

function listAt(rule: Site, key: string): string[] {
  return rule
    .at(key)
    .items()
    .map(({ text }) => text ?? '')
}

function covers(rule: Site, key: string, name: string): boolean {
  return listAt(rule, key).some((each) => each === name || each === '*')
}
