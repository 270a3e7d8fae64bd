import { keyOf } from "../../api/ref.ts";
import { groupBy } from "../../common/collections.ts";
import { countOf } from "../../common/text.ts";
import type { CheckResult, ReportedFinding } from "../../diagnosis/doctor/run-checks.ts";
import { labelled } from "../labelled.ts";
import { exitCodes } from "../read-only/index.ts";
import { type Line, toned } from "../terminal.ts";

const indent = "      ";
const mostOfOneCode = 10;
const mostReasons = 3;

function linesOfFinding({ code, severity, subject, summary, evidence, fix, commands }: ReportedFinding): Line[] {
  const mark = severity === "failure" ? toned("bad", "FAIL") : toned("warning", "WARN");
  return [
    [mark, `  ${code}  `, toned("strong", `${subject.kind} ${keyOf(subject)}`), ` ${summary}`],
    ...labelled("found", [evidence], indent),
    ...labelled("fix", [fix, ...commands.map((command) => toned("note", command))], indent),
  ];
}

function linesOfCheck({ title, status, findings, reasons, skipped }: CheckResult): Line[] {
  if (status === "passed") return [[toned("good", "ok"), `    ${title}`]];
  if (status === "not-applicable") return [toned("faint", `n/a   ${title}: ${reasons.join(" ")}`)];
  const found = [...groupBy(findings, ({ code }) => code)].flatMap(([code, alike]) => [
    ...alike.slice(0, mostOfOneCode).flatMap(linesOfFinding),
    ...(alike.length > mostOfOneCode
      ? [`${indent}${alike.length - mostOfOneCode} more of ${code} can be seen with -o json.`]
      : []),
  ]);
  if (reasons.length === 0) return found;
  const more = reasons.length > mostReasons ? [`And ${reasons.length - mostReasons} more.`] : [];
  return [
    ...found,
    [
      toned("warning", "skip"),
      `  ${title}${found.length > 0 ? ", in part" : ""}${skipped === "optional" ? " (optional)" : ""}`,
    ],
    ...labelled("because", [...reasons.slice(0, mostReasons), ...more], indent),
  ];
}

interface CheckTotals {
  readonly passed: number;
  readonly failures: number;
  readonly warnings: number;
  /** Checks that did not run, or not in full. */
  readonly notChecked: number;
}

export function totalsOf(results: readonly CheckResult[]): CheckTotals {
  const severities = results.flatMap(({ findings }) => findings.map(({ severity }) => severity));
  return {
    passed: results.filter(({ status }) => status === "passed").length,
    failures: severities.filter((severity) => severity === "failure").length,
    warnings: severities.filter((severity) => severity === "warning").length,
    notChecked: results.filter(({ skipped }) => skipped).length,
  };
}

export function exitCodeOf(results: readonly CheckResult[]): number {
  if (results.some(({ findings }) => findings.length > 0)) return exitCodes.found;
  return results.some(({ skipped }) => skipped === "required") ? exitCodes.failed : exitCodes.clean;
}

const order = { passed: 0, "not-applicable": 1, "not-checked": 2, found: 3 };

/** Findings come last, where a terminal leaves them in sight. */
export function resultsAsText(results: readonly CheckResult[]): Line[] {
  const { passed, failures, warnings, notChecked } = totalsOf(results);
  return [
    ...results.toSorted((a, b) => order[a.status] - order[b.status]).flatMap(linesOfCheck),
    "",
    `${countOf(passed, "check")} passed, ${countOf(failures, "failure")}, ${countOf(warnings, "warning")}, ${notChecked} not checked.`,
  ];
}
