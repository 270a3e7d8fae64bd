import { describe, expect, test } from "vitest";
import { templateTag } from "../../../support/groups.ts";
import { hostKey, mounting, node, pod, required, spreadOver, termFor, zoneKey } from "../../../support/manifests.ts";
import { noRebalancing, priorities, rig } from "./rig.ts";

const sizes = (world) =>
  Object.fromEntries([...world.aws.autoScaling.groups.values()].map((one) => [one.name, one.desired]));

describe("expanders", () => {
  /** Four pods of 1500m and 5Gi. Only `large` can take the big one. */
  async function scene(expander, text) {
    const world = await rig(`--expander=${expander}`);
    world.group("small", { zones: "a" });
    world.group("roomy", { zones: "a", type: "r5.large" });
    world.group("large", { zones: "a", type: "m5.4xlarge" });
    if (text !== undefined) world.cluster.put(priorities(text));
    world.deploy("web", 4, { requests: { memory: "5Gi" } });
    return world;
  }

  test.each([
    ["least-waste", undefined, { small: 4 }],
    ["least-nodes", undefined, { large: 1 }],
    ["priority", "10: [oom]\n5: ['.*']", { roomy: 4 }],
    ["priority,least-nodes", "10: ['^(roomy|large)$']", { large: 1 }],
    ["priority,least-waste", "10: ['(?i)^ROOMY', '[[:alpha:]]mall']", { small: 4 }],
    ["priority,least-waste", "'-5': roomy", { roomy: 4 }],
  ])("%s with priorities %j", async (expander, text, grown) => {
    const world = await scene(expander, text);
    await world.pass();
    expect(sizes(world)).toEqual({ small: 0, roomy: 0, large: 0, ...grown });
  });

  test("price tells the pods and the status what the nodes cost, and the runner-up", async () => {
    const world = await rig("--expander=price");
    world.group("small", { zones: "a" });
    world.group("roomy", { zones: "a", type: "r5.large" });
    world.aws.prices.setOnDemand("m5.large", 0.12);
    world.aws.prices.setOnDemand("r5.large", 0.11);
    await world.run("20s");
    world.deploy("web", 2);
    await world.pass();
    expect(sizes(world)).toEqual({ small: 0, roomy: 2 });
    const choice = "Cheapest: 2 nodes of roomy, at $0.22 an hour. Runner-up: 2 nodes of small, at $0.24 an hour.";
    expect([world.said("ScaledUpGroup")[0], world.told("web")]).toEqual(Array(2).fill(expect.stringContaining(choice)));
  });

  test("most-pods takes the group that serves everyone, where least-waste serves both kinds in one iteration", async () => {
    for (const [expander, grown] of [
      ["most-pods", { small: 0, large: 1 }],
      ["least-waste", { small: 4, large: 1 }],
    ]) {
      const world = await scene(expander);
      world.deploy("big", 1, { cpu: "3" });
      await world.pass();
      expect(sizes(world)).toEqual({ roomy: 0, ...grown });
    }
  });

  test("groups that are not similar are compared on all the pods, however many", async () => {
    const world = await rig("--expander=most-pods,priority");
    world.group("cramped", { zones: "a", max: 30 });
    world.group("ample", { zones: "a", max: 50 });
    world.cluster.put(priorities("10: [cramped]"));
    world.deploy("web", 40);
    await world.pass();
    expect(sizes(world)).toEqual({ cramped: 0, ample: 40 });
  });

  test.each(["one", "two"])(
    "of similar groups that share a large scale-up, the favoured %s gets the odd node",
    async (name) => {
      const world = await rig("--expander=priority", "--balance-similar-node-groups", "--balancing-ignore-label=group");
      world.group("one", { zones: "a", max: 50 });
      world.group("two", { zones: "b", max: 50 });
      world.cluster.put(priorities(`10: [${name}]`));
      world.deploy("web", 41);
      await world.pass();
      expect(sizes(world)).toEqual({ one: 20, two: 20, [name]: 21 });
    },
  );

  test("random scales up one group", async () => {
    const world = await scene("random");
    await world.run("1m");
    expect(world.running("web")).toBe(4);
    expect(Object.values(sizes(world)).filter(Boolean)).toHaveLength(1);
  });

  test.each([
    [undefined, "was not found"],
    ["", "absent or empty"],
    ["10: [a\n", "cannot be read"],
    ["- small", "not a map"],
    ["high: [roomy]", '"high" is not a whole number'],
    ["10: ['*roomy*']", 'Pattern "*roomy*" of priority 10 is skipped'],
    ["10: [{a: b}]", "is skipped"],
  ])("priorities %j are reported once, and scaling continues", async (text, complaint) => {
    const world = await scene("priority,least-waste", text);
    await world.run("1m");
    expect(world.desired("small")).toBe(4);
    expect(world.said("PriorityConfigMapInvalid")).toEqual([expect.stringContaining(complaint)]);
  });

  test("priorities reload, and a pattern that backtracking would choke on is harmless", async () => {
    const world = await scene("priority", "10: [small]");
    world.group(`${"a".repeat(200)}-`, { zones: "a" });
    await world.run("1m");
    world.cluster.put(priorities("20: ['^(a+)+$', roomy]\n10: [small]"));
    world.deploy("more", 1);
    await world.pass();
    expect(sizes(world)).toMatchObject({ small: 4, roomy: 1 });
  });
});

