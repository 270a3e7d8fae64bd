// Limits on a whole input. The YAML library needs hundreds of bytes for each token and line, so bytes bound too little.
import { CST, Lexer } from "yaml";

export const inputLimits = {
  bytes: 8 * 2 ** 20,
  files: 5000,
  lines: 500_000,
  documents: 25_000,
  objects: 25_000,
  tokens: 4_000_000,
  tokensInDocument: 1_000_000,
  expandedBytes: 16 * 2 ** 20,
};

type Counted = "lines" | "documents" | "objects" | "tokens";

const tooMany = (what: Counted): string =>
  `The input has more than ${inputLimits[what].toLocaleString("en-US")} ${what}. Plan it in parts.`;

/** What all the files so far have used. */
export class InputBudget {
  /** With aliases expanded. */
  expandedBytes = 0;
  readonly #used: Record<Counted, number> = { lines: 0, documents: 0, objects: 0, tokens: 0 };

  /** Counts one more. The result is the mistake, if that is too many. */
  spend(what: Counted): string | undefined {
    return ++this.#used[what] > inputLimits[what] ? tooMany(what) : undefined;
  }

  /** Counts the tokens and documents of a YAML stream without building anything. The result is where a limit is passed. */
  spendOn(text: string): { offset: number; mistake: string } | undefined {
    let [offset, inDocument, previous] = [0, 0, ""];
    for (const lexeme of new Lexer().lex(text)) {
      const isBoundary = previous !== CST.SCALAR && (lexeme === CST.DOCUMENT || (lexeme === "---" && inDocument > 1));
      inDocument = isBoundary ? 1 : inDocument + 1;
      const mistake =
        inDocument > inputLimits.tokensInDocument
          ? `The document has more than ${inputLimits.tokensInDocument.toLocaleString("en-US")} tokens. If it is a list, split it, or put --- between its objects.`
          : (this.spend("tokens") ?? (isBoundary ? this.spend("documents") : undefined));
      if (mistake) return { offset, mistake };
      if (lexeme !== CST.SCALAR && lexeme !== CST.DOCUMENT && lexeme !== CST.FLOW_END) offset += lexeme.length;
      previous = lexeme;
    }
    return undefined;
  }
}
