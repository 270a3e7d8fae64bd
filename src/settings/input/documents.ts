// YAML and JSON as kubectl reads them, with the line of every value.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type ScalarTag,
  type Tags,
  type YAMLMap,
} from "yaml";
import { messageOf, UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import { documentsOf, YamlFault } from "../../common/yaml.ts";
import { InputBudget, inputLimits } from "./budget.ts";

const documentLimits = { aliases: 1000, depth: 100 };

const tooDeep = `Values are nested more than ${documentLimits.depth} deep.`;

export type Path = readonly PropertyKey[];

export interface ParsedDocument {
  readonly value: unknown;
  /** As `file:line`, of the value at `path` or its key, or of the nearest one around it. */
  where(path: Path, place?: "key" | "value"): string;
}

/** Kubernetes reads YAML 1.1, in which `yes` is true and `0644` is octal. The library's own 1.1 also has dates and base 60. */
const olderScalars: ScalarTag[] = [
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(?:[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(?:[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
  { tag: "tag:yaml.org,2002:int", default: true, test: /^0[0-7]+$/, resolve: (text) => Number.parseInt(text, 8) },
];

const parseOptions = {
  schema: "core",
  customTags: (tags: Tags): Tags => [...olderScalars, ...tags],
  merge: true,
  uniqueKeys: false,
  logLevel: "error",
} as const;

/** A value takes this much memory however short its text is. */
const leastValueBytes = 8;

/** Walks a document before any alias is followed, so that a small file cannot ask for a vast object. */
class Inspection {
  readonly #budget: InputBudget;
  readonly #at: (offset: number) => string;
  /** Undefined while the anchor's own value is being walked. */
  readonly #anchors = new Map<string, number | undefined>();
  #aliases = 0;

  constructor(at: (offset: number) => string, budget: InputBudget) {
    this.#at = at;
    this.#budget = budget;
  }

  check(document: Document): void {
    this.#walk(document.contents, 0);
  }

  #refuse(node: Node, why: string): never {
    throw new UserError(`${this.#at(node.range?.[0] ?? 0)}: ${why}`);
  }

  #walk(node: unknown, depth: number): void {
    if (!isNode(node)) return;
    if (depth > documentLimits.depth) this.#refuse(node, tooDeep);
    const before = this.#budget.expandedBytes;
    if (node.anchor) this.#anchors.set(node.anchor, undefined);
    this.#budget.expandedBytes += Math.max(leastValueBytes, isScalar(node) ? String(node.value).length : 0);
    if (isAlias(node)) this.#follow(node, node.source);
    if (isSeq(node)) for (const item of node.items) this.#walk(item, depth + 1);
    if (isMap(node)) this.#walkMap(node, depth + 1);
    if (node.anchor) this.#anchors.set(node.anchor, this.#budget.expandedBytes - before);
  }

  #follow(node: Node, anchor: string): void {
    const size = this.#anchors.get(anchor);
    if (!this.#anchors.has(anchor)) {
      this.#refuse(
        node,
        "A value that begins with * is an alias, and this document has no such anchor before it. If it is text, put it in quotes.",
      );
    }
    if (size === undefined)
      this.#refuse(node, `The alias ${quote(`*${anchor}`)} is inside the value that it stands for.`);
    this.#budget.expandedBytes += size;
    if (++this.#aliases > documentLimits.aliases) {
      this.#refuse(
        node,
        `The document has more than ${documentLimits.aliases} aliases. Split it, or write the values out.`,
      );
    }
    if (this.#budget.expandedBytes > inputLimits.expandedBytes) {
      this.#refuse(node, `Its aliases expand the input to more than ${inputLimits.expandedBytes / 2 ** 20} MiB.`);
    }
  }

  /** Charts often repeat a label, which is harmless. Two different values are ambiguous. */
  #walkMap(map: YAMLMap, depth: number): void {
    const seen = new Map<string, unknown>();
    for (const { key, value } of map.items) {
      this.#walk(key, depth);
      this.#walk(value, depth);
      if (isMap(key) || isSeq(key))
        this.#refuse(key, "A key is not text. If this is a template, render it first, as with helm template.");
      if (!isScalar(key) || key.source === "<<") continue;
      const name = String(key.value);
      if (seen.has(name) && String(seen.get(name)) !== String(value)) {
        const hint = depth === 1 ? "Put --- between two objects, or keep one." : "Keep one.";
        this.#refuse(key, `The key ${quote(name)} is given twice, with different values. ${hint}`);
      }
      seen.set(name, value);
    }
  }
}