describe("three groups of one zone each", () => {
  async function scene(flags = [], options = {}) {
    const world = await rig("--balancing-ignore-label=group", ...flags);
    for (const letter of "abc") world.group(letter, { zones: letter, max: 30, ...options[letter] });
    world.occupy();
    return world;
  }
  const byHost = termFor("web", hostKey, { maxSkew: 4, whenUnsatisfiable: "DoNotSchedule" });

  test.each([
    ["zone spread", spreadOver("web", zoneKey)],
    ["three domains at least", spreadOver("web", zoneKey, { minDomains: 3 })],
    [
      "zone and host spread",
      { topologySpreadConstraints: [...spreadOver("web", zoneKey).topologySpreadConstraints, byHost] },
    ],
  ])("%s is served by one plan, with no node to spare", async (_, spec) => {
    const world = await scene([], { a: { counts: [1] }, b: { counts: [1] } });
    world.deploy("web", 30, { cpu: "450m", spec });
    await world.pass();
    expect(sizes(world)).toEqual({ a: 4, b: 4, c: 3 });
    await world.run("1m");
    expect(world.running("web")).toBe(30);
    expect(world.writes()).toHaveLength(3);
    expect(new Set(world.cluster.podsOf("web").map(({ spec }) => spec.nodeName)).size).toBe(9);
  });

  test("spread is served in one plan by groups that are not similar", async () => {
    const world = await scene([], { b: { type: "r5.large" }, c: { type: "m5a.large" } });
    world.deploy("web", 12, { cpu: "450m", spec: spreadOver("web", zoneKey, { minDomains: 3 }) });
    await world.pass();
    expect(sizes(world)).toEqual({ a: 1, b: 1, c: 1 });
  });

  test("similar groups end level although their nodes differ a little and one is empty", async () => {
    const smaller = { capacity: { memory: "7590Mi" }, allocatable: { memory: "6790Mi" } };
    const world = await scene(["--balance-similar-node-groups"], {
      a: { counts: [2] },
      b: { counts: [1], node: smaller },
    });
    world.deploy("web", 6);
    await world.pass();
    expect(sizes(world)).toEqual({ a: 3, b: 3, c: 3 });
  });

  test("a group that is not similar gets no share, and the Event names the difference", async () => {
    const world = await scene(["--balance-similar-node-groups"], {
      c: { type: "m5.2xlarge", tags: { [`${templateTag}label/team`]: "data" } },
    });
    world.deploy("web", 2, { cpu: "1900m" });
    await world.pass();
    expect(sizes(world)).toEqual({ a: 1, b: 1, c: 0 });
    expect(world.said("ScaledUpGroup").join()).toMatch(
      /Not balanced with c: label \S+ is "m5.large" against "m5.2xlarge"/,
    );
  });

  test("without balancing, one group takes all", async () => {
    const world = await scene();
    world.deploy("web", 6);
    await world.pass();
    expect(Object.values(sizes(world)).sort()).toEqual([0, 0, 6]);
  });
});

describe("limits", () => {
  test.each([
    ["--max-nodes-total=4", "the cluster would exceed --max-nodes-total"],
    ["--cores-total=0:9", "the cluster would exceed --cores-total"],
    ["--memory-total=0:33", "the cluster would exceed --memory-total"],
    ["--nodes=0:4:main", "Raise the maximum of main to 8: --nodes=0:8:main"],
  ])("%s counts present and coming nodes, and is named", async (flag, reason) => {
    const world = await rig(flag);
    world.group("main", { zones: "a", counts: [1] });
    world.deploy("web", 8);
    await world.run("60s");
    expect(world.desired("main")).toBe(4);
    expect(world.told("web")).toContain(reason);
  });

  test("higher priorities get the room that there is", async () => {
    const world = await rig();
    world.group("main", { zones: "a", max: 1 });
    world.deploy("batch", 1, { cpu: "1800m" });
    world.deploy("vital", 1, { spec: { priority: 100 } });
    await world.pass();
    expect(world.told("vital")).toBe("pod triggered scale-up: [{main 0->1 (max: 1)}]");
    expect(world.told("batch")).toContain("update-auto-scaling-group --auto-scaling-group-name=main --max-size 2");
  });

  test("--max-nodes-per-scaleup bounds each scale-up", async () => {
    const world = await rig("--max-nodes-per-scaleup=2");
    world.group("main", { zones: "a" });
    world.deploy("web", 5);
    await world.pass();
    expect(world.aws.writes().map(({ input }) => input.DesiredCapacity)).toEqual([2, 4, 5]);
  });

  test.each([true, false])("a group below its minimum is raised only on request (%s)", async (enforces) => {
    const world = await rig("--nodes=2:5:main", `--enforce-node-group-min-size=${enforces}`);
    world.group("main", { zones: "a" });
    await world.run("1m");
    expect(world.desired("main")).toBe(enforces ? 2 : 0);
  });

  test("a weighted group is grown in its own units", async () => {
    const world = await rig();
    world.group("main", { types: ["m5.large"], weights: { "m5.large": 2 }, ...noRebalancing });
    world.pinned("metrics", "b");
    world.deploy("web", 2);
    await world.run("1m");
    expect([world.desired("main"), world.running("web"), world.running("metrics")]).toEqual([6, 2, 1]);
  });

  test("a cluster with too many unready nodes is not scaled", async () => {
    const world = await rig("--max-node-startup-time=1s");
    world.group("main", { zones: "a" });
    world.group("down", { zones: "a", counts: [4], max: 4 });
    await world.run("10s");
    const [first, ...others] = world.cluster.all("Node").map(({ metadata }) => metadata);
    const status = { conditions: [{ type: "Ready", status: "Unknown" }] };
    const spec = { taints: [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }] };
    for (const name of [first, ...others]) world.cluster.patch("Node", name, { spec, status });
    world.deploy("web");
    await world.run("20s");
    expect(world.desired("main")).toBe(0);
    expect(world.said("ClusterUnhealthy")).toEqual([expect.stringContaining("4 of the cluster's 4 nodes are unready")]);
    world.cluster.patch("Node", first, { status: { conditions: [{ type: "Ready", status: "True" }] } });
    await world.pass();
    expect(world.desired("main")).toBe(1);
  });

  test("unready nodes of no group halt nothing", async () => {
    const world = await rig("--max-node-startup-time=1s");
    world.group("main", { zones: "a" });
    for (const name of "uvwxyz") world.cluster.put(node(name, { ready: false, cpu: "1" }));
    await world.run("10s");
    world.deploy("web");
    await world.run("1m");
    expect([world.running("web"), world.said("ClusterUnhealthy")]).toEqual([1, []]);
  });
});

