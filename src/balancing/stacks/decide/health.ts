import { describeProblem, type Problem, severityOf } from "../../../changes/problem.ts";
import { severities } from "../../../changes/reasons/entry.ts";
import { compareText } from "../../../common/collections.ts";
import { shortened } from "../../../common/text.ts";

/** The values of an object's two health annotations. */
export interface Health {
  readonly level: string;
  readonly reason: string;
}

const longestReason = 1000;

/** The same problems give the same answer in any order, so a restart rewrites nothing. */
export function healthOf(problems: readonly Problem[]): Health | undefined {
  const [worst] = problems
    .map((problem) => ({
      level: severityOf(problem),
      reason: shortened(`${problem.code}: ${describeProblem(problem)}`, longestReason),
    }))
    .sort((a, b) => severities.indexOf(a.level) - severities.indexOf(b.level) || compareText(a.reason, b.reason));
  return worst;
}
