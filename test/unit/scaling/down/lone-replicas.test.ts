// test/e2e-long/lone-replicas.test.ts has the same on the real controller manager, with traffic.

import { describe, expect, test } from "vitest";
import { KubeError } from "../../../../src/kube/errors.ts";
import { findBlocker } from "../../../../src/scaling/down/decide/blockers.ts";
import { formatNotice } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { claim, claiming } from "../../../support/devices.ts";
import {
  boundClaim,
  hostKey,
  mounting,
  node,
  pod,
  required,
  spreadOver,
  termFor,
  zoneKey,
} from "../../../support/manifests.ts";
import { editTemplate, until } from "../moves/world.ts";
import { rig } from "../up/rig.ts";
import { budget, prefix } from "./scenario.ts";

const labels = { app: "web", "pod-template-hash": "abc" };
const id = (name) => ({ namespace: "shop", name });
const atRest = { observedGeneration: 1, replicas: 1, updatedReplicas: 1 };
const safeToEvict = { [`${prefix}safe-to-evict`]: "true" };

/** Pod `old` is alone on group `main`'s node. The test plays its ReplicaSet. */
async function scene({ flags = [], objects = [], spec, status, options, tags } = {}) {
  const world = await rig("--scale-down-unneeded-time=0", ...flags);
  const { cluster } = world;
  world.group("main", { zones: "a", counts: [1], tags });
  world.group("home", { zones: "a", counts: [1], min: 1, max: 1 });
  cluster.step(world.aws);
  const [from, home] = ["main", "home"].map((name) => world.launched(name)[0].privateDnsName);
  const ownerReferences = [{ kind: "Deployment", name: "web", controller: true }];
  const replica = (name, on, more) =>
    cluster.put(pod(name, { on, labels, owner: "ReplicaSet/web-abc", ...options, ...more }));
  cluster.put(
    {
      kind: "Deployment",
      metadata: { ...id("web"), generation: 1 },
      spec: { replicas: 1, ...spec },
      status: { ...atRest, ...status },
    },
    { kind: "ReplicaSet", metadata: { ...id("web-abc"), uid: "uid-web-abc", ownerReferences } },
    ...objects,
  );
  replica("old", from);
  return {
    world,
    cluster,
    from,
    replace: (ready) => replica("new", home, { ready }),
    verdict: () => cluster.get("Node", { name: from }).metadata.annotations["ballast/scale-down"],
    old() {
      const { metadata } = cluster.get("Pod", id("old")) ?? {};
      if (metadata === undefined) return "evicted";
      const marks = [
        metadata.labels["pod-template-hash"],
        metadata.ownerReferences[0].controller,
        metadata.annotations["ballast/released"],
      ];
      if (marks[2] === undefined) expect(marks).toEqual(["abc", true, undefined]);
      else
        expect(marks).toEqual([
          undefined,
          false,
          '{"version":1,"hash":"abc","lease":"kube-system/cluster-autoscaler"}',
        ]);
      return marks[2] ? "released" : "owned";
    },
  };
}

