import type { ConvertedFile } from '../../api/convert.js'
import { groupBy } from '../../core/object/groups.js'
import { count, firstOf } from '../../core/object/text.js'
import type { Line } from '../output.js'

type Placed = ConvertedFile['findings'][number] & Pick<ConvertedFile, 'file' | 'status'>

/** One of these can concern every file of a repository in the same words. */
const REPEATED = ['build', 'linked', 'unconverted', 'kept-default', 'schema-comment']

const NOT_CAUSES = ['linked', 'mention', 'unconverted', 'unbuilt', 'kept-default', 'schema-comment']

const SHOWN = 3

/** First the causes that hold files back, each with the files that only wait for it, and then the other findings. */
export function* renderFindings(files: ConvertedFile[]): Generator<Line> {
  const all = files
    .filter(({ status }) => status !== 'skipped')
    .flatMap(({ file, status, findings }) => findings.map((each): Placed => ({ ...each, file, status })))
  const isCause = ({ status, type }: Placed): boolean => status === 'held-back' && !NOT_CAUSES.includes(type)
  const waiting = groupBy(all, ({ waitsFor }) => waitsFor)
  const causes = [
    ...groupBy(all.filter(isCause), (each) => (each.type === 'build' ? each.message : each.file)).values(),
  ]
  const withWaiting = causes.map((own) => ({
    own,
    others: [...new Set(own.map(({ file }) => file))].flatMap((file) => waiting.get(file) ?? []),
  }))
  for (const { own, others } of withWaiting.sort((a, b) => b.others.length - a.others.length)) {
    yield* linesFor(own, 'red')
    if (others.length <= SHOWN) yield* linesFor(others, 'red')
    else
      yield `  ${count(others.length, 'file')} wait for it: ${firstOf(
        others.map(({ file }) => file),
        SHOWN,
      )}`
  }
  // What is left waits for a file that -f does not name.
  const shown = new Set(withWaiting.flatMap(({ others }) => others))
  yield* linesFor(
    all.filter((each) => each.type === 'linked' && !shown.has(each)),
    'red',
  )
  yield* linesFor(
    all.filter((each) => !isCause(each) && !['linked', 'unbuilt'].includes(each.type)),
    'yellow',
  )
}

function* linesFor(findings: Placed[], style: 'red' | 'yellow'): Generator<Line> {
  const alike = groupBy(findings, (each) => (REPEATED.includes(each.type) ? `${each.path} ${each.message}` : each))
  for (const group of alike.values()) {
    for (const { file, line, object, path, message } of group.slice(0, SHOWN))
      yield { text: [`${file}:${line}`, object, path, message].filter(Boolean).join(': '), style }
    if (group.length > SHOWN) yield `  and ${count(group.length - SHOWN, 'more place')}, which -o json lists`
  }
}
