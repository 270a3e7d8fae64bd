import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

function tries({ stage, operation, nth, fault }: InjectionPoint): boolean {
  // Without leave to protect instances, the unfilled capacity is documented to stay.
  if (operation === "SetInstanceProtection" && nth === 1 && fault === "deny") return false;
  // Only the launch record tells Ballast's protection, and its unfilled capacity, from someone else's.
  if (fault === "lost-state") return false;
  const isOwn = /^Set|configmaps/.test(operation) || (operation === "DescribeScalingActivities" && nth === 1);
  return stage === "fall-back" && isOwn && !/frozen|restart/.test(fault);
}

/** AWS cannot fill the best group, so its desired size is rolled back, beside a busy node, and another group grows. */
export async function shortageCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(timing);
  const { space, world } = fixture;
  const holds = await fixture.busyGroup("scarce");
  await fixture.group("roomy", { zones: "a", type: "m5.xlarge" });
  world.aws.autoScaling.failLaunches({ group: "scarce" });
  await fixture.rig.crash();

  const isUnprotected = () => expect(world.aws.autoScaling.membersOf("scarce")).toMatchObject([{ protected: false }]);
  return fixture.cycle(
    [
      {
        name: "fall-back",
        act: () => fixture.pods(space, "more"),
        isDone() {
          isUnprotected();
          return fixture.hasSizes({ scarce: 1, roomy: 1 });
        },
        holds,
      },
      {
        name: "shrink",
        act: () => space.delete(deployments, "more"),
        isDone: () => fixture.hasSizes({ scarce: 1, roomy: 0 }),
        holds,
      },
    ],
    tries,
  );
}
