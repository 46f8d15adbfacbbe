import { CrdshiftError } from './errors.js'

/** A place in an object: keys and list indexes. */
export type Path = readonly (string | number)[]

/** Writes a path as people do: `spec.ports[0].name`, `metadata.labels["example.com/tier"]`. */
export function formatPath(path: Path): string {
  return format(path, String)
}

/** A path with `[*]` for every index, so that the same field of different items has one name. */
export function anyItem(path: Path): string {
  return format(path, () => '*')
}

/** A message, after the path that it is about, if any. */
export function atPath({ path = [], message }: { path?: Path; message: string }): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message
}

function format(path: Path, item: (index: number) => string): string {
  return path
    .map((step, index) => {
      if (typeof step === 'number') return `[${item(step)}]`
      if (!/^[\w$-]+$/.test(step)) return `[${JSON.stringify(step)}]`
      return index === 0 ? step : `.${step}`
    })
    .join('')
}

/** Each distinct path, formatted. */
export function formatPaths(paths: readonly Path[]): string[] {
  return [...new Set(paths.map(formatPath))]
}

const KEY = /\.([^.[\]"'\s]+)|\.?\[("(?:[^"\\]|\\.)*")\]|\.?\['([^']*)'\]/y

/** Reads a path of keys. A key that holds a dot goes in brackets: `metadata.labels["example.com/tier"]`. */
export function parsePath(text: string): string[] {
  const source = `.${text}`
  const keys: string[] = []
  for (KEY.lastIndex = 0; KEY.lastIndex < source.length;) {
    const rest = source.slice(KEY.lastIndex)
    const [, plain, double, single] = KEY.exec(source) ?? []
    const key = plain ?? single ?? (double && unquote(double))
    if (key === undefined) {
      const advice = /^\[(\d*|\*)\]/.test(rest)
        ? 'Use "each" to reach the items of a list'
        : 'Write it like spec.size or metadata.labels["example.com/tier"]'
      throw new CrdshiftError(`${JSON.stringify(text)} is not a path. ${advice}`)
    }
    // V8 finds a field by an object's own copy of a key much faster than by a slice of text, and steps run on every read.
    keys.push(...Object.keys({ [key]: true }))
  }
  return keys
}

/** In a pattern, any list index or map key. */
export const ANY_STEP = Symbol('any')

export type PathPattern = (string | number | typeof ANY_STEP)[]

const INDEX = /\[(\d*|\*)\]/y

/** Reads a path as crdshift prints them, with `[0]` for one item and `[*]` or `[]` for any. */
export function parsePathPattern(text: string): PathPattern {
  const source = `.${text.replace(/^\./, '')}`
  const steps: PathPattern = []
  for (let at = 0; at < source.length;) {
    KEY.lastIndex = INDEX.lastIndex = at
    const item = INDEX.exec(source)
    const key = KEY.exec(source)
    const step = item
      ? /\d/.test(item[1] ?? '')
        ? Number(item[1])
        : ANY_STEP
      : (key?.[1] ?? key?.[3] ?? (key?.[2] && unquote(key[2])))
    if (step === undefined)
      throw new CrdshiftError(
        `${JSON.stringify(text)} is not a path. Write it like spec.ports[*].name or metadata.labels["example.com/tier"]`,
      )
    steps.push(step)
    at = item ? INDEX.lastIndex : KEY.lastIndex
  }
  return steps
}

/** `anyItem`, for a path that is already text. */
export function withAnyItem(path: string): string {
  return anyItem(parsePathPattern(path).map((step) => (step === ANY_STEP ? 0 : step)))
}

function unquote(quoted: string): string | undefined {
  try {
    return JSON.parse(quoted) as string
  } catch {
    return undefined
  }
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => step === path[index])
}
