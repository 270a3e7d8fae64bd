import { describe, expect, onTestFinished, test } from "vitest";
import { gateInjectionLabel } from "../../../sandbox/webhook.ts";
import { configMaps, leases, namespaces, nodes, podDisruptionBudgets, pods } from "../../../src/api/resources.ts";
import { only, stackIn } from "../../support/balancers.ts";
import { forThisFile } from "../../support/cluster.ts";
import { startRelay } from "../../support/relay.ts";
import { stockPolicy, templateTag } from "../../support/scaling.ts";
import { eventually, Space } from "../../support/world.ts";
import { autoscalerFlags, balancerFlags, isTainted, slowToStop, terminate, useDrains } from "./drain-scene.ts";

const { world, scaling, cast, stage, close, notify, queued, nothingLost, writesTo } = useDrains();
const system = () => new Space(world.kube, "kube-system");

describe.concurrent("with load balancers and nodes led by different processes", () => {
  test("two replicas on one node are evicted by turns, the second once the first one's replacement serves", async () => {
    const scene = await stage("by-turns");
    const warmUp = scene.chill();
    scene.release();
    await eventually(async () => expect(await scene.evicted()).toHaveLength(1));
    await scene.pondered();
    expect(await scene.evicted()).toHaveLength(1);
    warmUp();
    await scene.terminated();
    await scene.space.readyPods("web", 2);
    await scene.nothingLost();
  });

  test("the last healthy target stays, though its budget is content with a replacement that is only Ready", async () => {
    const scene = await stage("cold", { on: [1, 1] });
    await world.root.patch(namespaces, "cold", { metadata: { labels: { [gateInjectionLabel]: "disabled" } } });
    await scene.budget({ minAvailable: 1 });
    const warmUp = scene.chill();
    scene.release();
    await eventually(() => expect(scene.group.members).toHaveLength(2));
    await scene.pondered();
    expect(await scene.evicted()).toHaveLength(1);
    warmUp();
    await Promise.all(scene.instances.slice(0, 2).map(scene.terminated));
    await scene.nothingLost();
  });

  test("a budget that closes during a drain holds, its node and pod are restored, and an empty node goes", async () => {
    const scene = await stage("closing", { on: [1, 1, 0] });
    const addresses = scene.healthy();
    await scene.budget({ maxUnavailable: 1 });
    scene.beforeDeregistration(async () => {
      await scene.budget({ maxUnavailable: 0 });
      await eventually(async () =>
        expect((await scene.space.get(podDisruptionBudgets, "web")).status.disruptionsAllowed).toBe(0),
      );
    });
    scene.release();
    await scene.terminated(scene.instances[2]);
    const { involvedObject } = await eventually(async () => {
      const failures = (await world.events()).filter(({ reason }) => reason === "ScaleDownFailed");
      return only(failures.filter(({ involvedObject }) => scene.names.includes(involvedObject.name)));
    });
    await eventually(async () => {
      const node = await world.root.get(nodes, involvedObject.name);
      expect([isTainted(node), node.spec.unschedulable]).toEqual([false, undefined]);
      expect(scene.healthy().sort()).toEqual(addresses.sort());
    });
    expect(await scene.evicted()).toEqual([]);
    await scene.nothingLost();
  });

  test("an instance target drains before its pods are evicted, and DaemonSets go last", async () => {
    const scene = await stage("by-instance", { targetType: "instance" });
    const proxy = await scene.addProxy();
    const unpin = await scene.pin();
    scene.release();
    await eventually(async () => expect(await scene.evicted()).not.toEqual([]));
    expect(scene.stateOf(scene.first)).toBeUndefined();
    await eventually(async () => expect(await scene.evicted()).toHaveLength(2));
    expect((await scene.space.get(pods, proxy)).metadata.deletionTimestamp).toBeUndefined();
    await unpin();
    await scene.terminated();
    await scene.space.event(pods, proxy, /ScaleDown: Evicted/);
    await scene.nothingLost();
  });

  test("the node of a load balancer's only pod is kept", async () => {
    const scene = await stage("lone", { on: [1] });
    scene.release();
    await eventually(async () => {
      const verdict = (await scene.node()).metadata.annotations["ballast/scale-down"];
      // A verdict from while the scene was being set would stand for five minutes.
      if (verdict) await world.root.annotate(nodes, scene.from, { "ballast/scale-down": null });
      expect(verdict).toMatch(/^kept: pod .* is the only Ready pod behind target group k8s-lone-web/);
    });
  });

  test("a removal that is stopped registers its node again", async () => {
    const scene = await stage("stopped", { targetType: "instance" });
    scene.beforeDeregistration(() => world.root.annotate(nodes, scene.from, { "ballast/paused": "true" }));
    scene.release();
    await world.root.event(nodes, scene.from, /ScaleDownAbandoned.*paused/);
    await eventually(async () => expect(isTainted(await scene.node())).toBe(false));
    await eventually(() => expect(scene.stateOf(scene.first)).toBe("healthy"));
    expect(await scene.evicted()).toEqual([]);
    await scene.nothingLost();
  });

  test.each([
    ["scale-down", {}, (scene) => scene.release()],
    ["maintenance", {}, (scene) => notify().maintenance([scene.first])],
    ["spot", slowToStop, (scene) => notify().spotWarning(scene.first)],
  ])(
    "a replacement that came back to the node serves until another does, and drains (%s)",
    async (name, app, begin) => {
      const keys = [
        "ToBeDeletedByClusterAutoscaler",
        "DeletionCandidateOfClusterAutoscaler",
        "node.kubernetes.io/unschedulable",
      ];
      const podSpec = { ...app.podSpec, tolerations: keys.map((key) => ({ key, operator: "Exists" })) };
      const scene = await stage(`back-${name}`, { app: { ...app, podSpec } });
      const podsOn = async (node) => (await scene.space.list(pods)).filter(({ spec }) => spec.nodeName === node);
      const originals = (await podsOn(scene.from)).map(({ metadata }) => metadata.name);
      const warmUp = scene.chill((id) => world.kubelets.podAt(id).machine.instanceId === scene.first);
      await close(scene.home, true, "PreferNoSchedule");
      begin(scene);
      await eventually(async () =>
        expect((await podsOn(scene.from)).some(({ metadata }) => !originals.includes(metadata.name))).toBe(true),
      );
      await close(scene.home, false);
      await close(scene.from, true);
      for (const original of originals) await scene.space.gone(pods, original);
      await scene.pondered();
      warmUp();
      await scene.terminated();
      await scene.nothingLost();
    },
  );

  test("a Spot warning buys a node before it is missed, and moves the pods without a gap", async () => {
    const scene = await stage("spot", { hasHome: false, group: { max: 2 }, app: slowToStop });
    const body = notify().spotWarning(scene.first);
    world.aws.sqs.send("interruptions", body);
    await scene.terminated();
    await scene.space.readyPods("web", 2);
    await scene.nothingLost();
    expect(scene.writes()).toEqual([terminate]);
    expect([scaling.launched("spot").length, scaling.desired("spot")]).toEqual([2, 1]);
  });

  test("a managed Spot node that EKS drains too is replaced once", async () => {
    const options = { isManaged: true, on: [1, 1], hasHome: false, group: { spot: true, max: 4 }, app: slowToStop };
    const scene = await stage("managed", options);
    notify().spotWarning(scene.first);
    await scene.terminated();
    await scene.space.readyPods("web", 2);
    await scene.nothingLost();
    expect([scaling.launched("managed").length, scaling.desired("managed"), scene.writes()]).toEqual([3, 2, []]);
  });

  test("EKS drains a managed Spot node that is at risk, once its replacement has joined", async () => {
    const scene = await stage("at-risk", {
      isManaged: true,
      on: [1, 1],
      hasHome: false,
      group: { spot: true },
      app: slowToStop,
    });
    const [doomed] = (await scene.space.list(pods)).filter(({ spec }) => spec.nodeName === scene.from);
    world.aws.ec2.recommendRebalance(scene.first);
    await scene.space.gone(pods, doomed.metadata.name);
    await scene.terminated();
    await scene.nothingLost();
    expect([scaling.launched("at-risk").length, scaling.desired("at-risk"), await scene.evicted()]).toEqual([3, 2, []]);
  });

  test("the only pod of a load balancer lets its node go when it is safe to evict", async () => {
    const podAnnotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
    const scene = await stage("expendable", { on: [1], app: { podAnnotations } });
    scene.release();
    await scene.terminated();
    expect(only(await scene.space.readyPods("web", 1)).spec.nodeName).toBe(scene.home);
  });

  test("a Spot warning takes over from a scale-down that is under way", async () => {
    const scene = await stage("overtaken", { app: slowToStop });
    const warmUp = scene.chill();
    scene.release();
    await eventually(async () => expect(await scene.evicted()).toHaveLength(1));
    notify().spotWarning(scene.first);
    await world.root.event(nodes, scene.from, /Interruption:/);
    await scene.pondered();
    warmUp();
    await world.root.event(nodes, scene.from, /InterruptionHandled/);
    await scene.terminated();
    const { length } = (await scene.space.list(pods)).filter(({ spec }) => spec.nodeName === scene.home);
    expect([length, scene.writes(), scaling.desired("overtaken")]).toEqual([2, [terminate], 1]);
    await scene.nothingLost();
  });

  test("a budget that allows nothing holds under a deadline, and the drain still ends", async () => {
    const scene = await stage("budgeted");
    await scene.budget({ maxUnavailable: 0 });
    notify().spotWarning(scene.first, { noticeMs: 8000, reclaims: false });
    await scene.terminated();
    expect(await scene.evicted()).toEqual([]);
  });

  test("maintenance evicts nothing until the replacement node is there", async () => {
    const scene = await stage("retired", { hasHome: false, group: { max: 2, suspended: ["AZRebalance"] } });
    scene.group.node = { joinDelayMs: 3_600_000 };
    notify().maintenance([scene.first]);
    await eventually(() => expect(scaling.launched("retired")).toHaveLength(2));
    await world.root.event(nodes, scene.from, /InterruptionWaiting.*no room/);
    expect(isTainted(await scene.node())).toBe(false);
    world.aws.ec2.instance(scaling.launched("retired")[1]).node.joinDelayMs = 0;
    await scene.terminated();
    await scene.nothingLost();
  });

  test.each(["eventbridge", "direct"])(
    "a termination hook (%s) is kept alive, and completed after the drain",
    async (form) => {
      const scene = await stage(form, { group: { terminationHookMs: 600_000 } });
      notify().hooksOf(form, form);
      world.aws.autoScaling.engine.terminate(scene.group, scene.group.members[0], "an operator asked for it");
      await scene.terminated();
      await scene.nothingLost();
      expect([...new Set(scene.writes())]).toEqual(["RecordLifecycleActionHeartbeat", "CompleteLifecycleAction"]);
    },
  );

  test("a termination hook on an instance that never became a node is completed at once", async () => {
    const options = { zones: "a", desired: 1, terminationHookMs: 600_000, node: { neverJoins: true } };
    const group = await scaling.group("stillborn", options);
    const [id] = scaling.launched("stillborn");
    notify().hooksOf("stillborn", "sns");
    world.aws.autoScaling.engine.terminate(group, group.members[0], "it failed its health check");
    await eventually(() => expect(world.aws.ec2.instance(id).state).toBe("terminated"));
    expect(writesTo(id)).toEqual(["CompleteLifecycleAction"]);
  });
});

