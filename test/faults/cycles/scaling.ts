import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

const zoneLabel = "topology.kubernetes.io/zone";

/** Two groups grow, one from zero in a zone that its pod names, and shrink again, beside a node that stays busy. */
export async function scalingCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(timing);
  const { space } = fixture;
  const holds = await fixture.busyGroup("plain");
  await fixture.group("zonal");
  await fixture.rig.crash();

  const pinned = { group: "zonal", podSpec: { nodeSelector: { [zoneLabel]: fixture.zone("c") } } };
  const recreate = () => fixture.recreateNode(fixture.launched("plain")[0] ?? "");
  return fixture.cycle(
    [
      {
        name: "scale-up",
        act: () =>
          Promise.all([fixture.pods(space, "more", { group: "plain" }), fixture.pods(space, "pinned", pinned)]),
        isDone() {
          expect(fixture.counts("zonal")).toEqual([0, 0, 1]);
          return fixture.hasSizes({ plain: 2, zonal: 1 });
        },
        holds,
        recreate,
      },
      {
        name: "scale-down",
        act: () => Promise.all(["more", "pinned"].map((name) => space.delete(deployments, name))),
        isDone: () => fixture.hasSizes({ plain: 1, zonal: 0 }),
        holds,
        recreate,
      },
    ],
    // A denial here starts the fallback, which is documented to launch surplus nodes.
    ({ operation, fault }) => operation !== "LaunchInstances" || fault !== "deny",
  );
}
