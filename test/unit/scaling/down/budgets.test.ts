import { describe, expect, test } from "vitest";
import { Load } from "../../../../src/scaling/down/decide/load.ts";
import { groupNodesOf } from "../../../../src/scaling/down/decide/sizes.ts";
import { formatNotice } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { node, pod } from "../../../support/manifests.ts";
import { evictions, names, outdatedGroup, status } from "../moves/world.ts";
import { rig } from "../up/rig.ts";
import { busy, circumstances, decide, minutesAgo } from "./scenario.ts";

const budgets = (...texts) => ["--max-drain-parallelism=10", ...texts.map((text) => `--disruption-budget=${text}`)];
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const empties = (count, group = "main") => many(count, (index) => node(`${group}-${index}`, { labels: { group } }));
const occupied = (name, count) => [node(name), many(count, (index) => pod(`${name}-${index}`, { on: name }))];
const home = busy("home", 40, { labels: { group: "none" } });
const tagged = (text) => ({ tags: { "ballast/disruption-budget": text } });

describe("plain scale-down", () => {
  test.each([
    [[], 10],
    [["nodes=3"], 3],
    [["nodes=10%"], 2],
    [["nodes=50%", "nodes=4"], 4],
    [["nodes=3/h"], 3],
    [["nodes=0,reasons=unneeded+cheaper"], 10],
    [["evictions=0"], 10],
    [["nodes=0,during=Sat-Sun", "nodes=5,during=Mon"], 5],
  ])("under %j takes %i of 12 empty nodes", async (texts, count) => {
    expect((await decide(empties(12), { flags: budgets(...texts) })).due).toHaveLength(count);
  });

  test("names the window that holds it, and its end", async () => {
    const text = "nodes=0,during=Mon-Fri 08:00-19:00 Europe/Berlin";
    expect((await decide(empties(1), { flags: budgets(text) })).why["main-0"]).toBe(
      `waiting: the disruption budget "${text}" allows no removal until Mon 19:00 Europe/Berlin`,
    );
  });

  test("waits for unready and interrupted nodes, though an unready one may go itself", async () => {
    const notice = formatNotice({ kind: "spot", deadline: minutesAgo(-2), hooks: [] });
    const doomed = node("doomed", { annotations: { "ballast/interruption": notice } });
    const kept = node("sick", { ready: false, annotations: { "ballast/paused": "true" } });
    const flags = budgets("nodes=2");
    const { due, why } = await decide([empties(1), doomed, kept], { flags });
    expect([due, why["main-0"]]).toEqual([
      [],
      expect.stringMatching(/2 nodes at once, and opens when fewer nodes are unready/),
    ]);
    expect((await decide([empties(1), doomed, kept, node("dead", { ready: false })], { flags })).due).toEqual(["dead"]);
    const starting = { reserved: new Map([["sick", "it is starting"]]) };
    expect((await decide([empties(1), doomed, kept], { flags, managed: starting })).due).toEqual(["main-0"]);
  });

  test("gives a group with a tag its own budget, and none if the tag cannot be read", async () => {
    const groups = { own: tagged("nodes=3"), broken: tagged("nodes=lots"), blank: tagged(" ") };
    const nodes = ["a", "b", "own", "broken", "blank"].map((group) => empties(4, group));
    const { due, why } = await decide(nodes, { flags: budgets("nodes=1"), groups });
    expect(due).toEqual(["a-0", "own-0", "own-1", "own-2"]);
    expect(why["broken-0"]).toMatch(/ballast\/disruption-budget, which cannot be read, allows no removal$/);
  });

  test("keeps a node with more pods than a rate ever allows, and says so", async () => {
    const { due, why } = await decide([home, occupied("big", 6), occupied("small", 5)], {
      flags: budgets("evictions=5/h"),
    });
    expect([due, why.big]).toEqual([
      ["small"],
      expect.stringMatching(/only 5 evictions in 1h, and this takes 6, so it needs a higher rate$/),
    ]);
  });
});

describe("a move", () => {
  function gate(objects, flags, extra = {}) {
    const input = { ...circumstances(objects, { flags }), ...extra };
    const groupNodes = groupNodesOf(input.managed, input.state.realNodes);
    const of = (...wanted) =>
      wanted.map((name) => ({
        ...groupNodes.get(name),
        evictable: input.state.nodes.get(name).pods,
        removalReason: "cheaper",
      }));
    return { load: new Load(input), of };
  }

  test("has 10% of the nodes, rounded up, unless an active budget says otherwise", () => {
    const admitted = (...texts) => {
      const { load, of } = gate(empties(21), budgets(...texts));
      return many(21, (index) => of(`main-${index}`)).filter(
        (move) => !load.objectionToMove(move) && (load.addMove(move) ?? true),
      ).length;
    };
    expect([admitted(), admitted("evictions=9/h"), admitted("nodes=9,during=Sun"), admitted("nodes=9")]).toEqual([
      3, 3, 3, 9,
    ]);
  });

  test("that is larger than the budget has it to itself, and its nodes go in turn", () => {
    const { load, of } = gate(empties(4), budgets());
    expect(load.objectionToMove(of("main-0", "main-1"))).toBeUndefined();
    load.addMove(of("main-0", "main-1"));
    expect(load.objectionToMove(of("main-2"))?.code).toBe("DisruptionBudget");
    expect(load.objection(of("main-0")[0])).toBeUndefined();
    load.add(of("main-0")[0]);
    expect(load.objection(of("main-1")[0])?.text).toMatch(
      /^the default disruption budget of 10% allows 1 node at once/,
    );
  });

  test("holds its evictions from the launch on, and may use them", () => {
    const moving = new Map([["a", { removalReason: "cheaper" }]]);
    const { load, of } = gate([occupied("a", 3), occupied("b", 3)], budgets("nodes=5,evictions=5/h"), { moving });
    expect(load.objectionToMove(of("b"))?.text).toMatch(
      /allows 5 evictions in 1h, which the removals under way use up/,
    );
    expect([load.closedTo(of("a")), load.objection(of("a")[0])]).toEqual([undefined, undefined]);
  });

  test("that has lost a node finishes in a closed window, one node at a time", () => {
    const { load, of } = gate([occupied("a", 1), occupied("b", 1)], budgets("nodes=0,evictions=0,during=Mon"));
    const [a, b] = of("a", "b").map((departure) => ({ ...departure, move: { isCommitted: true } }));
    expect(load.objection(a)).toBeUndefined();
    load.add(a);
    expect(load.objection(b)?.code).toBe("DisruptionBudget");
  });

  test("is stopped by a closed window, which lets its unused node go", () => {
    const { load, of } = gate(empties(2), budgets("nodes=0,during=Mon"));
    expect(load.closedTo(of("main-0"))?.text).toMatch(/until Tue 00:00 UTC$/);
    expect(load.objection({ ...of("main-1")[0], removalReason: "empty", isUndo: true })).toBeUndefined();
  });
});

