import type { Routes } from '../conversion/routes.js'
import { groupOf, versionOf } from '../object/crd.js'
import { groupBy } from '../object/groups.js'
import { countBreaks } from '../yaml/syntax.js'

/** Finds old versions, and a renamed group, in text that is not read as objects. */
export class Mentions {
  /** The groups that succeed `--from`. */
  readonly newGroups: string[]
  readonly #routes: Routes
  readonly #kinds: Map<string, string[]>
  readonly #pattern: RegExp

  constructor(routes: Routes) {
    const { from, types } = routes
    this.#routes = routes
    const byGroup = groupBy(types, ({ apiVersion }) => from ?? groupOf(apiVersion))
    this.#kinds = new Map([...byGroup].map(([group, all]) => [group, [...new Set(all.map(({ kind }) => kind))]]))
    const targets = types.map(({ apiVersion, kind }) =>
      routes.of({ apiVersion: `${from}/${versionOf(apiVersion)}`, kind }),
    )
    const groups = new Set(targets.flatMap((route) => (route ? [groupOf(route.to.apiVersion)] : [])))
    this.newGroups = from && !groups.has(from) ? [...groups] : []
    const names = [...this.#kinds.keys()].map((group) => group.replace(/\W/g, '\\$&')).join('|')
    this.#pattern = new RegExp(`(?<![\\w-])(?:${names})(?:/v\\d+(?:(?:alpha|beta)\\d+)?)?(?![\\w-])`, 'g')
  }

  /** The first mention on each line. `context` is searched for the names of kinds, and of the new group. */
  *in(text: string, context: string = text): Generator<{ name: string; line: number }> {
    let [line, counted, reported] = [1, 0, 0]
    for (const { 0: name, index } of text.matchAll(this.#pattern)) {
      line += countBreaks(text.slice(counted, index))
      counted = index
      // `a.example.com/v1` is another group than `example.com`, and `example.com/tier` is a label.
      const isOld = name.includes('/')
        ? text[index - 1] !== '.' && this.isOld(name, context)
        : text[index + name.length] !== '/' && this.isOnlyOldGroup(name, (group) => context.includes(group))
      if (isOld && line > reported) yield { name, line: (reported = line) }
    }
  }

  /** One kind's old version can be another's newest. It is then old only beside the name of a kind that leaves it. */
  isOld(apiVersion: string, context: string): boolean {
    const group = groupOf(apiVersion)
    if (group === this.#routes.from && this.newGroups.length > 0) return true
    const kinds = this.#kinds.get(group) ?? []
    const leaving = kinds.filter((kind) => this.#routes.of({ apiVersion, kind }))
    const isCurrent = kinds.some(
      (kind) => !leaving.includes(kind) && this.#routes.newestOf(group, kind) === versionOf(apiVersion),
    )
    if (!isCurrent && !this.#routes.from) return leaving.length > 0
    const words = new Set(context.match(/\w+/g))
    return leaving.some((kind) => words.has(kind))
  }

  isOnlyOldGroup(group: string, isNamed: (group: string) => boolean): boolean {
    return group === this.#routes.from && this.newGroups.length > 0 && !this.newGroups.some((each) => isNamed(each))
  }
}