test("foreign, late and malformed messages are dropped, and change nothing", async () => {
  const { autoscaler } = cast;
  const group = await scaling.group("bystander", { zones: "a", min: 1 });
  const [ours] = scaling.launched("bystander");
  const stranger = [...world.aws.ec2.instances.values()].find(({ tags }) => !tags["aws:autoscaling:groupName"]);
  const unmanaged = { ...group, name: "not-ours" };
  const [changes, logs] = [autoscaler.changes.length, autoscaler.logs.length];
  notify().spotWarning(stranger.id, { reclaims: false });
  notify().maintenance([stranger.id, "i-0000"]);
  notify().hook(unmanaged, stranger.id);
  notify().spotWarning(ours, { noticeMs: -600_000, reclaims: false });
  notify().maintenance([ours], { statusCode: "closed" });
  notify().hook(group, "i-0000", "sns");
  world.aws.sqs.send("interruptions", "{not json");
  await eventually(() => expect(queued()).toEqual([]));
  await eventually(async () =>
    expect(await autoscaler.metric("ballast_interruptions_total", { outcome: "malformed" })).toBe(1),
  );
  for (const name of [stranger.privateDnsName, scaling.nodeName(ours)]) {
    expect((await world.root.get(nodes, name)).metadata.annotations?.["ballast/interruption"]).toBeUndefined();
  }
  const concerns = (change) =>
    [ours, stranger.id, "i-0000", "Message"].some((id) => JSON.stringify(change).includes(id));
  expect(autoscaler.changes.slice(changes).filter(concerns)).toEqual([]);
  expect(autoscaler.logs.slice(logs).filter(({ msg }) => /queue/.test(msg))).toMatchObject([{ level: "warn" }]);
});

