// A command must reach the user whole, alone at the end of its line, and aimed at the right region and cluster.
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { healthOf } from "../../../src/balancing/stacks/decide/health.ts";
import { Reporter } from "../../../src/changes/reporter.ts";
import { explanationAsText } from "../../../src/cli/explain/output.ts";
import { Terminal } from "../../../src/cli/terminal.ts";
import { command, joinTexts, plainText } from "../../../src/common/command.ts";
import { createLogger } from "../../../src/common/log.ts";
import { withCommandFlags } from "../../../src/diagnosis/command-flags.ts";
import { note } from "../../../src/diagnosis/explain/result.ts";
import { sectionOf } from "../../../src/diagnosis/plan/section.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { commandsIn } from "../../support/remedies/index.ts";

const subject = { apiVersion: "v1", kind: "Service", namespace: "shop", name: "web" };
const raise = (name: string) => command("aws", "autoscaling", "update-auto-scaling-group", "--x", name);
const either = joinTexts(
  [
    ["Raise a: ", raise("a"), "."],
    ["Raise b: ", raise("b c"), "."],
  ],
  " Or: ",
);
const both = ["aws autoscaling update-auto-scaling-group --x a", "aws autoscaling update-auto-scaling-group --x 'b c'"];
const inIreland = both.map((line) => `${line} --region eu-west-1`);
const problem = (evidence: string, remedy = either) => ({ code: "Paused", subject, evidence, remedy });

function eventOf(one) {
  const messages = [];
  const events = { record: (_subject, _type, _reason, message) => messages.push(message) };
  const rest = { clock: new ManualClock(), log: createLogger("silent"), signal: new AbortController().signal };
  new Reporter({ events, region: "eu-west-1", metrics: new Registry(), ...rest }).report("scope", [one]);
  return messages[0];
}

test("no full stop or sentence follows a command on its line", () => {
  expect(plainText(either)).toBe(`Raise a: ${both[0]}\nOr: Raise b: ${both[1]}`);
});

test.each([
  ["an Event", eventOf, 4000],
  ["ballast/health-reason", (one) => healthOf([one], "eu-west-1").reason, 1000],
])("%s has each command whole and with the region, or not at all", (_where, show, most) => {
  for (const length of [1, most - 200, most - 50, most, 5 * most]) {
    const message = show(problem("e".repeat(length)));
    expect(message.length).toBeLessThanOrEqual(most);
    expect(commandsIn(message)).toEqual(inIreland);
  }
  expect(show(problem("It is full.", ["Raise it: ", raise("n".repeat(most))]))).toMatch(/It is full\. Raise it\.$/);
});

test("explain and plan keep each command at the end of a line", () => {
  let printed = "";
  const out = { write: (text: string) => (printed += text) };
  const warnings = [{ at: "2030-01-01T00:00:00Z", reason: "Paused", message: plainText(either) }];
  const tree = { kind: "Pod", name: "web", children: [note(either)] };
  const pending = [sectionOf("web", { problems: [problem("It waits.")] })];
  new Terminal(out, out).print(explanationAsText({ tree, pending, warnings, writes: [], unread: [] }));
  expect(commandsIn(printed)).toEqual([...both, ...both, ...both]);
});

test("Helm has its own name for the context, and a region is given once", () => {
  const flags = { cluster: ["--context=prod"], region: "eu-west-1" };
  expect(withCommandFlags(flags, command("helm", "list"))).toBe("helm list --kube-context=prod");
  expect(withCommandFlags(flags, command("aws", "x", "--region", "us-east-1"))).toBe("aws x --region us-east-1");
});
