import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { Timing } from "../rig.ts";
import { GroupScene } from "./group-scene.ts";

const zoneLabel = "topology.kubernetes.io/zone";

/** Two groups grow, one from zero in a zone that its pod names, and shrink again, beside a node that stays busy. */
export async function scalingCycle(timing: Timing): Promise<Cycle> {
  const scene = await GroupScene.start(timing);
  const { space } = scene;
  const holds = await scene.busyGroup("plain");
  await scene.group("zonal");
  await scene.rig.crash();

  const pinned = { group: "zonal", podSpec: { nodeSelector: { [zoneLabel]: scene.zone("c") } } };
  const recreate = () => scene.recreateNode(scene.launched("plain")[0] ?? "");
  return scene.cycle(
    [
      {
        name: "scale-up",
        act: () => Promise.all([scene.pods(space, "more", { group: "plain" }), scene.pods(space, "pinned", pinned)]),
        isDone() {
          expect(scene.counts("zonal")).toEqual([0, 0, 1]);
          return scene.hasSizes({ plain: 2, zonal: 1 });
        },
        holds,
        recreate,
      },
      {
        name: "scale-down",
        act: () => Promise.all(["more", "pinned"].map((name) => space.delete(deployments, name))),
        isDone: () => scene.hasSizes({ plain: 1, zonal: 0 }),
        holds,
        recreate,
      },
    ],
    // A denial here starts the fallback, which is documented to buy spare nodes.
    ({ operation, fault }) => operation !== "LaunchInstances" || fault !== "deny",
  );
}
