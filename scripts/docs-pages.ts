import { certificatePermissions, permissions } from "../src/aws/permissions.ts";
import { balancingFlags, balancingGates } from "../src/balancing/model/flags.ts";
import { classParameters } from "../src/balancing/sources/annotations/class-params.ts";
import { ingressSections, ingressTable } from "../src/balancing/sources/annotations/ingress.ts";
import { ownSection } from "../src/balancing/sources/annotations/own.ts";
import { serviceSections, serviceTable } from "../src/balancing/sources/annotations/service.ts";
import type { Annotation, AnyTable, DocSection } from "../src/balancing/sources/annotations/table.ts";
import { commonFlags } from "../src/runtime/flags.ts";
import { scalingFlags } from "../src/scaling/flags.ts";
import { scalingGates } from "../src/scaling/foreign-flags.ts";
import type { Flag, FlagTable } from "../src/settings/flags.ts";
import { code, page, table } from "./docs-markdown.ts";
import { metricsPage } from "./docs-metrics.ts";
import { doctorPage, eventPage } from "./docs-problems.ts";
import { valuesPage } from "./docs-values.ts";

const source = "the tables in src";

export const referenceFolder = new URL("../docs/reference/", import.meta.url);

const reading = [
  "## How values are read",
  [
    "- Spaces, quotes, trailing commas, repeated items and the letter case of a choice make no difference. Lists may be split by commas or line ends.",
    '- In a key=value list, a comma inside a value needs quotes (`k="a,b"`) or a backslash (`k=a\\,b`).',
    "- JSON keys may be in any case. An unknown key is ignored, unless it looks like a misspelling of an absent one.",
    "- An empty value counts as absent, except for a list, which is then empty.",
    "- An invalid value gives a Warning on the object, and what the object already has in AWS stays as it is.",
    "- An unknown annotation gives a Warning with the nearest known one.",
    "- Annotations marked † restrict access. A misspelt key, or an empty value that is not a list, counts as invalid there.",
    "- Where the AWS Load Balancer Controller read a loose spelling in another way and AWS shows it, nothing changes until the value is written exactly. The Warning is `ChangeHeld`.",
  ].join("\n"),
];

function permissionPage(): string {
  const needs = { always: "Always", feature: "For one feature", indirect: "Checked by AWS" };
  const policies = [
    ...Object.entries(permissions).map(([controller, rows]) => ({ title: code(controller), rows })),
    ...Object.entries(certificatePermissions).map(([use, rows]) => ({
      title: `${code("certificates")}, to ${use}`,
      rows,
    })),
  ];
  const sections = policies.flatMap(({ title, rows }) => [
    `## ${title}`,
    table(
      ["Actions", "Needed", "Without them"],
      rows.map(({ actions, need, without }) => [actions.map(code).join(", "), needs[need], without]),
    ),
  ]);
  const intro =
    'Ballast never calls an action marked "Checked by AWS". AWS asks for it while serving another call. [IAM and RBAC](../get-started/permissions.md) has the policies.';
  return page(source, "IAM actions", intro, ...sections);
}

function annotationSection({ title, intro, rows }: DocSection): string[] {
  const nameOf = (name: string, row: Annotation<unknown>): string =>
    `${code(`${row.prefix ?? ""}${name}`)}${row.guards ? " †" : ""}`;
  const entries = Object.entries(rows);
  if (entries.every(([, row]) => row.asksForMissingFeature)) {
    return [
      `## ${title}`,
      "An object that asks for one of these gets a Warning, and its AWS resources are left as they are.",
      table(
        ["Annotation", "Feature"],
        entries.map(([name, row]) => [nameOf(name, row), row.doc]),
      ),
    ];
  }
  const cells = entries.map(([name, row]) => [nameOf(name, row), row.type, row.whenAbsent, row.doc]);
  return [`## ${title}`, ...(intro ? [intro] : []), table(["Annotation", "Value", "When absent", "Meaning"], cells)];
}

function ignoredSection({ ignored }: AnyTable): string[] {
  if (!ignored) return [];
  const intro =
    "Charts set these for a Classic Load Balancer or another controller. As under the AWS Load Balancer Controller they have no effect, and are no problem. `kubectl` and `helm` print a warning when one is applied.";
  const rows = Object.entries(ignored).map(([name, advice]) => [code(name), advice]);
  return ["## Ignored", intro, table(["Annotation", "On a Network Load Balancer"], rows)];
}

