import { describe, expect, onTestFinished, test } from "vitest";
import { TrafficChecker } from "../../../sandbox/checker/index.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { endpointSlices, ingresses, leases, nodes, pods, services } from "../../../src/api/resources.ts";
import { only, someoneElse, stackIn } from "../../support/balancers.ts";
import { eventually } from "../../support/world.ts";
import { bind, networking, targetGroup } from "../targets/fixture.ts";
import { startRollout } from "./argo.ts";
import { useTraffic } from "./fixture.ts";

const traffic = useTraffic(["--controllers=load-balancers"]);
const { world, checked, app, nothingLost } = traffic;
const optedIn = { gates: true, labels: { "ballast/pre-stop": "enabled" } };
const sleepOf = ({ spec }) => [
  spec.containers[0].lifecycle?.preStop?.sleep?.seconds,
  spec.terminationGracePeriodSeconds,
];
const patiently = { timeoutMs: 90_000 };
const writesOn = (arn: string) => world.aws.writes().filter(({ input }) => input.TargetGroupArn === arn);

// Node rules are shared, so these run alone: another load balancer's rule would hide a missing one.
describe("node rules", () => {
  const ranges = () =>
    world.network.nodeSecurityGroup.ingress.flatMap(({ fromPort, toPort }) => (fromPort ? [[fromPort, toPort]] : []));

  test("a load balancer keeps its own security group until the managed one can reach the nodes", async () => {
    const web = await app("own-group", { hasOwnSecurityGroup: true });
    const groups = () => only(stackIn(world, "own-group/web").balancers).securityGroupIds;
    await web.roll({ hasOwnSecurityGroup: false });
    await eventually(() => expect(groups()).not.toContain(checked.setting.securityGroupId));
    await web.roll({ hasOwnSecurityGroup: true });
    await eventually(() => expect(groups()).toEqual([checked.setting.securityGroupId]));
    await nothingLost("own-group");
  });

  test("a changed port stays open while the endpoints lag, and while the grant for the new one fails", async () => {
    const web = await app("ports");
    // Kubernetes leaves alone the slices of a Service that has no selector.
    await web.space.patch(services, "blue", { spec: { selector: null } });
    const mark = world.mark();
    world.aws.faults.inject({ operation: "AuthorizeSecurityGroupIngress", effect: { error: "Blocked" }, times: 1 });
    await web.space.patch(services, "blue", { spec: { ports: [{ port: 80, targetPort: 9090 }] } });
    await eventually(async () => {
      const { metadata, status } = only(await web.space.list(targetGroupBindings));
      expect([metadata.generation, status.observedGeneration, status.conditions[0].status]).toEqual([2, 2, "True"]);
    });
    expect(only(await web.space.list(endpointSlices, "kubernetes.io/service-name=blue")).ports[0].port).toBe(8080);
    await web.space.patch(services, "blue", { spec: { selector: { app: "blue" } } });
    await checked.checker.converged("ports");
    await eventually(() => expect(ranges()).toEqual([[9090, 9090]]));
    expect(mark.writes().some(({ error }) => error === "Blocked")).toBe(true);
    await nothingLost("ports");
  });

  test("a restart in the middle of a rollout revokes nothing, though reads of security groups lag", async () => {
    const lag = world.aws.faults.inject({ operation: /^DescribeSecurityGroup/, effect: { lagMs: 5000 } });
    onTestFinished(() => void lag.remove());
    const web = await app("lagging");
    await eventually(() => expect(ranges()).toEqual([[8080, 9090]]));
    const mark = world.mark();
    const thaw = world.kubelets.freezeShutdowns();
    await web.apply({ revisions: { blue: 2, green: 1 } });
    await eventually(async () => expect(await web.space.list(pods, "app=blue")).toHaveLength(4));
    await world.controller.kill();
    await world.controller.start();
    thaw();
    await web.roll({ replicas: 3 });
    // An old read may show the narrower rule that has gone, and revoking that fails.
    expect(mark.writes().filter(({ operation, error }) => operation.startsWith("Revoke") && !error)).toEqual([]);
    await nothingLost("lagging", "ports", "own-group");
  });
});

