import type { ObjectRef } from "../api/ref.ts";
import type { ProblemCode } from "./reasons/index.ts";

/** Something that Ballast cannot or will not do, told to the owner of `subject` as a Warning. */
export interface Problem {
  /** It becomes the Event's reason. */
  readonly code: ProblemCode;
  readonly subject: ObjectRef;
  /** What was seen, as a sentence. */
  readonly evidence: string;
  /** What to do about it, as a sentence, with the command where there is one. */
  readonly remedy: string;
}

export function describeProblem(problem: Pick<Problem, "evidence" | "remedy">): string {
  return `${problem.evidence} ${problem.remedy}`;
}
