import { getIn, setIn } from '../core/object/edit.js'
import { entries, equal, isObject, type Json } from '../core/object/json.js'
import type { Path } from '../core/object/path.js'
import type { TypeMeta } from '../core/object/types.js'
import { finding } from '../core/findings/finding.js'
import { parseDocuments, type ParsedDocument } from '../core/yaml/parse.js'
import { ParseError } from '../core/yaml/syntax.js'
import { applyEdits, type Edit } from './edit/edit.js'
import { holdBack, type FileResult } from './result.js'

/** A document while it is being converted. */
interface Draft {
  file: FileResult
  document: ParsedDocument
  value: Json
  /** How the parts that were converted as objects have moved, so that their comments can follow. */
  moves: Pick<Edit, 'at' | 'trace' | 'imports'>[]
  lineOf: (path: Path) => number
}

/** A place in a document, which can be read, changed and reported on. */
export class Site {
  private constructor(
    private readonly draft: Draft,
    readonly path: Path,
  ) {}

  static of(document: ParsedDocument, file: FileResult, lineOf = document.lineOf): Site {
    return new Site({ file, document, value: document.value, moves: [], lineOf }, [])
  }

  get file(): FileResult {
    return this.draft.file
  }

  get document(): ParsedDocument {
    return this.draft.document
  }

  /** With the changes so far. */
  get value(): Json | undefined {
    return getIn(this.draft.value, this.path)
  }

  get text(): string | undefined {
    const { value } = this
    return typeof value === 'string' ? value : undefined
  }

  /** The `apiVersion` and `kind`, if it has both. */
  get type(): TypeMeta | undefined {
    const { value } = this
    const { apiVersion, kind } = isObject(value) ? value : {}
    return apiVersion && kind && typeof apiVersion === 'string' && typeof kind === 'string'
      ? { apiVersion, kind }
      : undefined
  }

  get line(): number {
    return this.draft.lineOf(this.path)
  }

  at(...steps: Path): Site {
    return new Site(this.draft, [...this.path, ...steps])
  }

  /** A field whose name may be in any case, as kustomize reads it. */
  field(name: string): Site {
    if (this.at(name).value !== undefined) return this.at(name)
    return this.children().find(({ path }) => String(path.at(-1)).toLowerCase() === name.toLowerCase()) ?? this.at(name)
  }

  /** The items of a list. */
  items(): Site[] {
    return Array.isArray(this.value) ? this.value.map((_, index) => this.at(index)) : []
  }

  /** The items of a list, or the fields of a map. */
  children(): Site[] {
    return isObject(this.value) ? entries(this.value).map(([key]) => this.at(key)) : this.items()
  }

  set(value: Json, moves?: Pick<Edit, 'trace' | 'imports'>): void {
    this.draft.value = setIn(this.draft.value, this.path, value)
    if (moves) this.draft.moves.push({ at: this.path, ...moves })
  }

  /** Changes something that names or selects an object. Returns whether the value is another. */
  setReference(value: Json): boolean {
    if (equal(value, this.value)) return false
    this.set(value)
    this.file.references.push(this.line)
    return true
  }

  /** Holds the file back. No flag overrides this. `type` is what the place is about, if that is known. */
  refuse(reason: string, type?: TypeMeta): void {
    holdBack(this.file, finding('error', { reason }, { line: this.line, type }))
  }

  /** The line of the file that holds this line of the text, which is known only for a literal block. */
  lineInText(line: number): number {
    const { text } = this.file.source
    return /\|[-+\d]*\s*(#.*)?\r?$/.test(text.split('\n', this.line).at(-1) ?? '') ? this.line + line : this.line
  }

  /** Converts the documents in a text value, and keeps their comments. Returns false if the text is not YAML. */
  editText(convert: (documents: Site[]) => void): boolean {
    let documents: Site[] | undefined
    try {
      documents = parseDocuments(this.text ?? '', this.file.source.file).map((document) =>
        Site.of(document, this.file, (path) => this.lineInText(document.lineOf(path))),
      )
      convert(documents)
      for (const text of applyEdits(documents.flatMap((document) => document.edits())).values()) this.set(text)
    } catch (error) {
      if (!(error instanceof ParseError)) throw error
      if (documents) this.refuse(error.reason)
    }
    return documents !== undefined
  }

  /** All that has changed in the document. */
  edits(): Edit[] {
    const { document, value, moves } = this.draft
    if (value === document.value) return []
    return [{ at: [] }, ...moves].map((move) => ({ document, after: getIn(value, move.at) ?? null, ...move }))
  }
}
