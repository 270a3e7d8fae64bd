// Stands in for the AWS CLI, which the tests do not need. Options are read by the SDK's schemas, as the CLI reads them.
import * as acm from "@aws-sdk/client-acm";
import * as autoscaling from "@aws-sdk/client-auto-scaling";
import * as ec2 from "@aws-sdk/client-ec2";
import * as eks from "@aws-sdk/client-eks";
import * as elbv2 from "@aws-sdk/client-elastic-load-balancing-v2";
import * as iam from "@aws-sdk/client-iam";
import * as quotas from "@aws-sdk/client-service-quotas";
import { expect } from "vitest";
import type { SimulatedAws } from "../../../sandbox/aws/index.ts";
import { decodeScalar } from "../../../sandbox/aws/wire/query.ts";
import { missingMember, operationShape, type Shape } from "../../../sandbox/aws/wire/shape.ts";

const services = {
  acm: [acm, acm.ACMClient],
  autoscaling: [autoscaling, autoscaling.AutoScalingClient],
  ec2: [ec2, ec2.EC2Client],
  eks: [eks, eks.EKSClient],
  elbv2: [elbv2, elbv2.ElasticLoadBalancingV2Client],
  iam: [iam, iam.IAMClient],
  "service-quotas": [quotas, quotas.ServiceQuotasClient],
};
const ofEveryCommand = ["region", "profile", "query", "output", "max-items"];

const kebab = (name: string) => name.replace(/(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "-").toLowerCase();

/** `Name=a,Values=b,c`. A value that holds a comma or starts with a bracket needs quotes. */
function shorthand(shape: Shape, text: string) {
  const fields = {};
  let member: string | undefined;
  const items = [...text.matchAll(/(?:(\w+)=)?(?:"((?:\\.|[^"\\])*)"|([^,"'[{][^,]*|))(?:,|$)/gy)];
  expect(items.map(([all]) => all).join(""), "The CLI's shorthand").toBe(text);
  for (const [, name, quoted, plain] of items.filter(([all]) => all !== "")) {
    member = name ?? member;
    const inner = shape.members.get(member) ?? expect.fail(`${text} has the unknown parameter ${member}.`);
    const value = quoted?.replace(/\\(["\\])/g, "$1") ?? plain.trim();
    if (inner.kind === "list") fields[member] = [...(fields[member] ?? []), decodeScalar(inner.element, value)];
    else fields[member] = name ? decodeScalar(inner, value) : expect.fail(`${text} gives ${member} a list.`);
  }
  return fields;
}

function decode(shape: Shape, words: readonly string[], option: string) {
  if (shape.kind === "boolean" && words.length === 0) return true;
  if (shape.kind === "list")
    return words[0]?.startsWith("[") ? JSON.parse(words[0]) : words.map((one) => decode(shape.element, [one], option));
  expect(words, `The value of --${option}`).toHaveLength(1);
  if (shape.kind !== "struct") return decodeScalar(shape, words[0]);
  return words[0].startsWith("{") ? JSON.parse(words[0]) : shorthand(shape, words[0]);
}

function optionsIn(words: readonly string[]): Map<string, string[]> {
  const options = new Map<string, string[]>();
  let values: string[] | undefined;
  for (const word of words) {
    const [, name, value] = /^--([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (name) {
      values = value === undefined ? [] : [value];
      options.set(name, values);
    } else (values ?? expect.fail(`${word} follows no option.`)).push(word);
  }
  return options;
}

/**
 * Sends what follows `aws`. `--query`, `--output` and `--max-items` are not applied.
 * @param region that of the user's profile, if it has one
 */
export async function awsCli(aws: SimulatedAws, [service, verb, ...rest]: readonly string[], region?: string) {
  const [sdk, Client] = services[service] ?? expect.fail(`The stand-in for the AWS CLI lacks ${service}.`);
  const operation = Object.keys(sdk).find((name) => kebab(name) === `${verb}-command`);
  const { input: shape } =
    operationShape(sdk, operation?.replace(/Command$/, "") ?? "") ?? expect.fail(`aws ${service} has no ${verb}.`);
  const options = optionsIn(rest);
  expect(options.get("region")?.[0] ?? region, `The region of aws ${service} ${verb}`).toBe(aws.region);
  const input = {};
  for (const [option, words] of [...options].filter(([option]) => !ofEveryCommand.includes(option))) {
    const [name, member] =
      [...shape.members].find(([name]) => kebab(name) === option) ?? expect.fail(`${verb} has no --${option}.`);
    input[name] = decode(member, words, option);
  }
  expect(missingMember(shape, input), `What ${verb} requires and lacks`).toBeUndefined();
  const client = new Client(aws.clientConfig("reader"));
  return client.send(new sdk[operation](input)).finally(() => client.destroy());
}
