import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { trimNode, trimPod } from "../../../../src/scaling/fit/index.ts";
import { formatNotice, noticeOn } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { readMessage } from "../../../../src/scaling/interruptions/decide/messages.ts";
import { merged, noticeOf, planDrain } from "../../../../src/scaling/interruptions/decide/notice.ts";
import { interruptionFlags } from "../../../../src/scaling/interruptions/flags.ts";
import { node, pod } from "../../../support/manifests.ts";

const now = Date.parse("2026-10-01T12:00:00Z");
const minutes = (count) => count * 60_000;
const read = (message) => readMessage(JSON.stringify(message), now);
const event = (source, type, detail) => ({ source, "detail-type": type, time: "2026-10-01T11:59:50Z", detail });
const spot = (detail) => event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail);
const health = (detail) =>
  event("aws.health", "AWS Health Event", { service: "EC2", eventTypeCategory: "scheduledChange", ...detail });
const hook = {
  EC2InstanceId: "i-1",
  AutoScalingGroupName: "main",
  LifecycleHookName: "drain",
  LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
};
const direct = { Service: "AWS Auto Scaling", Time: "2026-10-01T11:59:50.000Z" };

describe("messages", () => {
  test.each([
    ["EventBridge", event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", hook)],
    ["the hook itself", { ...direct, ...hook }],
    ["SNS", { Type: "Notification", Message: JSON.stringify({ ...direct, ...hook }) }],
  ])("a hook reads the same from %s", (_, message) => {
    expect(read(message).warnings).toEqual([
      { kind: "termination", instanceId: "i-1", group: "main", hook: "drain", at: now - 10_000 },
    ]);
  });

  test("maintenance names each open instance once, by ID or ARN", () => {
    const values = ["i-1", "arn:aws:ec2:us-west-2:111122223333:instance/i-2", "i-1", "vol-3"];
    const affectedEntities = [
      ...values.map((entityValue) => ({ entityValue })),
      { entityValue: "i-4", status: "RESOLVED" },
    ];
    const { warnings } = read(health({ startTime: "Fri, 2 Oct 2026 12:00:00 GMT", affectedEntities }));
    expect(warnings).toMatchObject(["i-1", "i-2"].map((instanceId) => ({ instanceId, startsAt: now + minutes(1440) })));
  });

  test.each([
    { ...direct, Event: "autoscaling:TEST_NOTIFICATION" },
    { ...direct, ...hook, LifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING" },
    event("aws.ec2", "EC2 Instance Rebalance Recommendation", { "instance-id": "i-1" }),
    { ...spot({ "instance-id": "i-1" }), source: "my.app" },
    health({ eventTypeCategory: "issue", affectedEntities: [{ entityValue: "i-1" }] }),
    health({ statusCode: "closed", affectedEntities: [{ entityValue: "i-1" }] }),
  ])("other news warns of nothing: %j", (message) => {
    expect(read(message)).toEqual({ warnings: [] });
  });

  test("what is malformed says why, and nothing throws", () => {
    expect(readMessage("{", now)).toEqual({ fault: "it is not JSON" });
    expect(read(spot({ "instance-id": "../x" }))).toEqual({ fault: "its instance-id is missing or invalid" });
    const anything = fc.property(fc.jsonValue(), (value) => [value, spot(value)].every((one) => "fault" in read(one)));
    fc.assert(anything, { seed: 1 });
  });
});

describe("notices", () => {
  const maintenance = (left) => ({ kind: "maintenance", deadline: now + minutes(left), hooks: [] });

  test("a late warning makes none, and maintenance that has begun is not rushed", () => {
    expect(noticeOf({ kind: "spot", at: now - 30_000 }, now, 0)?.deadline).toBe(now + 90_000);
    expect(noticeOf({ kind: "spot", at: now - minutes(4) }, now, 0)).toBeUndefined();
    expect(noticeOf({ kind: "maintenance", startsAt: now - 2, endsAt: now - 1 }, now, 0)).toBeUndefined();
    expect(noticeOf({ kind: "maintenance", startsAt: now - 1 }, now, 0)).toEqual(maintenance(60));
  });

  test("in any order the earliest deadline holds, and no hook is forgotten", () => {
    const [a, b] = [
      { kind: "termination", deadline: now + minutes(30), hooks: ["drain"] },
      { kind: "spot", deadline: now, hooks: [] },
    ];
    const both = { ...b, hooks: ["drain"] };
    expect([merged(a, b), merged(b, a), merged(both, a)]).toEqual([both, both, both]);
    expect(noticeOn({ "ballast/interruption": formatNotice(both) })).toEqual(both);
    expect(noticeOn({ "ballast/interruption": formatNotice(both).replace(":1,", ":2,") })).toBeUndefined();
  });

  const hook = (left) => ({ kind: "termination", deadline: now + minutes(left), hooks: ["drain"] });
  const keeper = trimPod(
    pod("batch", { on: "n", annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } }),
  );
  const paused = { ...trimNode(node("n")), annotations: { "ballast/paused": "true" } };

  test.each([
    ["with room", maintenance(600), {}, "orderly"],
    ["without room", maintenance(600), { hasRoom: false }, "held"],
    ["without room, in the last hour", maintenance(59), { hasRoom: false }, "held"],
    ["without room, in the last ten minutes", maintenance(10), { hasRoom: false }, "orderly"],
    ["without room, under a hook", hook(29), { hasRoom: false }, "held"],
    ["without room, under a short hook", hook(9), { hasRoom: false, hookMs: minutes(10) }, "held"],
    ["without room, and down", hook(29), { hasRoom: false, node: trimNode(node("n", { ready: false })) }, "orderly"],
    ["with a pod that asks to stay", maintenance(600), { pods: () => [keeper] }, "held"],
    ["behind another drain", maintenance(59), { hasSlot: false }, "held"],
    ["behind another drain, but under a hook", { ...maintenance(59), hooks: ["drain"] }, { hasSlot: false }, "orderly"],
    ["at the last moment", maintenance(2), { hasSlot: false, hasRoom: false }, "rushed"],
    ["paused", maintenance(2), { node: paused }, "held"],
    ["long past", maintenance(-11), {}, "expired"],
    ["long past, with a hook still waiting", maintenance(-11), { isActive: false }, "rushed"],
  ])("a node %s", (_, notice, outcome, pace) => {
    const usual = { now, node: trimNode(node("n")), pods: () => [], isActive: true, hasRoom: true, hasSlot: true };
    expect(planDrain(notice, { ...usual, hookMs: minutes(30), ...outcome }).pace).toBe(pace);
  });
});

test("a queue is named by name, URL or ARN", () => {
  const parse = (typed) => interruptionFlags["interruption-queue"].read([typed]);
  const full = { name: "q", accountId: "111122223333", region: "eu-west-1" };
  expect(parse("q")).toEqual({ name: "q" });
  expect(parse("arn:aws:sqs:eu-west-1:111122223333:q")).toEqual(full);
  expect(parse("https://sqs.eu-west-1.amazonaws.com/111122223333/q/")).toMatchObject(full);
  expect(() => parse("my queue")).toThrow(/name, its URL or its ARN/);
  expect(() => parse("q.fifo")).toThrow(/standard queue/);
});
