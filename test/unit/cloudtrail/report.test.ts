import { describe, expect, test } from "vitest";
import { account, by, detach, elb, groupArn, linked, reportFor, role } from "./records.ts";

const scaling = "autoscaling.amazonaws.com";
const ballast = "aws-sdk-js/3.1.0 ua/2.1 os/linux lang/js md/nodejs#20.20.0 api/ec2#3.1.0 m/E app/ballast";
const roles = [{ program: "ballast", arn: `arn:aws:iam::${account}:role/teams/controller` }] as const;
const alice = { type: "IAMUser", arn: `arn:aws:iam::${account}:user/alice`, userName: "alice" };
const elbRole = linked(elb, "ElasticLoadBalancing");
const terminate = { eventName: "TerminateInstances" };

function assessed(record: object, clusterContext = {}) {
  const [call] = reportFor(record, clusterContext).calls;
  return `${call.caller.kind} ${call.caller.certainty} ${call.verdict.worry}`;
}

test.each<[string, object, string]>([
  ["the service as itself", detach, "elastic-load-balancing shown no"],
  ["the service through its role", by({ ...elbRole, invokedBy: elb }, elb), "elastic-load-balancing shown no"],
  ["the service's role alone", by(elbRole, "AWS Internal"), "elastic-load-balancing shown no"],
  [
    "the service, with its identity blanked",
    { ...detach, userIdentity: "REDACTED" },
    "elastic-load-balancing likely no",
  ],
  [
    "the service, doing something unusual",
    { ...detach, eventName: "DeleteVpc" },
    "elastic-load-balancing shown unknown",
  ],
  ["the service, denied", { ...detach, errorCode: "Client.UnauthorizedOperation" }, "elastic-load-balancing shown yes"],
  [
    "Auto Scaling",
    by({ ...linked(scaling, "AutoScaling"), invokedBy: scaling }, scaling, terminate),
    "auto-scaling shown no",
  ],
  ["another service", by({ type: "AWSService", invokedBy: "lambda.amazonaws.com" }, ""), "aws-service shown unknown"],
  [
    "a user through a service",
    by({ ...alice, invokedBy: "cloudformation.amazonaws.com" }, ""),
    "someone-else shown unknown",
  ],
  ["a user who sends the service's name as user agent", by(alice, elb), "someone-else shown unknown"],
  [
    "a role that is named like the service's",
    by(role("AWSServiceRoleForElasticLoadBalancing"), elb),
    "someone-else shown unknown",
  ],
  ["Ballast", by(role("controller"), ballast), "ballast claimed unknown"],
  [
    "the load balancer controller",
    by(role("lbc"), "elbv2.k8s.aws/v2.13.0"),
    "aws-load-balancer-controller claimed unknown",
  ],
  [
    "the Cluster Autoscaler",
    by(role("ca"), "aws-sdk-go-v2/1.3 cluster-autoscaler/1.32.0"),
    "cluster-autoscaler claimed unknown",
  ],
  ["a reader", by(alice, "aws-cli/2", { readOnly: true }), "someone-else shown no"],
  ["a dry run", by(alice, "aws-cli/2", { errorCode: "Client.DryRunOperation" }), "someone-else shown no"],
  ["a role with everything blanked", by({ type: "AssumedRole", arn: "xxx" }, "REDACTED"), "unknown shown unknown"],
])("the record alone, of %s", (_, record, expected) => {
  expect(assessed(record)).toBe(expected);
});

test.each<[string, object, string]>([
  ["its role and user agent", by(role("controller"), ballast), "ballast shown no"],
  ["its role, with the account blanked", by({ ...role("controller"), accountId: "***" }, ballast), "ballast shown no"],
  ["its role and no user agent", by(role("controller"), "<removed>"), "ballast likely unknown"],
  ["its role and another program", by(role("controller"), "aws-cli/2"), "someone-else shown yes"],
  ["its user agent and another role", by(role("admin"), ballast), "ballast claimed yes"],
  [
    "its role's name in another account",
    by({ ...role("controller"), accountId: "444455556666" }, ballast),
    "ballast claimed yes",
  ],
  ["its user agent and a blanked role", by(role("REDACTED"), ballast), "ballast claimed unknown"],
])("with the controller's role known, a record with %s", (_, record, expected) => {
  expect(assessed(record, { roles })).toBe(expected);
});

