import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import { isKubernetes } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupScene } from "./group-scene.ts";

const names = ["configured", "flexible", "managed"];

/** A new process finds pods waiting for three empty groups, each of which is described in another way. */
export async function templatesCycle(timing: Timing): Promise<Cycle> {
  const scene = await GroupScene.start(timing, "--suspend-az-rebalance");
  const { space, rig } = scene;
  const requirements = { VCpuCount: { Min: 2, Max: 2 }, MemoryMiB: { Min: 8192 } };
  await scene.group("configured", { zones: "a", launchConfiguration: true });
  await scene.group("flexible", { zones: "a", requirements });
  await scene.managedGroup("managed", { zones: "a" });
  const spread = await scene.group("spread");
  await rig.crash();

  const sizes = (size: number) => Object.fromEntries(names.map((name) => [name, size]));
  return scene.cycle(
    [
      {
        name: "cold-start",
        restarts: true,
        act: () =>
          rig.restart(() => {
            spread.suspended = [];
            return Promise.all(names.map((group) => scene.pods(space, group, { group })));
          }),
        isDone() {
          expect(spread.suspended).toEqual(["AZRebalance"]);
          return scene.hasSizes(sizes(1));
        },
      },
      {
        name: "shrink",
        act: () => Promise.all(names.map((name) => space.delete(deployments, name))),
        isDone: () => scene.hasSizes(sizes(0)),
      },
    ],
    ({ stage, operation, nth }) => stage === "cold-start" && nth === 1 && !isKubernetes(operation),
  );
}
