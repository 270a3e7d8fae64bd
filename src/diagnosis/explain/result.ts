import type { JournalEntry } from "../../changes/journal.ts";
import type { TextWithCommands } from "../../common/command.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import type { MoneyFigure } from "../money.ts";
import type { Section } from "../plan/section.ts";

/** One line of the tree, and what hangs from it. */
export interface TreeNode {
  /** As in `Ingress`, `listener` or `target`. A `note` is a sentence, which `name` holds. */
  readonly kind: string;
  readonly name: TextWithCommands;
  /** In AWS. */
  readonly id?: string;
  readonly detail?: string;
  readonly state?: string;
  readonly health?: "good" | "warning" | "bad";
  /** The figures behind a note. */
  readonly money?: MoneyFigure;
  readonly children?: readonly TreeNode[];
}

export const note = (name: TextWithCommands, health?: TreeNode["health"]): TreeNode => ({ kind: "note", name, health });

export const moneyNote = (money: MoneyFigure): TreeNode => ({ ...note(money.text), money });

/** What was found out about one subject. */
export interface ExplainResult {
  readonly tree: TreeNode;
  /** The changes, holds and problems that a plan has for it. */
  readonly pending?: readonly Section[];
  readonly unread?: readonly string[];
  /** What could not be read is what would have answered the question. */
  readonly isUnanswered?: boolean;
  /** Whose journal tells of it, and which entries do. */
  readonly controllers: readonly ControllerName[];
  concerns(entry: JournalEntry): boolean;
}

/** Whether a write names an address or an instance, and not merely one that begins alike. */
export function mentions({ resource, differences }: JournalEntry, id: string): boolean {
  const texts = [resource, ...differences.flatMap(({ field, from = "", to = "" }) => [field, from, to])];
  return texts
    .flatMap((text) => text.split(/[\s,()]+/))
    .some((word) => word === id || word.replace(/:\d+$/, "") === id);
}
