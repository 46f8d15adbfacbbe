/** A place in an object: keys and list indexes. */
export type Path = readonly (string | number)[]

/** Writes a path as people do: `spec.ports[0].name`, `metadata.labels["example.com/tier"]`. */
export function formatPath(path: Path): string {
  return path
    .map((step, index) => {
      if (typeof step === 'number') return `[${step}]`
      if (!/^[\w$-]+$/.test(step)) return `[${JSON.stringify(step)}]`
      return index === 0 ? step : `.${step}`
    })
    .join('')
}

/** Each distinct path, formatted. */
export function formatPaths(paths: readonly Path[]): string[] {
  return [...new Set(paths.map(formatPath))]
}
