// A source says where manifests are read from: a path, `-`, a URL, or a folder for kustomize to build.

const KUSTOMIZE = 'kustomize:'

export function isUrl(source: string): boolean {
  return /^https?:\/\//i.test(source)
}

export function isLocal(source: string): boolean {
  return !isUrl(source) && kustomizeFolderOf(source) === undefined
}

export function kustomizeSource(folder: string): string {
  return KUSTOMIZE + folder
}

export function kustomizeFolderOf(source: string): string | undefined {
  return source.startsWith(KUSTOMIZE) ? source.slice(KUSTOMIZE.length) : undefined
}

/** A URL's user and its query can be credentials, so neither is shown or recorded. */
export function withoutCredentials(source: string): string {
  return /^(https?|oci):\/\//i.test(source) ? source.replace(/^([^/]*\/\/)[^/]*@/, '$1').replace(/[?#].*/s, '') : source
}

/** The flags that name these sources in a command that is printed. */
export function sourceWords(sources: readonly string[]): string[] {
  return (sources.length > 0 ? sources : ['NEW_CRDS']).flatMap((source) => {
    const folder = kustomizeFolderOf(source)
    return folder === undefined ? ['-f', withoutCredentials(source)] : ['-k', folder]
  })
}

/** Whether what `--pack` names is a TypeScript or JavaScript file. */
export function isCode(source: string): boolean {
  return /\.[cm]?[jt]s$/.test(source)
}