test("at the bound, a node that is still registered stays, one that is draining goes, and no target never waits", async () => {
  const [stuck, retired, slow] = await Promise.all([
    ...["stuck", "stuck-retired", "slow"].map((name) => stage(name, { targetType: "instance" })),
    cast.autoscaler.restart({ flags: [...autoscalerFlags, "--max-target-drain-time=2s"] }),
  ]);
  const match = (input) => stuck.isOwn(input) || retired.isOwn(input);
  const denial = world.aws.faults.inject({ operation: "DeregisterTargets", match, effect: "deny" });
  const { timings } = world.aws;
  const { targetDrainMs } = timings;
  timings.targetDrainMs = Number.POSITIVE_INFINITY;
  onTestFinished(() => void Object.assign(timings, { targetDrainMs }));
  stuck.release();
  slow.release();
  notify().maintenance([retired.first]);
  await scaling.group("aloof", { zones: "a", desired: 1 });
  const [aloof] = scaling.launched("aloof");
  for (const { from } of [stuck, retired]) {
    await world.root.event(nodes, from, /(ScaleDown|Interruption)Failed.*not deregistered from target group .* in 2s/);
    await world.root.annotate(nodes, from, { "ballast/paused": "true" });
  }
  await world.root.event(nodes, slow.from, /TargetDrainCutShort/);
  await Promise.all([slow.terminated(), slow.terminated(aloof)]);
  const told = await world.root.events(nodes, scaling.nodeName(aloof));
  expect(told.filter(({ type }) => type === "Warning")).toEqual([]);
  for (const scene of [stuck, retired]) {
    await eventually(async () => expect(isTainted(await scene.node())).toBe(false));
    expect([scene.writes(), await scene.evicted()]).toEqual([[], []]);
    await scene.nothingLost();
  }
  denial.remove();
});

