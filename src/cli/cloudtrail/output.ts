import { describeRef } from "../../api/ref.ts";
import { describeChange } from "../../changes/change.ts";
import { partsOf, plainText } from "../../common/command.ts";
import { countOf, listInWords } from "../../common/text.ts";
import type { Call, TrailReport } from "../../diagnosis/cloudtrail/report.ts";
import { labelled } from "../labelled.ts";
import { type Line, type Tone, toned } from "../terminal.ts";

const mostCalls = 30;
const mostListed = 5;

const worries: Readonly<Record<Call["verdict"]["worry"], readonly [Tone, string]>> = {
  no: ["good", "No."],
  unknown: ["warning", "Cannot tell."],
  yes: ["bad", "Look into it."],
};
const hedges = { shown: "", likely: "probably ", claimed: "a caller that says it is " };

function some(lines: readonly string[]): string[] {
  return lines.length > mostListed
    ? [...lines.slice(0, mostListed), `and ${lines.length - mostListed} more`]
    : [...lines];
}

function heading({ eventName, count, region, first, last }: Call): Line {
  const when = first && (first === last ? `at ${first}` : `from ${first} to ${last}`);
  const facts = [count > 1 && `${count} times`, region && `in ${region}`, when];
  return [toned("strong", eventName), ...facts.flatMap((fact) => (fact ? ` ${fact}` : []))];
}

function concerns({ owners, resources }: Call, wasSearched: boolean): string[] {
  if (owners.length > 0) {
    return some(
      owners.map(({ object, cluster, by }) => `${object}${cluster ? ` of cluster ${cluster}` : ""}, by ${by}`),
    );
  }
  if (resources.length === 0) return ["Unknown: the record names no resource that could be traced, or it is redacted."];
  return [
    wasSearched
      ? "No Kubernetes object was found for it. What is deleted or detached leaves no trace."
      : "Unknown from the record alone.",
  ];
}

function linesOf(call: Call, wasSearched: boolean): Line[] {
  const { caller, resources, writes, verdict, error } = call;
  const [tone, word] = worries[verdict.worry];
  const named = resources.map(({ kind, id }) => `${kind} ${id}`);
  const journalled = writes.map(
    (one) => `${describeChange(one)} for ${describeRef(one.subject)}, because ${one.cause.detail}`,
  );
  return [
    heading(call),
    ...labelled("made by", [toned("strong", `${hedges[caller.certainty]}${caller.name}`), ...caller.evidence]),
    ...labelled("failed", error ? [error] : []),
    ...labelled("names", named.length > 0 ? [listInWords(named, "and", mostListed)] : []),
    ...labelled("concerns", concerns(call, wasSearched)),
    ...labelled("journal", some(journalled)),
    ...labelled("worry?", [toned(tone, word), ...partsOf(verdict.why)]),
    "",
  ];
}

export function reportAsText({ calls, patterns, notLookedUp }: TrailReport): Line[] {
  const hidden = calls.length - mostCalls;
  const lines = [
    ...calls.slice(0, mostCalls).flatMap((call) => linesOf(call, notLookedUp.length === 0)),
    ...(hidden > 0
      ? [`${countOf(hidden, "more kind")} of call, none more worrying, can be seen with -o json.`, ""]
      : []),
    ...patterns.flatMap((pattern) => [
      "This EventBridge pattern leaves out the service's own calls. It still matches anyone else's, and any that fail:",
      ...JSON.stringify(pattern, undefined, 2)
        .replace(/\[\s+("[^"\n]*")\s+\]/g, "[$1]")
        .replace(/\{\s+("[\w-]+": (?:true|false|\[".*"\]))\s+\}/g, "{ $1 }")
        .split("\n"),
      "",
    ]),
    ...notLookedUp.map((reason) => toned("faint", `Not looked up: ${reason}`)),
  ];
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

export function reportAsJson(report: TrailReport): object {
  const calls = report.calls.map((call) => ({
    ...call,
    owners: call.owners.map(({ object, cluster, by }) => ({ object, cluster, by })),
    verdict: { ...call.verdict, why: plainText(call.verdict.why) },
  }));
  return { ...report, calls };
}
