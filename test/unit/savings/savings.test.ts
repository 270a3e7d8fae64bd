import { describe, expect, test } from "vitest";
import { node, pod } from "../../support/manifests.ts";
import { evictions, until } from "../scaling/moves/world.ts";
import { rig, zone } from "../scaling/up/rig.ts";
import { commandsOn, installClusterAutoscaler, priceFile } from "./command.ts";

const m5 = { onDemand: { "m5.large": 0.1 } };
const wide = {
  onDemand: { "m5.large": 0.1, "m6a.large": 0.06, "m6g.large": 0.04, "t3.large": 0.01 },
  spot: { "m6a.large": 0.03, "m6g.large": 0.01 },
};
const pinned = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
const stepsOf = ({ steps }) => Object.fromEntries(steps.map(({ step, saving }) => [step, saving.hourly]));
const stepOf = ({ steps }, name) => steps.find(({ step }) => step === name);
const holders = ({ obstacles }) => obstacles.map(({ subject, holds }) => [subject.kind, subject.name, holds.hourly]);

/** Six m5.large, each over half used by two pods, whose pods four would hold. */
async function spreadOut({ group = {}, web = {} } = {}, ...flags) {
  const world = await rig();
  world.group("main", { zones: "a", desired: 6, ...group });
  world.deploy("web", 12, { cpu: "550m", ...web });
  world.cluster.step(world.aws);
  installClusterAutoscaler(world, ...flags);
  world.stockRole();
  return world;
}

/** Nodes that are in no group, each nearly full with one pod of `web`. */
function addNodes(world, count, labels, type = "m5.large") {
  world.deploy("web", (world.cluster.workloads.get("web")?.replicas ?? 0) + count);
  for (let index = 0; index < count; index += 1) {
    const all = { "node.kubernetes.io/instance-type": type, "kubernetes.io/arch": "amd64", ...labels };
    const name = `node-${world.cluster.all("Node").length}`;
    world.cluster.put(node(name, { zone: zone("a"), labels: all, cpu: "1930m", memory: "7Gi", pods: "29" }));
  }
}