test("a gated pod gets a node where its load balancer is, or else a Warning, and the opt-in adds the zone", async () => {
  const space = await world.namespace({ gates: true });
  const subnet = world.network.publicSubnets[2];
  delete subnet.tags["kubernetes.io/role/elb"];
  await world.controller.restart({ flags: [...balancerFlags, "--add-discovered-subnets", "--drift-interval=3s"] });
  await space.service("web");
  await space.ingress("web", { annotations: { scheme: "internet-facing" } });
  await space.hostname("web");
  const tags = { [`${templateTag}label/pool`]: "zonal" };
  // The expander would rather have the smaller node.
  await scaling.group("in-b", { zones: "b", type: "m5.xlarge", max: 1, tags });
  await scaling.group("in-c", { zones: "c", tags });
  const deploy = (replicas) => scaling.pods(space, "web", { replicas, podSpec: { nodeSelector: { pool: "zonal" } } });
  await deploy(1);
  expect(only(await space.readyPods("web", 1)).spec.readinessGates).toHaveLength(1);
  expect([scaling.desired("in-b"), scaling.desired("in-c")]).toEqual([1, 0]);
  await cast.oracle.converged(space.name);

  await deploy(3);
  const { involvedObject, message } = await eventually(async () =>
    only((await world.events()).filter((one) => one.reason === "ZoneNotServed" && one.involvedObject.kind === "Pod")),
  );
  expect(message).toContain(`added in ${subnet.zone}`);
  await eventually(async () => {
    const { conditions } = (await space.get(pods, involvedObject.name)).status;
    expect(conditions).toContainEqual(expect.objectContaining({ status: "False", reason: "Target.NotInUse" }));
  });
  subnet.tags["kubernetes.io/role/elb"] = "1";
  await space.readyPods("web", 3);
  expect(only(stackIn(world, `${space.name}/web`).balancers).zones).toHaveLength(3);
  await nothingLost(space);
});

