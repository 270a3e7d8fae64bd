import { describeChange } from "../../changes/change.ts";
import type { JournalEntry } from "../../changes/journal.ts";
import { plainText } from "../../common/command.ts";
import { shortened } from "../../common/text.ts";
import type { Explanation } from "../../diagnosis/explain/index.ts";
import { note, type TreeNode } from "../../diagnosis/explain/result.ts";
import { sectionLines, unreadLine } from "../plan/output.ts";
import { indented, type Line, toned } from "../terminal.ts";

const mostAlike = 20;
const longestWrite = 300;
const toTheSecond = (at: string): string => at.replace(/\.\d+Z$/, "Z");

function linesOf({ kind, name: text, state, health, detail }: TreeNode): Line[] {
  const name = plainText(text);
  if (kind === "note") return name.split("\n").map((line) => (health ? toned(health, line) : line));
  const stated = state ? toned(health ?? "note", ` [${state}]`) : "";
  return [[`${kind} `, toned("strong", name), stated, detail ? `  ${detail}` : ""]];
}

/** Long runs of targets, pods and instances are cut. */
function abridged(children: readonly TreeNode[]): TreeNode[] {
  const dropped = new Set(
    children.filter(({ kind }) => /^(target|pod|instance|gate of pod)$/.test(kind)).slice(mostAlike),
  );
  const kept = children.filter((child) => !dropped.has(child));
  return dropped.size > 0 ? [...kept, note(`And ${dropped.size} more, which -o json lists.`)] : kept;
}

function treeLines(tree: TreeNode): Line[] {
  const below = abridged(tree.children ?? []).flatMap((child, index, all) => {
    const [isLast, lines] = [index === all.length - 1, treeLines(child)];
    return [
      ...indented(isLast ? "└─ " : "├─ ", lines.slice(0, 1)),
      ...indented(isLast ? "   " : "│  ", lines.slice(1)),
    ];
  });
  return [...linesOf(tree), ...below];
}

function writeLines(entry: JournalEntry): Line[] {
  const { at, cause, failure, times } = entry;
  return [
    [toned("faint", `${toTheSecond(at)}  `), shortened(describeChange(entry), longestWrite)],
    toned("faint", `    because ${cause.detail}`),
    ...(failure ? [toned("bad", `    failed${times ? ` ${times} times` : ""}: ${failure}`)] : []),
  ];
}

function warningLines({ at, reason, message }: Explanation["warnings"][number]): Line[] {
  const [first, ...rest] = message.split("\n");
  return [[toned("faint", `${toTheSecond(at)}  `), toned("warning", reason), `: ${first}`], ...indented("    ", rest)];
}

function part(title: string, lines: readonly Line[]): Line[] {
  return lines.length > 0 ? ["", toned("strong", title), ...indented("  ", lines)] : [];
}

export function explanationAsText({ tree, pending, warnings, writes, unread }: Explanation): Line[] {
  return [
    ...treeLines(tree),
    ...pending.flatMap((section) => part(`Outstanding for ${section.title}`, sectionLines(section))),
    ...part("Warning Events", warnings.flatMap(warningLines)),
    ...(unread.length > 0 ? ["", ...unread.map(unreadLine)] : []),
    ...part(
      "Recent writes",
      writes?.length === 0 ? ["None in Ballast's journal."] : (writes ?? []).flatMap(writeLines),
    ),
  ];
}
