import { expect, test } from "vitest";
import { moves, names, until } from "../scaling/moves/world.ts";
import { rig } from "../scaling/up/rig.ts";
import { commandsOn, installClusterAutoscaler, priceFile } from "./command.ts";

const table = { onDemand: { "m5.large": 0.1, "m5a.large": 0.05 } };

/** Two full nodes of `main`, and an empty group at half the price. */
async function twoGroups(...flags) {
  const world = await rig();
  world.group("main", { zones: "a", desired: 2 });
  world.group("cheap", { zones: "a", types: ["m5a.large"] });
  world.deploy("web", 2);
  world.cluster.step(world.aws);
  installClusterAutoscaler(world, ...flags);
  const { run, json } = await commandsOn(world);
  const prices = priceFile(table);
  const common = [prices, "--controllers=autoscaler"];
  return {
    ...{ world, prices },
    text: async (...args) => (await run(...args, ...common)).text,
    json: (...args) => json(...args, ...common),
    bare: async (...args) => (await run(...args, "--controllers=autoscaler")).text,
  };
}

test("a launch has its price and its runner-up", async () => {
  const { world, text, json } = await twoGroups("--expander=price");
  world.deploy("web", 3);
  const choice = "Cheapest: 1 node of cheap, at $0.05 an hour. Runner-up: 1 node of main, at $0.10 an hour.";
  expect(await text("plan")).toContain(choice);
  expect((await json("plan")).sections[0].money).toMatchObject([
    { kind: "launch", hourly: 0.05, runnerUp: { hourly: 0.1 } },
  ]);
  const { metadata } = world.cluster.podsOf("web").find(({ spec }) => !spec.nodeName);
  expect(await text("explain", `pod/shop/${metadata.name}`)).toContain(choice);
});

test("under another expander it has its price, and with no use for prices no money is shown", async () => {
  const { world, text, bare } = await twoGroups();
  world.deploy("web", 3);
  expect(await text("plan")).toMatch(/Adding 1 node of (cheap costs \$0\.05|main costs \$0\.10) an hour\./);
  expect(await bare("plan")).not.toContain("$");
});

test("a proposed move shows its writes and its saving, and a kept node its verdict", async () => {
  const { world, text, json } = await twoGroups("--consolidate=eager");
  world.cluster.patch("Pod", world.cluster.podsOf("web")[0].metadata, {
    metadata: { annotations: { "karpenter.sh/do-not-disrupt": "true" } },
  });
  const plan = await json("plan");
  const [move, kept] = plan.sections.find(({ title }) => title === "Node group main").money;
  expect(move).toMatchObject({
    kind: "move",
    stage: "proposed",
    saving: 0.05,
    evictions: 1,
    adds: [{ group: "cheap", count: 1 }],
  });
  expect(kept).toMatchObject({ kind: "node", hourly: 0.1, code: "BlockedByPod" });
  expect(plan.totals).toMatchObject({ update: 1, delete: 1 });
  expect([move.removes[0].node, kept.node].sort()).toEqual(names(world).sort());
  const moved = await text("explain", `node/${move.removes[0].node}`);
  expect(moved).toMatch(
    /would be part of a move.*It costs \$0\.10 an hour.*A move would begin, because replacing .* saves \$0\.05 an hour/s,
  );
  expect(await text("explain", `node/${kept.node}`)).toMatch(
    /It stays: pod .* is annotated.*It costs \$0\.10 an hour/s,
  );
});

test("a move that is under way is shown as such", async () => {
  const { world, text, prices } = await twoGroups("--consolidate=eager");
  world.flags = ["--consolidate=eager", prices];
  await until(world, () => moves(world).length > 0);
  expect(await text("plan")).toMatch(
    /A move is launching, because replacing .* saves \$0\.10 an hour\. It takes 2 evictions\./,
  );
});

test("a saving that is too small is given with its evictions", async () => {
  const { world, bare } = await twoGroups("--consolidate=gentle");
  const prices = priceFile({ onDemand: { "m5.large": 0.1, "m5a.large": 0.099 } });
  const verdict = "replacing it with 1 node of cheap saves $0.001 an hour, too little for 1 eviction";
  expect(await bare("plan", prices)).toContain(`Node ${names(world)[0]} stays, at $0.10 an hour: ${verdict}.`);
  expect(await bare("explain", `node/${names(world)[0]}`, prices)).toContain(`It stays: ${verdict}.`);
});
