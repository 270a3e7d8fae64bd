import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { Point } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupScene } from "./group-scene.ts";

function tries({ stage, operation, nth, fault }: Point): boolean {
  // Without leave to protect instances, the unfilled capacity is documented to stay.
  if (operation === "SetInstanceProtection" && nth === 1 && fault === "deny") return false;
  // Only the ledger tells Ballast's protection, and its unfilled capacity, from someone else's.
  if (fault === "lost-state") return false;
  const isOwn = /^Set|configmaps/.test(operation) || (operation === "DescribeScalingActivities" && nth === 1);
  return stage === "fall-back" && isOwn && !/frozen|restart/.test(fault);
}

/** AWS cannot fill the best group, so its desired size is withdrawn, beside a busy node, and another group grows. */
export async function shortageCycle(timing: Timing): Promise<Cycle> {
  const scene = await GroupScene.start(timing);
  const { space, world } = scene;
  const holds = await scene.busyGroup("scarce");
  await scene.group("roomy", { zones: "a", type: "m5.xlarge" });
  world.aws.autoScaling.failLaunches({ group: "scarce" });
  await scene.rig.crash();

  const isUnprotected = () => expect(world.aws.autoScaling.membersOf("scarce")).toMatchObject([{ protected: false }]);
  return scene.cycle(
    [
      {
        name: "fall-back",
        act: () => scene.pods(space, "more"),
        isDone() {
          isUnprotected();
          return scene.hasSizes({ scarce: 1, roomy: 1 });
        },
        holds,
      },
      {
        name: "shrink",
        act: () => space.delete(deployments, "more"),
        isDone: () => scene.hasSizes({ scarce: 1, roomy: 0 }),
        holds,
      },
    ],
    tries,
  );
}
