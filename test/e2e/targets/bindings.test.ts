import { describe, expect, test } from "vitest";
import { parseManifests } from "../../../sandbox/manifests.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { configMaps, deployments, ingresses, nodes, pods, services } from "../../../src/api/resources.ts";
import { renderText } from "../../support/chart.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { addPod, bind, gateShows, networking, reaches, readyTargets, targetGroup } from "./fixture.ts";
import { injectSidecars } from "./sidecar.ts";

const world = useWorld({
  controller: {
    flags: [
      "--controllers=load-balancers",
      "--drift-interval=1s",
      "--aws-max-retries=0",
      "--aws-api-throttle=Elastic Load Balancing v2:.=500:500",
    ],
  },
});
const unhealthy = { annotations: { "sandbox.ballast/healthy": "false" } };

async function served({ gates = false, spec = {}, ...options } = {}) {
  const ns = await world.namespace({ gates });
  const group = targetGroup(world, options);
  await ns.service("web");
  await bind(ns, "web", { targetGroupARN: group.arn, networking: networking(group.source, 8080), ...spec });
  await reaches(ns, "web");
  return { ns, group };
}

const register = (group, Id: string) =>
  world.aws.elb.targetGroups.get(group.arn).registrations.set(`${Id} 80`, {
    id: Id,
    port: 80,
    zone: world.network.privateSubnets[0].zone,
    registeredAt: 0,
  });

