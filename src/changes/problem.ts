import type { ObjectRef } from "../api/ref.ts";
import { commandLine, inRegion, plainText, type TextWithCommands, withoutCommands } from "../common/command.ts";
import { shortened } from "../common/text.ts";
import type { Severity } from "./reasons/entry.ts";
import { eventReasons, type ProblemCode } from "./reasons/index.ts";

export type Remedy = TextWithCommands;

/** What a problem concerns in AWS. Code reads this, and never the sentences. */
export interface About {
  /** Names of Auto Scaling groups. */
  readonly nodeGroups?: readonly string[];
  readonly instance?: string;
  /** The key of a tag that is malformed or missing. */
  readonly tag?: string;
  readonly eni?: string;
}

/** Something that Ballast cannot or will not do, raised on `subject` as a Warning Event. */
export interface Problem {
  /** It becomes the Event's reason. */
  readonly code: ProblemCode;
  readonly subject: ObjectRef;
  readonly about?: About;
  /** Set only where this case is worse than the code's row says. */
  readonly severity?: Severity;
  /** What was seen, as a sentence. */
  readonly evidence: string;
  /** What to do about it, as a sentence, with the command where there is one. */
  readonly remedy: Remedy;
}

/** A problem before it is given its subject. */
export type ProblemDetails = Omit<Problem, "subject">;

export const severityOf = ({ code, severity }: Pick<Problem, "code" | "severity">): Severity =>
  severity ?? eventReasons[code].severity;

export function describeProblem(problem: Pick<Problem, "evidence" | "remedy">): string {
  return `${problem.evidence} ${plainText(problem.remedy)}`;
}

/**
 * For an Event, a condition or an annotation, in at most `most` characters. The evidence is cut before the remedy, and
 * a command is whole or absent.
 */
export function problemMessage(
  { evidence, remedy }: Pick<Problem, "evidence" | "remedy">,
  region: string | undefined,
  most: number = Number.POSITIVE_INFINITY,
): string {
  const whole = plainText(remedy, (command) => commandLine(inRegion(command, region)));
  const room = most - Math.min(evidence.length, most / 4) - 1;
  const advice = whole.length <= room ? whole : shortened(withoutCommands(remedy), room);
  return `${shortened(evidence, most - advice.length - 1)} ${advice}`.trimEnd();
}
