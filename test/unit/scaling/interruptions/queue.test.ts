import { expect, test } from "vitest";
import { eventually } from "../../../support/eventually.ts";
import { rig } from "../up/rig.ts";

test.each([
  ["a leader deletes a message that it has read", true, 0],
  ["a replica whose Lease may have expired leaves the message for the next leader", false, 1],
])("%s", async (_, holdsLease, left) => {
  const world = await rig("--interruption-queue=notices");
  const queue = world.aws.sqs.addQueue("notices");
  world.aws.sqs.send("notices", "not a notice");
  const before = () => Object.assign(world, { holdsLease });
  world.aws.faults.inject({ operation: "ReceiveMessage", effect: { before } });
  await world.handleInterruptions();
  await eventually(() =>
    expect(queue.messages.length === 0 || world.said("InterruptionsUnread").length > 0).toBe(true),
  );
  expect([queue.messages.length, world.said("InterruptionsUnread")]).toEqual([
    left,
    Array(left).fill(expect.stringContaining("DeleteMessage was not sent")),
  ]);
});
