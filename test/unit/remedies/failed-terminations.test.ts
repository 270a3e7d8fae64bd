import { expect, test } from "vitest";
import { remedy } from "../../support/remedies/index.ts";
import { rig } from "../scaling/up/rig.ts";
import { active, grant, permission } from "./autoscaler.ts";

const minus = ["autoscaling:TerminateInstanceInAutoScalingGroup"];

async function denied() {
  const world = await rig();
  world.stockRole({ minus });
  world.group("main", { zones: "a", counts: [1] });
  await world.run("14m");
  expect(await active(world, "ScaleDownFailed")).toContain("Group main cannot shrink");
  return world;
}

remedy("ScaleDownFailed", "grant the action, whose lack is a problem through every retry", async () => {
  const world = await denied();
  for (let minute = 0; minute < 40; minute += 2) {
    await world.run("2m");
    expect(await active(world, "ScaleDownFailed")).toBeDefined();
  }
  expect(world.said("ScaleDownFailed").filter((message) => message.startsWith("It stays")).length).toBeGreaterThan(2);
  return {
    printed: (code) => active(world, code),
    says: permission,
    async follow({ named }) {
      grant(world, named, minus);
      await world.run("20m");
    },
    works: () => expect(world.desired("main")).toBe(0),
  };
});

test("a denied termination stops being a problem once the group has long needed its nodes", async () => {
  const world = await denied();
  world.occupy();
  await world.run("20m", 240_000);
  expect(await active(world, "ScaleDownFailed")).toBeDefined();
  await world.run("20m", 240_000);
  expect([await active(world, "ScaleDownFailed"), world.desired("main")]).toEqual([undefined, 1]);
});