describe.concurrent("no request is lost", () => {
  test("as paths, backends, authentication and the target type change", async () => {
    const web = await app("edits", { hasTls: true });
    await web.roll({ paths: { "/": "blue", "/api": "green" }, hasAuthentication: true });
    await web.roll({ paths: { "/": "green", "/api/admin": "blue" }, hasAuthentication: false });
    await web.roll({ targetType: "instance", hasTls: false, clients: ["203.0.113.0/24"] });
    await nothingLost("edits");
  });

  test("as the first of thirty members leaves and a new first joins, and the others' rules are untouched", async () => {
    const space = await world.namespace({ name: "thirty" });
    await space.app("web", { replicas: 1 });
    const join = (name) =>
      space.ingress(name, {
        host: `${name}.example.com`,
        paths: { "/": "web" },
        annotations: { "group.name": "thirty" },
      });
    await Promise.all(Array.from({ length: 30 }, (_, index) => join(`m${index + 10}`)));
    await checked.checker.converged("thirty", patiently);
    const routes = () =>
      stackIn(world, "thirty").rules.filter((rule) => !/m10\.|a-first/.test(JSON.stringify(rule.conditions)));
    const forwards = () =>
      routes()
        .map(({ arn, actions }) => JSON.stringify([arn, actions]))
        .sort();
    const [before, mark] = [forwards(), world.mark()];
    await space.delete(ingresses, "m10");
    await space.gone(ingresses, "m10");
    await join("a-first");
    await checked.checker.converged("thirty", patiently);
    await eventually(() => expect(routes()[0].priority).toBe(2));
    expect([before.length, forwards()]).toEqual([29, before]);
    expect(mark.writes().filter(({ input }) => routes().some(({ arn }) => arn === input.RuleArn))).toEqual([]);
    await nothingLost("thirty");
  });

  test("by the first pod, which is gated although its load balancer is still being made", async () => {
    const space = await world.namespace({ name: "first", gates: true });
    const before = async () => {
      await space.deployment("web", { replicas: 1 });
      await eventually(async () => expect(await space.list(pods)).toHaveLength(1));
    };
    const match = ({ Name }) => Name.startsWith("k8s-first-");
    world.aws.faults.inject({ operation: "CreateLoadBalancer", match, times: 1, effect: { before } });
    await space.service("web");
    await space.ingress("web");
    await space.readyPods("web", 1);
    expect(world.aws.elb.targetsOf(only(stackIn(world, "first/web").groups).arn)).toMatchObject([{ state: "healthy" }]);
    await space.deployment("web");
    expect((await space.readyPods("web")).map(({ spec }) => spec.readinessGates.length)).toEqual([1, 1]);
    await checked.checker.converged("first");
    await nothingLost("first");
  });

  test("as one member moves to another group while a second is deleted, and a third moves ahead", async () => {
    const names = ["mover", "leaver", "stayer"];
    const [mover, leaver, stayer] = await Promise.all(names.map((name) => app(name, { group: "east", replicas: 1 })));
    const before = await mover.space.hostname("web");
    await Promise.all([mover.roll({ group: "west" }), leaver.roll({ isExposed: false }), stayer.roll({ order: -1 })]);
    await eventually(() => expect(stackIn(world, "east").rules).toHaveLength(1));
    expect(await mover.space.hostname("web")).not.toBe(before);
    await nothingLost(...names);
  });

  test("as a network load balancer is replaced during a rollout", async () => {
    const web = await app("replaced", { kind: "service" });
    await web.roll({ isInternal: true, revisions: { blue: 2, green: 1 } });
    await eventually(() => expect(only(stackIn(world, "replaced/blue").balancers).scheme).toBe("internal"));
    await nothingLost("replaced");
  });

  test("in a rollout, whose pods sleep through their drain and are never registered again", async () => {
    const web = await app("rollout");
    const old = await web.space.readyPods("blue");
    expect(old.map(sleepOf)).toEqual(Array(2).fill([60, 90]));
    await web.roll({ revisions: { blue: 2, green: 1 } });
    for (const { metadata } of old) await web.space.gone(pods, metadata.name);
    const writes = writesOn(only(stackIn(world, "rollout/web").groups).arn);
    for (const { status } of old) {
      const own = writes.filter(({ input }) => input.Targets?.some(({ Id }) => Id === status.podIP));
      expect(own.map(({ operation }) => operation)).toEqual(["RegisterTargets", "DeregisterTargets"]);
    }
    await nothingLost("rollout");
  });

  test("in a canary that is aborted, and one that is promoted", async () => {
    const space = await world.namespace({ name: "canary", ...optedIn });
    const rollout = await startRollout(traffic, space, "stable", "canary");
    expect((await rollout.scaleUp(2)).map(sleepOf)).toEqual(Array(2).fill([60, 90]));
    await rollout.point("canary", 2);
    await rollout.setWeights({ canary: 20, stable: 80 });
    await rollout.setWeights({ canary: 0, stable: 100 });
    await rollout.point("canary", 1);
    // Argo's abortScaleDownDelaySeconds, which must outlast the first health checks.
    await rollout.serves("canary", 1);
    await rollout.scaleDown(2);

    await rollout.scaleUp(3);
    await rollout.point("canary", 3);
    await rollout.setWeights({ canary: 50, stable: 50 });
    await rollout.setWeights({ canary: 100, stable: 0 });
    await rollout.point("stable", 3);
    await rollout.setWeights({ canary: 0, stable: 100 });
    await rollout.verifyAddresses("stable", 3);
    // Argo's scaleDownDelaySeconds.
    await rollout.serves("stable", 3);
    await rollout.scaleDown(1);
    await nothingLost("canary");
  });

  test("in ping-pong, where the gates of the idle Service open at weight zero", async () => {
    const space = await world.namespace({ name: "ping-pong", ...optedIn });
    const rollout = await startRollout(traffic, space, "ping", "pong");
    for (const [revision, next, last] of [
      [2, "pong", "ping"],
      [3, "ping", "pong"],
    ] as const) {
      await rollout.point(next, revision);
      await rollout.scaleUp(revision);
      await rollout.setWeights({ [next]: 25, [last]: 75 });
      await rollout.setWeights({ [next]: 100, [last]: 0 });
      await rollout.scaleDown(revision - 1);
    }
    await checked.checker.converged("ping-pong");
    await nothingLost("ping-pong");
  });

  test("while one backend never turns healthy and one target is refused, and the neighbours' edits go on", async () => {
    const [stuck, busy, leaver] = await Promise.all(
      ["stuck", "busy", "quitter"].map((name) => app(name, { group: "north", replicas: 1 })),
    );
    const address = { "sandbox.ballast/address": "203.0.113.9" };
    const containers = [{ name: "web", image: "web" }];
    const metadata = { name: "outside", labels: { app: "blue" }, annotations: address };
    await busy.space.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: { containers } });
    const [green] = await stuck.space.readyPods("green", 1);
    await stuck.space.annotate(pods, green.metadata.name, { "sandbox.ballast/healthy": "false" });
    await eventually(() => expect(world.kubelets.answers(green.status.podIP)).toBe(false));
    await stuck.apply({ paths: { "/": "blue", "/api": "green" } });
    await eventually(() => expect(stackIn(world, "north").rules).toHaveLength(4));

    await leaver.apply({ isExposed: false });
    await leaver.space.gone(ingresses, "web");
    await busy.roll({ paths: { "/": "blue", "/static": "green" }, revisions: { blue: 2, green: 1 } });
    await busy.roll({ paths: { "/": "blue" } });
    await busy.space.event(
      targetGroupBindings,
      only(stackIn(world, "north").groups.filter(({ name }) => name.includes("busy-blue"))).name,
      /TargetRefused/,
    );
    expect(checked.checker.pending("stuck")).toEqual([expect.stringContaining("/api")]);
    await stuck.space.annotate(pods, green.metadata.name, { "sandbox.ballast/healthy": null });
    await checked.checker.converged("stuck");
    await nothingLost("stuck", "busy");
  });
});

