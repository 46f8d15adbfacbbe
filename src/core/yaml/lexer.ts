import { Lexer } from 'yaml'

type Lexing = Generator<string, string | null>

/** The library has no option for this, so these private members are used, and its version is pinned. */
interface Internals extends Pick<Lexer, 'lex'> {
  /** The least indentation of a line that goes on with the present value. */
  indentNext: number
  flowLevel: number
  peek(count: number): string
  charAt(ahead: number): string | undefined
  parseFlowCollection(): Lexing
  parseQuotedScalar(): Lexing
}

/** Reads what kubectl, Helm and kustomize read, although YAML itself forbids it. */
export class LenientLexer extends (Lexer as unknown as new () => Internals) {
  /** A lone dash in brackets is text, as in `[apply, -f, -]`. The lexer agrees if it sees more text after the dash. */
  override charAt(ahead: number): string | undefined {
    return ahead === 1 && this.flowLevel > 0 && /^-[,\]}]/.test(this.peek(2)) ? '-' : super.charAt(ahead)
  }

  override parseFlowCollection(): Lexing {
    return this.#atAnyIndentation(super.parseFlowCollection())
  }

  override parseQuotedScalar(): Lexing {
    return this.#atAnyIndentation(super.parseQuotedScalar())
  }

  /** Inside brackets and quotes, a line need not be indented. */
  *#atAnyIndentation(lexing: Lexing): Lexing {
    const { indentNext } = this
    this.indentNext = 0
    const next = yield* lexing
    this.indentNext = indentNext
    return next
  }
}
