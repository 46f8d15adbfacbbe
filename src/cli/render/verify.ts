import { toYaml } from '../../yaml/print.js'
import { count } from '../../object/text.js'
import type { DirectionReport, VerifyFailure, VerifyReport } from '../../verify/report.js'
import type { Line } from '../output.js'

export function renderVerify({ ok, seed, directions }: VerifyReport): Line[] {
  const failures = directions.flatMap((direction) => direction.failures).length
  const objects = directions.reduce((total, direction) => total + direction.objects.valid, 0)
  const tried = `${count(objects, 'valid object')} in ${count(directions.length, 'direction')}`
  const caveat = directions.some(({ unchecked }) => unchecked.length > 0) ? ', with some rules unchecked' : ''
  const verdict: Line = ok
    ? { text: `Passed: ${tried}${caveat} (seed ${seed}).`, style: 'green' }
    : { text: `${count(failures, 'failure')} from ${tried}. Repeat this run with --seed ${seed}.`, style: 'red' }
  return [...directions.flatMap(renderDirection), '', verdict]
}

function renderDirection({ group, kind, from, to, objects, failures, notes, unchecked }: DirectionReport): Line[] {
  const sources = [
    `${objects.valid - objects.samples} of ${objects.generated} generated`,
    ...(objects.samples > 0 ? [count(objects.samples, 'sample')] : []),
    ...(objects.invalidSamples > 0 ? [`${count(objects.invalidSamples, 'invalid sample')} left out`] : []),
  ]
  const outcome = failures.length > 0 ? count(failures.length, 'failure') : 'ok'
  const tried = `${count(objects.valid, 'valid object')} (${sources.join(', ')})`
  return [
    { text: `${kind}.${group} ${from} → ${to}: ${outcome}, ${tried}`, style: 'bold' },
    ...failures.flatMap(renderFailure),
    ...notes.map(
      ({ path, reason, objects }) => `  note: ${to} refuses ${path} in ${count(objects, 'object')}: ${reason}`,
    ),
    ...unchecked.map(({ version, path, rule, reason }): Line => ({
      text: `  unchecked: ${`${version} ${path}`.trim()}: ${rule.replace(/\s+/g, ' ').trim()} (${reason})`,
      style: 'yellow',
    })),
  ]
}

function renderFailure({ check, path, message, object }: VerifyFailure): Line[] {
  const heading: Line = { text: `  ${[check, path, message].filter(Boolean).join(': ')}`, style: 'red' }
  if (!object) return [heading]
  const { apiVersion, kind, metadata, ...rest } = object
  const manifest = toYaml({ apiVersion, kind, metadata, ...rest })
  return [
    heading,
    ...manifest
      .trimEnd()
      .split('\n')
      .map((line) => `      ${line}`),
  ]
}
