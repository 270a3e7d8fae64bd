import {
  Composer,
  type CST,
  type Document,
  type DocumentOptions,
  Lexer,
  type ParseOptions,
  Parser,
  type SchemaOptions,
} from "yaml";

/** The first thing wrong with a YAML stream. */
export class YamlFault extends Error {
  override readonly name = "YamlFault";
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

/** The library builds values by recursion, and an overflow of the stack inside one of its regular expressions aborts the whole process. */
function* tokensOf(text: string, deepest: number): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    yield* parser.next(lexeme);
    // The document and the value being read are on the stack too.
    if (parser.stack.length > deepest + 2) throw new YamlFault(offset, `Values are nested more than ${deepest} deep`);
  }
  yield* parser.end();
}

/** The offset at which `text` nests more than `most` collections, if it does. Ask before parsing. */
export function nestsTooDeepAt(text: string, most: number): number | undefined {
  try {
    for (const _ of tokensOf(text, most));
    return undefined;
  } catch (error) {
    if (error instanceof YamlFault) return error.offset;
    throw error;
  }
}

type ErrorSource = number | readonly [number, ...number[]] | { readonly offset: number };

/**
 * The documents of a stream, one at a time.
 * @throws YamlFault at the first error, where the library would collect them all, with a stack trace for each
 */
export function* documentsOf(
  text: string,
  deepest: number,
  options: ParseOptions & DocumentOptions & SchemaOptions,
): Generator<Document.Parsed> {
  let first: YamlFault | undefined;
  const onError = (at: ErrorSource, _code: string, message: string, isWarning?: boolean): void => {
    if (isWarning) return;
    // The library catches some of what is thrown here, and reports it again.
    first ??= new YamlFault(typeof at === "number" ? at : "offset" in at ? at.offset : at[0], message);
    throw first;
  };
  const composer = new Composer(options);
  // There is no option for this.
  Object.assign(composer, { onError });
  for (const token of tokensOf(text, deepest)) {
    if (token.type === "error") throw new YamlFault(token.offset, token.message);
    yield* composer.next(token);
  }
  yield* composer.end();
}