test("no request is lost between two Services over the same pods, and the old group drains before it goes", async () => {
  const { timings, faults, elb } = world.aws;
  const usual = { ...timings };
  Object.assign(timings, { targetInitialMs: 1500, targetDrainMs: 1500 });
  onTestFinished(() => void Object.assign(timings, usual));
  const web = await app("twins");
  const { arn } = only(stackIn(world, "twins/web").groups);
  await web.space.patch(services, "green", { spec: { selector: { app: "blue" } } });
  const seen = [];
  const note = () => seen.push(elb.targetsOf(arn).map(({ state }) => state));
  const match = ({ TargetGroupArn }) => TargetGroupArn === arn;
  faults.inject({ operation: "DeregisterTargets", match, effect: { after: note } });
  faults.inject({ operation: "DeleteTargetGroup", match, effect: { before: note } });
  await web.roll({ paths: { "/": "green" } });
  await eventually(() => expect(seen).toEqual([["draining", "draining"], []]));
  await nothingLost("twins");
});

test("a node that is no longer wanted stays if the others have failed since their health was last read", async () => {
  const { elb } = world.aws;
  const [{ answers }, failing] = [elb, new Set()];
  const [space, group] = [await world.namespace(), targetGroup(world, { type: "instance" })];
  elb.answers = (probe) => (probe.group.arn === group.arn ? !failing.has(probe.targetId) : answers(probe));
  await space.service("web", { serviceType: "NodePort" });
  const rules = networking(group.source, (await space.get(services, "web")).spec.ports[0].nodePort);
  const nodeSelector = { matchExpressions: [{ key: "dropped", operator: "DoesNotExist" }] };
  await bind(space, "web", { targetGroupARN: group.arn, nodeSelector, networking: rules });
  const [first, second, third] = await space.list(nodes);
  const drop = ({ metadata }) => space.patch(nodes, metadata.name, { metadata: { labels: { dropped: "yes" } } });
  await eventually(() => expect(group.healthy()).toHaveLength(3));
  await drop(first);
  await eventually(() => expect(group.healthy()).toHaveLength(2));
  const [mark, freshUntil] = [world.mark(), Date.now() + 1000];
  await eventually(() => expect(Date.now()).toBeGreaterThan(freshUntil));
  failing.add(third.spec.providerID.split("/").at(-1));
  await drop(second);
  const looks = () => mark.calls().filter(({ input }) => group.isMeant(input));
  await eventually(() => expect(looks().length > 1 || group.healthy().length === 0).toBe(true));
  expect(group.healthy()).toHaveLength(1);
  failing.clear();
  await eventually(() => expect(group.targets()).toHaveLength(1));
});

