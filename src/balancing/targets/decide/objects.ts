import type { Binding } from "../../../api/binding.ts";
import { removeAnnotation } from "../../../api/kubectl.ts";
import { labelValue } from "../../../api/selector.ts";
import { pausedAnnotation } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import { boolean, InvalidValue, type Parser } from "../../../settings/parsers.ts";

export const gateAnnotation = "ballast/readiness-gate";

/** The value of an annotation that is true or false. */
export function switchOf(
  binding: Pick<Binding, "annotations">,
  annotation: string,
): boolean | "unreadable" | undefined {
  const value = labelValue(binding.annotations, annotation);
  return value === undefined ? undefined : (parsedOrNot(boolean, value) ?? "unreadable");
}

export function parsedOrNot<T>(parser: Parser<T>, text: string): T | undefined {
  try {
    return parser.parse(text);
  } catch (error) {
    if (error instanceof InvalidValue) return undefined;
    throw error;
  }
}

/** `held` says what does not happen, as the start of a sentence. */
export function pausedProblem(subject: Binding, held: string, isGlobal: boolean): Problem {
  const evidence = `${held}, because ${isGlobal ? "Ballast" : "the binding"} is paused.`;
  const remedy = isGlobal
    ? "Run Ballast without --paused."
    : ["Remove the annotation: ", removeAnnotation(subject, pausedAnnotation)];
  return { code: "Paused", subject, evidence, remedy };
}
