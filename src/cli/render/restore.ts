import { count, firstOf } from '../../object/text.js'
import { formatRef } from '../../object/types.js'
import type { RestoredValues } from '../../restore/values.js'
import type { Line } from '../output.js'
import { listed } from './migration.js'

export function renderBackups([first, ...later]: string[], notes: string[]): Line[] {
  return [
    `Going back to ${first}`,
    ...later.map((folder) => `  with the values in the backup of a later run, ${folder}`),
    ...notes.map((note) => `Note: ${note}`),
    '',
  ]
}

export function renderValues({ crd, restored, left, deleted }: RestoredValues): Line[] {
  const paths = [...new Set(restored.flatMap((each) => each.paths))]
  const lines = [
    ...(restored.length > 0 ? [`  Restored ${firstOf(paths, 10)} in ${count(restored.length, 'object')}.`] : []),
    ...listed(left, (each) => {
      return `${each.paths.join(', ') || 'what it lost'} is not back: ${each.message}. It is saved at ${each.location}`
    }),
    ...(left.length > 0
      ? ['  Next: Copy those values from the backup, or accept what is there with --give-up PATH.']
      : []),
    ...(deleted.length > 0
      ? [`  Note: Deleted since the backup, and not created again: ${firstOf(deleted.map(formatRef), 10)}.`]
      : []),
  ]
  return lines.length > 0 ? ['', { text: crd, style: 'bold' }, ...lines] : []
}