describe("a lone replica", () => {
  test("is evicted only once its replacement has been Ready for minReadySeconds, also across a restart", async () => {
    const { world, cluster, old, replace } = await scene({ spec: { minReadySeconds: 30 } });
    await world.run("20s");
    replace(false);
    await world.stop();
    await world.run("20s");
    const lastTransitionTime = new Date(world.clock.now()).toISOString();
    cluster.patch("Pod", id("new"), {
      status: { conditions: [{ type: "Ready", status: "True", lastTransitionTime }] },
    });
    await world.run("20s");
    expect(old()).toBe("released");
    await world.run("30s");
    expect([old(), world.desired("main")]).toEqual(["evicted", 0]);
  });

  test("is given back after the time-out, and its node stays open", async () => {
    const { world, cluster, old, replace, verdict } = await scene({ flags: ["--replacement-wait-time=30s"] });
    await world.run("20s");
    replace(false);
    await world.run("40s");
    expect([old(), verdict()]).toEqual([
      "owned",
      expect.stringMatching(/replacement of pod shop\/old was not Ready on another node in 30s/),
    ]);
    expect(cluster.all("Node").filter(({ spec }) => spec.unschedulable)).toEqual([]);
  });

  test.each([["--paused"], ["--scale-down-enabled=false"]])(
    "is given back by a successor with %s, which spares it over its replacement",
    async (flag) => {
      const { world, cluster, old, replace } = await scene();
      await world.run("20s");
      await world.stop();
      replace(true);
      world.flags = [flag];
      await world.run("20s");
      expect([
        old(),
        Number(cluster.get("Pod", id("new")).metadata.annotations["controller.kubernetes.io/pod-deletion-cost"]) < 0,
      ]).toEqual(["owned", true]);
    },
  );

  test("keeps its replacement on an interrupted node, unless no drain follows", async () => {
    const { world, cluster, old, replace, from } = await scene();
    await world.run("10s");
    await world.stop();
    replace(true);
    const notice = formatNotice({ kind: "spot", deadline: world.clock.now() + 120_000, hooks: [] });
    cluster.patch("Node", { name: from }, { metadata: { annotations: { "ballast/interruption": notice } } });
    await world.run("30s");
    expect(old()).toBe("released");
    await world.run("40s");
    expect(old()).toBe("owned");
  });

  test.each([
    ["keeps its node if its replacement would take the only room for a larger pod", "150m", "owned"],
    ["surges if the emptiest node has room for the larger pod too", "450m", "released"],
  ])("%s", async (_, gap, expected) => {
    const { world, cluster, old, from, verdict } = await scene({ options: { cpu: "100m" } });
    const home = cluster.all("Node").find(({ metadata }) => metadata.name !== from);
    const owner = "ReplicaSet/api";
    cluster.put(
      { kind: "ReplicaSet", metadata: { ...id("api"), uid: "uid-api" }, spec: { replicas: 2 } },
      node("wide", { cpu: "350m" }),
      node("other", { cpu: gap }),
      pod("api-1", { on: from, owner, cpu: "300m" }),
      pod("api-2", { on: home.metadata.name, owner, cpu: home.status.allocatable.cpu }),
    );
    await world.run("10s");
    expect(old()).toBe(expected);
    if (expected === "released") return;
    expect(verdict()).toMatch(/pod shop\/api-1 has nowhere else to go once lone replicas have moved: .* lack cpu/);
    expect(cluster.all("Node").filter(({ spec }) => spec.unschedulable)).toEqual([]);
  });

  test("keeps its node if it must run beside a pod that leaves only later", async () => {
    const { world, cluster, old, from, verdict } = await scene({
      options: { spec: required("podAffinity", [termFor("db", hostKey)]) },
    });
    cluster.put({ kind: "StatefulSet", metadata: { ...id("db"), uid: "uid-db" } });
    cluster.put(pod("db-0", { on: from, cpu: "200m", labels: { app: "db" }, owner: "StatefulSet/db" }));
    await world.run("10s");
    expect([old(), verdict()]).toEqual(["owned", expect.stringMatching(/^kept: pod shop\/old has nowhere else to go/)]);
  });

  test("surges when its busy node is retired", async () => {
    const { world, old, replace } = await scene({ flags: ["--replace-outdated"], options: { cpu: "1500m" } });
    editTemplate(world);
    await until(world, () => old() === "released");
    replace(false);
    await world.run("30s");
    expect([old(), world.said("MoveAbandoned")]).toEqual(["released", []]);
    replace(true);
    await until(world, () => world.said("MoveCompleted").length > 0);
    expect(old()).toBe("evicted");
  });

  test("whose surges keep failing is tried ever more rarely", async () => {
    const { world } = await scene({ flags: ["--replacement-wait-time=1s", "--unremovable-node-recheck-timeout=1m"] });
    await world.run("14m");
    expect(world.said("ScaleDownAbandoned").length).toBeLessThanOrEqual(4);
    expect(world.said("ScaleDownAbandoned").length).toBeGreaterThan(1);
  });

  test("keeps both pods while it is unknown which is the healthy target, and then the healthy one", async () => {
    const spec = {
      targetGroupARN: "arn:aws:elasticloadbalancing:us-west-2:1:targetgroup/web/1",
      targetType: "ip",
      serviceRef: { name: "web", port: 80 },
    };
    const objects = [
      { kind: "Service", metadata: id("web"), spec: { selector: { app: "web" } } },
      { kind: "TargetGroupBinding", metadata: id("web"), spec },
    ];
    const { world, cluster, old, replace } = await scene({ objects, flags: ["--replacement-wait-time=20s"] });
    cluster.patch("Pod", id("old"), { status: { podIP: "10.0.0.1" } });
    await world.pass();
    let reading = { state: "failed", reason: "InternalFailure" };
    world.process.autoscaler.traffic.balancers.targetsOf = async () => reading;
    await world.run("10s");
    replace(true);
    await world.run("90s");
    expect([old(), world.said("ScaleDownAbandoned").length]).toEqual(["released", 1]);
    reading = { state: "read", targets: [{ id: "10.0.0.1", state: "healthy" }] };
    await world.run("10s");
    const isSurplus = (name) =>
      "controller.kubernetes.io/pod-deletion-cost" in cluster.get("Pod", id(name)).metadata.annotations;
    expect([old(), isSurplus("old"), isSurplus("new")]).toEqual(["owned", false, true]);
  });

  test("that cannot be given back is a problem until Ballast may patch it", async () => {
    const { world, cluster, old } = await scene({ flags: ["--replacement-wait-time=20s"] });
    await world.run("10s");
    cluster.forbidden = /^old$/;
    await world.run("50s");
    expect([old(), world.said("ScaleDownFailed")]).toEqual([
      "released",
      [expect.stringMatching(/could not be given back .* Let Ballast patch it/)],
    ]);
    cluster.forbidden = undefined;
    await world.run("10s");
    expect(old()).toBe("owned");
  });

  test.each([
    [{}, "owned"],
    [safeToEvict, "evicted"],
  ])("whose replacement a quota refuses, annotated %j, is %s", async (annotations, fate) => {
    const { world, cluster, old } = await scene({ options: { annotations } });
    await world.run("10s");
    cluster.patch("Deployment", id("web"), {
      status: { conditions: [{ type: "ReplicaFailure", status: "True", message: "exceeded quota" }] },
    });
    await world.run("30s");
    expect(old()).toBe(fate);
  });

  const met = { status: { currentHealthy: 1 } };
  const repelling = (key) => ({ spec: required("podAntiAffinity", [termFor("web", key)]) });
  test.each([
    ["minAvailable 1", { objects: [budget("web", 0, { ...met, spec: { minAvailable: 1 } })] }],
    ["anti-affinity by node", { options: repelling(hostKey) }],
    ["spread over one zone", { options: { spec: spreadOver("web", zoneKey) } }],
    [
      "a shared volume",
      { objects: boundClaim("data", { accessModes: ["ReadWriteMany"] }), options: { spec: mounting("data") } },
    ],
    [
      "its group's tag against the flag",
      { flags: ["--surge-lone-replicas=false"], tags: { "ballast/surge-lone-replicas": "true" } },
    ],
  ])("surges with %s", async (_, given) => {
    const { world, old } = await scene(given);
    await world.run("10s");
    expect(old()).toBe("released");
  });

  test.each([
    [
      "maxUnavailable 0",
      { objects: [budget("web", 0, { ...met, spec: { maxUnavailable: 0 } })] },
      /allows no disruption$/,
    ],
    [
      "minAvailable 100%",
      { objects: [budget("web", 0, { ...met, spec: { minAvailable: "100%" } })] },
      /allows no disruption$/,
    ],
    [
      "minAvailable 2",
      { objects: [budget("web", 0, { status: { currentHealthy: 1, desiredHealthy: 2 } })] },
      /allows no disruption$/,
    ],
    ["anti-affinity by zone", { options: repelling(zoneKey) }, /has nowhere else to go while it still runs: /],
    ["a rollout under way", { status: { replicas: 2 } }, /is a lone replica, and Deployment web is rolling out$/],
  ])("keeps its node with %s", async (_, given, pattern) => {
    const { world, old, verdict } = await scene(given);
    await world.run("10s");
    expect([old(), verdict()]).toEqual(["owned", expect.stringMatching(pattern)]);
  });

  test.each([
    ["allows no surge", { spec: { strategy: { type: "Recreate" } } }],
    ["allows no surge", { spec: { strategy: { rollingUpdate: { maxSurge: "0%" } } } }],
    ["has stalled", { spec: { paused: true }, status: { updatedReplicas: 0 } }],
    ["shop/data takes one writer", { objects: boundClaim("data"), options: { spec: mounting("data") } }],
    ["shop/gpu stays allocated", { objects: [claim("gpu", { requests: [] })], options: { spec: claiming("gpu") } }],
    [
      "Service canary selects it",
      { objects: [{ kind: "Service", metadata: id("canary"), spec: { selector: labels } }] },
    ],
    [
      "belongs to a StatefulSet",
      {
        objects: [{ kind: "StatefulSet", metadata: { ...id("db"), uid: "uid-db" } }],
        options: { owner: "StatefulSet/db" },
      },
    ],
    ["tolerates the taints", { options: { spec: { tolerations: [{ operator: "Exists" }] } } }],
    ["--surge-lone-replicas is off", { tags: { "ballast/surge-lone-replicas": "false" }, surges: false }],
    ["--replacement-wait-time is 0", { flags: ["--replacement-wait-time=0"] }],
  ])("that is excluded (%s) keeps its node from savings, but not from plain scale-down", async (why, given) => {
    const { world, old } = await scene(given);
    await world.pass();
    const { state, policy, workloads } = world.process.autoscaler;
    const pods = [...state.nodes.values()].flatMap((info) => info.pods);
    const terms = { removalReason: "cheaper", options: { surges: given.surges ?? true } };
    const blocker = (evictable) => findBlocker(evictable, { policy, workloads, now: world.clock.now() }, terms)?.text;
    expect(blocker(pods)).toContain(why);
    expect(blocker(pods.map((each) => ({ ...each, traits: { ...each.traits, safeToEvict: "true" } })))).toBeUndefined();
    await world.run("10s");
    expect([old(), world.said("LoneReplica")]).toEqual(["evicted", [expect.stringContaining(why)]]);
  });

  test.each([
    ["RBAC", "evicted", false, {}],
    ["an admission policy", "owned", true, {}],
    ["an admission policy, though it is safe to evict,", "evicted", true, safeToEvict],
  ])("whose release %s refuses is %s", async (_, fate, isAllowed, annotations) => {
    const { world, old } = await scene({
      flags: ["--unremovable-node-recheck-timeout=10s", "--scale-down-unneeded-time=1s"],
      options: { annotations },
    });
    await world.pass();
    const { kube } = world.process.term;
    const { patch } = kube;
    kube.can = async () => isAllowed;
    kube.patch = (resource, ...rest) =>
      resource.kind === "Pod" ? Promise.reject(new KubeError(403, "Forbidden", "no")) : patch(resource, ...rest);
    await world.run("70s");
    expect([old(), world.said("LoneReplica")]).toEqual([
      fate,
      isAllowed ? [] : [expect.stringContaining("role may not patch pods")],
    ]);
  });

  test("is evicted as before under a role that may not read Deployments", async () => {
    const { world, cluster, old } = await scene({ flags: ["--scale-down-unneeded-time=1s"] });
    await world.pass();
    cluster.setWatchState("Deployment", "forbidden");
    await world.run("30s");
    expect([old(), world.said("LoneReplica")]).toEqual([
      "evicted",
      [expect.stringContaining("may not list and watch Deployments")],
    ]);
  });
});
