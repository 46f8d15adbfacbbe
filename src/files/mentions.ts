import type { Routes } from '../core/conversion/routes.js'
import { groupOf, versionOf } from '../core/object/crd.js'
import { groupBy } from '../core/object/groups.js'
import { escapeRegExp } from '../core/object/text.js'
import { countBreaks } from '../core/yaml/syntax.js'

const VERSION = /(?<![\w/.])v\d+(?:(?:alpha|beta)\d+)?(?![\w-])|(?<=\.)v\d+(?:(?:alpha|beta)\d+)?(?=\.)/g
/** How far from a `version` field the `group` and `kind` that belong to it may stand. */
const NEARBY_LINES = 2

interface Mention {
  name: string
  line: number
}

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
    const names = [...this.#kinds.keys()].map(escapeRegExp).join('|')
    this.#pattern = new RegExp(`(?<![\\w-])(?:${names})(?:/v\\d+(?:(?:alpha|beta)\\d+)?)?(?![\\w-])`, 'g')
  }

  /** The first mention on each line. `context` is searched for the names of kinds, and of the new group. */
  in(text: string, context: string = text): Mention[] {
    if (!this.#routes.from && !/v\d/.test(text)) return []
    const all = groupBy([...this.#withGroup(text, context), ...this.#apartFromGroup(text)], ({ line }) => line)
    return [...all.values()].flatMap((each) => each.slice(0, 1)).sort((a, b) => a.line - b.line)
  }

  /** The other spellings: `widgets.v1.example.com`, `v1/Widget`, `example.com/{{ default "v1" }}`, or separate fields. */
  *#apartFromGroup(text: string): Generator<Mention> {
    if (!/v\d/.test(text)) return
    const lines = text.split('\n')
    for (const [at, line] of lines.entries()) {
      for (const { 0: version, index } of line.matchAll(VERSION)) {
        const end = index + version.length
        const before = line.slice(Math.max(0, index - 200), index)
        const after = line.slice(end, end + 300)
        const key = /\b(version|apiVersion)["']?\s*[:=]\s*["']?$/.exec(before)?.[1]
        const nearby = key ? lines.slice(Math.max(0, at - NEARBY_LINES), at + NEARBY_LINES + 1).join('\n') : ''
        const groups = valuesOf('group', nearby)
        const kinds = valuesOf('kind', nearby)
        for (const [group, known] of this.#kinds) {
          const name = `${group}/${version}`
          const leaves = (kind: string): boolean =>
            known.includes(kind) && this.#routes.of({ apiVersion: name, kind }) !== undefined
          const isOld =
            (/^\.([\w.-]*\w)/.exec(after)?.[1] === group && this.#isOldResource(name, before)) ||
            leaves(/^\/(\w+)/.exec(after)?.[1] ?? '') ||
            ((before.includes(`${group}/{{`) || before.includes(`${group}/$`)) && this.isOld(name, text)) ||
            (groups.includes(group) && (kinds.length > 0 ? kinds.some(leaves) : this.isOld(name, ''))) ||
            (key === 'version' && groups.length === 0 && kinds.some(leaves))
          if (isOld) yield { name, line: at + 1 }
        }
      }
    }
  }

  /** `before` ends in a resource's name and a dot, if there is one. */
  #isOldResource(apiVersion: string, before: string): boolean {
    const group = groupOf(apiVersion)
    const resource = /(\w+)\.$/.exec(before)?.[1] ?? ''
    const kind = this.#kinds
      .get(group)
      ?.find((each) => [each.toLowerCase(), this.#routes.pluralOf(group, each)].includes(resource.toLowerCase()))
    return this.isOld(apiVersion, kind ?? '')
  }

  *#withGroup(text: string, context: string): Generator<Mention> {
    let line = 1
    let counted = 0
    let reported = 0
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

/** The values of the fields whose names end in this word, in any case. */
function valuesOf(word: string, text: string): string[] {
  const field = new RegExp(`${word}["']?[ \\t]*[:=][ \\t]*["']?([\\w.-]+)`, 'gi')
  return [...text.matchAll(field)].map(([, value = '']) => value)
}
