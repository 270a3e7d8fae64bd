import { DescribeVpcsCommand } from "@aws-sdk/client-ec2";
import { describe, expect, test } from "vitest";
import { AwsError, explainFailure } from "../../../src/aws/errors.ts";
import { allPages } from "../../../src/aws/paging.ts";
import { RateLimiter, rateLimits, type Urgency } from "../../../src/aws/rate-limit.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { connectForTest, ec2Error, type Reply, stubEc2 } from "./stub-ec2.ts";

describe("failures", () => {
  const failureOf = async (reply: Reply): Promise<AwsError> =>
    (await stubEc2(() => reply)).reads.ec2.send(new DescribeVpcsCommand({})).catch((error) => error);

  test.each([
    ["not-found", ec2Error(400, "InvalidVpcID.NotFound")],
    ["denied", ec2Error(403, "UnauthorizedOperation")],
    ["throttled", ec2Error(503, "RequestLimitExceeded")],
    ["quota", ec2Error(400, "RulesPerSecurityGroupLimitExceeded")],
    ["invalid", ec2Error(400, "InvalidParameterValue")],
    ["unavailable", ec2Error(401, "AuthFailure")],
    ["unavailable", ec2Error(400, "RequestExpired")],
    ["unavailable", ec2Error(500, "InternalError")],
    ["unavailable", [404, ""] as const],
    ["unavailable", [404, "<html><body>Not Found</body></html>"] as const],
    ["unavailable", [403, "Blocked by policy"] as const],
  ])("%s: %j", async (kind, reply) => {
    const failure = await failureOf(reply);
    expect(failure).toBeInstanceOf(AwsError);
    expect(failure.kind).toBe(kind);
  });

  test.each([
    ["TargetGroupNotFoundException", "not-found"],
    ["WAFNonexistentItemException", "not-found"],
    ["TooManyTargetsException", "quota"],
    ["TooManyRequestsException", "throttled"],
    ["AccessDeniedException", "denied"],
  ])("the SDK's %s is %s", (name, kind) => {
    expect(new AwsError("service", "Operation", { name, $metadata: { httpStatusCode: 400 } }).kind).toBe(kind);
  });

  test("a closed port says nothing of the request", async () => {
    const aws = await connectForTest({ endpoints: { EC2: "http://127.0.0.1:1" } });
    await expect(aws.reads.ec2.send(new DescribeVpcsCommand({}))).rejects.toMatchObject({ kind: "unavailable" });
  });

  test("a denial names the permission, and reads the same every time", async () => {
    const reply = ec2Error(403, "UnauthorizedOperation", "Not allowed. Encoded authorization failure message: x1y2");
    expect(explainFailure(await failureOf(reply))).toEqual({
      evidence: "DescribeVpcs failed with UnauthorizedOperation: Not allowed.",
      remedy: "Allow ec2:DescribeVpcs in the IAM policy of Ballast's role.",
    });
  });
});

describe("paging", () => {
  test("goes on past empty pages", async () => {
    const pages = [[1], [], undefined, [2]];
    const items = await allPages(
      async (token) => Number(token ?? 0),
      (at) => [pages[at], at < 3 ? String(at + 1) : undefined],
    );
    expect(items).toEqual([1, 2]);
  });

  test("ends even if the listing does not", async () => {
    const endless = allPages(
      async () => 0,
      () => [[], "again"],
    );
    await expect(endless).rejects.toThrow("had not ended");
  });
});

describe("rate limits", () => {
  function setUp(limits: string) {
    const clock = new ManualClock(0);
    const limiter = new RateLimiter(rateLimits.parse(limits), clock);
    const served: string[] = [];
    const take = (operation: string, urgency: Urgency = "foreground", service = "EC2") =>
      void limiter.take(service, operation, urgency).then(() => served.push(`${operation}@${clock.now()}`));
    return { clock, served, take };
  }

  test("allow a burst and then the rate, for matching operations alone", async () => {
    const { clock, served, take } = setUp("ec2:^A=2:2");
    for (const operation of ["A1", "A2", "A3", "A4", "B"]) take(operation);
    await clock.advance(5000);
    expect(served.toSorted()).toEqual(["A1@0", "A2@0", "A3@500", "A4@1000", "B@0"]);
  });

  test("a resync leaves half the burst to new work", async () => {
    const { clock, served, take } = setUp("EC2:.*=1:4");
    for (let count = 0; count < 3; count++) take("Sweep", "background");
    await clock.advance(0);
    for (let count = 0; count < 3; count++) take("New");
    await clock.advance(10_000);
    expect(served).toEqual(["Sweep@0", "Sweep@0", "New@0", "New@0", "New@1000", "Sweep@4000"]);
  });

  test("given for one service, they keep the defaults of the others", async () => {
    const { clock, served, take } = setUp("EC2:.*=1:1");
    for (let count = 0; count < 21; count++) take("RegisterTargets", "foreground", "Elastic Load Balancing v2");
    await clock.advance(1000);
    expect(served.slice(-2)).toEqual(["RegisterTargets@0", "RegisterTargets@250"]);
  });

  test.each([
    [["CreateLoadBalancer", "SetSubnets"], 10, 5000],
    [["CreateRule", "ModifyRule", "AddTags", "DeleteTargetGroup", "SetRulePriorities"], 20, 334],
    [["RegisterTargets", "DeregisterTargets"], 20, 250],
    [["DescribeRules", "DescribeTargetHealth"], 200, 20],
  ])("%j share one of AWS's buckets, and take from no other", async (operations, burst, refillMs) => {
    const { clock, served, take } = setUp("");
    const others = ["SetSubnets", "AddTags", "RegisterTargets", "DescribeRules"].filter((o) => !operations.includes(o));
    const calls = Array.from({ length: burst + 1 }, (_, index) => operations[index % operations.length]);
    for (const operation of [...calls, ...others]) take(operation, "foreground", "Elastic Load Balancing v2");
    await clock.advance(10_000);
    expect(served.filter((call) => !call.endsWith("@0"))).toEqual([`${calls.at(-1)}@${refillMs}`]);
  });

  test.each(["EC2", "EC2:.*=0:1", "EC2:(=1:1", "ELB:.*=1:1"])("%j is refused", (typed) => {
    expect(() => rateLimits.parse(typed)).toThrow(/is not a (rate limit|service ID)\. Write/);
  });
});
