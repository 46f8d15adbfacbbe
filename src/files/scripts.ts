import { statSync } from 'node:fs'
import { join } from 'node:path'
import { glob } from 'tinyglobby'
import { finding } from '../core/findings/finding.js'
import { readTextFile, SEARCH } from './files.js'
import { realPathOf, type Tree } from './kustomize/tree.js'
import type { Mentions } from './mentions.js'
import { resultFor, type FileResult } from './result.js'

/** Files that are not manifests, but commonly make or apply them. */
const SCRIPTS = [
  '**/*.{j2,jinja,jinja2,gotmpl,tmpl,tpl,tftpl,template,envsubst}',
  '**/*.{jsonnet,libsonnet,cue,tf,hcl,nix,rego,star}',
  '**/*.{sh,bash,ps1,mk}',
  '**/{Makefile,Justfile,Tiltfile,Jenkinsfile}',
]

/** The scripts, and the templates of other tools, that name an old version. They are searched and never changed. */
export async function scriptsWithMentions(
  paths: readonly string[],
  tree: Tree,
  mentions: Mentions,
  signal?: AbortSignal,
): Promise<FileResult[]> {
  const seen = new Set([...tree.files].flatMap(([real, { isOutside }]) => (isOutside ? [] : [real])))
  const results: FileResult[] = []
  for (const cwd of paths.filter((path) => path !== '-' && statSync(path).isDirectory())) {
    for (const name of (await glob(SCRIPTS, { ...SEARCH, cwd, caseSensitiveMatch: false })).sort()) {
      const real = realPathOf(join(cwd, name))
      if (!real || seen.has(real)) continue
      seen.add(real)
      const source = await readTextFile(join(cwd, name), signal)
      const code = source.text.replace(/^[ \t]*(#|\/\/).*/gm, '')
      const findings = [...mentions.in(code)].map(({ line, ...facts }) => finding('mention', facts, { line }))
      if (findings.length > 0) results.push({ ...resultFor(source), findings, isScript: true })
    }
  }
  return results
}