describe("which pods count", () => {
  const delay = (value) => ({ annotations: { "cluster-autoscaler.kubernetes.io/pod-scale-up-delay": value } });

  test.each([
    ["an expendable pod", [], { spec: { priority: -11 } }, 0],
    ["a pod at the cutoff", [], { spec: { priority: -10 } }, 1],
    ["a gated pod", [], { spec: { schedulingGates: [{ name: "wait" }] } }, 0],
    ["a DaemonSet's pod", [], { owner: "DaemonSet/agent" }, 0],
    ["a nominated pod", [], { status: { nominatedNodeName: "elsewhere" } }, 0],
    ["a pod whose claim is missing", [], { spec: mounting("missing") }, 0],
    ["another scheduler's pod", ["--allowed-scheduler-names=other"], {}, 0],
    ["a pod younger than the flag", ["--new-pod-scale-up-delay=1m"], delay("1s"), 0],
    ["a pod older than the flag", ["--new-pod-scale-up-delay=10s"], {}, 1],
    ["a pod younger than its annotation", [], delay("1m"), 0],
    ["a pod whose annotation is nonsense", [], delay("soon"), 1],
  ])("%s", async (_, flags, options, nodes) => {
    const world = await rig(...flags);
    world.group("main", { zones: "a" });
    world.deploy("web", 1, options);
    await world.run("20s");
    expect(world.desired("main")).toBe(nodes);
  });

  test("pods that fit an upcoming node add none, also after a restart", async () => {
    const world = await rig();
    world.group("main");
    world.deploy("first", 1, { cpu: "900m" });
    await world.pass();
    await world.stop();
    world.deploy("second", 1, { cpu: "900m" });
    await world.run("60s");
    expect(world.writes()).toEqual(["SetDesiredCapacity"]);
    expect(world.told("second")).toBe("A node of group main is being added, and has room.");
  });

  test("free pods share the node that a pinned pod needs anyway", async () => {
    const world = await rig();
    world.group("main");
    world.deploy("web", 1, { cpu: "1000m" });
    world.pinned("metrics", "c", { cpu: "500m" });
    await world.run("1m");
    expect(world.counts("main")).toEqual([0, 0, 1]);
  });

  test("a pod that needs another pending pod beside it is planned with it", async () => {
    const world = await rig();
    world.group("main", { zones: "a" });
    world.deploy("sidekick", 1, { cpu: "1000m", spec: required("podAffinity", [termFor("hero", hostKey)]) });
    world.deploy("hero", 1, { cpu: "500m" });
    await world.run("1m");
    expect([world.desired("main"), world.running("sidekick")]).toEqual([1, 1]);
    expect(world.said("NotTriggerScaleUp")).toEqual([]);
  });

  test.each([
    ["podAffinity", 1],
    ["podAntiAffinity", 0],
  ])("%s to a DaemonSet's pod adds %i", async (kind, nodes) => {
    const world = await rig();
    world.group("main", { zones: "a" });
    const { metadata, spec } = pod("agent", { labels: { app: "agent" } });
    world.cluster.put({ kind: "DaemonSet", metadata, spec: { template: { metadata, spec } } });
    world.deploy("web", 1, { spec: required(kind, [termFor("agent", hostKey)]) });
    await world.pass();
    expect(world.desired("main")).toBe(nodes);
  });
});