test("no request is lost when the cluster outgrows the quota of targets", async () => {
  const web = await app("crowded", { targetType: "instance", paths: { "/": "blue", "/api": "green" } });
  const usual = world.aws.quotas.targetsPerApplicationLoadBalancer;
  world.aws.quotas.targetsPerApplicationLoadBalancer = 7;
  await world.addNodes(1);
  await eventually(async () => {
    const reasons = (await web.space.list(targetGroupBindings)).map(({ status }) => status.conditions[0].reason);
    expect(reasons).toContain("TargetRefused");
  });
  await checked.checker.converged("crowded");
  world.aws.quotas.targetsPerApplicationLoadBalancer = usual;
  await nothingLost("crowded");
});

describe("the checker catches", () => {
  const kindsIn = async (name: string) =>
    (await checked.checker.losses(name)).map(({ kind, after }) => `${kind} after ${after}`);

  test("each write of a wrong order, though the next one mends it", async () => {
    const web = await app("wrong", { hasTls: true, hasAuthentication: true, paths: { "/": "blue", "/api": "green" } });
    await web.space.annotate(ingresses, "web", { "ballast/paused": "true" });
    const { elb, ec2 } = someoneElse(world);
    const { listeners, securityGroups } = stackIn(world, "wrong/web");
    const [api, root] = structuredClone(world.aws.elb.rulesOf(listeners.find(({ port }) => port === 443).arn));
    const modify = async (Actions) => {
      await elb.modifyRule({ RuleArn: api.arn, Actions });
      await elb.modifyRule({ RuleArn: api.arn, Actions: api.actions });
      // A group that no rule used for a moment starts its health checks again.
      await checked.checker.converged("wrong");
    };
    await modify(root.actions);
    await modify(api.actions.slice(1));
    const empty = world.aws.elb.addTargetGroup({
      Name: "empty",
      VpcId: world.network.vpc.id,
      Port: 80,
      Protocol: "HTTP",
    });
    await modify([api.actions[0], { Type: "forward", Order: 2, TargetGroupArn: empty.arn }]);
    const door = {
      GroupId: only(securityGroups).id,
      IpPermissions: [{ IpProtocol: "tcp", FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: "0.0.0.0/0" }] }],
    };
    await ec2.revokeSecurityGroupIngress(door);
    await ec2.authorizeSecurityGroupIngress(door);
    await elb.deleteListener({ ListenerArn: listeners.find(({ port }) => port === 80).arn });
    expect(await kindsIn("wrong")).toEqual([
      "wrong backend after ModifyRule",
      "skipped authentication after ModifyRule",
      "no healthy target after ModifyRule",
      ...Array(2).fill("closed port after RevokeSecurityGroupIngress"),
      ...Array(2).fill("no listener after DeleteListener"),
    ]);
    const violations = await checked.checker.violations("wrong");
    expect(violations).toMatchObject(Array(2).fill({ kind: "widened", what: "authentication", after: "ModifyRule" }));
  });

  test("up with every change to a Node", async () => {
    const checker = new TrafficChecker(world, { intervalMs: 3_600_000 });
    await checker.converged("edits");
    const { routed } = checker;
    const [{ metadata }] = await world.root.list(nodes);
    await world.root.annotate(nodes, metadata.name, { "example.com/touched": "true" });
    await eventually(() => expect(checker.routed).toBeGreaterThan(routed));
    checker.stop();
  });

  test("an instance that ends while it is a target, or while it drains", async () => {
    const [first, second] = await world.addNodes(2, { node: { taints: [{ key: "idle", effect: "NoSchedule" }] } });
    const count = world.aws.ec2.instances.size;
    await app("ended", { targetType: "instance" });
    const { arn } = only(stackIn(world, "ended/web").groups);
    const states = () => world.aws.elb.targetsOf(arn).map(({ state }) => state);
    await eventually(() => expect(states()).toEqual(Array(count).fill("healthy")));
    await checked.checker.converged("ended");
    world.aws.ec2.terminateInstance(first.id);
    await eventually(() => expect(states()).toHaveLength(count - 1));
    await checked.checker.converged("ended");
    world.aws.timings.targetDrainMs = Infinity;
    await someoneElse(world).elb.deregisterTargets({
      TargetGroupArn: arn,
      Targets: world.aws.elb
        .targetsOf(arn)
        .filter(({ id }) => id === second.id)
        .map(({ id, port }) => ({ Id: id, Port: port })),
    });
    world.aws.ec2.terminateInstance(second.id);
    expect(await kindsIn("ended")).toEqual([
      `gone target after ${first.id} became shutting-down`,
      `cut drain after ${second.id} became shutting-down`,
    ]);
  });
});

