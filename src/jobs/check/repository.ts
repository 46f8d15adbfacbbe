import { Routes } from '../../core/conversion/routes.js'
import { finding, type Finding, type Subject } from '../../core/findings/finding.js'
import { groupOf, hasVersion, usesWebhook, type CrdSpec } from '../../core/object/crd.js'
import { equal } from '../../core/object/json.js'
import { withAnyItem } from '../../core/object/path.js'
import type { WithPackSet } from '../../core/pack/pack-set.js'
import { LIMITS } from '../../core/yaml/syntax.js'
import { judgeFiles } from '../../files/convert.js'
import type { Repository } from '../../files/repository.js'
import type { FileResult } from '../../files/result.js'
import { offeredPackFor, type CheckOptions } from './check.js'
import type { CheckedCrd } from './checked.js'

/** The server refuses such a manifest, or another finding has the cause. Whatever else stops `convert` may hide a loss. */
const LOSE_NOTHING = ['invalid', 'unconverted', 'linked', 'misspelt-step']

/** Adds what `convert` finds in a repository, so that the two cannot disagree about a patch, a nested object or a loss. */
export function addRepositoryFindings(
  repository: Repository,
  checked: CheckedCrd[],
  options: WithPackSet<CheckOptions>,
): void {
  const routes = new Routes({ packs: options.packs.named, crds: checked.map(withOldVersions), to: 'newest' })
  judgeFiles(repository, { routes })
  const reported = new Set(checked.flatMap(lossesOf))
  const unseen: string[] = []

  for (const result of repository.inputs) {
    const { file } = result.source
    if (result.fault) {
      const needy = checked.filter((crd) => mayChange(result, crd))
      const found = finding('manifest-unknown/unreadable', { reason: result.fault.reason })
      for (const { findings } of needy) findings.add(found, { name: file, file, line: result.fault.line })
      if (needy.length === 0) unseen.push(file)
      continue
    }
    for (const found of result.findings) {
      const { type, namespace, name = type?.kind ?? file, line } = found.subject
      const place: Subject = { namespace, name, file, line }
      const crd = checked.find(
        ({ target: { spec } }) => type?.kind === spec.names.kind && groupOf(type.apiVersion) === spec.group,
      )
      if (found.code !== 'loss') {
        if (found.effect === 'proceeds' || LOSE_NOTHING.includes(found.code)) continue
        const about = crd ?? checked.find(({ target }) => found.message.includes(target.spec.group)) ?? checked[0]
        const reason = found.path ? `${withAnyItem(found.path)}: ${found.message}` : found.message
        about?.findings.add(finding('manifest-unknown/unconverted', { reason }), place)
      } else if (crd && !isMovedByWebhook(crd, found)) {
        const loss = asLoss(found, crd.route && offeredPackFor(crd.route, options))
        if (!reported.has(keyOf(crd, loss, place))) crd.findings.add(loss, place)
      }
    }
  }
  if (unseen.length > 0) checked[0]?.findings.add(finding('unchecked-files', { places: unseen }))
}

/** The new CRD, with the schemas of the versions that go. */
function withOldVersions({ target, route }: CheckedCrd): { spec: CrdSpec } {
  const gone = (route?.live.spec.versions ?? []).filter(({ name }) => !hasVersion(target, name))
  const versions = [...target.spec.versions, ...gone.map((each) => ({ ...each, served: false, storage: false }))]
  return { spec: { ...target.spec, versions } }
}

/** Whether a file that cannot be read may hold an object of a CRD that changes. `convert` may have shown that it loses nothing. */
function mayChange({ source, status, objects }: FileResult, { target, route }: CheckedCrd): boolean {
  if (equal(route?.live.spec.versions, target.spec.versions)) return false
  if (source.bytes.length > LIMITS.size) return true
  const text = source.text.replaceAll('\0', '')
  const { group, names } = target.spec
  const isShown = status === 'converted' && objects.some(({ kind }) => kind === names.kind)
  const isKustomization = status === 'held-back' && /kustomization[^/]*$/i.test(source.file)
  return isKustomization || (!isShown && text.includes(names.kind) && text.includes(group))
}

/** No schema shows where the project's webhook puts a value of another version. */
function isMovedByWebhook({ target, route }: CheckedCrd, { subject, facts }: Finding): boolean {
  const isConverted = 'version' in facts && !subject.type?.apiVersion.endsWith(`/${String(facts.version)}`)
  return isConverted && !route?.pack && (usesWebhook(target) || (route !== undefined && usesWebhook(route.live)))
}

/** In the words of the live check, so that one cause is one finding. */
function asLoss(found: Finding, offeredPack: string | undefined): Finding {
  const at = { path: withAnyItem(found.path ?? ''), sample: found.sample }
  const { facts } = found
  return 'cause' in facts && facts.cause === 'no-place' && 'version' in facts
    ? finding('loss', { version: facts.version, offeredPack }, at)
    : { ...found, ...at }
}

function lossesOf(crd: CheckedCrd): string[] {
  return crd.findings
    .list()
    .filter(({ finding: { code, effect } }) => code === 'loss' && effect !== 'proceeds')
    .flatMap(({ finding: loss, objects }) => objects.map((object) => keyOf(crd, loss, object)))
}

function keyOf(crd: CheckedCrd, { path }: Finding, { file, namespace, name }: Subject): string {
  return JSON.stringify([crd.name, path, file, namespace ?? '', name])
}