test("the journal gives the cause of a write of that operation and time only", () => {
  const entry = (operation: string, at: string) => ({ operation, at, cause: { detail: at } }) as never;
  const journal = [
    entry("CreateRule", "2025-03-04T05:06:07.400Z"),
    entry("CreateRule", "2025-03-04T05:09:00Z"),
    entry("DeleteRule", "2025-03-04T05:06:07Z"),
  ];
  const [call] = reportFor(by(role("controller"), ballast, { eventName: "CreateRule" }), { journal }).calls;
  expect(call.writes).toEqual([journal[0]]);
  expect(call.verdict.worry).toBe("no");
});

test("tags in the record name the object, and a person's change to it is worth a look", () => {
  const tags = [
    { key: "elbv2.k8s.aws/cluster", value: "prod" },
    { key: "ingress.k8s.aws/stack", value: "shop/web" },
  ];
  const [call] = reportFor(
    by(alice, "aws-cli/2", { eventName: "AddTags", requestParameters: { resourceArns: [groupArn], tags } }),
  ).calls;
  expect(call.owners).toMatchObject([{ object: "Ingress shop/web", cluster: "prod" }]);
  expect(call.resources).toEqual([{ kind: "target group", id: "k8s-shop-web-0a1b2c3d4e/0123456789abcdef" }]);
  expect(call.verdict.worry).toBe("yes");
});

test("blanked IDs are not taken for resources", () => {
  const requestParameters = { attachmentId: "eni-attach-xxxxxxxx", autoScalingGroupName: "<group>" };
  expect(reportFor({ ...detach, requestParameters }).calls).toMatchObject([{ resources: [], owners: [] }]);
});

test("alike records are answered once, and the worrying ones first", () => {
  const later = { ...detach, eventTime: "2025-03-04T09:00:00Z" };
  const { calls } = reportFor([later, detach, by(alice, "aws-cli/2", { errorCode: "AccessDenied" })]);
  expect(calls).toMatchObject([
    { verdict: { worry: "yes" } },
    { count: 2, first: detach.eventTime, last: later.eventTime },
  ]);
});

/** As EventBridge matches: fields are ANDed, the items of a list and of `$or` are ORed, and only `exists` sees absence. */
function matches(pattern: object, event: unknown): boolean {
  return Object.entries(pattern).every(([key, wanted]) => {
    if (key === "$or") return wanted.some((one: object) => matches(one, event));
    const value = (event as Record<string, unknown> | undefined)?.[key];
    if (!Array.isArray(wanted)) return matches(wanted, value);
    return wanted.some((test) => {
      if (typeof test === "string") return test === value;
      if ("exists" in test) return test.exists === (value !== undefined);
      return value !== undefined && !test["anything-but"].includes(value);
    });
  });
}

describe.each<[string, typeof detach]>([
  ["invokedBy", detach],
  ["a linked role", by(elbRole, "AWS Internal")],
  ["the source address", { ...detach, userIdentity: { type: "AWSService" } }],
])("the pattern for a service that is known by %s", (_, routine) => {
  const alerts = (detail: object) =>
    matches(reportFor(routine).patterns[0], { "detail-type": "AWS API Call via CloudTrail", detail });

  test("leaves out its own calls", () => {
    expect(alerts(routine)).toBe(false);
  });

  test("keeps everyone else's, and its failures", () => {
    const others = [
      by(alice, elb),
      by(role("admin"), "aws-cli/2"),
      by({ type: "Root" }, "console"),
      by({ type: "AWSService", invokedBy: "lambda.amazonaws.com" }, ""),
      { ...routine, errorCode: "Client.UnauthorizedOperation" },
    ];
    expect(others.map(alerts)).toEqual(others.map(() => true));
  });
});

test("no pattern is offered for what is not routine", () => {
  expect(
    reportFor([by(alice, elb), { ...detach, eventName: "DeleteVpc" }, by({ ...alice, invokedBy: elb }, elb)]).patterns,
  ).toEqual([]);
});
