import { expect, test } from "vitest";
import { command } from "../../../src/common/command.ts";
import { commandFlagsOf, textWithFlags, withCommandFlags } from "../../../src/diagnosis/command-flags.ts";
import { fixOf } from "../../../src/diagnosis/doctor/finding.ts";

const typed = { context: "my prod", namespace: "shop", output: "json", "cluster-name": "main", deployment: "none" };
const given = new Map(Object.entries(typed).map(([name, value]) => [name, [value]]));
const commandFlags = commandFlagsOf(given, "eu-west-1", { AWS_PROFILE: "ops team", AWS_REGION: "us-east-1" });

test.each([
  [command("aws", "ec2", "describe-vpcs"), "aws ec2 describe-vpcs --region eu-west-1 --profile 'ops team'"],
  [command("kubectl", "get", "nodes"), "kubectl get nodes '--context=my prod'"],
  [{ argv: ["kubectl", "apply", "-f", "-"], stdin: "a b" }, "printf %s 'a b' | kubectl apply -f - '--context=my prod'"],
  [
    command("ballast", "plan"),
    "AWS_PROFILE='ops team' ballast plan '--context=my prod' --cluster-name=main --deployment=none",
  ],
])("%j gets the flags of what was examined", (one, expected) => {
  expect(withCommandFlags(commandFlags, one)).toBe(expected);
});

test("the region of the environment counts where the cluster tells none", () => {
  expect(commandFlagsOf(new Map(), undefined, { AWS_REGION: "us-east-1" }).region).toBe("us-east-1");
});

const raise = command("aws", "eks", "update", "--name", "a.b's. X");
const otherwise = command("ballast", "plan");

test.each([
  [["Raise it: ", raise, ". Or wait."], "Raise it. Or wait."],
  [["Raise it: ", raise], "Raise it."],
])("the command is taken out of %j", (remedy, fix) => {
  expect(fixOf(remedy, otherwise)).toEqual({ fix, commands: [raise] });
});

test("a command gets its flags inside its sentence", () => {
  expect(textWithFlags({ region: "eu-west-1" }, ["Raise it: ", raise, ". Or wait."])).toBe(
    `Raise it: aws eks update --name 'a.b'\\''s. X' --region eu-west-1\nOr wait.`,
  );
});

test("a user's text never becomes a command", () => {
  const remedy = "Correct the name a: kubectl delete pod -n a b";
  expect(fixOf(remedy, otherwise)).toEqual({ fix: remedy, commands: [otherwise] });
  expect(textWithFlags(commandFlags, remedy)).toBe(remedy);
});
