import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { plainText } from "../../../../src/common/command.ts";
import { changeOf } from "../../../../src/scaling/down/decide/changes.ts";
import { optionProblems, rebalanceProblems } from "../../../../src/scaling/down/decide/problems.ts";
import { node, pod } from "../../../support/manifests.ts";
import { budget, busy, decide, minutesAgo, policyOf, prefix } from "./scenario.ts";

const status = { apiVersion: "v1", kind: "ConfigMap", name: "status" };
const empties = (...names) => names.map((name) => node(name, { zone: name[0] }));
const occupied = (name, podOptions = {}) => [node(name), pod(`on-${name}`, { on: name, ...podOptions })];
const option = (name) => `k8s.io/cluster-autoscaler/node-template/autoscaling-options/${name}`;

describe("timers", () => {
  test("a ready node is removed after 10 minutes, and an unready one after 20", async () => {
    const nodes = [node("ready"), node("unready", { ready: false })];
    const idleFor = (minutes, flags = []) =>
      decide(nodes, { since: { ready: minutesAgo(minutes), unready: minutesAgo(minutes) }, flags });
    expect((await idleFor(9.9)).why.ready).toBe("waiting: it has not yet been so for 10m");
    expect((await idleFor(10)).due).toEqual(["ready"]);
    expect((await idleFor(20)).due).toEqual(["ready", "unready"]);
    expect((await idleFor(20, ["--scale-down-unready-enabled=false"])).why.unready).toMatch(/^kept: it is unready/);
  });

  test("a group's tags override the flags, and one that cannot be read is reported and passed over", async () => {
    const tags = { [option("scaledownunneededtime")]: " 1m ", [option("scaledownutilizationthreshold")]: "80%" };
    const cluster = [busy("home"), node("x"), occupied("y", { cpu: "3" })];
    const { due, why, groups } = await decide(cluster, { groups: { main: { tags } }, since: { x: minutesAgo(1) } });
    expect(due).toEqual(["x"]);
    expect(why.y).toContain("more than 50%");
    expect(optionProblems(groups, policyOf().groupDefaults, status)).toMatchObject([
      {
        evidence: expect.stringContaining('scaledownutilizationthreshold of group main is ignored: "80%"'),
        remedy: "Write a number from 0 to 1.",
      },
    ]);
    const lenient = { main: { tags: { [option("scaledownutilizationthreshold")]: "0.75" } } };
    expect((await decide([busy("home", 20), occupied("y", { cpu: "3" })], { groups: lenient })).due).toEqual(["y"]);
  });

  test("another group's growth pauses removals, unless delays are local", async () => {
    const cluster = [node("x"), busy("other", 0, { labels: { group: "ci" } })];
    const grown = (minutes) => ({ ci: { grewAt: minutesAgo(minutes) } });
    expect((await decide(cluster, { groups: grown(5) })).why.x).toContain("waiting: group ci grew less than 10m ago");
    expect((await decide(cluster, { groups: grown(10) })).due).toEqual(["x"]);
    expect((await decide(cluster, { groups: grown(5), flags: ["--scale-down-delay-type-local"] })).due).toEqual(["x"]);
  });

  test.each([
    ["a failed drain pauses drains only", { drainFailedAt: minutesAgo(2) }, ["empty"]],
    ["a failed termination pauses all", { terminationFailedAt: minutesAgo(2) }, []],
    ["a failure is forgotten", { terminationFailedAt: minutesAgo(3) }, ["empty", "used"]],
    ["a removal pauses all for as long as told", { removedAt: minutesAgo(0.5) }, []],
  ])("%s", async (_name, main, expected) => {
    const options = { history: { main }, flags: ["--scale-down-delay-after-delete=1m"] };
    expect((await decide([busy("home"), node("empty"), occupied("used")], options)).due).toEqual(expected);
  });

  test("a removal that an earlier leader began continues at once, but another program's does not", async () => {
    const spec = { taints: [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }] };
    const recorded = (name, version) =>
      node(name, { spec, annotations: { "ballast/removal": `{"version":${version},"cordoned":true}` } });
    const since = { ours: minutesAgo(0), theirs: minutesAgo(0), newer: minutesAgo(0) };
    const groups = { main: { grewAt: minutesAgo(0) } };
    expect(
      (await decide([recorded("ours", 1), recorded("newer", 2), node("theirs", { spec })], { since, groups })).due,
    ).toEqual(["ours"]);
  });
});