describe("beside the Cluster Autoscaler", () => {
  test("the first step is what --consolidate then saves, with as many evictions", async () => {
    const world = await spreadOut();
    const prices = priceFile(m5);
    const report = await (await commandsOn(world)).json("savings", prices);
    expect(report).toMatchObject({ kind: "Savings", bill: { hourly: 0.6, monthly: 438 }, unfinished: [] });
    expect(report.bound.hourly).toBeCloseTo((12 * 550 * 0.1) / 1930);
    const [first] = report.steps;
    expect(first).toMatchObject({ step: "consolidate", saving: { hourly: 0.2 }, flags: ["--consolidate=balanced"] });
    world.flags = [...first.flags, prices, "--scale-down-unneeded-time=1m"];
    await until(world, () => world.desired("main") === 4);
    await world.run("4m");
    expect([world.desired("main"), evictions(world)]).toEqual([6 - first.nodesRemoved, first.evictions]);
  });

  test("each step starts where the one before ends, and names its groups", async () => {
    const world = await spreadOut();
    const { run, json } = await commandsOn(world);
    const report = await json("savings", priceFile(wide));
    expect(stepsOf(report)).toEqual({ consolidate: 0.2, types: 0.16, spot: 0.12, arm: 0.08 });
    expect(report.steps.map(({ billAfter }) => billAfter.hourly)).toEqual([0.4, 0.24, 0.12, 0.04]);
    expect(
      report.steps.map(({ groups }) => groups.map((each) => `${each.nodes} ${each.instanceType} ${each.market}`)),
    ).toEqual([[], ["4 m6a.large on-demand"], ["4 m6a.large spot"], ["4 m6g.large spot"]]);
    const { code, text } = await run("savings", priceFile(wide));
    expect(code).toBe(0);
    expect(text).toMatch(/^Bill +\$0\.60 an hour, \$438\.00 a month$/m);
    expect(text).toMatch(/From the price file of \d{4}-\d\d-\d\d\./);
    expect(text).toContain("+ m6a.large On-Demand, like group main: 4 nodes");
    expect(text).toContain("whether an image runs on arm64");
    expect(text).toContain("All steps save $0.56 an hour, $408.80 a month (93%), for 28 evictions.");
  });

  test("pods that select amd64 or On-Demand are not counted on Arm or Spot", async () => {
    const nodeSelector = { "kubernetes.io/arch": "amd64", "karpenter.sh/capacity-type": "on-demand" };
    const world = await rig();
    addNodes(world, 2, nodeSelector);
    world.deploy("web", 2, { spec: { nodeSelector } });
    const report = await (await commandsOn(world, { hasAws: false })).json("savings", priceFile(wide));
    expect(stepsOf(report)).toEqual({ consolidate: 0, types: 0.08, spot: 0, arm: 0 });
  });

  test("what scale-down removes anyway is not credited to the flag", async () => {
    const world = await spreadOut();
    world.deploy("web", 5, { cpu: "550m" });
    const report = await (await commandsOn(world)).json("savings", priceFile(m5));
    expect(report.steps[0]).toMatchObject({ step: "scale-down", saving: { hourly: 0.4 }, flags: [] });
    expect(stepOf(report, "consolidate").saving.hourly).toBe(0);
  });

  test("reserved instances save nothing by going", async () => {
    const { json } = await commandsOn(await spreadOut());
    const report = await json("savings", priceFile({ ...m5, reserved: { "m5.large": { count: 5 } } }));
    expect(stepsOf(report).consolidate).toBe(0.1);
  });

  test.each([
    [{ reserved: { "m5.large": { count: 5, price: 0.06 } } }, -0.2, "-$0.20 an hour, -$146.00 a month"],
    [{ committed: { hourly: 1 } }, 0.4, "+$0.40 an hour, +$292.00 a month"],
    [{}, 0, undefined],
  ])("the bill's parts and commitments add up to it: %j", async (commitments, hourly, line) => {
    const { run, json } = await commandsOn(await spreadOut());
    const prices = priceFile({ ...m5, ...commitments });
    const { bill } = await json("savings", prices);
    expect(bill).toMatchObject({ parts: [{ hourly: 0.6 }], commitments: { hourly } });
    expect(bill.hourly).toBeCloseTo(0.6 + hourly);
    expect(/Commitments: (.*)/.exec((await run("savings", prices)).text)?.[1]).toBe(line);
  });

  test("a committed sum counts as used up while an On-Demand instance has no price", async () => {
    const world = await spreadOut();
    const { json } = await commandsOn(world);
    const prices = priceFile({ ...m5, committed: { hourly: 1 } });
    expect(stepsOf(await json("savings", prices)).consolidate).toBe(0);
    addNodes(world, 1, {}, "zz9.large");
    const report = await json("savings", prices);
    const { saving, billAfter } = stepOf(report, "consolidate");
    expect([report.bill.hourly, saving.hourly, billAfter.hourly]).toEqual([1.6, 0.2, 1.4]);
  });

  test("AWS's prices serve where there is no file, and a node outside the groups is priced and left alone", async () => {
    const world = await spreadOut();
    world.stockRole({ plus: ["pricing:GetProducts"] });
    world.cluster.put(node("system", { labels: { "node.kubernetes.io/instance-type": "m5.large" }, cpu: "1m" }));
    world.cluster.put(node("fargate-1", { cpu: "1m" }));
    const report = await (await commandsOn(world)).json("savings");
    expect(report).toMatchObject({ sources: [{ kind: "aws" }], bill: { hourly: 0.7 } });
    expect(stepsOf(report).consolidate).toBe(0.2);
    expect(report.leftOut.join()).toMatch(
      /no label of an instance type: fargate-1.*no autoscaler is known to scale: system/,
    );
  });
});

