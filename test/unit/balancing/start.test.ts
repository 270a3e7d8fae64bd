// What a new leader reads.
import { expect, test } from "vitest";
import { minutes } from "../../../src/common/clock.ts";
import { forThisFile } from "../../support/cluster.ts";
import { ingress } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(startRig);
const stack = { source: "ingress", name: "shop/web" };

test("the account's listing stands in for one read of a stack's resources, and only for a minute", async () => {
  await rig.apply(stack, [ingress("web", { annotations: { "target-type": "ip" } })]);
  const [group] = rig.aws.elb.targetGroups.values();
  async function read({ reader }) {
    const before = rig.aws.calls.length;
    const live = await reader.peek(stack, rig.reads);
    return {
      live,
      calls: rig.aws.calls
        .slice(before)
        .map(({ operation }) => operation)
        .sort(),
    };
  }
  const [prompt, late] = [rig.start(), rig.start()];
  await Promise.all([prompt, late].map(({ reader }) => reader.inventory.ready(rig.reads)));
  const [first, second] = [await read(prompt), await read(prompt)];
  const unlisted = [
    "DescribeListeners",
    "DescribeLoadBalancerAttributes",
    "DescribeRules",
    "DescribeTags",
    "DescribeTags",
  ];
  expect(second.live).toMatchObject({ balancers: [{}], securityGroups: [{}], targetGroups: [{ arn: group.arn }] });
  expect(second.calls).toEqual(
    expect.arrayContaining(["DescribeLoadBalancers", "DescribeSecurityGroups", "DescribeTargetGroups"]),
  );
  expect(first).toEqual({ live: second.live, calls: unlisted });
  await rig.clock.advance(minutes(2));
  expect(await read(late)).toEqual(second);
});

test("a load balancer that was disowned since the listing is not deleted", async () => {
  await rig.apply(stack, [ingress("web", { annotations: { "target-type": "ip" } })]);
  const [balancer] = rig.aws.elb.loadBalancers.values();
  const leader = rig.start();
  await leader.reader.inventory.ready(rig.reads);
  balancer.tags = {};
  rig.setObjects([]);
  await leader.reconcile(stack);
  expect([...rig.aws.elb.loadBalancers.keys()]).toEqual([balancer.arn]);
  expect(rig.aws.elb.listenersOf(balancer.arn)).toHaveLength(1);
});