test.each([
  ["a read is stale", { managed: { hold: "AWS is throttling" } }, "waiting: AWS is throttling"],
  [
    "its group is being rolled",
    { groups: { main: { hold: "an instance refresh is under way" } } },
    "kept: in group main, an instance refresh is under way",
  ],
  [
    "a launch depends on it",
    { managed: { reserved: new Map([["x", "a launch depends on it"]]) } },
    "kept: a launch depends on it",
  ],
  [
    "its removal has just failed",
    { backedOff: { x: { reason: { code: "RecentlyUnremovable", text: "it failed" } } } },
    "kept: it failed",
  ],
  ["its instance is terminating", { inactive: ["x"] }, undefined],
])("nothing is removed while %s", async (_name, options, verdict) => {
  const { due, why } = await decide([node("x")], options);
  expect(due).toEqual([]);
  expect(why.x).toBe(verdict);
});

describe("minimums", () => {
  const three = empties("a1", "a2", "a3");

  test.each([
    ["alone", {}, {}, 2],
    ["less a removal under way", {}, { removing: { a1: { drains: false, disruptions: [] } } }, 1],
    ["less an instance that is terminating", {}, { inactive: ["a1"] }, 1],
    ["whose desired capacity is unfilled", { desired: 9 }, {}, 2],
    ["that AWS is about to shrink", { desired: 2 }, {}, 1],
  ])("a group of three keeps its minimum of one, %s", async (_name, group, options, count) => {
    const { due, why } = await decide(three, { groups: { main: { minSize: 1, ...group } }, ...options });
    expect(due).toHaveLength(count);
    expect(why.a3).toBe("kept: group main would fall below its minimum size of 1");
  });

  test("weights count", async () => {
    const nodes = [node("big", { labels: { weight: "4" } }), node("small")];
    expect((await decide(nodes, { groups: { main: { minSize: 2 } } })).due).toEqual(["small"]);
  });

  test.each([
    [{ cores: 8, memoryBytes: 0 }, "--cores-total"],
    [{ cores: 0, memoryBytes: 17 * 2 ** 30 }, "--memory-total"],
  ])("the cluster keeps %j", async (minimums, flag) => {
    const { due, why } = await decide(three, { managed: { minimums } });
    expect(due).toEqual(["a1"]);
    expect(why.a2).toContain(flag);
  });
});

describe("parallel removals", () => {
  const web = { labels: { app: "web" } };
  const cluster = [busy("home"), empties("a1", "a2"), occupied("x", web), occupied("y", web)];

  test.each([
    [[], ["a1", "a2", "x"]],
    [["--max-drain-parallelism=2"], ["a1", "a2", "x", "y"]],
    [["--max-scale-down-parallelism=1"], ["a1"]],
    [["--max-empty-bulk-delete=2"], ["a1", "a2"]],
  ])("under %j", async (flags, expected) => {
    expect((await decide(cluster, { flags })).due).toEqual(expected);
  });

  test("never draw more from a budget together than it allows", async () => {
    const flags = ["--max-drain-parallelism=5"];
    const scarce = await decide([cluster, budget("web", 1)], { flags });
    expect(scarce.due).toEqual(["a1", "a2", "x"]);
    expect(scarce.why.y).toBe("waiting: another drain uses PodDisruptionBudget shop/web");
    const removing = { x: { drains: true, disruptions: ["shop/web"] } };
    expect((await decide([cluster, budget("web", 1)], { flags, removing })).due).toEqual(["a1", "a2"]);
    expect((await decide([cluster, budget("web", 2)], { flags, removing })).due).toEqual(["a1", "a2", "y"]);
  });

  test("one drain alone may need more than the budget allows at once", async () => {
    const { plan } = await decide([
      busy("home"),
      occupied("x", web),
      pod("second", { on: "x", ...web }),
      budget("web", 1),
    ]);
    expect(plan.due.map(changeOf)).toMatchObject([
      {
        resource: "instance i-x of node group main",
        cause: { detail: "node x is 5% used and its 2 pods can run elsewhere" },
      },
    ]);
  });
});