test("a replica that does not lead sizes the sleep, by the Ingress or else from AWS", async () => {
  const space = await world.namespace(optedIn);
  const group = world.aws.elb.addTargetGroup({
    Name: "by-hand",
    VpcId: world.network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: "ip",
  });
  group.attributes["deregistration_delay.timeout_seconds"] = "20";
  await space.service("web");
  const spec = { targetGroupARN: group.arn, targetType: "ip", serviceRef: { name: "web", port: 80 } };
  await space.apply({
    apiVersion: "elbv2.k8s.aws/v1beta1",
    kind: "TargetGroupBinding",
    metadata: { name: "web" },
    spec,
  });
  await world.kube.create(leases, {
    metadata: { namespace: "kube-system", name: "aws-load-balancer-controller-leader" },
    spec: { holderIdentity: "another", leaseDurationSeconds: 3600 },
  });
  await world.controller.restart({ flags: ["--controllers=load-balancers"] });
  await world.logged("Standing by");
  const admitted = (namespace, app, annotations = {}) =>
    world.kube.create(pods, {
      metadata: { namespace, generateName: "late-", labels: { app }, annotations },
      spec: { containers: [{ name: "web", image: "web" }], nodeSelector: { none: "such" } },
    });
  expect(sleepOf(await admitted("rollout", "blue", { "ballast/pre-stop": "true" }))).toEqual([60, 90]);
  await eventually(async () => expect(sleepOf(await admitted(space.name, "web"))).toEqual([35, 65]));
});