/** Where each JSON value begins, when several follow one another as `jq` prints them. */
function startsOfValues(text: string): number[] {
  if (!/^\s*\{\s*"/.test(text)) return [0];
  const starts = [0];
  const opensAnother = /\s*\{/y;
  let [depth, isInString] = [0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') isInString = !isInString;
    if (isInString) continue;
    if (token === "{") depth++;
    opensAnother.lastIndex = index + 1;
    if (token === "}" && --depth === 0 && opensAnother.test(text)) starts.push(opensAnother.lastIndex - 1);
  }
  return starts;
}

/** What the parser quotes after a colon is left out, as it may be a password. */
function causeOf(message: string, line: string): string {
  if (line.includes("{{")) return "This looks like a template. Render it first, as with helm template.";
  if (line.startsWith("```")) return "This is a Markdown fence. Remove it.";
  if (/^\s*\/[/*]/.test(line)) return "Neither JSON nor YAML has such comments. Begin it with #, or remove it.";
  if (line.includes("\u00a0")) return "The line has a no-break space, as from a web page. Type a plain space.";
  if (/^(<{7}|={7}|>{7})/.test(line)) return "This is the mark of a merge conflict. Resolve it.";
  return `${message.replace(/(?<=\w): .*|\.$/s, "")}.`;
}

function linesOf(text: string, name: string, budget: InputBudget): LineCounter {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) {
    const mistake = budget.spend("lines");
    if (mistake) throw new UserError(`${name}:${lines.lineStarts.length}: ${mistake}`);
    lines.addNewLine(index + 1);
  }
  return lines;
}

function keyAt(document: Document, path: Path): unknown {
  const map = document.getIn(path.slice(0, -1), true);
  return isMap(map) && map.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key;
}

function parsedDocument(document: Document, at: (offset: number) => string): ParsedDocument {
  const where = (path: Path, place = "value"): string => {
    const node = place === "key" ? keyAt(document, path) : document.getIn(path, true);
    return isNode(node) || path.length === 0 ? at((isNode(node) && node.range?.[0]) || 0) : where(path.slice(0, -1));
  };
  try {
    return { value: document.toJS({ maxAliasCount: -1 }), where };
  } catch (error) {
    // As when a merge key names what is not a map.
    throw new UserError(`${where([])}: ${causeOf(messageOf(error), "")}`);
  }
}

/**
 * One at a time, so that a mistake is reported before the rest is built.
 * @param name the file's, for messages
 */
export function* parseDocuments(text: string, name: string, budget = new InputBudget()): Generator<ParsedDocument> {
  const lines = linesOf(text, name, budget);
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const parts = startsOfValues(text).map((start, index, starts) => {
    const part = text.slice(start, starts[index + 1]);
    const at = (offset: number): string => `${name}:${lineAt(start + offset)}`;
    const excess = budget.spendOn(part);
    if (excess) throw new UserError(`${at(excess.offset)}: ${excess.mistake}`);
    return { start, part, at };
  });
  for (const { start, part, at } of parts) {
    try {
      for (const document of documentsOf(part, documentLimits.depth, parseOptions)) {
        const [error] = document.errors;
        if (error) throw new YamlFault(error.pos[0], error.message);
        new Inspection(at, budget).check(document);
        yield parsedDocument(document, at);
      }
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      const line = lineAt(start + error.offset);
      const source = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
      throw new UserError(`${name}:${line}: ${causeOf(error.message, source)}`);
    }
  }
}
