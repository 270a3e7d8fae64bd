// A Deployment's only pod through a node's removal, on the real controller manager and under the traffic checker.

import { describe, expect, onTestFinished, test } from "vitest";
import { startDataPlane } from "../../sandbox/dataplane/index.ts";
import { addStandIn } from "../../sandbox/stand-in.ts";
import { gateInjectionLabel } from "../../sandbox/webhook.ts";
import { deployments, namespaces, nodes, podDisruptionBudgets, pods, services } from "../../src/api/resources.ts";
import { cleanUp } from "../../src/migration/clean-up.ts";
import { releasedPods } from "../../src/migration/released-pods.ts";
import { workUnderWay } from "../../src/migration/work-under-way.ts";
import { autoscalerFlags, isTainted, slowToStop, useDrains } from "../e2e/traffic/drain-fixture.ts";
import { only } from "../support/balancers.ts";
import { policies } from "../support/chart.ts";
import { discoveryTag } from "../support/groups.ts";
import { findingOn, pasteAll, remedy } from "../support/remedies/index.ts";
import { eventually } from "../support/world.ts";

const { world, cast, stage } = useDrains();
const safeToEvict = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
const isReady = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some((each) => each.type === "Ready" && each.status === "True");
const isOwned = ({ metadata }) =>
  metadata.ownerReferences[0].controller &&
  metadata.labels["pod-template-hash"] &&
  !metadata.annotations?.["ballast/released"];

/** Follows every version of every pod of the namespace. The result gives the fewest that were ever Ready. */
async function watchReadiness(namespace) {
  const { value: first } = await world.kube.pages(pods, { namespace }).next();
  const ready = new Set(first.items.filter(isReady).map(({ metadata }) => metadata.uid));
  let fewest = ready.size;
  let failure: unknown;
  const options = {
    namespace,
    resourceVersion: first.resourceVersion,
    timeoutSeconds: 900,
    onOpen() {},
  };
  (async () => {
    for await (const { type, object } of world.kube.watch(pods, options)) {
      if (type === "BOOKMARK") continue;
      if (type !== "DELETED" && isReady(object)) ready.add(object.metadata.uid);
      else ready.delete(object.metadata.uid);
      fewest = Math.min(fewest, ready.size);
    }
    throw new Error("The watch ended early.");
  })().catch((error) => {
    failure = error;
  });
  return () => {
    expect(failure).toBeUndefined();
    return fewest;
  };
}

async function lone(name, options = {}) {
  const fixture = await stage(name, { on: [1], ...options });
  const { space } = fixture;
  const old = only(await space.list(pods)).metadata.name;
  const fewestReady = await watchReadiness(name);
  const neverStopped = async () => {
    expect(fewestReady()).toBe(1);
    await fixture.nothingLost();
  };
  return {
    ...fixture,
    old,
    neverStopped,
    /** Starts the removal, and holds it where the replacement runs but is no healthy target. */
    async surging() {
      const warmUp = fixture.chill();
      fixture.release();
      await eventually(async () =>
        expect((await space.list(pods)).map(({ status }) => status.phase)).toEqual(["Running", "Running"]),
      );
      return warmUp;
    },
    async moved() {
      await fixture.terminated();
      expect(only(await space.readyPods("web", 1)).spec.nodeName).toBe(fixture.home);
      await neverStopped();
    },
    async stayed() {
      await eventually(async () => {
        const pod = only(await space.list(pods));
        const node = await fixture.node();
        expect([pod.metadata.name, isOwned(pod), isTainted(node), node.spec.unschedulable]).toEqual([
          old,
          true,
          false,
          undefined,
        ]);
      });
      expect(await fixture.evicted()).toEqual([]);
      await neverStopped();
    },
    /** A verdict from while the scene was being set would stand for five minutes. */
    verdict: (pattern) =>
      eventually(async () => {
        const verdict = (await fixture.node()).metadata.annotations["ballast/scale-down"];
        if (verdict && !pattern.test(verdict))
          await world.root.annotate(nodes, fixture.from, { "ballast/scale-down": null });
        expect(verdict).toMatch(pattern);
      }),
  };
}

const withoutGates = (name) =>
  world.root.patch(namespaces, name, { metadata: { labels: { [gateInjectionLabel]: "disabled" } } });
const quotaOfOne = async ({ space }) => {
  const [quota] = await space.apply({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "one" },
    spec: { hard: { pods: "1" } },
  });
  const resource = await world.kube.resourceOf(quota);
  // The sandbox may run no quota controller, and admission goes by the status.
  const status = { hard: { pods: "1" }, used: { pods: "1" } };
  await world.kube.patch(resource, quota.metadata, { status }, { subresource: "status" });
};

