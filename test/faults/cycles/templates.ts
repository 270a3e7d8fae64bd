import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import { isKubernetes } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

const names = ["configured", "flexible", "managed"];

/** A new process finds pods waiting for three empty groups, each of which is described in another way. */
export async function templatesCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(timing, "--suspend-az-rebalance");
  const { space, rig } = fixture;
  const requirements = { VCpuCount: { Min: 2, Max: 2 }, MemoryMiB: { Min: 8192 } };
  await fixture.group("configured", { zones: "a", launchConfiguration: true });
  await fixture.group("flexible", { zones: "a", requirements });
  await fixture.managedGroup("managed", { zones: "a" });
  const spread = await fixture.group("spread");
  await rig.crash();

  const sizes = (size: number) => Object.fromEntries(names.map((name) => [name, size]));
  return fixture.cycle(
    [
      {
        name: "cold-start",
        restarts: true,
        act: () =>
          rig.restart(() => {
            spread.suspended = [];
            return Promise.all(names.map((group) => fixture.pods(space, group, { group })));
          }),
        isDone() {
          expect(spread.suspended).toEqual(["AZRebalance"]);
          return fixture.hasSizes(sizes(1));
        },
      },
      {
        name: "shrink",
        act: () => Promise.all(names.map((name) => space.delete(deployments, name))),
        isDone: () => fixture.hasSizes(sizes(0)),
      },
    ],
    ({ stage, operation, nth }) => stage === "cold-start" && nth === 1 && !isKubernetes(operation),
  );
}
