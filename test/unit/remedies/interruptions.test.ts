import { expect } from "vitest";
import { remedy } from "../../support/remedies/index.ts";
import { rig } from "../scaling/up/rig.ts";
import { active } from "./autoscaler.ts";

/** Interruptions are handled beside the loop, so time passes with each look. */
const printedBy = (world) => (code) => world.clock.advance(60_000).then(() => active(world, code));

remedy("InvalidAnnotation", "remove a notice that cannot be read", async () => {
  const world = await rig("--scale-down-enabled=false");
  world.group("main", { zones: "a", counts: [1] });
  await world.handleInterruptions();
  const annotate = (name, key, value) =>
    world.cluster.patch("Node", { name }, { metadata: { annotations: { [key]: value } } });
  annotate(world.launched("main")[0].privateDnsName, "ballast/interruption", "soon");
  return {
    printed: printedBy(world),
    says: /remove the annotation: kubectl annotate node (\S+) (\S+)-$/,
    follow: ({ named }) => annotate(...named, null),
    works: () => expect(world.cluster.all("Node").map(({ spec }) => spec.unschedulable)).toEqual([undefined]),
  };
});

remedy("InterruptionsUnread", "restore the route to EC2", async () => {
  const world = await rig("--scale-down-enabled=false");
  world.group("main", { zones: "a", counts: [1], onDemandPercent: 0 });
  const operation = "DescribeSpotInstanceRequests";
  const fault = world.aws.faults.inject({ operation, effect: "internal-error" });
  await world.handleInterruptions();
  let isRead = false;
  return {
    printed: printedBy(world),
    says: /Spot warnings may go unnoticed.* its route to AWS/,
    follow() {
      fault.remove();
      world.aws.faults.inject({ operation, effect: { before: () => (isRead = true) } });
    },
    works: () => expect(isRead).toBe(true),
  };
});

remedy("InterruptionsUnread", "allow the queue's key", async () => {
  const world = await rig("--interruption-queue=notices");
  const queue = world.aws.sqs.addQueue("notices");
  const fault = world.aws.faults.inject({ operation: "ReceiveMessage", effect: { error: "KmsAccessDenied" } });
  await world.handleInterruptions();
  return {
    printed: printedBy(world),
    says: /Allow Ballast's role kms:Decrypt on the queue's key/,
    follow() {
      fault.remove();
      world.aws.sqs.send("notices", "{}");
    },
    works: () => expect(queue.messages).toEqual([]),
  };
});