describe.concurrent("moves", () => {
  test.each([
    ["no-budget", undefined],
    ["min-1", { minAvailable: 1 }],
    ["min-half", { minAvailable: "50%" }],
    ["max-1", { maxUnavailable: 1 }],
  ])("without a moment's gap (%s)", async (name, budget) => {
    const fixture = await lone(name);
    if (budget) await fixture.budget(budget);
    fixture.release();
    await fixture.moved();
    await fixture.space.event(pods, fixture.old, /LoneReplica: Released/);
  });

  test("only once its replacement is a healthy target, though that is Ready and it is safe to evict", async () => {
    const fixture = await lone("ungated", { app: { podAnnotations: safeToEvict } });
    await withoutGates("ungated");
    const [address] = fixture.healthy();
    const warmUp = await fixture.surging();
    await fixture.space.readyPods("web", 2);
    await fixture.pondered();
    expect([fixture.healthy(), isTainted(await fixture.node())]).toEqual([[address], false]);
    warmUp();
    await fixture.moved();
  });

  test("behind instance targets", async () => {
    const fixture = await lone("by-instance", { targetType: "instance" });
    fixture.release();
    await fixture.moved();
  });

  test("when it is scaled up meanwhile, as by a HorizontalPodAutoscaler", async () => {
    const fixture = await lone("scaled-up");
    const warmUp = await fixture.surging();
    await fixture.space.patch(deployments, "web", { spec: { replicas: 2 } });
    warmUp();
    await fixture.terminated();
    expect((await fixture.space.readyPods("web", 2)).map(isOwned)).toEqual([true, true]);
    await fixture.neverStopped();
  });
});

describe.concurrent("stays", () => {
  test.each([
    ["max-0", { maxUnavailable: 0 }],
    ["min-all", { minAvailable: "100%" }],
  ])("under a budget that forbids every eviction (%s)", async (name, budget) => {
    const fixture = await lone(name);
    await fixture.budget(budget);
    await eventually(async () =>
      expect((await fixture.space.get(podDisruptionBudgets, "web")).status.currentHealthy).toBe(1),
    );
    await fixture.verdict(/^kept: .*PodDisruptionBudget web, which allows no disruption$/);
    fixture.release();
    await fixture.stayed();
  });

  test("when a quota refuses its replacement", async () => {
    const fixture = await lone("quota");
    await quotaOfOne(fixture);
    fixture.release();
    await world.root.event(
      nodes,
      fixture.from,
      /ScaleDownAbandoned.*replacement of pod .* was not created: .*exceeded quota/,
    );
    await world.root.annotate(nodes, fixture.from, { "ballast/paused": "true" });
    await fixture.stayed();
  });

  test("when it is annotated do-not-disrupt after its deregistration, and serves again before its replacement goes", async () => {
    const fixture = await lone("protected");
    fixture.beforeDeregistration(() =>
      fixture.space.annotate(pods, fixture.old, { "karpenter.sh/do-not-disrupt": "true" }),
    );
    fixture.release();
    await world.root.event(nodes, fixture.from, /ScaleDownAbandoned.*do-not-disrupt/);
    await fixture.stayed();
  });

  test("when its node leaves Ballast's groups", async () => {
    const fixture = await lone("unmanaged");
    const warmUp = await fixture.surging();
    for (const key of Object.keys(fixture.group.tags)) delete fixture.group.tags[key];
    await fixture.stayed();
    warmUp();
  });
});

describe.concurrent("leaves no pod behind", () => {
  test.each([
    ["deleted", ({ space }) => space.delete(deployments, "web")],
    ["scaled-to-zero", ({ space }) => space.patch(deployments, "web", { spec: { replicas: 0 } })],
  ])("when its Deployment is %s", async (name, edit) => {
    const fixture = await lone(name);
    await fixture.surging();
    await edit(fixture);
    await eventually(async () =>
      expect((await fixture.space.list(pods)).filter(({ metadata }) => !metadata.deletionTimestamp)).toEqual([]),
    );
  });

  test("when its Deployment is rolled out", async () => {
    const fixture = await lone("rolled-out", { app: slowToStop });
    const warmUp = await fixture.surging();
    await fixture.space.patch(deployments, "web", {
      spec: { template: { metadata: { annotations: { version: "2" } } } },
    });
    await fixture.space.event(
      pods,
      fixture.old,
      /LoneReplica: Given back to its ReplicaSet, as its Deployment has changed/,
    );
    warmUp();
    await fixture.terminated();
    const pod = only(await fixture.space.readyPods("web", 1));
    expect([pod.metadata.annotations.version, isOwned(pod)]).toEqual(["2", true]);
    await fixture.neverStopped();
  });
});

