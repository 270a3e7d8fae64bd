import { expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { configMaps, customResourceDefinitions, defineResource, pods, services } from "../../../src/api/resources.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { addPod, bind, networking, reaches, readyTargets, targetGroup } from "./fixture.ts";

const base = ["--controllers=load-balancers", "--enable-leader-election=false", "--drift-interval=200ms"];
const world = useWorld({ controller: { flags: base }, webhook: false, nodes: 2 });
const restart = (...flags: string[]) => world.controller.restart({ flags: [...base, ...flags] });

type Site = Awaited<ReturnType<typeof site>>;

// The tests tell one story about these two, in order.
let shop: Site;
let blog: Site;

async function site(port: number, source?: string) {
  const ns = await world.namespace();
  const group = targetGroup(world);
  await ns.service("web", { port });
  await addPod(ns, "first");
  const spec = { targetGroupARN: group.arn, networking: networking(source ?? group.source, port) };
  await bind(ns, "web", spec);
  await group.holds(await readyTargets(ns, 1, "web", port));
  await reaches(ns, "web");
  return { ns, group };
}

/** Waits for two periodic resyncs, so that whatever the first led to has happened. */
async function swept(mark) {
  const reads = () => mark.calls().filter(({ operation }) => operation === "DescribeInstances").length;
  const before = reads();
  await eventually(() => expect(reads()).toBeGreaterThan(before + 3));
}

/** A group is left out if the signal comes in the middle of its reconcile. */
const handOverBoth = () =>
  eventually(async () => {
    if (!world.controller.isRunning) await restart().then(() => swept(world.mark()));
    await world.controller.stop();
    const [record] = await world.kube.list(configMaps, { labelSelector: "ballast/state=target-handover" });
    expect(JSON.parse(record?.data.value ?? "{}").groups).toHaveLength(2);
  });

test("a restart and the resyncs after it write nothing, raise no Event and log no change", async () => {
  shop = await site(3000);
  blog = await site(8025, shop.group.source);
  await eventually(() => expect(shop.group.openPorts()).toEqual(["3000-8025"]));
  await world.controller.stop();
  const versions = async () =>
    [...(await world.kube.list(targetGroupBindings)), ...(await world.events())]
      .filter((object) => (object.involvedObject ?? object).kind === "TargetGroupBinding")
      .map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  const mark = world.mark();
  await restart();
  await swept(mark);
  const idle = world.mark();
  await swept(idle);
  expect(mark.writes()).toEqual([]);
  expect(idle.logs()).toEqual([]);
  expect(await versions()).toEqual(before);
});

test("a new leader reads only the group that changed in between, and every group after a crash", async () => {
  const read = (mark) =>
    new Set(
      mark
        .calls()
        .flatMap(({ operation, input }) => (operation === "DescribeTargetHealth" ? input.TargetGroupArn : [])),
    );
  await handOverBoth();
  await addPod(blog.ns, "passing");
  const wanted = await readyTargets(blog.ns, 2, "web", 8025);
  const handedOver = world.mark();
  await restart("--drift-interval=10h");
  await blog.group.holds(wanted);
  await blog.ns.delete(pods, "passing");
  await blog.group.holds(await readyTargets(blog.ns, 1, "web", 8025));
  expect(read(handedOver)).toEqual(new Set([blog.group.arn]));

  await world.controller.kill();
  const crashed = world.mark();
  await restart("--drift-interval=0");
  await eventually(() => expect(read(crashed)).toEqual(new Set([blog.group.arn, shop.group.arn])));

  await world.controller.stop();
  world.aws.elb.targetGroups.get(shop.group.arn).registrations.clear();
  await restart("--drift-interval=0");
  await shop.group.holds(await readyTargets(shop.ns, 1, "web", 3000));
  await restart();
});

test("the drift check repairs a group that was handed over", async () => {
  await handOverBoth();
  world.aws.elb.targetGroups.get(shop.group.arn).registrations.clear();
  await restart("--drift-interval=6s");
  await shop.group.holds(await readyTargets(shop.ns, 1, "web", 3000));
  await restart();
});

test("upstream's checkpoint stays until a target changes, and is blank by then", async () => {
  const checkpoint = async () =>
    (await shop.ns.get(targetGroupBindings, "web")).metadata.annotations["elbv2.k8s.aws/checkpoint"];
  await shop.ns.annotate(targetGroupBindings, "web", { "elbv2.k8s.aws/checkpoint": "a/b" });
  await swept(world.mark());
  const seen = [await checkpoint()];
  const before = async () => seen.push(await checkpoint());
  world.aws.faults.inject({ operation: "RegisterTargets", times: 1, effect: { before } });
  await addPod(shop.ns, "second");
  await shop.group.holds(await readyTargets(shop.ns, 2, "web", 3000));
  expect(seen).toEqual(["a/b", ""]);
});

test("a grant that fails revokes nothing, and a lost reply loses no target", async () => {
  const fault = world.aws.faults.inject({ operation: "AuthorizeSecurityGroupIngress", effect: "deny" });
  world.aws.faults.inject({ operation: "RegisterTargets", times: 1, effect: "lost-reply" });
  await blog.ns.patch(targetGroupBindings, "web", { spec: { networking: networking(shop.group.source, 8025, 9000) } });
  const { message } = await reaches(blog.ns, "web", "FailedNetworkReconcile");
  expect(message).toContain("Allow ec2:AuthorizeSecurityGroupIngress");
  await addPod(blog.ns, "second");
  await blog.group.holds(await readyTargets(blog.ns, 2, "web", 8025));
  expect(shop.group.openPorts()).toEqual(["3000-8025"]);
  fault.remove();
  await reaches(blog.ns, "web");
  await eventually(() => expect(shop.group.openPorts()).toEqual(["3000-9000"]));
});

test("a shard keeps the rules of other namespaces, catches up, and only reports drift when told to", async () => {
  await world.controller.stop();
  await shop.ns.delete(pods, "second");
  const wanted = await readyTargets(shop.ns, 1, "web", 3000);
  await restart(`--watch-namespace=${shop.ns.name}`, "--drift-repair=report");
  await shop.group.holds(wanted);
  const mark = world.mark();
  await swept(mark);
  expect(shop.group.openPorts()).toEqual(["3000-9000"]);
  const { registrations } = world.aws.elb.targetGroups.get(shop.group.arn);
  const { ingress } = world.network.nodeSecurityGroup;
  registrations.clear();
  ingress.splice(
    ingress.findIndex(({ peer }) => peer === shop.group.source),
    1,
  );
  await shop.ns.event(targetGroupBindings, "web", /DriftDetected.*someone else deregistered/);
  await shop.ns.event(targetGroupBindings, "web", /DriftDetected.*removed the rule tcp 3000/);
  expect(mark.writes()).toEqual([]);
});

test("drift is still only reported after a restart, while a change that was missed is applied", async () => {
  await world.controller.stop();
  const { registrations } = world.aws.elb.targetGroups.get(shop.group.arn);
  const foreign = { id: "10.0.64.250", port: 80, zone: world.network.privateSubnets[0].zone, registeredAt: 0 };
  registrations.set("10.0.64.250 80", foreign);
  await addPod(shop.ns, "third");
  await readyTargets(shop.ns, 2, "web", 3000);
  const mark = world.mark();
  await restart(`--watch-namespace=${shop.ns.name}`, "--drift-repair=report");
  await shop.group.holds(["10.0.64.250:80", `${(await shop.ns.get(pods, "third")).status.podIP}:3000`]);
  await shop.ns.event(targetGroupBindings, "web", /DriftDetected.*deregistered .* and registered 10.0.64.250/);
  await swept(mark);
  expect(mark.writes().map(({ operation }) => operation)).toEqual(["RegisterTargets"]);
  registrations.delete("10.0.64.250 80");
  await shop.ns.delete(pods, "third");
  await shop.group.holds([]);
});

test("a dry run says what it would repair, and a paused run repairs only targets", async () => {
  const mark = world.mark();
  await restart("--dry-run");
  await world.logged(/would update target group .*targets: \+/);
  await world.logged(/would update security group .*\+ tcp 3000-9000/);
  expect(mark.writes()).toEqual([]);
  await restart("--paused");
  await shop.group.holds(await readyTargets(shop.ns, 1, "web", 3000));
  await reaches(shop.ns, "web", "Paused");
  expect(mark.writes().map(({ operation }) => operation)).toEqual(["RegisterTargets"]);
});

test("a binding that was deleted with its Service during a stop is cleaned up, despite an invalid neighbour", async () => {
  await restart();
  const leaving = await site(7000);
  const broken = { ingress: [{ from: [{ ipBlock: { cidr: "10.0.0/8" } }], ports: [{ port: 80 }] }] };
  await blog.ns.patch(targetGroupBindings, "web", { spec: { networking: broken } });
  await reaches(blog.ns, "web", "FailedNetworkReconcile");
  await world.controller.stop();
  await leaving.ns.delete(services, "web");
  await leaving.ns.delete(targetGroupBindings, "web");
  await restart();
  await leaving.ns.gone(targetGroupBindings, "web");
  expect([leaving.group.targets(), leaving.group.openPorts()]).toEqual([[], []]);
  expect(shop.group.openPorts()).toContain("3000-9000");
});

test("a refusal, targets kept after a mistyped edit, and a multi-cluster list all outlast a restart", async () => {
  const [held, edited, shared] = await Promise.all([site(7001), site(7002), site(7003)]);
  await bind(held.ns, "copy", { targetGroupARN: held.group.arn });
  await reaches(held.ns, "copy", "TargetGroupAlreadyBound");
  await held.ns.delete(targetGroupBindings, "web");
  await held.ns.gone(targetGroupBindings, "web");
  const kept = edited.group.targets();
  await edited.ns.patch(targetGroupBindings, "web", { spec: { serviceRef: { name: "wbe" } } });
  await reaches(edited.ns, "web", "BackendNotFound");
  await shared.ns.patch(targetGroupBindings, "web", { spec: { multiClusterTargetGroup: true } });
  await reaches(shared.ns, "web", "TargetListForbidden");
  await world.controller.stop();
  await shared.ns.delete(pods, "first");
  await restart();
  await shared.group.holds([]);
  await swept(world.mark());
  expect([held.group.targets(), edited.group.targets(), edited.group.openPorts()]).toEqual([[], kept, ["7002-7002"]]);
  await edited.ns.delete(pods, "first");
  await edited.group.holds([]);
  // The invalid binding holds back the revocation of their node rules, and the next test counts every write.
  await blog.ns.patch(targetGroupBindings, "web", { spec: { networking: networking(shop.group.source, 8025, 9000) } });
  await eventually(() => expect([edited.group.openPorts(), shared.group.openPorts()]).toEqual([[], []]));
});

test("deleting the CRD leaves targets and rules as they are, also after it is back and without the right to read it", async () => {
  const clusterRoles = defineResource({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    plural: "clusterroles",
    namespaced: false,
  });
  const role = "ballast-load-balancers";
  const { rules } = await world.root.get(clusterRoles, role);
  await world.root.patch(clusterRoles, role, {
    rules: rules.filter(({ resources }) => resources[0] !== "customresourcedefinitions"),
  });
  const { metadata, spec } = await world.root.get(customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws");
  await blog.ns.ingress("web");
  await blog.ns.hostname("web");
  await eventually(async () =>
    expect((await blog.ns.list(targetGroupBindings)).map(({ status }) => status?.observedGeneration > 0)).toEqual([
      true,
      true,
    ]),
  );
  await swept(world.mark());
  const mark = world.mark();
  await world.root.delete(customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws");
  await world.root.gone(customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws");
  await world.controller.stop();
  await world.kube.create(customResourceDefinitions, { metadata: { name: metadata.name }, spec });
  await restart();
  await swept(mark);
  expect(mark.writes()).toEqual([]);
  expect([shop.group.targets().length, blog.group.targets().length]).toEqual([1, 2]);
});
