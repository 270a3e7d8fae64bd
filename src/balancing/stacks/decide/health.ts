import { type Problem, problemMessage, severityOf } from "../../../changes/problem.ts";
import { severities } from "../../../changes/reasons/entry.ts";
import { compareText } from "../../../common/collections.ts";

/** The values of an object's two health annotations. */
export interface Health {
  readonly level: string;
  readonly reason: string;
}

const longestReason = 1000;

/** The same problems give the same answer in any order, so a restart rewrites nothing. */
export function healthOf(problems: readonly Problem[], region: string): Health | undefined {
  const [worst] = problems
    .map((problem) => ({
      level: severityOf(problem),
      reason: `${problem.code}: ${problemMessage(problem, region, longestReason - problem.code.length - 2)}`,
    }))
    .sort((a, b) => severities.indexOf(a.level) - severities.indexOf(b.level) || compareText(a.reason, b.reason));
  return worst;
}