describe("what is in the way", () => {
  const budget = {
    kind: "PodDisruptionBudget",
    metadata: { namespace: "shop", name: "strict" },
    spec: { maxUnavailable: 0, selector: { matchLabels: { app: "web" } } },
  };

  test.each([
    ["an annotation", { web: { annotations: pinned } }, ["ReplicaSet", "web"], /safe-to-evict=false/],
    [
      "do-not-disrupt",
      { web: { annotations: { "karpenter.sh/do-not-disrupt": "true" } } },
      ["ReplicaSet", "web"],
      /do-not-disrupt/,
    ],
    ["a minimum", { group: { min: 6 } }, ["NodeGroup", "main"], /minimum size is 6/],
    ["a tag", { group: { tags: { "ballast/consolidate": "off" } } }, ["NodeGroup", "main"], /ballast\/consolidate=off/],
    [
      "a closed budget",
      { group: { tags: { "ballast/disruption-budget": "nodes=0" } } },
      ["NodeGroup", "main"],
      /allows no move/,
    ],
  ])("%s holds what would be saved without it", async (_, options, subject, reason) => {
    const world = await spreadOut(options);
    const report = await (await commandsOn(world)).json("savings", priceFile(m5));
    expect([stepsOf(report).consolidate, holders(report)]).toEqual([0, [[...subject, 0.2]]]);
    expect(report.obstacles[0]).toMatchObject({ reason: expect.stringMatching(reason), isShared: false });
  });

  test("two on the same nodes share one saving", async () => {
    const world = await spreadOut({ web: { annotations: pinned } });
    world.cluster.put(budget);
    const { json, run } = await commandsOn(world);
    expect(holders(await json("savings", priceFile(m5)))).toEqual([
      ["PodDisruptionBudget", "strict", 0.1],
      ["ReplicaSet", "web", 0.1],
    ]);
    const { text } = await run("savings", priceFile(m5));
    expect(text).toContain("PodDisruptionBudget shop/strict holds $0.10 an hour, $73.00 a month");
    expect(text).toContain("Add Spot groups: not tried, as no further instance type has a price");
  });

  test("the one on the dearer node comes first", async () => {
    const world = await rig();
    addNodes(world, 2, {});
    addNodes(world, 1, {}, "m5.xlarge");
    world.deploy("web", 0);
    const bare = (name, on, cpu = "10m") => pod(name, { on, cpu, owner: null });
    world.cluster.put(
      pod("resident", {
        on: "node-0",
        owner: "DaemonSet/agent",
        annotations: { "karpenter.sh/do-not-disrupt": "true" },
      }),
    );
    world.cluster.put(bare("small", "node-1"), bare("large", "node-2"));
    const prices = priceFile({ onDemand: { "m5.large": 0.1, "m5.xlarge": 0.2 } });
    const found = holders(await (await commandsOn(world, { hasAws: false })).json("savings", prices));
    expect(found[0]).toEqual(["Pod", "large", 0.2]);
    expect(found.reduce((sum, [, , hourly]) => sum + hourly, 0)).toBeCloseTo(0.3);
  });

  test("a pod on a full node holds only the saving of Spot", async () => {
    const world = await rig();
    addNodes(world, 2, {});
    world.deploy("web", 2, { annotations: pinned });
    const { run } = await commandsOn(world, { hasAws: false });
    const { text } = await run("savings", priceFile({ ...m5, spot: { "m5.large": 0.03 } }));
    expect(text).toContain("Add Spot groups: nothing found");
    expect(text).toContain("ReplicaSet shop/web holds $0.14 an hour, $102.20 a month with Spot groups");
  });

  test("a group's maximum holds the saving of its cheaper nodes", async () => {
    const world = await rig();
    world.group("main", { zones: "a", desired: 1 });
    world.group("cheap", { zones: "a", desired: 1, max: 1, types: ["m5a.large"] });
    world.deploy("web", 2);
    installClusterAutoscaler(world);
    world.stockRole();
    const report = await (await commandsOn(world)).json(
      "savings",
      priceFile({ onDemand: { "m5.large": 0.1, "m5a.large": 0.05 } }),
    );
    expect([holders(report), report.obstacles[0].reason]).toEqual([
      [["NodeGroup", "cheap", 0.05]],
      "its maximum size is 1",
    ]);
  });

  test("a budget's window only puts a saving off", async () => {
    const world = await spreadOut({}, "--disruption-budget=nodes=0,during=Mon-Sun 00:00-23:59 UTC");
    expect(stepsOf(await (await commandsOn(world)).json("savings", priceFile(m5))).consolidate).toBe(0.2);
  });
});

