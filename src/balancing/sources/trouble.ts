import { type ObjectRef, refOf } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { describeProblem, type Remedy } from "../../changes/problem.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import { FactUnreadable } from "../model/facts.ts";

/** A `Problem` that does not yet know whose it is. Thrown, it means that an object cannot be translated. */
export class Trouble extends Error {
  override readonly name = "Trouble";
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

/** The result of `work`, or what stopped it. Any other error passes, as `Facts` demands. */
export function attempt<T>(work: () => T): T | Trouble {
  try {
    return work();
  } catch (error) {
    if (error instanceof Trouble) return error;
    if (error instanceof FactUnreadable) return new Trouble("FactUnreadable", error.evidence, error.remedy);
    throw error;
  }
}

/** The result of `work`, for a caller that can do without it and leaves the reporting to another. */
export function ifSound<T>(work: () => T): T | undefined {
  const result = attempt(work);
  return result instanceof Trouble ? undefined : result;
}
