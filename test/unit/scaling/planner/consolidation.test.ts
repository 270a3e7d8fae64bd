import { describe, expect, test } from "vitest";
import { trimPod } from "../../../../src/scaling/fit/index.ts";
import { noHistory, noMemory } from "../../../../src/scaling/moves/decide/move.ts";
import { estimatedPrices, pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { hostKey, pod, spreadOver, termFor, zoneKey } from "../../../support/manifests.ts";
import { budget, prefix } from "../down/scenario.ts";
import { Scene, table } from "./scene.ts";

function sceneOf(groups, ...flags) {
  const scene = new Scene("--consolidate=balanced", ...flags);
  for (const group of groups) scene.group(...[group].flat());
  return scene;
}

const times = (count, each) => Array(count).fill(each);
const spot = (name, type, more = {}) => [name, { type, market: "spot", ...more }];
/** One pod on a node that is eight times too large. */
const oversized = (small = {}, large = {}, ...flags) =>
  sceneOf(
    [
      ["m5.large", small],
      ["m5.4xlarge", large],
    ],
    ...flags,
  ).node("a", "m5.4xlarge", ["1500m"]);

describe("kinds of move", () => {
  test("removes a node that is over half used", () => {
    const scene = sceneOf(["m5.xlarge"]).node("a", "m5.xlarge", ["1100m", "1100m"]);
    for (const name of ["b", "c"]) scene.node(name, "m5.xlarge", ["2500m"]);
    const { moves, said } = scene.propose();
    expect(said).toEqual(["a ->"]);
    expect(moves[0].cause).toBe("removing node a saves $0.192 an hour");
  });

  test("replaces a node by a smaller one, in the name of no pod", () => {
    expect(oversized().propose().moves).toMatchObject([
      {
        nodes: ["a"],
        requests: [{ group: "m5.large", nodes: 1, pods: [] }],
        evictions: [{ name: "a-0" }],
        saving: expect.closeTo(0.672),
        cause: "replacing node a with 1 node of m5.large saves $0.672 an hour",
      },
    ]);
  });

  test("merges nodes, of which none could go alone", () => {
    const scene = sceneOf(["m5.xlarge", "m5.2xlarge"]);
    for (const name of ["a", "b", "c"]) scene.node(name, "m5.xlarge", ["2100m"]);
    expect(sceneOf(["m5.xlarge"]).node("a", "m5.xlarge", ["2100m"]).propose().said).toEqual([]);
    scene.prices = pricesFrom({ onDemand: { "m5.xlarge": 0.192, "m5.2xlarge": 0.3 } });
    expect(scene.propose().said).toEqual(["a+b+c -> 1 m5.2xlarge"]);
  });

  test("splits a node", () => {
    const scene = sceneOf(["m5.large", "m5.2xlarge", "m5.4xlarge"]).node("a", "m5.4xlarge", ["7500m", "1500m"]);
    expect(scene.propose().said).toEqual(["a -> 1 m5.2xlarge, 1 m5.large"]);
  });

  test("does not shrink a node of a large cluster to a size that holds less for the money", () => {
    const scene = sceneOf(["m5.large", "m5.xlarge", "m5.4xlarge"]).node("a", "m5.xlarge", ["1"]);
    expect(scene.propose().said).toEqual(["a -> 1 m5.large"]);
    for (const name of "bcdef") scene.node(name, "m5.4xlarge", ["15900m"]);
    expect(scene.propose().said).toEqual([]);
  });

  test("does nothing by default, and a tag overrides the flag either way", () => {
    const tagged = (level) => ({ tags: { "ballast/consolidate": level } });
    const off = (large) => new Scene().group("m5.large").group("m5.4xlarge", large).node("a", "m5.4xlarge", ["1"]);
    expect(off({}).propose()).toMatchObject({ said: [], why: {} });
    expect(off(tagged("gentle")).propose().said).toEqual(["a -> 1 m5.large"]);
    expect(oversized({}, tagged("off")).propose().said).toEqual([]);
  });
});

describe("the price of an eviction", () => {
  const sceneAt = (level, pods) =>
    new Scene(`--consolidate=${level}`).group("m5.xlarge").group("m6a.xlarge").node("a", "m5.xlarge", pods);

  test("a tenth off a full node is worth it only to eager", () => {
    const pods = times(14, { cpu: "270m", requests: { memory: "1Gi" } });
    expect(sceneAt("eager", pods).propose().said).toEqual(["a -> 1 m6a.xlarge"]);
    expect(sceneAt("balanced", pods).propose().why).toEqual({
      a: "replacing it with 1 node of m6a.xlarge saves $0.0192 an hour, too little for 14 evictions",
    });
  });

  const halved = (level, options = {}) =>
    new Scene(`--consolidate=${level}`)
      .group("m5.xlarge")
      .group("m5.2xlarge")
      .node("a", "m5.2xlarge", times(4, { cpu: "950m", ...options }));

  test("half off is worth it to balanced, and not to gentle", () => {
    expect(halved("balanced").propose().said).toEqual(["a -> 1 m5.xlarge"]);
    expect(halved("gentle").propose().said).toEqual([]);
  });

  test("a saving that lasts is worth more evictions than the same saving of spare room", () => {
    const pods = times(8, { cpu: "480m" });
    const sceneWith = (type, price) => {
      const scene = sceneOf(["m6a.xlarge", type]).node("a", type, pods);
      scene.prices = pricesFrom({ onDemand: { "m6a.xlarge": 0.2, [type]: price } });
      return scene.propose().said;
    };
    expect(sceneWith("m5.xlarge", 0.28)).toEqual(["a -> 1 m6a.xlarge"]);
    expect(sceneWith("m5.2xlarge", 0.28)).toEqual([]);
  });

  test("a Job costs the work that it would lose", () => {
    const started = (minutes) => ({
      owner: "Job/render",
      metadata: { creationTimestamp: new Date(new Scene().now - minutes * 60_000).toISOString() },
    });
    expect(halved("balanced", started(1)).propose().said).toHaveLength(1);
    expect(halved("balanced", started(600)).propose().why.a).toMatch(/too little for 4 evictions$/);
  });
});

describe("what is in the way", () => {
  const saves = "replacing it with 1 node of m5.large saves $0.672 an hour, but ";

  test.each([
    ["a maximum", () => oversized({ maxSize: 0 }), "group m5.large is at its maximum size of 0"],
    ["a minimum", () => oversized({}, { minSize: 1 }), "group m5.4xlarge would fall below its minimum size of 1"],
    ["a cluster limit", () => oversized({}, {}, "--max-nodes-total=1"), "the cluster would exceed --max-nodes-total"],
    [
      "the least cores",
      () => oversized({}, {}, "--cores-total=3:100"),
      "the cluster would fall below the minimum of --cores-total",
    ],
  ])("%s is named, with the money", (_, make, clause) => {
    expect(make().propose()).toMatchObject({ said: [], why: { a: saves + clause } });
  });

  test("moves of one plan share a maximum", () => {
    const scene = oversized({ maxSize: 1 });
    for (const name of ["a", "b"]) {
      if (name === "b") scene.node(name, "m5.4xlarge");
      scene.pod(`port-${name}`, { on: name, spec: { containers: [{ ports: [{ containerPort: 80, hostPort: 80 }] }] } });
    }
    expect(scene.propose().said).toHaveLength(1);
  });

  test("a group that is backed off, until it no longer is", () => {
    const scene = oversized();
    scene.record = { ...scene.record, backoffs: [scene.backoff("m5.large", scene.now - 1, scene.now + 1000)] };
    expect(scene.propose().why.a).toBe(`${saves}group m5.large is backed off after a failed launch`);
    scene.now += 2000;
    expect(scene.propose().said).toEqual(["a -> 1 m5.large"]);
  });

  test.each([
    [{ annotations: { [`${prefix}safe-to-evict`]: "false" } }, /is annotated/],
    [{ annotations: { [`${prefix}safe-to-evict`]: "on-completion" } }, /is to run to completion/],
    [{ labels: { app: "ledger" }, ready: true }, /allows no disruption/],
    [{ owner: "StatefulSet/db", ready: true }, /is a lone replica/],
  ])("a pod that keeps its node still does: %j", (options, why) => {
    const scene = oversized();
    scene.budget(budget("ledger", 0));
    scene.pod("kept", { on: "a", ...options });
    expect(scene.propose()).toMatchObject({ said: [], why: { a: expect.stringMatching(why) } });
  });

  test("a workload that is backed off", () => {
    const scene = oversized();
    const [key] = scene.propose().moves[0].workloads;
    scene.history = { ...noHistory, backedOff: new Map([[key, "its last move was fruitless"]]) };
    expect(scene.propose()).toMatchObject({ said: [], why: { a: "its last move was fruitless" } });
  });

  test("a lower priority, but only under the priority expander", () => {
    for (const [flags, moves] of [
      [["--expander=priority"], 0],
      [[], 1],
    ]) {
      const scene = oversized({}, {}, ...flags);
      scene.prioritise("10: [4xlarge]\n1: ['.*']");
      expect(scene.propose().said).toHaveLength(moves);
    }
  });

  test("AZRebalance, which would answer with a termination", () => {
    const scene = oversized({}, { zones: ["a", "b"], rebalances: true });
    for (const name of ["b", "c"]) scene.node(name, "m5.4xlarge", [{ cpu: "15", owner: null }], { zone: "b" });
    expect(scene.propose()).toMatchObject({ said: [], why: { a: expect.stringContaining("AZRebalance") } });
  });
});

describe("prices", () => {
  test("an unknown price is never part of a move", () => {
    const scene = oversized();
    scene.prices = pricesFrom({ onDemand: { "m5.large": 0.096 } });
    expect(scene.propose().why.a).toBe("the price of m5.4xlarge is unknown, so no saving can be judged");
    scene.prices = pricesFrom({ onDemand: { "m5.4xlarge": 0.768 } });
    expect(scene.propose()).toMatchObject({ said: [], why: { a: expect.stringContaining("it costs $0.768") } });
  });

  test("an estimate changes the size, but not the family or the market", () => {
    const scene = sceneOf(["c5.large", spot("spot", "m5.large"), "m5.4xlarge"]).node("a", "m5.4xlarge", ["1"]);
    scene.prices = estimatedPrices;
    expect(scene.propose().said).toEqual([]);
    expect(scene.group("m5.xlarge").propose().moves[0].cause).toBe(
      "replacing node a with 1 node of m5.xlarge saves an estimated $0.576 an hour",
    );
  });

  test("a reserved instance stays, and an unused one is taken up", () => {
    const scene = oversized();
    scene.prices = pricesFrom({ ...table, reserved: { "m5.4xlarge": { count: 1 } } });
    expect(scene.propose().said).toEqual([]);
    const other = sceneOf(["m5.large", "r5.xlarge"]).node("a", "m5.large", ["1500m"]);
    other.prices = pricesFrom({ ...table, reserved: { "r5.xlarge": { count: 1 } } });
    expect(other.propose()).toMatchObject({ said: ["a -> 1 r5.xlarge"], moves: [{ saving: expect.closeTo(0.096) }] });
  });

  test("nothing is saved below a committed sum", () => {
    const scene = oversized();
    scene.prices = pricesFrom({ ...table, committed: { hourly: 1 } });
    expect(scene.propose().said).toEqual([]);
  });
});

describe("Spot", () => {
  function onDemand() {
    const scene = sceneOf(["m5.large", spot("spot", "m5.large")]);
    for (const name of ["a", "b", "c"]) scene.node(name, "m5.large", ["1800m"]);
    return scene;
  }

  test("one node returns to it first, and then the others", () => {
    const scene = onDemand();
    const { moves, why } = scene.propose();
    expect(moves).toMatchObject([{ nodes: [expect.any(String)], requests: [{ group: "spot", nodes: 1 }] }]);
    expect(Object.values(why)).toEqual(times(2, expect.stringMatching(/, but one node moves to group spot first$/)));
    scene.history = { ...noHistory, spotProven: new Set(["spot"]) };
    expect(scene.propose().moves.flatMap(({ nodes }) => nodes)).toHaveLength(3);
  });

  test("not within half an hour of an interruption", () => {
    const scene = onDemand();
    scene.history = { ...noHistory, interruptedAt: new Map([["spot", scene.now - 29 * 60_000]]) };
    expect(scene.propose().why.a).toMatch(/, but group spot had a Spot interruption less than 30m ago$/);
    scene.now += 60_000;
    expect(scene.propose().said).toHaveLength(1);
  });

  test("replaces Spot to shrink, and never for a cheaper pool of the same size", () => {
    const scene = sceneOf([spot("dear", "m5.xlarge"), spot("cheap", "m6a.xlarge")]).node("a", "dear", ["1"]);
    scene.prices = pricesFrom({ spot: { "m5.xlarge": 0.1, "m6a.xlarge": 0.03, "m5.large": 0.02 } });
    expect(scene.propose().why.a).toMatch(/, but Spot replaces Spot only to shrink or to merge$/);
    expect(scene.group(...spot("small", "m5.large")).propose().said).toEqual(["a -> 1 small"]);
  });
});

describe("the rehearsal", () => {
  test("refuses what fits only if the scheduler packed, which it does not", () => {
    // The larger pod is drawn to the emptier node, the only one with memory for the other.
    const scene = sceneOf(["m5.2xlarge"]);
    const kept = { annotations: { [`${prefix}safe-to-evict`]: "false" } };
    scene.node("tight", "m5.2xlarge", [{ ...kept, cpu: "4800m", requests: { memory: "30Gi" } }]);
    scene.node("roomy", "m5.2xlarge", [{ ...kept, cpu: "4", requests: { memory: "12Gi" } }]);
    scene.node("a", "m5.2xlarge", ["3", { cpu: "2", requests: { memory: "8Gi" } }]);
    expect(scene.propose().said).toEqual([]);
    scene.pod("a-0", { on: "a", cpu: "1900m" });
    expect(scene.propose().moves).toMatchObject([{ nodes: ["a"], evictions: [{ name: "a-1" }, { name: "a-0" }] }]);
  });

  const preferred = { preferredDuringSchedulingIgnoredDuringExecution: [{ podAffinityTerm: termFor("web", hostKey) }] };
  test.each([
    [spreadOver("web", zoneKey, { whenUnsatisfiable: "ScheduleAnyway" }), "in one zone"],
    [{ affinity: { podAntiAffinity: preferred } }, "on one node"],
  ])("keeps soft spreading: %j", (spec, place) => {
    const build = (options) => {
      const scene = sceneOf([["m5.large", { zones: ["a", "b"] }]]);
      for (const zone of ["a", "b"]) scene.node(zone, "m5.large", [{ labels: { app: "web" }, ...options }], { zone });
      return scene.propose();
    };
    expect(build({}).said).toHaveLength(1);
    const why = `removing it saves $0.096 an hour, but ReplicaSet shop/web asks to be spread, and would be left ${place}`;
    expect(build({ spec })).toMatchObject({ said: [], why: { a: why, b: why } });
  });

  test.each([[[]], [["a"]]])("keeps soft spreading over several moves, with %j under way", (moving) => {
    const web = { labels: { app: "web" }, spec: spreadOver("web", hostKey, { whenUnsatisfiable: "ScheduleAnyway" }) };
    const scene = sceneOf(["m5.large", ["m5.xlarge", { minSize: 1 }]]);
    scene.node("c", "m5.xlarge", [{ cpu: "2500m", owner: "ReplicaSet/other" }]);
    // Neither node has room for the other's replica.
    for (const name of ["a", "b"]) {
      scene.node(name, "m5.large", [
        { ...web, cpu: "500m" },
        { cpu: "1", owner: "DaemonSet/large" },
      ]);
    }
    scene.underWay = moving.map((name) => ({ reason: "cheaper", nodes: [name] }));
    const { said, why } = scene.propose();
    expect(said).toHaveLength(1 - moving.length);
    expect(why.a ?? why.b).toContain("asks to be spread, and would be left on one node");
  });

  const twoHalves = () => sceneOf(["m5.xlarge"]).node("a", "m5.xlarge", ["1900m"]).node("b", "m5.xlarge", ["1900m"]);

  test("keeps room for pending pods, for those of a move under way, and for imaginary ones", () => {
    expect(twoHalves().propose().said).toHaveLength(1);
    expect(twoHalves().pending("new", 1, { cpu: "1" }).propose().said).toEqual([]);
    const moving = twoHalves().node("c", "m5.xlarge", ["1"]);
    moving.underWay = [{ reason: "cheaper", nodes: ["c"] }];
    expect(moving.propose().said).toEqual([]);
    const buffered = twoHalves();
    const holder = { kind: "CapacityBuffer", namespace: "shop", name: "spare", uid: "spare" };
    buffered.imaginary = [{ holder, pods: [trimPod(pod("spare", { cpu: "1" }))], atomic: false, addsNodes: true }];
    expect(buffered.propose()).toMatchObject({ said: [], why: { a: expect.stringContaining("would lose room") } });
  });
});

describe("a blended group", () => {
  /** Its nodes are named `o0`, `o1`, ... if On-Demand, and `s0`, `s1`, ... if Spot. */
  function blended(onDemand, pods) {
    const scene = sceneOf([["m5.large", { market: "mixed", onDemand }]]);
    const group = scene.groups.get("m5.large");
    const { labels } = group;
    for (const [name, cpu] of Object.entries(pods)) {
      group.labels = { ...labels, "karpenter.sh/capacity-type": name.startsWith("o") ? "on-demand" : "spot" };
      scene.node(name, "m5.large", cpu ? [cpu] : []);
    }
    group.labels = labels;
    return scene;
  }
  const base = { base: 2, percent: 0 };
  const full = { o0: "1800m", o1: "1800m", s0: "1800m", s1: "1800m", s2: "1800m" };

  test("keeps its On-Demand base, though its next node would be Spot", () => {
    const { said, why } = blended(base, full).propose();
    expect(said).toEqual([]);
    expect(why.o0).toContain("but group m5.large would have less On-Demand capacity than its instances distribution");
  });

  test("gives up only the On-Demand nodes beyond its mix, over all the moves", () => {
    const empty = { ...full, o0: "", o1: "", o2: "" };
    const removed = (scene) => scene.propose().said.join().match(/o\d/g) ?? [];
    expect(removed(blended(base, empty))).toEqual(["o0"]);
    expect(removed(blended({ base: 0, percent: 40 }, empty))).toEqual(["o0"]);
    expect(removed(blended(base, { o0: "1800m", o1: "" }))).toEqual(["o1"]);
    const moving = blended(base, empty);
    moving.underWay = [{ reason: "cheaper", nodes: ["o2"] }];
    expect(removed(moving)).toEqual([]);
  });

  test("still retires a node of its base", () => {
    expect(blended(base, full).replace({ reason: "age", nodes: ["o0"], cause: "it is old" }).nodes).toEqual(["o0"]);
  });
});

describe("time", () => {
  function during(scene, seconds) {
    scene.memory ??= noMemory;
    const plans = [scene.propose()];
    for (let passed = 0; passed < seconds; passed += 10) {
      scene.now += 10_000;
      plans.push(scene.propose());
    }
    return plans;
  }
  const saidIn = (plans) => plans.flatMap(({ said }) => said);

  test("a large gain must hold for two minutes without a break, and its verdict stays the same", () => {
    const scene = oversized();
    expect(new Set(during(scene, 60).map(({ why }) => why.a))).toEqual(
      new Set(["replacing it with 1 node of m5.large saves $0.672 an hour, but that has not been so for long enough"]),
    );
    scene.pod("burst", { on: "a", cpu: "14" });
    expect(saidIn(during(scene, 60))).toEqual([]);
    scene.removePod("burst");
    expect(saidIn(during(scene, 170))).toEqual([]);
    expect(saidIn(during(scene, 10))).toEqual(["a -> 1 m5.large"]);
  });

  test("a gain that barely pays must hold for longer", () => {
    const scene = sceneOf(["m5.xlarge", "m5.2xlarge"]).node("a", "m5.2xlarge", times(4, "950m"));
    expect(saidIn(during(scene, 360))).toEqual([]);
    expect(saidIn(during(scene, 120))).toContain("a -> 1 m5.xlarge");
  });

  test("an empty node goes after a minute", () => {
    const scene = sceneOf(["m5.large"]).node("a", "m5.large");
    expect(saidIn(during(scene, 50))).toEqual([]);
    expect(saidIn(during(scene, 10))).toEqual(["a ->"]);
  });

  test("a budget's objection is the verdict, also between searches", () => {
    const scene = oversized();
    during(scene, 110);
    const objection = () => ({ code: "DisruptionBudget", text: "a budget allows none" });
    for (let step = 0; step < 3; step += 1) {
      scene.now += 10_000;
      expect(scene.propose({ objection })).toMatchObject({
        said: [],
        why: { a: expect.stringMatching(/allows none$/) },
      });
    }
  });
});

describe("replacing given nodes", () => {
  test("judges fit and price again on the nodes that were launched", () => {
    const judged = (type, cpu) => {
      const scene = oversized().group("got", { type }).node("new", "got");
      scene.pod("a-0", { on: "a", cpu });
      return scene.replace({ reason: "cheaper", nodes: ["a"], launched: ["new"] });
    };
    expect(judged("m5.large", "1500m")).toMatchObject({ requests: [], saving: expect.closeTo(0.672) });
    expect(judged("m5.large", "3")).toMatchObject({ code: "NoPlaceToMovePods" });
    expect(judged("r5.4xlarge", "1500m")).toMatchObject({ code: "NoSaving" });
  });

  test("a retirement needs no saving and no price", () => {
    const scene = new Scene().group("m5.large", { minSize: 1 }).node("a", "m5.large", ["1"]);
    scene.prices = pricesFrom({});
    expect(scene.replace({ reason: "age", nodes: ["a"], cause: "it is old" })).toMatchObject({
      requests: [{ group: "m5.large", nodes: 1, cause: "it is old" }],
      saving: undefined,
    });
  });
});