describe("beside Karpenter", () => {
  async function pool(requirements, options) {
    const world = await rig();
    world.cluster.put({
      kind: "NodePool",
      metadata: { name: "default" },
      spec: { template: { spec: { requirements } } },
    });
    addNodes(world, 3, { "karpenter.sh/nodepool": "default", "karpenter.sh/capacity-type": "on-demand" });
    return (await commandsOn(world, { hasAws: false, ...options })).json("savings", priceFile(wide));
  }
  const among = (key, ...values) => ({ key, operator: "In", values });

  test.each([
    [[], { consolidate: 0.12, spot: 0.09, arm: 0.06 }],
    [[among("karpenter.k8s.aws/instance-family", "m5")], { consolidate: 0, spot: 0 }],
    [[among("karpenter.sh/capacity-type", "spot", "on-demand")], { consolidate: 0.21, arm: 0 }],
    [[among("kubernetes.io/arch", "arm64", "amd64")], { consolidate: 0.18, spot: 0.09 }],
  ])("a NodePool offers what its requirements allow: %j", async (requirements, savings) => {
    const report = await pool(requirements);
    expect(report.bill.parts).toMatchObject([{ origin: { kind: "NodePool", name: "default" }, nodes: 3, hourly: 0.3 }]);
    expect(stepsOf(report)).toMatchObject(savings);
  });

  test("NodePools that may not be read are named", async () => {
    const report = await pool([], { forbidden: ["nodepools"] });
    expect(report.leftOut).toContainEqual(expect.stringContaining("requirements of NodePools"));
    expect(stepsOf(report).consolidate).toBe(0);
  });
});

describe("with Kubernetes access alone", () => {
  test("groups are inferred from the nodes, and it says so", async () => {
    const report = await (await commandsOn(await spreadOut(), { hasAws: false })).json("savings", priceFile(m5));
    expect(stepsOf(report).consolidate).toBe(0.2);
    expect(report.leftOut.join()).toMatch(
      /groups, which could not be read: No AWS credentials.*inferred from the nodes' labels/,
    );
  });

  test("without prices it shows no money, and the file that it describes gives the bill", async () => {
    const { run, json } = await commandsOn(await spreadOut(), { hasAws: false });
    const { name, message } = await run("savings").catch((error) => error);
    expect([name, message.includes("$")]).toEqual(["UserError", false]);
    const [, key, type] = /--prices=FILE.*\n +(\w+):\n +(\S+): PRICE/.exec(message);
    expect((await json("savings", priceFile({ [key]: { [type]: 0.5 } }))).bill.hourly).toBe(3);
  });

  test("a node without a price is left out, and is not free", async () => {
    const world = await rig();
    addNodes(world, 2, {});
    addNodes(world, 1, {}, "x2gd.large");
    const report = await (await commandsOn(world, { hasAws: false })).json("savings", priceFile(m5));
    expect(report.bill).toMatchObject({ hourly: 0.2, parts: [{ nodes: 3, unpriced: 1 }] });
    expect(report.leftOut.join()).toMatch(/1 node with no price.*add x2gd.large under onDemand/);
  });
});

test("when time runs out it still gives the bill, and says what it did not finish", async () => {
  const { run } = await commandsOn(await spreadOut());
  const { code, text } = await run("savings", priceFile(m5), "--timeout=1us");
  expect(code).toBe(1);
  expect(text).toMatch(/\$0\.60 an hour.*Time ran out.*raise\s--timeout/s);
});

test.each([
  [["prices.yaml"], /--prices=FILE/],
  [["-n", "shop"], /Leave out --namespace/],
  [["--timeout=0"], /--timeout=5m/],
  [["--consolidate=balancd"], /balanced/],
  [["--prices=/no/such/file"], /Correct --prices/],
])("%j is refused with a remedy", async (args, remedy) => {
  const { run } = await commandsOn(await spreadOut());
  await expect(run("savings", ...args)).rejects.toThrow(remedy);
});
