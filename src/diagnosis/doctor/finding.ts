import { kubectl } from "../../api/kubectl.ts";
import { type Change, describeChange } from "../../changes/change.ts";
import { type Problem, type Remedy, severityOf } from "../../changes/problem.ts";
import { type Command, command, partsOf, plainText, withoutCommands } from "../../common/command.ts";
import { listInWords } from "../../common/text.ts";
import { attempt } from "../session/read-result.ts";
import type { CheckName, Code, CodeOf, FindingEntry } from "./catalogue.ts";

/** A Kubernetes object, or something in AWS such as `Subnet` or `NodeGroup`. */
export interface FindingSubject {
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

/** At least one. The flags that point them at the cluster and its account are added when they are reported. */
export type Commands = readonly [Command, ...Command[]] | readonly [...Command[], Command];

export interface Finding<C extends Code = Code> {
  readonly code: C;
  /** Set only where this case does more or less harm than the code's row says. */
  readonly severity?: FindingEntry["severity"];
  readonly subject: FindingSubject;
  readonly evidence: string;
  readonly fix: string;
  readonly commands: Commands;
}

/** A part of a check that could not run. */
export interface SkippedCheck {
  readonly unchecked: string;
  /** It is shown, and leaves a clean exit clean. */
  readonly isOptional?: boolean;
}

/** What a check yields before it throws still counts. */
export type CheckOutput<Name extends CheckName> = AsyncGenerator<Finding<CodeOf<Name>> | SkippedCheck>;

export { kubectl };

/** Takes the commands out of a remedy, so that each can stand on a line of its own. `otherwise` serves if it has none. */
export function fixOf(remedy: Remedy, otherwise: Command): Pick<Finding, "fix" | "commands"> {
  const [first, ...rest] = partsOf(remedy).filter((part) => typeof part !== "string");
  if (!first) return { fix: plainText(remedy), commands: [otherwise] };
  return { fix: withoutCommands(remedy), commands: [first, ...rest] };
}

/** For a code that stands for problems of every level. */
export const severityFor = (problem: Problem): FindingEntry["severity"] =>
  severityOf(problem) === "Failed" ? "failure" : "warning";

/** One of the controller's own Problems, in its own words. */
export function fromProblem<C extends Code>(code: C, { subject, evidence, remedy }: Problem): Finding<C> {
  return { code, subject, evidence, ...fixOf(remedy, kubectl("edit", subject)) };
}

export function changedBy(
  subject: FindingSubject,
  changes: readonly Pick<Change, "action" | "resource" | "differences">[],
): Finding<"MOVE003"> {
  return {
    code: "MOVE003",
    subject,
    evidence: `Ballast would ${listInWords(changes.map(describeChange), "and", 3)}.`,
    fix: "Read the plan. If the present controller is only behind, wait for it and ask again.",
    commands: [command("ballast", "plan")],
  };
}

/** A part of a check whose failure to read does not stop the other parts. */
export async function* isolated<T>(part: AsyncIterable<T>): AsyncGenerator<T | SkippedCheck> {
  const found: T[] = [];
  const outcome = await attempt(async () => {
    for await (const one of part) found.push(one);
  });
  yield* found;
  if (outcome.state !== "read") yield { unchecked: outcome.reason };
}

/** A part that needs more than doctor requires of its user, so that a job without those rights still exits 0. */
export async function* optional<T extends Finding>(
  part: AsyncIterable<T | SkippedCheck>,
): AsyncGenerator<T | SkippedCheck> {
  for await (const one of isolated(part)) yield "unchecked" in one ? { ...one, isOptional: true } : one;
}

export const groupSubject = ({ name }: { readonly name: string }): FindingSubject => ({ kind: "NodeGroup", name });
