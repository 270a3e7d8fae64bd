import { describe, expect, onTestFinished, test } from "vitest";
import { gateInjectionLabel } from "../../../sandbox/webhook.ts";
import {
  configMaps,
  deployments,
  leases,
  namespaces,
  nodes,
  podDisruptionBudgets,
  pods,
} from "../../../src/api/resources.ts";
import { only, stackIn } from "../../support/balancers.ts";
import { forThisFile } from "../../support/cluster.ts";
import { startRelay } from "../../support/relay.ts";
import { stockPolicy, templateTag } from "../../support/scaling.ts";
import { eventually, Space } from "../../support/world.ts";
import { autoscalerFlags, balancerFlags, isTainted, slowToStop, terminate, useDrains } from "./drain-fixture.ts";

const { world, scaling, cast, stage, close, notify, queued, nothingLost, writesTo } = useDrains();
const system = () => new Space(world.kube, "kube-system");

describe.concurrent("with load balancers and nodes led by different processes", () => {
  test("two replicas on one node are evicted by turns, the second once the first one's replacement serves", async () => {
    const fixture = await stage("by-turns");
    const warmUp = fixture.chill();
    fixture.release();
    await eventually(async () => expect(await fixture.evicted()).toHaveLength(1));
    await fixture.pondered();
    expect(await fixture.evicted()).toHaveLength(1);
    warmUp();
    await fixture.terminated();
    await fixture.space.readyPods("web", 2);
    await fixture.nothingLost();
  });

  test("the last healthy target stays, though its budget is content with a replacement that is only Ready", async () => {
    const fixture = await stage("cold", { on: [1, 1] });
    await world.root.patch(namespaces, "cold", { metadata: { labels: { [gateInjectionLabel]: "disabled" } } });
    await fixture.budget({ minAvailable: 1 });
    const warmUp = fixture.chill();
    fixture.release();
    await eventually(() => expect(fixture.group.members).toHaveLength(2));
    await fixture.pondered();
    expect(await fixture.evicted()).toHaveLength(1);
    warmUp();
    await Promise.all(fixture.instances.slice(0, 2).map(fixture.terminated));
    await fixture.nothingLost();
  });

  test("a budget that closes during a drain holds, its node and pod are restored, and an empty node goes", async () => {
    const fixture = await stage("closing", { on: [1, 1, 0] });
    const addresses = fixture.healthy();
    await fixture.budget({ maxUnavailable: 1 });
    fixture.beforeDeregistration(async () => {
      await fixture.budget({ maxUnavailable: 0 });
      await eventually(async () =>
        expect((await fixture.space.get(podDisruptionBudgets, "web")).status.disruptionsAllowed).toBe(0),
      );
    });
    fixture.release();
    await fixture.terminated(fixture.instances[2]);
    const { involvedObject } = await eventually(async () => {
      const failures = (await world.events()).filter(({ reason }) => reason === "ScaleDownFailed");
      return only(failures.filter(({ involvedObject }) => fixture.names.includes(involvedObject.name)));
    });
    await eventually(async () => {
      const node = await world.root.get(nodes, involvedObject.name);
      expect([isTainted(node), node.spec.unschedulable]).toEqual([false, undefined]);
      expect(fixture.healthy().sort()).toEqual(addresses.sort());
    });
    expect(await fixture.evicted()).toEqual([]);
    await fixture.nothingLost();
  });

  test("an instance target drains before its pods are evicted, and DaemonSets go last", async () => {
    const fixture = await stage("by-instance", { targetType: "instance" });
    const proxy = await fixture.addProxy();
    const unpin = await fixture.pin();
    fixture.release();
    await eventually(async () => expect(await fixture.evicted()).not.toEqual([]));
    expect(fixture.stateOf(fixture.first)).toBeUndefined();
    await eventually(async () => expect(await fixture.evicted()).toHaveLength(2));
    expect((await fixture.space.get(pods, proxy)).metadata.deletionTimestamp).toBeUndefined();
    await unpin();
    await fixture.terminated();
    await fixture.space.event(pods, proxy, /ScaleDown: Evicted/);
    await fixture.nothingLost();
  });

  test("the node of a load balancer's only pod is kept if that may not surge", async () => {
    const fixture = await stage("lone", { on: [1] });
    await fixture.space.patch(deployments, "web", { spec: { strategy: { type: "Recreate", rollingUpdate: null } } });
    fixture.release();
    await eventually(async () => {
      const verdict = (await fixture.node()).metadata.annotations["ballast/scale-down"];
      // A verdict from while the fixture was being set would stand for five minutes.
      if (verdict) await world.root.annotate(nodes, fixture.from, { "ballast/scale-down": null });
      expect(verdict).toMatch(/^kept: pod .* is the only Ready pod behind target group k8s-lone-web.*allows no surge/);
    });
  });

  test("a removal that is stopped registers its node again", async () => {
    const fixture = await stage("stopped", { targetType: "instance" });
    fixture.beforeDeregistration(() => world.root.annotate(nodes, fixture.from, { "ballast/paused": "true" }));
    fixture.release();
    await world.root.event(nodes, fixture.from, /ScaleDownAbandoned.*paused/);
    await eventually(async () => expect(isTainted(await fixture.node())).toBe(false));
    await eventually(() => expect(fixture.stateOf(fixture.first)).toBe("healthy"));
    expect(await fixture.evicted()).toEqual([]);
    await fixture.nothingLost();
  });

  test.each([
    ["scale-down", {}, (fixture) => fixture.release()],
    ["maintenance", {}, (fixture) => notify().maintenance([fixture.first])],
    ["spot", slowToStop, (fixture) => notify().spotWarning(fixture.first)],
  ])(
    "a replacement that came back to the node serves until another does, and drains (%s)",
    async (name, app, begin) => {
      const keys = [
        "ToBeDeletedByClusterAutoscaler",
        "DeletionCandidateOfClusterAutoscaler",
        "node.kubernetes.io/unschedulable",
      ];
      const podSpec = { ...app.podSpec, tolerations: keys.map((key) => ({ key, operator: "Exists" })) };
      const fixture = await stage(`back-${name}`, { app: { ...app, podSpec } });
      const podsOn = async (node) => (await fixture.space.list(pods)).filter(({ spec }) => spec.nodeName === node);
      const originals = (await podsOn(fixture.from)).map(({ metadata }) => metadata.name);
      const warmUp = fixture.chill((id) => world.kubelets.podAt(id).machine.instanceId === fixture.first);
      await close(fixture.home, true, "PreferNoSchedule");
      begin(fixture);
      await eventually(async () =>
        expect((await podsOn(fixture.from)).some(({ metadata }) => !originals.includes(metadata.name))).toBe(true),
      );
      await close(fixture.home, false);
      await close(fixture.from, true);
      for (const original of originals) await fixture.space.gone(pods, original);
      await fixture.pondered();
      warmUp();
      await fixture.terminated();
      await fixture.nothingLost();
    },
  );

  test("a Spot warning buys a node before it is missed, and moves the pods without a gap", async () => {
    const fixture = await stage("spot", { hasHome: false, group: { max: 2 }, app: slowToStop });
    const body = notify().spotWarning(fixture.first);
    world.aws.sqs.send("interruptions", body);
    await fixture.terminated();
    await fixture.space.readyPods("web", 2);
    await fixture.nothingLost();
    expect(fixture.writes()).toEqual([terminate]);
    expect([scaling.launched("spot").length, scaling.desired("spot")]).toEqual([2, 1]);
  });

  test("a managed Spot node that EKS drains too is replaced once", async () => {
    const options = { isManaged: true, on: [1, 1], hasHome: false, group: { spot: true, max: 4 }, app: slowToStop };
    const fixture = await stage("managed", options);
    notify().spotWarning(fixture.first);
    await fixture.terminated();
    await fixture.space.readyPods("web", 2);
    await fixture.nothingLost();
    expect([scaling.launched("managed").length, scaling.desired("managed"), fixture.writes()]).toEqual([3, 2, []]);
  });

  test("EKS drains a managed Spot node that is at risk, once its replacement has joined", async () => {
    const fixture = await stage("at-risk", {
      isManaged: true,
      on: [1, 1],
      hasHome: false,
      group: { spot: true },
      app: slowToStop,
    });
    const [doomed] = (await fixture.space.list(pods)).filter(({ spec }) => spec.nodeName === fixture.from);
    world.aws.ec2.recommendRebalance(fixture.first);
    await fixture.space.gone(pods, doomed.metadata.name);
    await fixture.terminated();
    await fixture.nothingLost();
    expect([scaling.launched("at-risk").length, scaling.desired("at-risk"), await fixture.evicted()]).toEqual([
      3,
      2,
      [],
    ]);
  });

  test("the only pod of a load balancer lets its node go when it is safe to evict", async () => {
    const podAnnotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
    const fixture = await stage("expendable", { on: [1], app: { podAnnotations } });
    fixture.release();
    await fixture.terminated();
    expect(only(await fixture.space.readyPods("web", 1)).spec.nodeName).toBe(fixture.home);
  });

  test("a Spot warning takes over from a scale-down that is under way", async () => {
    const fixture = await stage("overtaken", { app: slowToStop });
    const warmUp = fixture.chill();
    fixture.release();
    await eventually(async () => expect(await fixture.evicted()).toHaveLength(1));
    notify().spotWarning(fixture.first);
    await world.root.event(nodes, fixture.from, /Interruption:/);
    await fixture.pondered();
    warmUp();
    await world.root.event(nodes, fixture.from, /InterruptionHandled/);
    await fixture.terminated();
    const { length } = (await fixture.space.list(pods)).filter(({ spec }) => spec.nodeName === fixture.home);
    expect([length, fixture.writes(), scaling.desired("overtaken")]).toEqual([2, [terminate], 1]);
    await fixture.nothingLost();
  });

  test("a budget that allows nothing holds under a deadline, and the drain still ends", async () => {
    const fixture = await stage("budgeted");
    await fixture.budget({ maxUnavailable: 0 });
    notify().spotWarning(fixture.first, { noticeMs: 8000, reclaims: false });
    await fixture.terminated();
    expect(await fixture.evicted()).toEqual([]);
  });

  test("maintenance evicts nothing until the replacement node is there", async () => {
    const fixture = await stage("retired", { hasHome: false, group: { max: 2, suspended: ["AZRebalance"] } });
    fixture.group.node = { joinDelayMs: 3_600_000 };
    notify().maintenance([fixture.first]);
    await eventually(() => expect(scaling.launched("retired")).toHaveLength(2));
    await world.root.event(nodes, fixture.from, /InterruptionWaiting.*no room/);
    expect(isTainted(await fixture.node())).toBe(false);
    world.aws.ec2.instance(scaling.launched("retired")[1]).node.joinDelayMs = 0;
    await fixture.terminated();
    await fixture.nothingLost();
  });

  test.each(["eventbridge", "direct"])(
    "a termination hook (%s) is kept alive, and completed after the drain",
    async (form) => {
      const fixture = await stage(form, { group: { terminationHookMs: 600_000 } });
      notify().hooksOf(form, form);
      world.aws.autoScaling.engine.terminate(fixture.group, fixture.group.members[0], "an operator asked for it");
      await fixture.terminated();
      await fixture.nothingLost();
      expect([...new Set(fixture.writes())]).toEqual(["RecordLifecycleActionHeartbeat", "CompleteLifecycleAction"]);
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
  for (const fixture of [stuck, retired]) {
    await eventually(async () => expect(isTainted(await fixture.node())).toBe(false));
    expect([fixture.writes(), await fixture.evicted()]).toEqual([[], []]);
    await fixture.nothingLost();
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
  await cast.checker.converged(space.name);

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
    const fixture = await stage("handed-over", { targetType: "instance" });
    const { autoscaler } = cast;
    const proxy = await fixture.addProxy();
    let stopped: Promise<unknown>;
    fixture.beforeDeregistration(async () => {
      await autoscaler.stop();
      stopped = world.controller.stop();
    });
    fixture.release();
    await eventually(() => expect(fixture.stateOf(fixture.first)).toBe("draining"));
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
      await eventually(() => expect(fixture.stateOf(fixture.first)).toBeUndefined());
      expect(await holders()).toEqual(["", ""]);
      expect(relay.requests.filter((request) => !request.startsWith("GET"))).toEqual([]);
      expect(world.aws.writes().slice(before)).toEqual([]);
      releases[index]();
    }
    await fixture.terminated();
    await eventually(async () => expect(await fixture.evicted()).toHaveLength(3));
    const evictions = relay.requests.filter((request) => /handed-over.*eviction/.test(request));
    expect(evictions.map((request) => request.includes(proxy))).toEqual([false, false, true]);
    await fixture.nothingLost();
  });

  test("to a crash, under the stock policy, ends a drain and heeds each warning once, recorded or not", async () => {
    const { autoscaler } = cast;
    const names = ["crashed", "recorded", "unread"];
    const fixtures = await Promise.all(names.map((name) => stage(name, { targetType: "instance" })));
    const [fixture, recorded, unread] = fixtures;
    fixture.release();
    await eventually(async () => expect(isTainted(await fixture.node())).toBe(true));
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
    for (const each of fixtures) {
      await each.terminated();
      await each.nothingLost();
      expect(each.writes()).toEqual([terminate]);
    }
    await system().event(configMaps, "cluster-autoscaler-status", /TargetHealthUnreadable.*DescribeTargetHealth/);
  });
});
