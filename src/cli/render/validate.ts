import type { FileFinding, ValidationReport } from '../../files/validate.js'
import { count } from '../../core/object/text.js'
import type { Line } from '../output.js'

export function renderValidation({ passed, checked, skipped, findings, unreadable }: ValidationReport): Line[] {
  const errors = findings.filter(({ severity }) => severity === 'error').length
  const totals = `${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}`
  const others = skipped > 0 ? ` No rule applies to ${count(skipped, 'other')}.` : ''
  const summary =
    checked > 0
      ? `Checked ${count(checked, 'object')}: ${totals}.${others}`
      : `No rule applies to the ${count(skipped, 'object')} found.`
  const unread = unreadable.length > 0 ? ` ${count(unreadable.length, 'file')} could not be read.` : ''
  return [
    ...findings.map(renderFinding),
    ...unreadable.map(({ file, line, reason, isNeeded }): Line => ({
      text: `${file}:${line}: ${isNeeded ? 'error' : 'skipped'}: ${reason}`,
      style: isNeeded ? 'red' : 'dim',
    })),
    { text: summary + unread, style: !passed ? 'red' : checked > 0 ? 'green' : 'yellow' },
  ]
}

/** In the form that editors and CI systems link to its line. */
function renderFinding({ file, line, severity, kind, object, path, message }: FileFinding): Line {
  const parts = [`${file}:${line}`, severity, `${kind} ${object}`.trim(), path, message]
  return { text: parts.filter(Boolean).join(': '), style: severity === 'error' ? 'red' : 'yellow' }
}
