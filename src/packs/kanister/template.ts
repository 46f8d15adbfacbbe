/** As much of a Go template as can be judged without running it. */
export interface Template {
  /** Why it would not parse. */
  fault?: string
  /** Each use of `.Phases.NAME`, with the field that follows. */
  phases: { name: string; field: string | undefined }[]
}

/** Within an action: a comment, a quoted text, or braces. */
const TOKEN = /\/\*[^]*?\*\/|"(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'|\{\{|\}\}?/g
const REFERENCE = /(?<![\w)])\.Phases\.(\w+)(?:\.(\w+))?/g
const INDEXED = /\bindex\s+\$?\.Phases\s+"([^"\\]*)"/g
/** A lone `}}` is ordinary text, as in JSON, unless what precedes it is plainly meant as an action. */
const UNOPENED = /\{\s*\.[A-Z][^{}\n]*\}\}/

export function isTemplated(text: string): boolean {
  return text.includes('{{')
}

export function readTemplate(text: string): Template {
  const phases: Template['phases'] = []
  const blocks: string[] = []
  for (let at = 0; at < text.length;) {
    const start = text.indexOf('{{', at)
    const [unopened] = UNOPENED.exec(text.slice(at, start < 0 ? undefined : start)) ?? []
    if (unopened) return { phases, fault: `"${excerpt(unopened)}" is not opened with {{` }
    if (start < 0) break
    const action = readAction(text, start + 2)
    if (!action) return { phases, fault: `"${excerpt(text.slice(start))}" is not closed with }}` }
    at = action.end

    for (const [, name = '', field] of action.code.matchAll(REFERENCE)) phases.push({ name, field })
    for (const [, name = ''] of text.slice(start, at).matchAll(INDEXED)) phases.push({ name, field: undefined })
    const [, keyword] = /^-?\s*(if|range|with|define|block|end)\b/.exec(action.code) ?? []
    if (keyword === 'end' && !blocks.pop()) return { phases, fault: 'an {{ end }} has no block to close' }
    if (keyword && keyword !== 'end') blocks.push(keyword)
  }
  return { phases, fault: blocks.length > 0 ? `{{ ${blocks.at(-1)} }} has no {{ end }}` : undefined }
}

/** The code up to the closing braces, without comments and quoted text. */
function readAction(text: string, start: number): { code: string; end: number } | undefined {
  let code = ''
  for (let at = (TOKEN.lastIndex = start), token; (token = TOKEN.exec(text)); at = TOKEN.lastIndex) {
    code += `${text.slice(at, token.index)} `
    if (token[0] === '}}') return { code, end: TOKEN.lastIndex }
    if (token[0] === '{{' || token[0] === '}') break
  }
  return undefined
}

function excerpt(text: string): string {
  return text.slice(0, 40).replace(/\n[^]*/, '')
}
