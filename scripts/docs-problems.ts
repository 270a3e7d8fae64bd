import { eventReasonsByTopic } from "../src/changes/reasons/index.ts";
import { catalogue, checkNames, checkTitles } from "../src/diagnosis/doctor/catalogue.ts";
import { code, page, table } from "./docs-markdown.ts";

export function eventPage(): string {
  const sections = Object.entries(eventReasonsByTopic).flatMap(([topic, reasons]) => [
    `## ${topic}`,
    table(
      ["Reason", "Severity", "On", "Cause", "Remedy"],
      Object.entries(reasons).map(([reason, { severity, on, cause, remedy }]) => [
        code(reason),
        severity,
        on.join(", "),
        cause,
        remedy ?? "",
      ]),
    ),
  ]);
  return page(
    "src/changes/reasons",
    "Event reasons",
    "Every reason that Ballast gives an Event. The Event's own message has the particulars. To start from a symptom, see [Troubleshoot](../operate/troubleshoot.md).",
    "Any severity but Normal is an Event of type `Warning`. On an Ingress or Service, the worst is also the value of [`ballast/health`](../operate/monitor.md#argo-cd). The ConfigMap is `cluster-autoscaler-status`, or the priority expander's where the reason names that.",
    ...sections,
  );
}

export function doctorPage(): string {
  const sections = checkNames.flatMap((check) => [
    `## ${checkTitles[check]} (${code(check)})`,
    table(
      ["Code", "Severity", "The subject", "When"],
      Object.entries(catalogue[check]).map(([name, { severity, summary, when }]) => [
        code(name),
        severity,
        summary,
        when,
      ]),
    ),
  ]);
  return page(
    "src/diagnosis/doctor/catalogue.ts",
    "Doctor codes",
    "What [`ballast doctor`](../operate/commands.md#doctor) can find. `--check` takes the names in the headings, and `--ignore` the codes.",
    ...sections,
  );
}