describe("in the loop", () => {
  /** The clock starts on a Tuesday at midnight. Each node of `main` runs two pods, which fit on `home`. */
  async function scene(count, ...flags) {
    const world = await rig("--scale-down-unneeded-time=0", ...flags);
    world.group("main", { zones: "a", counts: [count] });
    world.group("home", { zones: "b", counts: [1], min: 1, max: 1 });
    world.cluster.step(world.aws);
    const nodeNames = world.launched("main").map(({ privateDnsName }) => privateDnsName);
    for (const [index, on] of [...nodeNames, ...nodeNames].entries()) {
      world.deploy(`app${index}`, 0);
      world.cluster.put(pod(`app${index}`, { on }));
    }
    const verdicts = () =>
      nodeNames.flatMap(
        (name) => world.cluster.get("Node", { name })?.metadata.annotations?.["ballast/scale-down"] ?? [],
      );
    const record = () =>
      world.cluster.all("ConfigMap").find(({ metadata }) => metadata.name.startsWith("ballast-removals"));
    return { world, verdicts, record };
  }

  test("a rate holds across a restart, and opens when its verdict says", async () => {
    const { world, verdicts } = await scene(2, "--disruption-budget=evictions=3/10m");
    await world.run("60s");
    await world.stop();
    await world.run("8m");
    expect([world.desired("main"), verdicts()]).toEqual([
      1,
      [expect.stringMatching(/3 evictions in 10m, and has room again at 2030-01-01T00:10:/)],
    ]);
    await world.run("4m");
    expect(world.desired("main")).toBe(0);
  });

  test("a damaged record uses the rate up for one period, and no record is kept without a rate", async () => {
    const { world, verdicts, record } = await scene(2, "--disruption-budget=nodes=1/5m");
    await world.run("60s");
    await world.stop();
    world.cluster.patch("ConfigMap", record().metadata, { data: { value: "{" } });
    await world.run("270s", 60_000);
    expect([world.desired("main"), verdicts()]).toEqual([
      1,
      [expect.stringMatching(/was lost, so it opens at 2030-01-01T00:06:00Z/)],
    ]);
    await world.run("3m");
    expect(world.desired("main")).toBe(0);
    const plain = await scene(1, "--disruption-budget=nodes=1");
    await plain.world.run("30s");
    expect([plain.world.desired("main"), plain.record()]).toEqual([0, undefined]);
  });

  test("a window that closes stops a removal that has evicted nothing, which costs no rate", async () => {
    const flags = budgets("nodes=0,during=00:01-00:03", "nodes=1/d");
    const { world } = await scene(
      1,
      "--node-delete-delay-after-taint=70s",
      "--unremovable-node-recheck-timeout=1m",
      ...flags,
    );
    await world.run("100s");
    expect([world.said("ScaleDownAbandoned"), world.cluster.all("Pod").length]).toEqual([
      [expect.stringMatching(/allows no removal until Tue 00:03 UTC/)],
      2,
    ]);
    await world.run("5m");
    expect(world.desired("main")).toBe(0);
  });

  test("a retirement launches nothing in a closed window, and takes back a node that it launched just before", async () => {
    const flags = budgets("nodes=0,reasons=outdated,during=00:00-00:02,00:03-01:00");
    const { world, old } = await outdatedGroup({ desired: 1 }, flags);
    world.aws.timings.instanceBootMs = 120_000;
    await world.run("100s");
    expect([world.desired("main"), status(world, old[0])]).toEqual([
      1,
      expect.stringMatching(/due for retirement, but .* until Tue 00:02 UTC$/),
    ]);
    await world.run("10m");
    expect([world.launched("main").length, names(world), evictions(world)]).toEqual([2, old, 0]);
  });

  test("a window that closes lets a removal that has evicted finish", async () => {
    const { world } = await scene(1, ...budgets("nodes=0,during=00:01-12:00"));
    const name = world.launched("main")[0].privateDnsName;
    world.cluster.patch(
      "Node",
      { name },
      { metadata: { annotations: { "delay-deletion.cluster-autoscaler.kubernetes.io/x": "1" } } },
    );
    await world.run("150s");
    expect([world.desired("main"), world.said("ScaleDownAbandoned")]).toEqual([0, []]);
  });
});
