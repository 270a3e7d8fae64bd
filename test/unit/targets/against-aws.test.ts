import pLimit from "p-limit";
import { Registry } from "prom-client";
import { describe, expect, onTestFinished, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import { balancingFlags, balancingGates } from "../../../src/balancing/model/flags.ts";
import { Baselines } from "../../../src/balancing/targets/baselines.ts";
import { desiredTargetsOf } from "../../../src/balancing/targets/decide/desired-targets.ts";
import { LiveTargets } from "../../../src/balancing/targets/groups/live.ts";
import { TargetGroupReconciler } from "../../../src/balancing/targets/groups/reconciler.ts";
import { Registrar } from "../../../src/balancing/targets/groups/registrar.ts";
import { VpcRanges } from "../../../src/balancing/targets/groups/vpc-ranges.ts";
import { inspectBindings, inspectGates, inspectNodeRules } from "../../../src/balancing/targets/index.ts";
import { NodeRuleReconciler } from "../../../src/balancing/targets/node-rules/index.ts";
import { describeChange } from "../../../src/changes/change.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import { readFlags } from "../../../src/settings/flags.ts";
import { eventually } from "../../support/eventually.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { cluster } from "./cluster.ts";

const description = "elbv2.k8s.aws/targetGroupBinding=shared";
const cause = { kind: "endpoints", detail: "a test says so" };

async function fixture(flags = {}, awsClock = systemClock) {
  const sim = await startSimulatedAws();
  const { ec2 } = sim;
  const { vpc, privateSubnets, nodeSecurityGroup } = createNetwork(ec2, "shop", true);
  const [clock, log, metrics, stop] = [
    new ManualClock(),
    createLogger("silent"),
    new Registry(),
    new AbortController(),
  ];
  const { region, endpoint, credentials } = sim.clientConfig("ballast");
  const endpoints = { EC2: endpoint, "Elastic Load Balancing v2": endpoint };
  const aws = await connectAws({ clock: awsClock, metrics, region, credentials, endpoints, maxRetries: 0 });
  onTestFinished(async () => {
    stop.abort();
    aws.close();
    await sim.close();
  });
  const world = cluster();
  const given = new Map(Object.entries(flags).map(([name, value]) => [name, [value]]));
  const settings = {
    cluster: "shop",
    flag: readFlags(balancingFlags, given),
    gate: readFlags(balancingGates, new Map()),
  };
  const kube = { list: async () => [] };
  const deps = {
    kube,
    clock,
    log,
    metrics,
    aws,
    settings,
    vpcId: vpc.id,
    caches: world.caches,
    expectedBindings: () => [],
  };
  const executor = new Executor({ aws, log, metrics, mayWrite: () => true, journal: { record() {} } });
  const leader = { kube, signal: stop.signal, executor, reporter: { report() {}, warn() {} } };
  const addGroup = (name: string, tags = {}) => ec2.addSecurityGroup({ vpcId: vpc.id, name, tags });
  const subnetId = privateSubnets[0].id;
  const { id: instanceId } = ec2.launchInstance({ subnetId, securityGroupIds: [nodeSecurityGroup.id], bootMs: 0 });
  world.node("a", {
    providerID: `aws:///a/${instanceId}`,
    labels: { "topology.kubernetes.io/zone": privateSubnets[0].zone },
  });
  const source = addGroup("balancer").id;
  const rules = new NodeRuleReconciler(deps, leader, new Baselines(deps, leader), () => {});
  const targetGroup = sim.elb.addTargetGroup({
    Name: "web",
    VpcId: vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: "ip",
  });
  const bind = (ports = [8080], spec = {}) => {
    const ingress = [{ from: [{ securityGroup: { groupID: source } }], ports: ports.map((port) => ({ port })) }];
    return world.bind({ targetGroupARN: targetGroup.arn, networking: { ingress }, ...spec });
  };
  let isRunning = false;
  /** Works on the binding's rules, moving the clock past retries, until there is an outcome. */
  const settle = (binding) => {
    if (!isRunning) void rules.run();
    isRunning = true;
    return eventually(async () => {
      await clock.advance(1000);
      const outcome = rules.update(desiredTargetsOf(binding, world.caches, true), "settled");
      expect(outcome.isPending).toBe(false);
      return outcome.problems;
    });
  };
  const open = (group = nodeSecurityGroup) => group.ingress.map(({ fromPort, toPort }) => `${fromPort}-${toPort}`);
  return {
    sim,
    ec2,
    world,
    deps,
    leader,
    rules,
    clock,
    subnetId,
    instanceId,
    source,
    nodeSecurityGroup,
    targetGroup,
    addGroup,
    bind,
    settle,
    open,
  };
}

describe("the security group that is opened", () => {
  test("is looked for among the resources that AWS manages too", async () => {
    const { sim, world, bind, settle } = await fixture();
    world.pod("p", "10.0.64.199");
    await settle(bind());
    const reads = sim.calls.filter(({ operation }) => /^Describe(Instances|NetworkInterfaces)$/.test(operation));
    expect(new Set(reads.map(({ operation, input }) => `${operation} ${input.IncludeManagedResources}`))).toEqual(
      new Set(["DescribeInstances true", "DescribeNetworkInterfaces true"]),
    );
  });

  test.each([
    ["a secondary address", {}],
    ["a delegated prefix", { mode: "prefix" }],
    ["an IPv6 prefix", { family: "ipv6" }],
  ])("is that of the interface with %s", async (_, placement) => {
    const { ec2, world, instanceId, addGroup, bind, settle, open } = await fixture();
    const custom = addGroup("custom-networking");
    ec2.attachInterface(instanceId, { groupIds: [custom.id] });
    world.pod("p", ec2.assignPodAddress(instanceId, placement));
    expect(await settle(bind([8080], { ipAddressType: placement.family }))).toEqual([]);
    expect([open(custom), open()]).toEqual([["8080-8080"], []]);
  });

  test.each([
    ["branch", "ipv4"],
    ["branch", "ipv6"],
    ["interface", "ipv4"],
  ])("is the pod's own for an interface of type %s and an %s address", async (type, ipAddressType) => {
    const { ec2, world, subnetId, addGroup, bind, settle, open } = await fixture();
    const own = addGroup("pod");
    world.node("fargate", { providerID: "aws:///a/0123/fargate-ip-10-0-64-9" });
    const address = ec2.addPodInterface(subnetId, [own.id], { type, ipv6: ipAddressType === "ipv6" });
    const onBranch = { metadata: { annotations: { "vpc.amazonaws.com/pod-eni": "[]" } } };
    world.pod("p", address, type === "branch" ? onBranch : { node: "fargate" });
    expect(await settle(bind([8080], { ipAddressType }))).toEqual([]);
    expect([open(own), open()]).toEqual([["8080-8080"], []]);
  });

  test("is none for a pod on a hybrid node", async () => {
    const { world, bind, settle, open } = await fixture();
    world.node("rack", { providerID: "", labels: { "eks.amazonaws.com/compute-type": "hybrid" } });
    world.pod("p", "192.168.0.5", { node: "rack" });
    expect([await settle(bind()), open()]).toEqual([[], []]);
  });

  async function withTwoTagged(flags) {
    const made = await fixture(flags);
    const { ec2, world, instanceId, addGroup, source } = made;
    const tag = { "kubernetes.io/cluster/shop": "owned" };
    const groups = [addGroup("one", tag), addGroup("two", { ...tag, role: "pods" }), addGroup("another-cluster")];
    groups[2].ingress.push({ id: "sgr-1", protocol: "tcp", fromPort: 1, toPort: 1, peer: source, description });
    world.pod("plain", ec2.assignPodAddress(instanceId));
    const { id } = ec2.attachInterface(instanceId, { groupIds: groups.map((group) => group.id) });
    world.pod("ambiguous", ec2.assignPodAddress(instanceId));
    return { ...made, groups, interfaceId: id };
  }

  test("is not guessed when two are tagged, and the other interfaces still get their rules", async () => {
    const { bind, settle, open, groups, interfaceId } = await withTwoTagged({});
    const [{ evidence, remedy }] = await settle(bind());
    for (const id of [interfaceId, groups[0].id, groups[1].id]) expect(evidence).toContain(id);
    expect(remedy).toContain("--service-target-eni-security-group-tags");
    expect([open(), ...groups.map(open)]).toEqual([["8080-8080"], [], [], ["1-1"]]);
  });

  test("is picked by further tags, and a neighbour's rules on the same interface stay", async () => {
    const { bind, settle, open, groups } = await withTwoTagged({
      "service-target-eni-security-group-tags": "role=pods",
    });
    expect(await settle(bind())).toEqual([]);
    expect(groups.map(open)).toEqual([[], ["8080-8080"], ["1-1"]]);
  });
});

describe("node rules", () => {
  test("none is revoked while an interface is unknown", async () => {
    const { ec2, world, instanceId, nodeSecurityGroup, source, bind, settle, open } = await fixture();
    nodeSecurityGroup.ingress.push({
      id: "sgr-1",
      protocol: "tcp",
      fromPort: 80,
      toPort: 9000,
      peer: source,
      description,
    });
    world.pod("known", ec2.assignPodAddress(instanceId));
    world.pod("overlay", "100.96.0.7");
    expect((await settle(bind()))[0].evidence).toContain("pod shop/overlay (100.96.0.7)");
    expect(open()).toEqual(["80-9000"]);
    world.caches.podCache.remove("shop/overlay");
    await settle(bind());
    await eventually(() => expect(open()).toEqual(["8080-8080"]));
  });

  test("reads that lag behind a grant cause no further write", async () => {
    const { sim, ec2, world, rules, instanceId, bind, settle, open } = await fixture();
    sim.faults.inject({ operation: "DescribeSecurityGroups", effect: { lagMs: 5000 } });
    world.pod("p", ec2.assignPodAddress(instanceId));
    await settle(bind());
    await rules.audit();
    await settle(bind());
    expect([open(), sim.writes().length]).toEqual([["8080-8080"], 1]);
  });

  test("at the quota, the rule in use stays and the binding is told", async () => {
    const { sim, ec2, world, instanceId, nodeSecurityGroup, source, bind, settle, open } = await fixture();
    world.pod("p", ec2.assignPodAddress(instanceId));
    await settle(bind());
    sim.quotas.rulesPerSecurityGroup = 1;
    expect((await settle(bind([8080, 9000])))[0].evidence).toContain("RulesPerSecurityGroupLimitExceeded");
    expect(open()).toEqual(["8080-8080"]);
    await settle(bind([9000]));
    await eventually(() => expect(nodeSecurityGroup.ingress).toMatchObject([{ fromPort: 9000, peer: source }]));
  });
});

describe("registering", () => {
  async function registering(ids: string[], prepare = (_made) => {}) {
    const made = await fixture();
    const { deps, leader, clock, sim, targetGroup, world } = made;
    prepare(made);
    const registrar = new Registrar(leader, clock, new LiveTargets(clock), new VpcRanges(deps));
    const binding = made.bind();
    await registrar.register(
      binding,
      ids.map((id) => ({ id, port: 80, node: world.caches.node("a") })),
      cause,
    );
    return { ...made, targets: sim.elb.targetsOf(targetGroup.arn), problems: registrar.problems(binding, () => true) };
  }
  const addresses = (count: number) =>
    Array.from({ length: count }, (_, index) => `10.0.${64 + (index >> 7)}.${index & 127}`);

  test("one bad address among hundreds costs two more calls", async () => {
    const { sim, targets, problems } = await registering(["203.0.113.9", ...addresses(299)]);
    expect([targets.length, sim.writes().length]).toEqual([299, 4]);
    expect(problems).toMatchObject([{ code: "TargetRefused", evidence: expect.stringContaining("203.0.113.9:80") }]);
  });

  test("at the quota, as many as fit are registered and the quota is named", async () => {
    const { targets, problems } = await registering(addresses(12), ({ sim }) => {
      sim.quotas.targetsPerTargetGroup = 5;
    });
    expect(targets).toHaveLength(5);
    expect(problems[0].remedy).toContain("TooManyTargets");
  });

  test("an address outside the VPC gets its node's zone when AWS will not take all", async () => {
    const { targets, ec2, instanceId } = await registering(["192.168.0.9"], ({ targetGroup }) => {
      targetGroup.attributes["load_balancing.cross_zone.enabled"] = "false";
    });
    expect(targets).toMatchObject([{ zone: ec2.instance(instanceId).zone }]);
  });
});

test("health is polled less often while AWS throttles reads, and as before once it has stopped", async () => {
  const awsClock = new ManualClock();
  const { sim, world, deps, leader, clock, bind, targetGroup } = await fixture({}, awsClock);
  const binding = bind([], { networking: undefined });
  world.pod("web", "10.0.64.9", {
    gated: true,
    metadata: { creationTimestamp: new Date(clock.now() - 300_000).toISOString() },
  });
  const crew = {
    ...deps,
    leader,
    isPaused: false,
    baselines: new Baselines(deps, leader),
    bindings: {
      storeDefaults: (one) => one,
      markRefused() {},
      async blankCheckpoint() {},
      holdFinalizer: () => true,
      publish() {},
    },
    gates: { set() {} },
    monitor: { update: () => ({}) },
    rules: { update: () => ({ isPending: false, problems: [] }) },
    ranges: new VpcRanges(deps),
    routine: pLimit(1),
    polling: new Set(Array.from({ length: 24 }, (_, index) => `other-${index}`)),
  };
  const group = new TargetGroupReconciler(targetGroup.arn, crew);
  group.isAwake = true;
  const pause = async () => (await group.reconcile("normal"))?.againInMs;
  const throttle = async () => {
    await awsClock.advance(1000);
    sim.faults.inject({ effect: "throttle", times: 2 });
    const read = () => expect(new LiveTargets(clock).read(deps.aws.reads, binding)).rejects.toThrow(/Throttling/);
    await Promise.all([read(), read()]);
  };

  expect(await pause()).toBe(1000);
  await throttle();
  expect(await pause()).toBe(2000);
  for (let round = 0; round < 10; round++) await throttle();
  expect(await pause()).toBe(10_000);
  await awsClock.advance(120_000);
  expect(await pause()).toBe(1000);
});

test("inspecting says what would change and why a gate waits, and writes nothing", async () => {
  const { sim, ec2, world, deps, instanceId, source, nodeSecurityGroup, bind, targetGroup } = await fixture();
  const address = ec2.assignPodAddress(instanceId);
  world.pod("p", address, { gated: true });
  const reports = await inspectBindings(deps, [bind()]);
  expect([...reports[0].changes, ...(await inspectNodeRules(deps, reports)).changes].map(describeChange)).toEqual([
    `update target group web (targets: + ${address}:8080)`,
    `update security group ${nodeSecurityGroup.id} (inbound: + tcp 8080 from ${source})`,
  ]);
  expect(await inspectGates(deps, "shop/p")).toMatchObject([
    { binding: "web", condition: { reason: "NotRegistered" } },
  ]);
  sim.elb.targetGroups.delete(targetGroup.arn);
  expect(await inspectGates(deps, "shop/p")).toMatchObject([
    { condition: { open: true, reason: "TargetGroupNotFound" } },
  ]);
  expect(sim.writes()).toEqual([]);
});