describe("a successor", () => {
  const relay = forThisFile(() => startRelay(world));

  test("finds the Leases free after a clean stop, writes nothing until it has every list, and ends the drain", async () => {
    const scene = await stage("handed-over", { targetType: "instance" });
    const { autoscaler } = cast;
    const proxy = await scene.addProxy();
    let stopped: Promise<unknown>;
    scene.beforeDeregistration(async () => {
      await autoscaler.stop();
      stopped = world.controller.stop();
    });
    scene.release();
    await eventually(() => expect(scene.stateOf(scene.first)).toBe("draining"));
    await stopped;
    const holders = async () =>
      Promise.all(
        ["aws-load-balancer-controller-leader", "cluster-autoscaler"].map(
          async (name) => (await system().get(leases, name)).spec.holderIdentity,
        ),
      );
    expect(await holders()).toEqual(["", ""]);

    const releases = [/\/nodes\?|\/endpointslices\?/, /\/services\?/].map(relay.hold);
    const before = world.aws.writes().length;
    const env = { KUBECONFIG: relay.kubeconfig };
    world.controller.launch({ flags: balancerFlags, env });
    autoscaler.launch({ flags: autoscalerFlags, env: { ...env, AWS_ACCESS_KEY_ID: "autoscaler" } });
    for (const [index, kind] of ["pods", "nodes"].entries()) {
      const watches = () => relay.requests.filter((request) => new RegExp(`/${kind}\\?.*watch=`).test(request));
      await eventually(() => expect(watches().length).toBeGreaterThanOrEqual(2));
      await eventually(() => expect(scene.stateOf(scene.first)).toBeUndefined());
      expect(await holders()).toEqual(["", ""]);
      expect(relay.requests.filter((request) => !request.startsWith("GET"))).toEqual([]);
      expect(world.aws.writes().slice(before)).toEqual([]);
      releases[index]();
    }
    await scene.terminated();
    await eventually(async () => expect(await scene.evicted()).toHaveLength(3));
    const evictions = relay.requests.filter((request) => /handed-over.*eviction/.test(request));
    expect(evictions.map((request) => request.includes(proxy))).toEqual([false, false, true]);
    await scene.nothingLost();
  });

  test("to a crash, under the stock policy, ends a drain and heeds each warning once, recorded or not", async () => {
    const { autoscaler } = cast;
    const names = ["crashed", "recorded", "unread"];
    const scenes = await Promise.all(names.map((name) => stage(name, { targetType: "instance" })));
    const [scene, recorded, unread] = scenes;
    scene.release();
    await eventually(async () => expect(isTainted(await scene.node())).toBe(true));
    for (const effect of [{ before: () => autoscaler.kill() }, "internal-error"]) {
      world.aws.faults.inject({ operation: "DeleteMessage", times: 1, effect });
    }
    notify().spotWarning(recorded.first);
    await eventually(() => expect(autoscaler.isRunning).toBe(false));
    expect((await recorded.node()).metadata.annotations["ballast/interruption"]).toContain("spot");
    expect(queued()).toHaveLength(1);
    notify().spotWarning(unread.first);
    world.aws.iam.setPolicy("autoscaler", stockPolicy({ plus: ["sqs:*"] }));
    await autoscaler.start({ flags: [...autoscalerFlags, "--leader-elect=false"] });
    await eventually(() => expect(queued()).toEqual([]));
    for (const each of scenes) {
      await each.terminated();
      await each.nothingLost();
      expect(each.writes()).toEqual([terminate]);
    }
    await system().event(configMaps, "cluster-autoscaler-status", /TargetHealthUnreadable.*DescribeTargetHealth/);
  });
});
