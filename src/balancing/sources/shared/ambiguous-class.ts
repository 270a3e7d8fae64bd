import type { Member } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { stacksInFinalizers } from "../../model/stack-id.ts";

/**
 * Upstream claims an object only by the exact spelling, so one that is spelt loosely may be another controller's.
 * An address in its status that is not ours shows that it is.
 */
export function ambiguousClassProblem(object: Member, exact: string): ProblemError | undefined {
  if (object.addresses.length === 0 || stacksInFinalizers(object).length > 0) return undefined;
  return new ProblemError(
    "ChangeHeld",
    `This ${object.kind} seems meant for Ballast, but it is not spelt exactly so, and another controller has given it an address.`,
    `To move it to Ballast, write exactly ${exact}.`,
  );
}
