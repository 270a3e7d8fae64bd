import { describe, expect, test } from "vitest";
import { totalsOf } from "../../../src/cli/doctor/output.ts";
import { command } from "../../../src/common/command.ts";
import { NotApplicable } from "../../../src/diagnosis/doctor/context.ts";
import type { Finding, SkippedCheck } from "../../../src/diagnosis/doctor/finding.ts";
import { loopIn } from "../../../src/diagnosis/doctor/loops.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";

describe("a check", () => {
  const finding: Finding = { code: "TGB001", subject: { kind: "Pod", name: "a" }, evidence: "", fix: "", commands: [] };
  async function* doing(...steps: (Finding | SkippedCheck | Error)[]) {
    for (const step of steps) {
      if (step instanceof Error) throw step;
      yield step;
    }
  }

  test.each([
    ["finds nothing", [], "passed", 0, 0],
    ["could not read a part", [{ unchecked: "Denied." }], "not-checked", 0, 1],
    ["has a fault of its own", [new TypeError("x is undefined")], "not-checked", 0, 1],
    ["fails after a finding", [finding, new Error("gone")], "found", 1, 1],
    ["finds one thing twice", [finding, finding], "found", 1, 0],
    ["has nothing to look at", [new NotApplicable("No groups.")], "not-applicable", 0, 0],
  ])("that %s", async (_, steps, status, failures, notChecked) => {
    const result = await runCheck("bindings", doing(...steps));
    expect(result.status).toBe(status);
    expect(totalsOf([result])).toEqual({ passed: Number(status === "passed"), failures, warnings: 0, notChecked });
  });

  test("gives fixes that act on the cluster that was examined", async () => {
    const commands = [
      command("kubectl", "delete", "pod", "a"),
      command("ballast", "plan"),
      command("aws", "ec2", "describe-vpcs"),
    ];
    const { findings } = await runCheck("bindings", doing({ ...finding, commands }), {
      cluster: ["--context=my prod"],
    });
    expect(findings[0]?.commands).toEqual([
      "kubectl delete pod a '--context=my prod'",
      "ballast plan '--context=my prod'",
      "aws ec2 describe-vpcs",
    ]);
  });
});

describe("a scale loop", () => {
  const requested =
    "instance i-1 was taken out of service in response to a user request, shrinking the capacity from 4 to 3.";
  const history = (lives: number[][], Cause = requested) =>
    lives.flatMap(([from, until], index) => [
      { Description: `Launching a new EC2 instance: i-${index}`, StartTime: new Date(from * 60_000) },
      ...(until
        ? [{ Description: `Terminating EC2 instance: i-${index}`, StartTime: new Date(until * 60_000), Cause }]
        : []),
    ]) as never[];
  const rounds = [
    [0, 12],
    [13, 25],
    [26, 38],
  ];

  test("is seen among other launches", () => {
    const found = loopIn(history([...rounds, [5], [14, 200], [27, 29]]).reverse(), []);
    expect(found).toHaveLength(3);
    expect(found.slice(0, 2).map(({ id }) => id)).toEqual(["i-0", "i-1"]);
  });

  test.each([
    ["two rounds", history(rounds.slice(0, 2))],
    [
      "one burst of nodes",
      history([
        [0, 12],
        [0, 12],
        [1, 13],
        [2, 14],
      ]),
    ],
    [
      "hourly jobs",
      history([
        [0, 15],
        [60, 75],
        [120, 135],
      ]),
    ],
    [
      "nodes that live long",
      history([
        [0, 90],
        [91, 180],
        [181, 270],
      ]),
    ],
    [
      "Spot reclaims",
      history(rounds, "an instance was taken out of service in response to an EC2 Spot Instance interruption notice."),
    ],
  ])("is not seen in %s", (_, activities) => {
    expect(loopIn(activities, [])).toEqual([]);
  });
});
