import { expect } from "vitest";
import { pasteAll, remedy } from "../../support/remedies/index.ts";
import { rig } from "./up/rig.ts";

remedy("LaunchesFailing", "make the instances join", async () => {
  const world = await rig();
  const group = world.group("main", { zones: "a", node: { neverJoins: true } });
  world.deploy("web");
  async function printed(code: string) {
    const { values } = await world.process.context.metrics.getSingleMetric("ballast_problems").get();
    return values.some(({ labels }) => labels.code === code) ? world.said(code).at(-1) : undefined;
  }
  await world.run("16m", 240_000);
  // It lasts through the back-off and the whole of the next launch, as an alert needs.
  for (let minute = 0; minute < 16; minute += 4) {
    await world.run("4m", 240_000);
    expect(await printed("LaunchesFailing")).toBeDefined();
  }
  expect(world.launched("main")).toHaveLength(2);
  return {
    printed,
    says: /do not join the cluster\. Fix that cause/,
    async follow(message) {
      await pasteAll(world)(message);
      group.node.neverJoins = false;
      await world.run("24m", 240_000);
    },
    works: () => expect(world.running("web")).toBe(1),
  };
});