describe("while AWS rebalances zones", () => {
  const groups = { main: { rebalances: true } };
  const pinned = (name) => [
    empties(name),
    pod(`on-${name}`, { on: name, annotations: { [`${prefix}safe-to-evict`]: "false" } }),
  ];
  const lopsided = [empties("a1", "a2"), ["a3", "b1", "b2", "b3"].map(pinned)];

  test("only one of two idle nodes in a zone is removed, and a Warning gives the remedy", async () => {
    const { due, why, plan } = await decide(lopsided, { groups });
    expect(due).toEqual(["a1"]);
    expect(why.a2).toContain("kept: group main would be short in a, and AZRebalance");
    expect(plainText(rebalanceProblems(plan, status)[0].remedy)).toContain(
      "--auto-scaling-group-name=main --scaling-processes AZRebalance",
    );
    expect((await decide(lopsided)).due).toEqual(["a1", "a2"]);
  });

  test("a zone is not emptied while the others hold two", async () => {
    const cluster = [empties("c1", "c2"), ["a1", "a2", "b1", "b2"].map(pinned)];
    expect((await decide(cluster, { groups })).unneeded).toEqual(["c1"]);
  });

  test("an idle group shrinks to nothing, and no failure or order of removals parts its zones further", async () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 2, maxLength: 3 });
    const property = fc.asyncProperty(sizes, fc.infiniteStream(fc.nat()), async (counts, choices) => {
      const zones = [..."abc"].slice(0, counts.length);
      let names = zones.flatMap((zone, index) => Array.from({ length: counts[index] }, (_, at) => `${zone}${at}`));
      const gap = () => {
        const left = zones.map((zone) => names.filter((name) => name[0] === zone).length);
        return Math.max(...left) - Math.min(...left);
      };
      const removing = {};
      while (names.length > 0) {
        const { due, unneeded } = await decide(empties(...names), { groups, removing });
        expect(unneeded).toHaveLength(names.length - Object.keys(removing).length);
        for (const name of due) removing[name] = { drains: false, disruptions: [] };
        const underWay = Object.keys(removing);
        expect(underWay).not.toEqual([]);
        const ended = underWay[choices.next().value % underWay.length];
        const before = gap();
        delete removing[ended];
        if (choices.next().value % 4 !== 1) names = names.filter((name) => name !== ended);
        expect(gap()).toBeLessThanOrEqual(Math.max(1, before));
      }
    });
    await fc.assert(property, { seed: 13, numRuns: 15 });
  });
});

describe("flags", () => {
  test("tiers are sorted by priority", () => {
    expect(policyOf("--drain-priority-config=1000:20, -5:60,").tiers).toEqual([
      { priority: -5, graceSeconds: 60 },
      { priority: 1000, graceSeconds: 20 },
    ]);
  });

  test.each([
    [["--drain-priority-config=1000"], "Write PRIORITY:SECONDS"],
    [["--drain-priority-config=1:20,1:30"], "Name each priority once"],
    [["--drain-priority-config=0:20", "--max-graceful-termination-sec=5"], "Remove one"],
    [["--scale-down-unneeded-time=10"], '--scale-down-unneeded-time: "10" is not a duration'],
    [["--scale-down-utilization-threshold=50"], "Write a number from 0 to 1"],
  ])("%j stops start-up with a remedy", (flags, message) => {
    expect(() => policyOf(...flags)).toThrow(message);
  });
});
