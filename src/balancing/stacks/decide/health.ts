import { describeProblem, type Problem } from "../../../changes/problem.ts";
import { compareText } from "../../../common/collections.ts";
import { shortened } from "../../../common/text.ts";

/** The values of an object's two health annotations. */
export interface Health {
  readonly level: string;
  readonly reason: string;
}

const worstFirst = ["Failed", "Held", "Waiting", "Warning"] as const;
type Level = (typeof worstFirst)[number];

/** Any other problem means that something asked for is not in force, which is `Failed`. */
const levels = new Map<string, Level>([
  ["ChangeHeld", "Held"],
  ["DeletionHeld", "Held"],
  ["DeletionProtected", "Held"],
  ["OwnedElsewhere", "Held"],
  ["Paused", "Held"],
  ["ReplacementHeld", "Held"],
  ["BackendNotHealthy", "Waiting"],
  ["Draining", "Waiting"],
  ["NodeRulesPending", "Waiting"],
  ["Provisioning", "Waiting"],
  ["SuccessorNotReady", "Waiting"],
  ["AccessNarrowed", "Warning"],
  ["DriftDetected", "Warning"],
  ["IneffectiveAnnotation", "Warning"],
  ["Overlapping", "Warning"],
  ["StateNotStored", "Warning"],
  ["UnreachableRule", "Warning"],
]);

const longestReason = 1000;

/** The same problems give the same answer in any order, so a restart rewrites nothing. */
export function healthOf(problems: readonly Problem[]): Health | undefined {
  const [worst] = problems
    .map((problem) => ({
      level: levels.get(problem.code) ?? "Failed",
      reason: shortened(`${problem.code}: ${describeProblem(problem)}`, longestReason),
    }))
    .sort((a, b) => worstFirst.indexOf(a.level) - worstFirst.indexOf(b.level) || compareText(a.reason, b.reason));
  return worst;
}
