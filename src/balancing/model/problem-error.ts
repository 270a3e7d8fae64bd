import { type ObjectRef, refOf } from "../../api/ref.ts";
import { describeProblem, type Problem, type Remedy } from "../../changes/problem.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";

/** A `Problem` that does not yet know whose it is. Thrown, it means that an object cannot be translated. */
export class ProblemError extends Error {
  override readonly name = "ProblemError";
  readonly code: ProblemCode;
  readonly evidence: string;
  readonly remedy: Remedy;
  readonly #extra: Pick<Problem, "about" | "severity">;

  constructor(code: ProblemCode, evidence: string, remedy: Remedy, extra: Pick<Problem, "about" | "severity"> = {}) {
    super(describeProblem({ evidence, remedy }));
    this.#extra = extra;
    this.code = code;
    this.evidence = evidence;
    this.remedy = remedy;
  }

  on(object: ObjectRef): Problem {
    return { code: this.code, subject: refOf(object), evidence: this.evidence, remedy: this.remedy, ...this.#extra };
  }
}
