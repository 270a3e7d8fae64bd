import { expect, test } from "vitest";
import { describeLoss, describeViolation } from "../../../sandbox/oracle/index.ts";
import { ballast } from "../../../sandbox/oracle/sequence/contender.ts";
import { generate } from "../../../sandbox/oracle/sequence/operations.ts";
import { runSequence } from "../../../sandbox/oracle/sequence/run.ts";

test("a random sequence of edits, deploys, node changes and a crash loses no request, and widens no access", {
  timeout: 500_000,
}, async () => {
  const sequence = generate({ seed: "2638", apps: 4, length: 28, eventPercent: 15 });
  const names = sequence.operations.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["deploy", "group", "scale-down", "interruption", "restart"]));
  expect(names).toEqual(expect.arrayContaining(["scheme and clients", "login", "empty value", "mistyped backend"]));

  const { losses, violations, stalls } = await runSequence(sequence, ballast, { slowness: 2 });
  expect(losses.map((loss) => `${describeLoss(loss)} (during ${loss.during})`)).toEqual([]);
  expect(violations.map((one) => `${describeViolation(one)} (during ${one.during})`)).toEqual([]);
  expect(stalls).toEqual([]);
});
