import { describe, expect, test } from "vitest";
import {
  busyGroup,
  editTemplate,
  evictions,
  expectAtRest,
  names,
  outdatedGroup,
  retired,
} from "../../unit/scaling/moves/world.ts";
import { noRebalancing } from "../../unit/scaling/up/rig.ts";

describe("zones", () => {
  const spread = { zones: "abc", desired: 3, zonePreference: ["us-west-2c", "us-west-2b", "us-west-2a"] };

  test.each([
    ["AZRebalance is on", {}, false, 3],
    ["it is suspended", noRebalancing, false, 3],
    ["the role cannot name a zone", {}, true, 9],
  ])("stay even when %s", async (_, options, isStock, launches) => {
    const { world, old } = await outdatedGroup({ ...spread, ...options });
    if (isStock) world.stockRole();
    await retired(world, old);
    expectAtRest(world, { main: 3 });
    expect([world.counts("main"), world.launched("main").length - 3, evictions(world)]).toEqual([
      [1, 1, 1],
      launches,
      3,
    ]);
  });

  test("a pod's volume decides where its new node goes", async () => {
    const { world } = await busyGroup(["--replace-outdated"], { ...spread, ...noRebalancing, desired: 0 });
    world.pinned("db", "b");
    await world.run("2m");
    editTemplate(world);
    await retired(world, names(world));
    expectAtRest(world, { main: 1 });
    expect(world.counts("main")).toEqual([0, 1, 0]);
  });
});
