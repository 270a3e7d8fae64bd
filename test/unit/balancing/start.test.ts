// What a new leader reads.
import { expect, test } from "vitest";
import { minutes } from "../../../src/common/clock.ts";
import { forThisFile } from "../../support/cluster.ts";
import { ingress } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(startRig);
const stack = { source: "ingress", name: "shop/web" };

test("the account's listing stands in for one read of a stack's target groups, and only for a minute", async () => {
  await rig.apply(stack, [ingress("web", { annotations: { "target-type": "ip" } })]);
  const [group] = rig.aws.elb.targetGroups.values();
  async function read({ reader }) {
    const before = rig.aws.calls.length;
    const live = await reader.peek(stack, rig.reads);
    const calls = rig.aws.calls.slice(before).filter(({ input }) => JSON.stringify(input).includes(group.arn));
    return { groups: live.targetGroups, calls: calls.map(({ operation }) => operation) };
  }
  const [prompt, late] = [rig.start(), rig.start()];
  await Promise.all([prompt, late].map(({ reader }) => reader.inventory.ready(rig.reads)));
  const [first, second] = [await read(prompt), await read(prompt)];
  expect(second).toMatchObject({ groups: [{ arn: group.arn }], calls: ["DescribeTargetGroups", "DescribeTags"] });
  expect(first).toEqual({ ...second, calls: [] });
  await rig.clock.advance(minutes(2));
  expect(await read(late)).toEqual(second);
});
