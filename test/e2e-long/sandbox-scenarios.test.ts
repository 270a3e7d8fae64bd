import { expect, test } from "vitest";
import { runProgram } from "../../sandbox/host/process.ts";
import { packagePath } from "../../src/common/package-path.ts";

test.concurrent.each([
  ["interface-alerts", [], /Elastic Load Balancing itself.*concerns +Ingress shop\/storefront.*worry\? +No\./s],
  ["stuck-gate", ["TGB001", "GATE001"], /kubectl delete targetgroupbinding -n shop web-old/],
  ["first-install", ["HOOK001"], /is refused: failed calling webhook.*has no ready endpoint/s],
  ["scale-loop", ["ASG001", "ASG003"], /prometheus-0\s+stayed\s+pending.*only\s+in\s+us-west-2c/s],
])("the scenario %s is staged and diagnosed by one command", async (name, codes, diagnosis) => {
  const args = [packagePath("dist", "ballast.js"), "sandbox", "--scenario", name];
  const output = await runProgram(process.execPath, args, { env: process.env });
  expect(output).toMatch(diagnosis);
  expect([...output.matchAll(/^ +(?:FAIL|WARN|skip) +(\w+)/gm)].map(([, code]) => code)).toEqual(codes);
});
