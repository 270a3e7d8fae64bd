import { describeRef, keyOf } from "../../api/ref.ts";
import { groupBy } from "../../common/collections.ts";
import type { Command } from "../../common/command.ts";
import { type CommandFlags, withCommandFlags } from "../../diagnosis/command-flags.ts";
import { type Blocker, ignorableCodes } from "../../migration/decide/blockers.ts";
import type { Remark } from "../../migration/decide/remarks.ts";
import { asYaml, masked } from "../../migration/decide/values.ts";
import type { Migration, PlannedStep } from "../../migration/plan.ts";
import { labelled, wrapped } from "../labelled.ts";
import { indented, type Line, type Span, toned } from "../terminal.ts";

/** A migration, and how far this run has taken it. */
export interface Progress {
  readonly migration: Migration;
  taken: number;
}

const titles = { "load-balancers": "Load balancers", autoscaler: "Autoscaler" } as const;
const mostOfOneCode = 10;

export const titleOf = ({ controller }: Migration): string => titles[controller];
const mayIgnore = ({ code }: Blocker): boolean => ignorableCodes.some((one) => one === code);
const pastable = (flags: CommandFlags, command: Exclude<Remark, string>): string =>
  `${withCommandFlags(flags, command)}${command.savedAs ? ` > ${command.savedAs}` : ""}`;
const pasted = (flags: CommandFlags, command: Command): Span => toned("note", pastable(flags, command));
const yamlLines = (yaml: string): string[] => yaml.trimEnd().split("\n");

const remarksOf = ({ migration: { remarks, afterwards, steps }, taken }: Progress): (string | Command)[] => [
  ...remarks,
  ...(taken === steps.length ? afterwards : []),
];

function findingLines(mark: Span, findings: readonly Blocker[], flags: CommandFlags, blocks: boolean): Line[] {
  return [...groupBy(findings, ({ code }) => code)].flatMap(([code, alike]) => [
    ...alike
      .slice(0, mostOfOneCode)
      .flatMap(({ subject, evidence, fix, commands }): Line[] => [
        [mark, `  ${code}  `, toned("strong", `${subject.kind} ${keyOf(subject)}`)],
        ...labelled("found", [evidence], "      "),
        ...labelled("fix", [fix, ...commands.map((command) => pasted(flags, command))], "      "),
      ]),
    ...(alike.length > mostOfOneCode ? [`      ${alike.length - mostOfOneCode} more can be seen with -o json.`] : []),
    ...(blocks && alike.some(mayIgnore) ? labelled("or", [`Accept it with --ignore=${code}.`], "      ") : []),
  ]);
}

function stepLines(
  { description, commit }: PlannedStep,
  number: number,
  isTaken: boolean,
  flags: CommandFlags,
): Line[] {
  const details = commit
    ? [
        commit.instruction,
        ...indented("  ", [
          ...(commit.yaml ? yamlLines(commit.yaml) : []),
          ...commit.commands.map((one) => pasted(flags, one)),
        ]),
      ]
    : [];
  return [
    [isTaken ? toned("good", "done") : `${number}.`.padStart(4), "  ", description],
    ...indented("        ", details),
  ];
}

export function migrationAsText(progress: Progress, flags: CommandFlags): Line[] {
  const { migration, taken } = progress;
  const { subject, manager, passed, warnings, blockers, steps, values } = migration;
  const origin = subject ? `${describeRef(subject.upstream)}, from ${manager}` : "Ballast runs, and upstream does not";
  const showsValues = values && taken === 0 && steps.every(({ commit }) => !commit);
  const paragraphs: Line[][] = [
    [
      toned("strong", `${titleOf(migration)}: ${origin}`),
      ...passed.map((text): Line => [toned("good", "ok"), `    ${text}`]),
      ...findingLines(toned("warning", "WARN"), warnings, flags, false),
      ...findingLines(toned("bad", "FAIL"), blockers, flags, true),
    ],
    steps.flatMap((step, index) => stepLines(step, index + 1, index < taken, flags)),
    showsValues
      ? [toned("faint", `# Values for the release ${subject?.release}`), ...yamlLines(asYaml(masked(values)))]
      : [],
    remarksOf(progress).flatMap((remark): Line[] =>
      typeof remark === "string" ? wrapped(remark) : [["  ", pasted(flags, remark)]],
    ),
  ];
  return paragraphs.filter((lines) => lines.length > 0).flatMap((lines) => [...lines, ""]);
}

export function migrationAsJson(progress: Progress, flags: CommandFlags): object {
  const { migration, taken } = progress;
  const { controller, subject, manager, passed, blockers, warnings, steps, values } = migration;
  const lineOf = (command: Command): string => pastable(flags, command);
  const finding = (one: Blocker): object => {
    const { kind, namespace, name } = one.subject;
    return {
      ...one,
      subject: { kind, namespace, name },
      commands: one.commands.map(lineOf),
      mayIgnore: mayIgnore(one),
    };
  };
  return {
    controller,
    upstream: subject && { namespace: subject.upstream.namespace, name: subject.upstream.name, manager },
    release: subject?.release,
    passed,
    blockers: blockers.map(finding),
    warnings: warnings.map(finding),
    steps: steps.map(({ action, side, description, commit }, index) => ({
      ...{ action, side, description, taken: index < taken },
      commit: commit && { ...commit, commands: commit.commands.map(lineOf) },
    })),
    values: values && masked(values),
    remarks: remarksOf(progress).map((remark) => (typeof remark === "string" ? remark : lineOf(remark))),
  };
}