describe.concurrent("targets", () => {
  test("a binding by name is completed, follows its pods, and takes its targets and rules with it", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world);
    await ns.app("web");
    const wanted = await readyTargets(ns);
    await bind(ns, "web", { targetGroupName: group.name, networking: networking(group.source, "http", 9000) });
    const { spec, status, metadata } = await reaches(ns, "web");
    expect(spec).toMatchObject({
      targetGroupARN: group.arn,
      targetType: "ip",
      ipAddressType: "ipv4",
      targetGroupProtocol: "HTTP",
      vpcID: world.network.vpc.id,
    });
    expect([metadata.finalizers, status.observedGeneration]).toEqual([
      ["elbv2.k8s.aws/resources"],
      metadata.generation,
    ]);
    expect(group.targets()).toEqual(wanted.toSorted());
    expect(world.network.nodeSecurityGroup.ingress.filter(({ peer }) => peer === group.source)).toMatchObject([
      { protocol: "tcp", fromPort: 8080, toPort: 9000, description: "elbv2.k8s.aws/targetGroupBinding=shared" },
    ]);

    await ns.deployment("web", { replicas: 3 });
    await group.holds(await readyTargets(ns, 3));
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    expect([group.targets(), group.openPorts()]).toEqual([[], []]);
  });

  test("a terminating pod leaves while it still runs, even if its Service publishes it", async () => {
    const { ns, group } = await served();
    await ns.patch(services, "web", { spec: { publishNotReadyAddresses: true } });
    const slow = { annotations: { "sandbox.ballast/shutdown-seconds": "3000" }, terminationGracePeriodSeconds: 3000 };
    await addPod(ns, "old", slow);
    const [old] = await readyTargets(ns, 1);
    await group.holds([old]);
    await ns.delete(pods, "old");
    await group.holds([]);
    await addPod(ns, "new");
    await eventually(() => expect(group.targets()).toHaveLength(1));
    expect(group.targets()).not.toContain(old);
    expect(await ns.find(pods, "old")).toBeDefined();
  });

  test("instance targets follow the selector and leave with the autoscaler's taint", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world, { type: "instance" });
    await ns.service("web", { serviceType: "NodePort" });
    const port = (await ns.get(services, "web")).spec.ports[0].nodePort;
    const chosen = (await ns.list(nodes)).slice(0, 2);
    for (const { metadata } of chosen) await ns.patch(nodes, metadata.name, { metadata: { labels: { edge: "yes" } } });
    const [first, second] = chosen.map(({ spec }) => `${spec.providerID.split("/").at(-1)}:${port}`);
    const nodeSelector = { matchLabels: { edge: "yes" } };
    await bind(ns, "web", { targetGroupARN: group.arn, nodeSelector, networking: networking(group.source, port) });
    await group.holds([first, second]);
    expect(group.openPorts()).toEqual([`${port}-${port}`]);
    const taints = [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }];
    await ns.patch(nodes, chosen[0].metadata.name, { spec: { taints } });
    await group.holds([second]);
    await ns.patch(nodes, chosen[0].metadata.name, { spec: { taints: null } });
    await group.holds([first, second]);
  });

  test("when the port changes, a healthy target with an open port remains after every write", async () => {
    const { ns, group } = await served();
    await ns.deployment("web");
    await readyTargets(ns);
    await eventually(() => expect(group.healthy()).toHaveLength(2));
    await group.opens("8080-8080");
    const isOpen = ({ port }) =>
      group.openPorts().some((range) => range.split("-")[0] <= port && port <= range.split("-")[1]);
    const unserved = [];
    const stop = world.aws.onCall((call) => group.healthy().some(isOpen) || unserved.push(call.operation));
    const ports = [
      { name: "http", port: 80, targetPort: 8080 },
      { name: "next", port: 81, targetPort: 9090 },
    ];
    await ns.patch(services, "web", { spec: { ports } });
    const spec = { serviceRef: { port: 81 }, networking: networking(group.source, 9090) };
    await ns.patch(targetGroupBindings, "web", { spec });
    await group.holds(await readyTargets(ns, 2, "web", 9090));
    await eventually(() => expect(group.openPorts()).toEqual(["9090-9090"]));
    stop();
    expect(unserved).toEqual([]);
  });

  test("one target that AWS refuses keeps no other out", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world);
    await ns.app("web");
    const good = await readyTargets(ns);
    await addPod(ns, "public", { annotations: { "sandbox.ballast/address": "203.0.113.9" } });
    await addPod(ns, "peered", { annotations: { "sandbox.ballast/address": "192.168.7.7" } });
    await readyTargets(ns, 4);
    await bind(ns, "web", { targetGroupARN: group.arn });
    expect((await reaches(ns, "web", "TargetRefused")).message).toContain("203.0.113.9:8080");
    await group.holds([...good, "192.168.7.7:8080"]);
    await ns.delete(pods, "public");
    await reaches(ns, "web");
  });

  test("an absent Service empties the group, but a mistyped port only stops new targets", async () => {
    const { ns, group } = await served();
    await ns.deployment("web");
    const wanted = await readyTargets(ns);
    await group.holds(wanted);
    await group.opens("8080-8080");
    await ns.patch(targetGroupBindings, "web", { spec: { serviceRef: { port: "htp" } } });
    expect((await reaches(ns, "web", "BackendNotFound")).message).toContain("Set spec.serviceRef.port to 80 (http)");
    expect([group.targets(), group.openPorts()]).toEqual([wanted.toSorted(), ["8080-8080"]]);
    await ns.delete(services, "web");
    await group.holds([]);
    await ns.event(targetGroupBindings, "web", /Warning BackendNotFound: Service .*web does not exist/);
  });

  test("a second binding on a group is refused, and takes over only when it is edited after the first has gone", async () => {
    const { ns, group } = await served();
    await ns.deployment("web");
    await ns.app("other", { replicas: 1 });
    await bind(ns, "z-rival", { targetGroupARN: group.arn, serviceRef: { name: "other", port: 80 } });
    await reaches(ns, "z-rival", "TargetGroupAlreadyBound");
    const others = await readyTargets(ns, 1, "other");
    await group.holds(await readyTargets(ns));
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    await ns.event(targetGroupBindings, "z-rival", /TargetGroupAlreadyBound.*does not take it over by waiting/);
    expect(group.targets()).toEqual([]);
    await ns.patch(targetGroupBindings, "z-rival", { spec: { serviceRef: { port: "http" } } });
    await group.holds(others);
    expect((await reaches(ns, "z-rival")).metadata.annotations).toBeUndefined();
  });

  test("a TCP_UDP group is filled, and reported for as long as its two entries lead to different ports", async () => {
    const ns = await world.namespace();
    const shape = { VpcId: world.network.vpc.id, Port: 53, Protocol: "TCP_UDP", TargetType: "ip" };
    const { arn } = world.aws.elb.addTargetGroup({ Name: "both", ...shape });
    const serve = (udpPort: number) => {
      const ports = [
        { name: "tcp", protocol: "TCP", port: 80, targetPort: "http" },
        { name: "udp", protocol: "UDP", port: 80, targetPort: udpPort },
      ];
      const spec = { selector: { app: "web" }, ports };
      return ns.apply({ apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec });
    };
    await serve(8053);
    await addPod(ns, "one");
    await bind(ns, "web", { targetGroupARN: arn });
    expect((await reaches(ns, "web", "InvalidPort")).message).toContain("8080 for TCP and 8053 for UDP");
    await eventually(() => expect(world.aws.elb.targetsOf(arn)).toMatchObject([{ port: 8080 }]));
    await serve(8080);
    await reaches(ns, "web");
  });

  test("a binding with a mistyped Service leaves the group's targets alone, also when it is deleted", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world);
    register(group, "10.0.64.240");
    await bind(ns, "web", { targetGroupARN: group.arn, serviceRef: { name: "wbe", port: 80 } });
    await ns.event(targetGroupBindings, "web", /Warning BackendNotFound: .*wbe does not exist/);
    await ns.service("web");
    await ns.patch(targetGroupBindings, "web", { spec: { serviceRef: { name: "web" } } });
    await reaches(ns, "web", "TargetsKept");
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    expect(group.targets()).toEqual(["10.0.64.240:80"]);
  });

  test("a binding that contradicts its group causes no write", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world, { type: "instance" });
    register(group, "i-0123456789abcdef0");
    await ns.service("web");
    await bind(ns, "web", { targetGroupARN: group.arn, targetType: "ip" });
    expect((await reaches(ns, "web", "InvalidBinding")).message).toContain("the target group's is instance");
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    expect(world.aws.writes().filter(({ input }) => group.isMeant(input))).toEqual([]);
  });

  test("a multi-cluster binding removes only its own targets, before and after it may have its ConfigMap", async () => {
    const ns = await world.namespace();
    const group = targetGroup(world);
    register(group, "10.0.64.250");
    await ns.app("web");
    await bind(ns, "web", { targetGroupARN: group.arn, multiClusterTargetGroup: true });
    expect((await reaches(ns, "web", "TargetListForbidden")).message).toContain("rbac.multiClusterTargetGroups");
    await group.holds([...(await readyTargets(ns)), "10.0.64.250:80"]);
    await ns.deployment("web", { replicas: 1 });
    const [own] = await readyTargets(ns, 1);
    await group.holds([own, "10.0.64.250:80"]);
    const rendered = parseManifests(await renderText({ rbac: { multiClusterNamespaces: [ns.name] } }));
    await ns.apply(...rendered.filter(({ metadata }) => metadata.namespace === ns.name));
    await reaches(ns, "web");
    expect(await world.kube.list(configMaps, { labelSelector: "ballast/state=tracked-targets" })).toEqual([]);
    await eventually(async () =>
      expect((await ns.get(configMaps, "aws-lbc-targets-web")).data).toEqual({ targets: own }),
    );
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    expect(group.targets()).toEqual(["10.0.64.250:80"]);
    expect(await ns.find(configMaps, "aws-lbc-targets-web")).toBeUndefined();
  });

  test("a group in another account is filled through its role", async () => {
    const ns = await world.namespace();
    const other = world.aws.addAccount("444455556666");
    const VpcId = other.ec2.addVpc({ cidr: "172.20.0.0/16" }).id;
    const { arn } = other.elb.addTargetGroup({ Name: "far", VpcId, Port: 80, Protocol: "HTTP", TargetType: "ip" });
    const role = world.aws.iam.addRole({ accountId: "444455556666", name: "targets", externalId: "secret" });
    await ns.app("web");
    await bind(ns, "web", { targetGroupARN: arn, iamRoleArnToAssume: role.arn, assumeRoleExternalId: "secret" });
    await eventually(() => expect(other.elb.targetsOf(arn).map(({ zone }) => zone)).toEqual(["all", "all"]));
  });

  test("drift is repaired with an Event, and foreign targets that return are called out", async () => {
    const { ns, group } = await served();
    await ns.deployment("web");
    const wanted = await readyTargets(ns);
    await group.holds(wanted);
    await group.opens("8080-8080");
    world.aws.elb.targetGroups.get(group.arn).registrations.clear();
    const { ingress } = world.network.nodeSecurityGroup;
    ingress.splice(
      ingress.findIndex(({ peer }) => peer === group.source),
      1,
    );
    for (const address of ["10.0.64.251", "10.0.64.252"]) {
      register(group, address);
      await ns.event(targetGroupBindings, "web", new RegExp(`DriftRepaired.*- ${address}:80`));
    }
    await ns.event(targetGroupBindings, "web", /TargetGroupContested.*multiClusterTargetGroup/);
    await ns.event(targetGroupBindings, "web", /DriftRepaired.*\+ tcp 8080 from sg-/);
    await group.holds(wanted);
    expect(group.openPorts()).toEqual(["8080-8080"]);
  });

  test("a paused binding follows its pods, but keeps its rules and is not deleted", async () => {
    const { ns, group } = await served();
    await ns.deployment("web");
    await group.holds(await readyTargets(ns));
    await group.opens("8080-8080");
    const patch = {
      metadata: { annotations: { "ballast/paused": "true" } },
      spec: { networking: networking(group.source, 81) },
    };
    await ns.patch(targetGroupBindings, "web", patch);
    await reaches(ns, "web", "Paused");
    await ns.delete(targetGroupBindings, "web");
    await ns.deployment("web", { replicas: 3 });
    await group.holds(await readyTargets(ns, 3));
    expect(group.openPorts()).toEqual(["8080-8080"]);
    await ns.annotate(targetGroupBindings, "web", { "ballast/paused": null });
    await ns.gone(targetGroupBindings, "web");
    expect([group.targets(), group.openPorts()]).toEqual([[], []]);
  });

  test("a gate waits with AWS's reason, and opens when the target is healthy", async () => {
    const { ns, group } = await served({ gates: true, attached: false });
    const pod = await addPod(ns, "web", unhealthy);
    expect(pod.spec.readinessGates).toEqual([{ conditionType: "target-health.elbv2.k8s.aws/web" }]);
    await gateShows(ns, "web", "web", "False", "Target.NotInUse");
    group.attach();
    await gateShows(ns, "web", "web", "False", "Target.FailedHealthChecks");
    await ns.annotate(pods, "web", { "sandbox.ballast/healthy": null });
    await ns.readyPods("web", 1);
    expect(group.healthy()).toHaveLength(1);
  });

  test("with no label a pod gets a gate and a sleep, and waits only while a healthy target needs it", async () => {
    const { ns, group } = await served();
    const first = await addPod(ns, "first", unhealthy);
    expect(first.spec).toMatchObject({
      readinessGates: [{ conditionType: "target-health.elbv2.k8s.aws/web" }],
      containers: [{ lifecycle: { preStop: { sleep: { seconds: 70 } } } }],
      terminationGracePeriodSeconds: 100,
    });
    await gateShows(ns, "first", "web", "True", "NoHealthyTarget");
    await ns.event(pods, "first", /Warning ReadinessGateOpenedEarly: .*Health checks failed/);
    await ns.annotate(pods, "first", { "sandbox.ballast/healthy": null });
    await eventually(() => expect(group.healthy()).toHaveLength(1));
    await addPod(ns, "second", unhealthy);
    await gateShows(ns, "second", "web", "False", "Target.FailedHealthChecks");
    await ns.delete(pods, "first");
    await gateShows(ns, "second", "web", "True", "NoHealthyTarget");
    await ns.event(targetGroupBindings, "web", /Warning ReadinessGateOpenedEarly/);
  });

  test("pods that one edit would make targets get the sleep and no gate, and others get neither", async () => {
    const ns = await world.namespace();
    await Promise.all([ns.service("blue", { serviceType: "NodePort" }), ns.service("green")]);
    const spec = { selector: { app: "cache" }, ports: [{ port: 6379 }] };
    await ns.apply({ apiVersion: "v1", kind: "Service", metadata: { name: "cache" }, spec });
    await ns.ingress("blue", { annotations: { "target-type": "instance" } });
    await eventually(async () => expect(await ns.list(targetGroupBindings)).toHaveLength(1));
    const additions = async (name) => {
      await ns.deployment(name, { replicas: 1 });
      const [{ spec }] = await ns.readyPods(name, 1);
      return [spec.containers[0].lifecycle?.preStop.sleep.seconds, spec.readinessGates];
    };
    expect(await Promise.all(["blue", "green", "cache"].map(additions))).toEqual([
      [70, undefined],
      [70, undefined],
      [undefined, undefined],
    ]);

    await ns.service("lone");
    await ns.deployment("lone", { replicas: 0 });
    await ns.patch(deployments, "lone", { spec: { replicas: 1, strategy: { type: "Recreate", rollingUpdate: null } } });
    expect((await ns.readyPods("lone", 1))[0].spec.containers[0].lifecycle).toBeUndefined();

    await ns.delete(ingresses, "blue");
    await ns.gone(ingresses, "blue");
    await ns.deployment("blue", { replicas: 2 });
    const replicas = await ns.readyPods("blue", 2);
    expect(replicas.map(({ spec }) => spec.containers[0].lifecycle?.preStop.sleep.seconds)).toEqual([70, 70]);
  });

  test("a sidecar that a later webhook injects gets the sleep too", async ({ onTestFinished }) => {
    const { ns } = await served();
    onTestFinished(await injectSidecars(world, ns.name));
    let serial = 0;
    const container = { lifecycle: { preStop: { sleep: { seconds: 70 } } } };
    await eventually(async () =>
      expect((await addPod(ns, `web-${++serial}`)).spec).toMatchObject({
        containers: [container, { name: "proxy", ...container }],
        terminationGracePeriodSeconds: 100,
      }),
    );
  });

  test("a group that is gone releases its gates and adds no more", async () => {
    const { ns, group } = await served({ gates: true, attached: false });
    await addPod(ns, "early");
    await gateShows(ns, "early", "web", "False", "Target.NotInUse");
    world.aws.elb.targetGroups.delete(group.arn);
    await gateShows(ns, "early", "web", "True", "TargetGroupNotFound");
    const command = `kubectl delete targetgroupbinding -n ${ns.name} web`;
    await ns.event(targetGroupBindings, "web", new RegExp(`Warning TargetGroupNotFound.*${command}`));
    await reaches(ns, "web", "TargetGroupNotFound");
    let serial = 0;
    await eventually(async () => expect((await addPod(ns, `late-${++serial}`)).spec.readinessGates).toBeUndefined());
    await ns.delete(targetGroupBindings, "web");
    await ns.gone(targetGroupBindings, "web");
    expect(group.openPorts()).toEqual([]);
  });

  test.each([
    ["throttle", "Throttling"],
    ["deny", "Allow elasticloadbalancing:DescribeTargetHealth"],
  ])("the answer %s never opens a gate, and the gate opens once it stops", async (effect, said) => {
    const { ns, group } = await served({ gates: true });
    const fault = world.aws.faults.inject({ operation: "DescribeTargetHealth", match: group.isMeant, effect });
    await addPod(ns, "web");
    await eventually(() => expect(fault.hits).toBeGreaterThan(5));
    expect((await gateShows(ns, "web", "web", "False", "FailedReconcile")).message).toContain(said);
    fault.remove();
    await gateShows(ns, "web", "web", "True", "TargetHealthy");
  });

  test("a gate whose binding neither exists nor is expected is released", async () => {
    const ns = await world.namespace();
    await addPod(ns, "web", { readinessGates: [{ conditionType: "target-health.elbv2.k8s.aws/ghost" }] });
    await gateShows(ns, "web", "ghost", "True", "BindingNotFound");
  });

  test("a pod that comes before its Ingress's binding is gated all the same", async () => {
    const ns = await world.namespace({ gates: true });
    let release = () => {};
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const fault = world.aws.faults.inject({ operation: "CreateTargetGroup", effect: { before: () => held } });
    await ns.service("web");
    await ns.ingress("web");
    await eventually(() => expect(fault.hits).toBe(1));
    const [{ conditionType }] = (await addPod(ns, "web")).spec.readinessGates;
    const name = conditionType.split("/")[1];
    await gateShows(ns, "web", name, "False", "BindingPending");
    release();
    await gateShows(ns, "web", name, "True", "TargetHealthy");
  });

  test("pods in a zone that the load balancer lacks are called out", async () => {
    const { ns } = await served({ zones: 2 });
    const { zone } = world.network.privateSubnets[2];
    await addPod(ns, "web", { nodeSelector: { "topology.kubernetes.io/zone": zone } });
    expect((await reaches(ns, "web", "ZoneNotServed")).message).toContain(zone);
  });

  test("pods that serve without a gate are reported", async () => {
    const ns = await world.namespace({ gates: true });
    await ns.app("web");
    await readyTargets(ns);
    await bind(ns, "web", { targetGroupARN: targetGroup(world).arn });
    await ns.event(targetGroupBindings, "web", /Normal PodsWithoutGate/);
  });

  test("the CRD refuses what can never work, and lets a default be set once", async () => {
    const ns = await world.namespace();
    const spec = { targetGroupName: "none-such" };
    await expect(bind(ns, "a", {})).rejects.toThrow("set targetGroupARN or targetGroupName");
    await expect(bind(ns, "a", { ...spec, targetType: "ip", nodeSelector: {} })).rejects.toThrow(
      "needs targetType instance",
    );
    await expect(bind(ns, "a", { ...spec, vpcID: "vpc-1" })).rejects.toThrow("hexadecimal digits");
    const older = { apiVersion: "elbv2.k8s.aws/v1alpha1", kind: "TargetGroupBinding", metadata: { name: "a" } };
    await ns.apply({ ...older, spec: { ...spec, serviceRef: { name: "web", port: "http" } } });
    await ns.patch(targetGroupBindings, "a", { spec: { targetType: "ip" } });
    for (const targetType of ["instance", null]) {
      await expect(ns.patch(targetGroupBindings, "a", { spec: { targetType } })).rejects.toThrow("cannot change");
    }
  });
});
