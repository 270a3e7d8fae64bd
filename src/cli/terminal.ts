// All that the one-shot commands print passes through here, so no text from a cluster can steer a terminal.

export type Tone = "good" | "bad" | "warning" | "note" | "strong" | "faint";

/** Colour only ever repeats what the words or signs say. */
export interface Span {
  readonly text: string;
  readonly tone: Tone;
}

/** One line. A line end inside it is shown as `\n`. */
export type Line = string | Span | readonly (string | Span)[];

interface Stream {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

export const toned = (tone: Tone, text: string): Span => ({ text, tone });

const colours: Record<Tone, number> = { good: 32, bad: 31, warning: 33, note: 36, strong: 1, faint: 2 };
const named: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
/** Controls, halves of characters, line separators, and the marks that reorder what is shown. */
const unsafe = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function escapeControls(text: string): string {
  return text.replace(unsafe, (character) => named[character] ?? escaped(character));
}

export function escapeControlsInLines(text: string): string {
  return text.split("\n").map(escapeControls).join("\n");
}

function spansOf(line: Line): readonly (string | Span)[] {
  return typeof line === "string" || "tone" in line ? [line] : line;
}

export function indented(prefix: string, lines: readonly Line[]): Line[] {
  return lines.map((line) => [prefix, ...spansOf(line)]);
}

/** Results go to standard output, and progress and notes to standard error. */
export class Terminal {
  readonly #out: Stream;
  readonly #err: Stream;
  readonly #env: NodeJS.ProcessEnv;
  #showsProgress = false;
  #lastProgress = "";

  constructor(out: Stream = process.stdout, err: Stream = process.stderr, env: NodeJS.ProcessEnv = process.env) {
    this.#out = out;
    this.#err = err;
    this.#env = env;
  }

  print(lines: readonly Line[]): void {
    this.#write(this.#out, lines);
  }

  /** `version` rises when a field is removed or changes its meaning. */
  printJson(kind: string, version: number, body: object): void {
    this.endProgress();
    const json = JSON.stringify({ kind, version, ...body }, undefined, 2);
    this.#out.write(`${json.replace(unsafe, (character) => (character === "\n" ? character : escaped(character)))}\n`);
  }

  note(text: string): void {
    this.#write(this.#err, [toned("faint", text)]);
  }

  /** On a terminal each replaces the one before, and the last is wiped. */
  progress(text: string): void {
    if (this.#isCapable(this.#err)) {
      this.#err.write(`\r\u001b[K${escapeControls(`${text}...`).slice(0, (this.#err.columns || 80) - 1)}`);
      this.#showsProgress = true;
    } else if (text !== this.#lastProgress) {
      this.#write(this.#err, [`${text}...`]);
    }
    this.#lastProgress = text;
  }

  endProgress(): void {
    if (this.#showsProgress) this.#err.write("\r\u001b[K");
    this.#showsProgress = false;
  }

  #isCapable(stream: Stream): boolean {
    return stream.isTTY === true && this.#env.TERM !== "dumb";
  }

  #write(stream: Stream, lines: readonly Line[]): void {
    this.endProgress();
    const hasColour = this.#isCapable(stream) && !this.#env.NO_COLOR;
    const paint = (part: string | Span): string => {
      if (typeof part === "string") return escapeControls(part);
      return hasColour
        ? `\u001b[${colours[part.tone]}m${escapeControls(part.text)}\u001b[0m`
        : escapeControls(part.text);
    };
    stream.write(lines.map((line) => `${spansOf(line).map(paint).join("")}\n`).join(""));
  }
}
