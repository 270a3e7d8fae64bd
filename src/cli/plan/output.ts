import { describeRef, refOf } from "../../api/ref.ts";
import { type Difference, describeDifference } from "../../changes/change.ts";
import type { Remedy } from "../../changes/problem.ts";
import { groupBy } from "../../common/collections.ts";
import { plainText } from "../../common/command.ts";
import { countOf, shortened } from "../../common/text.ts";
import type { MoneyFigure } from "../../diagnosis/money.ts";
import type { Plan } from "../../diagnosis/plan/index.ts";
import type { PlannedChange, Section } from "../../diagnosis/plan/section.ts";
import { indented, type Line, type Span, toned } from "../terminal.ts";

const longestDifference = 400;
const mostVerdicts = 20;

const signs: Record<PlannedChange["action"], Span> = {
  create: toned("good", "+ "),
  update: toned("warning", "~ "),
  delete: toned("bad", "- "),
};

function headOf({ action, resource, replaces, when }: PlannedChange): Line {
  if (when === "held") return [toned("note", "= "), `${action} ${resource}`, toned("note", " (held)")];
  return [
    replaces ? toned("bad", "+/- ") : signs[action],
    resource,
    replaces ? toned("bad", ` (replaces ${replaces})`) : "",
    action === "delete" ? toned("bad", " (deleted)") : "",
    when === "later" ? toned("faint", " (later)") : "",
  ];
}

/** Of something new, every value is new. */
function describe(difference: Difference, isNew: boolean): string {
  const text =
    isNew && difference.from === undefined ? `${difference.field}: ${difference.to}` : describeDifference(difference);
  return shortened(text, longestDifference);
}

function changeLines(change: PlannedChange): Line[] {
  return [
    headOf(change),
    ...indented(
      "    ",
      change.differences.map((one) => describe(one, change.action === "create")),
    ),
  ];
}

function accessLines(access: Section["access"]): Line[] {
  return [...groupBy(access, ({ route }) => route)].flatMap(([route, changes]) => [
    [toned("note", "access to "), route],
    ...changes.map(({ widens, text }): Line => ["    ", toned(widens ? "warning" : "good", text)]),
  ]);
}

function moneyLines(money: readonly MoneyFigure[]): Line[] {
  const dropped = new Set<MoneyFigure>(money.filter(({ kind }) => kind === "node").slice(mostVerdicts));
  const lines = money.flatMap((figure) => (dropped.has(figure) ? [] : figure.text));
  return dropped.size > 0 ? [...lines, `And ${countOf(dropped.size, "more node")}, which -o json lists.`] : lines;
}

/** The changes that share a cause stand under it. */
export function sectionLines({ title, changes, access, holds, problems, remarks, money = [] }: Section): Line[] {
  const byCause = [...groupBy(changes, ({ cause }) => cause.detail)];
  const advice = (remedy: Remedy): Line[] =>
    plainText(remedy)
      .split("\n")
      .map((line) => ["    ", toned("faint", line)]);
  return [
    ...byCause.flatMap(([detail, caused]) => [toned("faint", `because ${detail}:`), ...caused.flatMap(changeLines)]),
    ...accessLines(access),
    ...holds.flatMap(({ code, evidence, remedy }) => [
      [toned("note", `= held (${code}): `), evidence],
      ...advice(remedy),
    ]),
    ...problems.flatMap(({ code, subject, evidence, remedy }) => {
      const whose = describeRef(subject) === title || subject.kind === "Pod" ? "" : ` on ${describeRef(subject)}`;
      return [[toned("bad", `! ${code}${whose}: `), evidence], ...advice(remedy)];
    }),
    ...moneyLines(money),
    ...remarks.map((remark) => toned("faint", remark)),
  ];
}

function totalsOf({
  sections,
}: Plan): Record<"create" | "update" | "replace" | "delete" | "held" | "problems", number> {
  const changes = sections.flatMap((section) => section.changes).filter(({ when }) => when !== "held");
  const replaced = new Set(changes.flatMap(({ replaces }) => replaces ?? []));
  const plain = changes.filter(
    ({ replaces, resource, action }) => !replaces && !(action === "delete" && replaced.has(resource)),
  );
  const count = (kind: PlannedChange["action"]): number => plain.filter(({ action }) => action === kind).length;
  // A hold of a whole stack lists what it holds. Any other stands for one change.
  const held = ({ changes: all, holds }: Section): number =>
    Math.max(all.filter(({ when }) => when === "held").length, holds.length);
  return {
    create: count("create"),
    update: count("update"),
    replace: replaced.size,
    delete: count("delete"),
    held: sections.reduce((sum, section) => sum + held(section), 0),
    problems: sections.reduce((sum, { problems }) => sum + problems.length, 0),
  };
}

function summaryOf(plan: Plan): string {
  const totals = totalsOf(plan);
  if (Object.values(totals).every((count) => count === 0)) {
    return plan.unread.length > 0 ? "No changes in what could be read." : "No changes.";
  }
  const { create, update, replace, held, problems } = totals;
  const ofProblems = problems > 0 ? `, ${countOf(problems, "problem")}` : "";
  return `${create} to create, ${update} to update, ${replace} to replace, ${totals.delete} to delete, ${held} held${ofProblems}. Nothing was changed.`;
}

export const unreadLine = (text: string): Line => [toned("bad", "Not read: "), text];

export function planAsText(plan: Plan): Line[] {
  const omissions = [...plan.unread.map(unreadLine), ...plan.caveats.map((text) => toned("faint", text))];
  return [
    ...plan.sections.flatMap((section) => [
      toned("strong", section.title),
      ...indented("  ", sectionLines(section)),
      "",
    ]),
    ...(omissions.length > 0 ? [...omissions, ""] : []),
    toned("strong", summaryOf(plan)),
  ];
}

export function sectionAsJson(section: Section): Section {
  return {
    ...section,
    problems: section.problems.map(({ code, subject, evidence, remedy }) => ({
      code,
      subject: refOf(subject),
      evidence,
      remedy,
    })),
  };
}

export function planAsJson(plan: Plan): object {
  return { totals: totalsOf(plan), ...plan, sections: plan.sections.map(sectionAsJson) };
}
