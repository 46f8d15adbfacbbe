import { distance } from 'fastest-levenshtein'
import { isMutating, type AdmissionRule, type RuleResult } from '../core/admission/rule.js'
import { judge } from '../core/admission/verdict.js'
import { converterFor, convertersOf, type Converter } from '../core/conversion/converter.js'
import { judge as judgeFindings } from '../core/findings/verdict.js'
import { finding } from '../core/findings/finding.js'
import { groupOf, versionOf } from '../core/object/crd.js'
import { CrdshiftError, messageOf } from '../core/object/errors.js'
import { formatPath } from '../core/object/path.js'
import { formatRef, type KubeObject } from '../core/object/types.js'
import { rulesOf, type Pack } from '../core/pack/pack.js'
import { LIMITS } from '../core/yaml/syntax.js'
import { concernOf } from './concern.js'
import { manifestsOf } from './manifests.js'
import type { Repository } from './repository.js'

export interface ValidationReport {
  passed: boolean
  /** Objects that some rule applies to. */
  checked: number
  /** Objects that none applies to. */
  skipped: number
  findings: FileFinding[]
  /** The files that are not YAML. One that may hold an object of a rule's kind fails the validation. */
  unreadable: { file: string; line: number; reason: string; isNeeded: boolean }[]
}

export interface FileFinding extends Omit<Required<RuleResult>, 'path'> {
  file: string
  line: number
  kind: string
  object: string
  rule: string
  path: string
}

/** Admits each object as the API server would on a create: mutating rules in turn, then every validating rule. */
export async function validateManifests(repository: Repository, packs: readonly Pack[]): Promise<ValidationReport> {
  const converters = convertersOf(packs)
  const rules = rulesOf(packs)
    .filter(({ operations }) => operations.includes('create'))
    .sort((a, b) => Number(isMutating(b)) - Number(isMutating(a)))
  if (rules.length === 0)
    throw new CrdshiftError(`there is no admission rule for a create in ${packs.map(({ name }) => name).join(', ')}`)

  const findings: FileFinding[] = []
  let checked = 0
  let skipped = 0
  const isOfGroup = (text: string): boolean => rules.some(({ group }) => text.includes(group))
  const concerns = concernOf(rules.map(({ group, version, kind }) => ({ apiVersion: `${group}/${version}`, kind })))
  function isWanted(text: string): boolean {
    if (concerns(text)) return true
    if (/^(kind|\s*"kind"):/m.test(text)) skipped++
    return false
  }
  for (const { object, file, lineOf } of manifestsOf(repository, isWanted)) {
    const { kind, apiVersion, metadata } = object
    const matching = rules.filter((rule) => rule.kind === kind && rule.group === groupOf(apiVersion))
    if (matching.length > 0) checked++
    else skipped++
    const name = formatRef({ name: '', ...metadata })
    const meant = rules.find((rule) => rule.group === groupOf(apiVersion) && isMisspelling(kind, rule.kind))
    if (meant && matching.length === 0) {
      const place = { file, line: lineOf(['kind']), kind, object: name, path: 'kind' }
      findings.push({ ...place, rule: meant.name, severity: 'error', message: `did you mean ${meant.kind}?` })
    }
    for await (const [rule, { path, severity, message }] of admit(object, matching, converters)) {
      const place = { file, line: lineOf(path), kind, object: name, path: formatPath(path) }
      findings.push({ ...place, rule: rule.name, severity, message })
    }
  }
  const unreadable = repository.manifests.flatMap(({ fault, source }) => {
    if (!fault) return []
    const isNeeded = source.bytes.length > LIMITS.size || isOfGroup(source.text.replaceAll('\0', ''))
    return [{ file: source.file, line: fault.line, reason: fault.reason, isNeeded }]
  })
  const { ok } = judgeFindings([
    ...findings.map(({ severity, message }) => finding('pack', { severity, message, next: '' })),
    ...unreadable.filter(({ isNeeded }) => isNeeded).map(({ reason }) => finding('unreadable/file', { reason })),
  ])
  return { passed: ok, checked, skipped, findings, unreadable }
}

/** A group has other kinds than those with rules, so only a name that is one letter off counts. */
function isMisspelling(kind: string, known: string): boolean {
  return distance(kind.normalize('NFKC').toLowerCase(), known.toLowerCase()) <= 1
}

async function* admit(
  written: KubeObject,
  rules: readonly AdmissionRule[],
  converters: readonly Converter[],
): AsyncGenerator<[AdmissionRule, Required<RuleResult>]> {
  let object = written
  for (const rule of rules) {
    let converted: KubeObject
    try {
      converted = inVersionOf(rule, object, converters)
    } catch (error) {
      const message = `${rule.name} reads ${rule.version}, and ${messageOf(error)}`
      yield [rule, { path: ['apiVersion'], severity: 'error', message }]
      continue
    }
    const verdict = await judge(rule, { operation: 'create', object: converted })
    for (const finding of verdict.findings) yield [rule, finding]
    if (verdict.outcome === 'allowed') object = verdict.changed ?? object
    else if (isMutating(rule)) return
  }
}

function inVersionOf(
  { group, kind, version }: AdmissionRule,
  object: KubeObject,
  all: readonly Converter[],
): KubeObject {
  const from = versionOf(object.apiVersion)
  if (from === version) return object
  const converter = converterFor(all, group, kind)
  if (!converter) throw new Error(`no pack converts ${from} to it`)
  return converter.convert(object, version)
}