function annotationPage(
  kind: string,
  annotations: AnyTable,
  claiming: string,
  sections: readonly DocSection[],
): string {
  const naming = `A name without a slash takes the prefix ${code(annotations.prefix)}.`;
  return page(
    source,
    `${kind} annotations`,
    `${claiming} ${naming}`,
    ...[...sections, ownSection].flatMap(annotationSection),
    ...ignoredSection(annotations),
    ...reading,
  );
}

function classParameterPage(): string {
  const rows = Object.entries(classParameters).map(([field, { replaces, doc }]) => [
    code(`spec.${field}`),
    code(replaces),
    doc ?? "",
  ]);
  return page(
    source,
    "IngressClassParams",
    "An IngressClass names its parameters in `spec.parameters`, with the API group `elbv2.k8s.aws` and the kind `IngressClassParams`. They win over the [annotations](ingress-annotations.md) of every Ingress of the class. They do not apply to an Ingress that has the annotation `kubernetes.io/ingress.class`.",
    table(["Field", "Replaces the annotation", "Notes"], rows),
  );
}

type NamedTables = Readonly<Record<string, FlagTable>>;

function flagSections(tables: NamedTables, noun: string, prefix: string): string[] {
  const treated = (flags: FlagTable, treatment: Flag<unknown>["treatment"]): [string, Flag<unknown>][] =>
    Object.entries(flags).flatMap(([name, row]) => (row.treatment === treatment ? [[code(prefix + name), row]] : []));
  const section = (heading: string, columns: readonly string[], rows: readonly string[][]): string[] =>
    rows.length > 0 ? [heading, table([noun, ...columns], rows)] : [];
  return Object.entries(tables).flatMap(([title, flags]) => [
    `## ${title}`,
    ...section(
      "### Supported",
      ["Value", "Default", "Meaning"],
      treated(flags, "supported").map(([name, row]) => [name, row.type, code(row.fallback), row.doc]),
    ),
    ...section(
      "### Ignored",
      ["Why"],
      treated(flags, "ignored").map(([name, row]) => [name, row.doc]),
    ),
    ...section(
      "### Unsupported",
      ["Unless set to", "Why"],
      treated(flags, "unsupported").map(([name, row]) => [name, code(row.fallback), row.doc]),
    ),
  ]);
}

/** The text of each page, by file name. */
export function referencePages(): Map<string, string> {
  const ingresses = annotationPage(
    "Ingress",
    ingressTable,
    "Ballast serves an Ingress whose class has the controller `ingress.k8s.aws/alb`. If the Ingress has the annotation `kubernetes.io/ingress.class`, that alone decides: it must equal `--ingress-class`.",
    ingressSections,
  );
  const services = annotationPage(
    "Service",
    serviceTable,
    "Ballast serves a Service whose `spec.loadBalancerClass` equals `--load-balancer-class`, or that has no class and is claimed by the annotation `type`.",
    serviceSections,
  );
  const flags = page(
    source,
    "Flags",
    "These are the flags of `ballast run`. In the chart, set them with `extraArgs`. They are spelt as in Go: `--a=b`, `--a b`, `--switch`, `--switch=false`, and durations such as `1h30m`. When a flag is repeated, lists add up and otherwise the last value wins. An ignored flag is accepted and has no effect. An unsupported or unknown one stops start-up.",
    ...flagSections(
      { "Both controllers": commonFlags, "Load balancers": balancingFlags, Autoscaler: scalingFlags },
      "Flag",
      "--",
    ),
  );
  const gates = page(
    source,
    "Feature gates",
    "Set them with `--feature-gates=NAME=true,OTHER=false`. An unknown gate stops start-up.",
    ...flagSections({ "Load balancers": balancingGates, Autoscaler: scalingGates }, "Gate", ""),
  );
  return new Map([
    ["ingress-annotations.md", ingresses],
    ["service-annotations.md", services],
    ["class-parameters.md", classParameterPage()],
    ["flags.md", flags],
    ["feature-gates.md", gates],
    ["iam-actions.md", permissionPage()],
    ["events.md", eventPage()],
    ["doctor-codes.md", doctorPage()],
    ["metrics.md", metricsPage()],
    ["chart-values.md", valuesPage()],
  ]);
}