describe("after a crash", () => {
  const flags = [...autoscalerFlags, "--leader-elect=false"];

  test("the next leader finishes a surge or undoes it, and a deleted Deployment needs no leader", async () => {
    const [waiting, draining, exempted, deleted] = await Promise.all(
      ["waiting", "draining", "exempted", "gone"].map((name) => lone(name)),
    );
    const warmUps = await Promise.all([waiting, exempted, deleted].map((fixture) => fixture.surging()));
    draining.beforeDeregistration(() => cast.autoscaler.kill());
    draining.release();
    await eventually(() => expect(cast.autoscaler.isRunning).toBe(false));
    await world.root.annotate(nodes, exempted.from, { "karpenter.sh/do-not-disrupt": "true" });
    await deleted.space.delete(deployments, "web");
    await eventually(async () => expect((await deleted.space.list(pods)).filter(isReady)).toEqual([]));
    await cast.autoscaler.start({ flags });
    await exempted.stayed();
    for (const warmUp of warmUps) warmUp();
    await Promise.all([waiting.moved(), draining.moved()]);
  });

  test("a rollback to the Cluster Autoscaler waits for a released pod, or gives it back and reopens its node", async () => {
    const fixture = await lone("rolled-back");
    const warmUp = await fixture.surging();
    await cast.autoscaler.kill();
    const lease = { namespace: "kube-system", name: "cluster-autoscaler" };
    const facts = { controller: "autoscaler", upstream: { lease, ref: lease } };
    expect(await workUnderWay(world.kube, facts)).toBeDefined();
    expect(await releasedPods(world.kube, facts)).toMatchObject([{ name: fixture.old }]);
    await cleanUp(world.kube, facts);
    await fixture.stayed();
    expect(await releasedPods(world.kube, facts)).toEqual([]);
    await world.root.annotate(nodes, fixture.from, { "ballast/paused": "true" });
    warmUp();
    await cast.autoscaler.start({ flags });
  });

  test("a replacement that is Ready but never healthy is the one that goes at the time-out", async () => {
    const [fixture] = await Promise.all([
      lone("timed-out"),
      cast.autoscaler.restart({ flags: [...flags, "--replacement-wait-time=8s"] }),
    ]);
    await withoutGates("timed-out");
    await fixture.surging();
    await world.root.event(
      nodes,
      fixture.from,
      /ScaleDownAbandoned.*was not available and healthy in its target groups in 8s/,
    );
    await world.root.annotate(nodes, fixture.from, { "ballast/paused": "true" });
    await fixture.stayed();
  });
});

remedy("RBAC001", "let the autoscaler patch pods, without which a lone target keeps its node", async () => {
  const role = JSON.parse(await world.cluster.kubectl(["get", "clusterrole", "ballast-autoscaler", "-ojson"]));
  const rules = role.rules.filter(({ resources, verbs }) => `${resources} ${verbs}` !== "pods patch");
  await world.cluster.kubectl(["patch", "clusterrole", "ballast-autoscaler", "-p", JSON.stringify({ rules })]);
  const discovery = `--node-group-auto-discovery=asg:tag=${discoveryTag}`;
  await addStandIn(world, "ballast", ["--controllers=autoscaler", discovery], policies.autoscaler);
  const fixture = await lone("denied");
  fixture.release();
  await fixture.verdict(/is the only Ready pod behind .*, as Ballast's role may not patch pods$/);
  await fixture.stayed();
  return {
    printed: findingOn(world, "kube-system/ballast", "--check=rbac"),
    says: /no role lets it patch pods.*no lone replica's replacement starts/s,
    follow: pasteAll(world),
    works: fixture.moved,
  };
});

// Last, because the data plane takes over the health checks.
test("moves behind instance targets of which only its own node is healthy", async () => {
  const plane = await startDataPlane(world);
  onTestFinished(() => plane.stop());
  const fixture = await lone("local", { targetType: "instance" });
  await fixture.space.patch(services, "web", { spec: { externalTrafficPolicy: "Local" } });
  await eventually(() => expect(fixture.healthy()).toEqual([fixture.first]));
  await cast.checker.converged("local");
  fixture.release();
  await fixture.moved();
});
