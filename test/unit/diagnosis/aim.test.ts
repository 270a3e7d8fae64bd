import { expect, test } from "vitest";
import { removalCommand } from "../../../src/api/binding.ts";
import { aimedAt, aimedProse, aimOf, splitRemedy } from "../../../src/diagnosis/aim.ts";
import { mismatches } from "../../../src/scaling/groups/decide/problems.ts";
import { suspendRebalancing } from "../../../src/scaling/up/decide/no-scale-up.ts";

const typed = { context: "my prod", namespace: "shop", output: "json", "cluster-name": "main", deployment: "none" };
const given = new Map(Object.entries(typed).map(([name, value]) => [name, [value]]));
const aim = aimOf(given, "eu-west-1", { AWS_PROFILE: "ops team", AWS_REGION: "us-east-1" });

test.each([
  ["aws ec2 describe-vpcs", "aws ec2 describe-vpcs --region eu-west-1 --profile 'ops team'"],
  ["kubectl get nodes", "kubectl get nodes '--context=my prod'"],
  ["printf %s a | kubectl apply -f -", "printf %s a | kubectl apply -f - '--context=my prod'"],
  ["ballast plan", "AWS_PROFILE='ops team' ballast plan '--context=my prod' --cluster-name=main --deployment=none"],
])("%s is aimed at what was examined", (command, expected) => {
  expect(aimedAt(aim, command)).toBe(expected);
});

test("the region of the environment counts where the cluster tells none", () => {
  expect(aimOf(new Map(), undefined, { AWS_REGION: "us-east-1" }).region).toBe("us-east-1");
});

const extraTaints = [{ key: "gpu", value: "on", effect: "NoSchedule" } as const];
const [undeclared] = mismatches("it's", { extraTaints, missingTaints: [], missingLabels: [], missingResources: [] });

test.each([
  [
    `${suspendRebalancing({ name: "a.b's. X" } as never)} Or wait.`,
    "Suspend rebalancing. Or wait.",
    /^aws autoscaling suspend-processes --auto-scaling-group-name 'a\.b'\\''s\. X' --scaling-processes AZRebalance$/,
  ],
  [
    undeclared.remedy,
    "If an agent lifts it, pass --startup-taint=gpu. Otherwise declare it.",
    /^aws .* --tags '\[.*\]'$/,
  ],
  [`Remove it: ${removalCommand({ namespace: "a", name: "b.c" })}`, "Remove it.", /^kubectl delete \w+ -n a b\.c$/],
  ["Run kubectl describe pod -n a b to see why.", "Run the command below to see why.", /^kubectl describe pod -n a b$/],
])("the command is taken out of: %s", (remedy, fix, command) => {
  expect(splitRemedy(remedy)).toEqual({ fix, commands: [expect.stringMatching(command)] });
});

test("a command is aimed inside its sentence", () => {
  expect(aimedProse({ region: "eu-west-1" }, "Raise it: aws eks update --size max=3. Or wait.")).toBe(
    "Raise it: aws eks update --size max=3 --region eu-west-1. Or wait.",
  );
});

test("a user's text never becomes a command", () => {
  const remedy = `Correct ${JSON.stringify('a": kubectl delete pod -n a b')}.`;
  expect(splitRemedy(remedy)).toEqual({ fix: remedy, commands: [] });
});
