import { describe, expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { deployments, ingresses, services } from "../../../src/api/resources.ts";
import {
  afterEachWrite,
  annotate,
  answerOf,
  answers,
  driftChecks,
  nlb,
  nothing,
  only,
  serving,
  settled,
  someoneElse,
  stackIn,
} from "../../support/balancers.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";

const flags = [
  "--controllers=load-balancers",
  "--replacement-overlap=1s",
  "--drift-interval=1s",
  "--max-deletion-burst=0",
  "--aws-api-throttle=Elastic Load Balancing v2:.=1000:1000",
];
const world = useWorld({ controller: { flags } });

async function ingress(annotations = {}) {
  const space = await world.namespace();
  await space.app("web");
  await space.ingress("web", { annotations });
  const hostname = await serving(world, space, "web");
  await settled(world, `ingress:${space.name}/web`);
  return { space, hostname, now: () => stackIn(world, `${space.name}/web`) };
}

async function networkService(space: Space, name: string, annotations: Record<string, string> = {}, port = 80) {
  const prefixed = Object.entries({ type: "external", "nlb-target-type": "ip", ...annotations }).map(([key, value]) => [
    nlb(key),
    value,
  ]);
  await space.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, annotations: Object.fromEntries(prefixed) },
    spec: { type: "LoadBalancer", selector: { app: name }, ports: [{ port, targetPort: 8080 }] },
  });
  await space.deployment(name);
}

describe.concurrent("replacing", () => {
  test("an explicit scheme replaces the load balancer, and the old one serves until the new one has taken over", async () => {
    const { space, hostname: old, now } = await ingress({ scheme: "internet-facing" });
    const served = afterEachWrite(world, () => now().balancers.some(({ arn }) => answerOf(world, arn) === "web-web"));
    await annotate(space, "web", { scheme: "internal" });
    await space.event(ingresses, "web", /Normal ReplacingLoadBalancer/);
    await eventually(async () => expect(await space.hostname("web")).not.toBe(old));
    expect(answerOf(world, await space.hostname("web"))).toBe("web-web");
    await eventually(() => expect(now()).toMatchObject({ balancers: [{ scheme: "internal" }], groups: [{}] }));
    expect(served()).toEqual([true]);
    expect((await space.list(targetGroupBindings)).map(({ metadata }) => metadata.name)).toEqual([
      only(now().groups).name,
    ]);
  });

  test("a replacement that follows from a default is held, while other edits continue", async () => {
    const { space, hostname, now } = await ingress({ scheme: "internet-facing" });
    await space.patch(services, "web", { spec: { type: "NodePort" } });
    await annotate(space, "web", { scheme: null, "target-type": null, tags: "still=edited" });
    await space.event(ingresses, "web", /Warning ReplacementHeld.*internet-facing.*default/);
    await space.event(ingresses, "web", /Warning ReplacementHeld.*ip targets/);
    await eventually(() => expect(only(now().balancers).tags.still).toBe("edited"));
    expect([only(now().groups).targetType, answerOf(world, hostname)]).toEqual(["ip", "web-web"]);
  });

  test("a fixed name forbids overlap, so the replacement waits until downtime is allowed", async () => {
    const { space, now } = await ingress({ scheme: "internet-facing", "load-balancer-name": "fixed" });
    await annotate(space, "web", { scheme: "internal" });
    await space.event(ingresses, "web", /Warning ReplacementHeld.*the name fixed.*ballast\/allow-downtime/);
    expect(only(now().balancers).scheme).toBe("internet-facing");
    await annotate(space, "web", { "ballast/allow-downtime": "true" });
    await eventually(async () => expect(await space.hostname("web")).toMatch(/^internal-fixed/));
    await serving(world, space, "web");
  });
});

describe.concurrent("deleting", () => {
  test("deletion protection holds until the user states false, and targets stay current meanwhile", async () => {
    const { space, hostname, now } = await ingress({ "load-balancer-attributes": "deletion_protection.enabled=true" });
    await annotate(space, "web", { "load-balancer-attributes": null });
    await settled(world, `ingress:${space.name}/web`, (inputs) => !inputs.includes("load-balancer-attributes"));
    await space.delete(ingresses, "web");
    await space.event(ingresses, "web", /Warning DeletionProtected.*deletion_protection.enabled=false/);
    await space.patch(deployments, "web", { spec: { replicas: 3 } });
    await eventually(() => expect(world.aws.elb.targetsOf(only(now().groups).arn)).toHaveLength(3));
    expect(answerOf(world, hostname)).toBe("web-web");
    await annotate(space, "web", { "load-balancer-attributes": "deletion_protection.enabled=false" });
    await space.gone(ingresses, "web");
    expect(now()).toEqual(nothing);
  });

  test("someone's rule that names the security group is left alone and reported, despite an invalid binding elsewhere", async () => {
    const { space, now } = await ingress();
    const targetGroupARN = "arn:aws:elasticloadbalancing:us-west-2:111122223333:targetgroup/gone/0123456789abcdef";
    const spec = { targetGroupARN, serviceRef: { name: "absent", port: 80 } };
    await (await world.namespace()).apply({
      apiVersion: "elbv2.k8s.aws/v1beta1",
      kind: "TargetGroupBinding",
      metadata: { name: "broken" },
      spec,
    });
    const { ec2 } = someoneElse(world);
    const GroupId = world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name: "database" }).id;
    const IpPermissions = [
      {
        IpProtocol: "tcp",
        FromPort: 5432,
        ToPort: 5432,
        UserIdGroupPairs: [{ GroupId: only(now().securityGroups).id }],
      },
    ];
    await ec2.authorizeSecurityGroupIngress({ GroupId, IpPermissions });
    await space.delete(ingresses, "web");
    await space.event(ingresses, "web", new RegExp(`Warning SecurityGroupInUse.*${GroupId}`));
    await ec2.revokeSecurityGroupIngress({ GroupId, IpPermissions });
    await space.gone(ingresses, "web");
    expect(now()).toEqual(nothing);
  });

  test("a paused object holds edits and its own deletion, but not its targets", async () => {
    const { space, now } = await ingress();
    await annotate(space, "web", { "ballast/paused": "true", "healthcheck-path": "/new" });
    await space.event(ingresses, "web", /Warning Paused.*1 change is held.*\/ -> \/new/);
    const { name } = only(now().groups);
    const { uid } = (await space.get(targetGroupBindings, name)).metadata;
    await space.delete(targetGroupBindings, name);
    await eventually(async () => expect((await space.get(targetGroupBindings, name)).metadata.uid).not.toBe(uid));
    await space.delete(ingresses, "web");
    await space.event(ingresses, "web", /Warning Paused.*delete load balancer/);
    await space.patch(deployments, "web", { spec: { replicas: 3 } });
    await eventually(() => expect(world.aws.elb.targetsOf(only(now().groups).arn)).toHaveLength(3));
    await annotate(space, "web", { "ballast/paused": null });
    await space.gone(ingresses, "web");
  });
});

describe.concurrent("Services", () => {
  test("a Service gets a network load balancer, an attribute that is dropped is undone, and ClusterIP leaves nothing", async () => {
    const space = await world.namespace();
    const now = () => stackIn(world, `${space.name}/mqtt`);
    await networkService(space, "mqtt", { "target-group-attributes": "preserve_client_ip.enabled=true" }, 1883);
    await answers(world, await space.hostname("mqtt", services), { port: 1883 }, "mqtt");
    expect((await space.get(services, "mqtt")).status?.loadBalancer?.ingress?.[0]?.ports).toEqual([
      { port: 1883, protocol: "TCP" },
    ]);
    expect(only(now().groups).attributes).toEqual({ "preserve_client_ip.enabled": "true" });
    await networkService(space, "mqtt", {}, 1883);
    await eventually(() => expect(only(now().groups).attributes).toEqual({ "preserve_client_ip.enabled": "false" }));
    await space.service("mqtt", { serviceType: "ClusterIP" });
    await eventually(async () => expect((await space.get(services, "mqtt")).metadata.finalizers).toBeUndefined());
    expect(now()).toEqual(nothing);
  });

  test("a second Service that specifies a taken name gets an Event that says who has it, and never touches it", async () => {
    const space = await world.namespace();
    await networkService(space, "mqtt", { name: "front" }, 1883);
    const hostname = await space.hostname("mqtt", services);
    await settled(world, `service:${space.name}/mqtt`);
    const front = () => structuredClone(stackIn(world, `${space.name}/mqtt`)).listeners;
    const before = front();
    await networkService(space, "smtp", { name: "front" }, 25);
    await space.event(services, "smtp", new RegExp(`Warning NameTaken.*front.*Service ${space.name}/mqtt`));
    await space.delete(services, "smtp");
    await space.gone(services, "smtp");
    expect(front()).toEqual(before);
    await answers(world, hostname, { port: 1883 }, "mqtt");
  });

  test("a refused attribute and a failing WAF hold up neither rules nor targets, and the address waits for the WAF", async () => {
    const acl = world.aws.waf.addWebAcl("edge").arn;
    const refusal = { error: "InvalidConfigurationRequest", message: "Access Denied for bucket: absent" };
    const faults = [
      world.aws.faults.inject({ operation: "AssociateWebACL", effect: { error: "WAFUnavailableEntityException" } }),
      world.aws.faults.inject({
        match: (input) => JSON.stringify(input).includes("access_logs.s3.bucket"),
        effect: refusal,
      }),
    ];
    const space = await world.namespace();
    await space.app("web");
    const attributes = "access_logs.s3.enabled=true,access_logs.s3.bucket=absent";
    await space.ingress("web", { annotations: { "wafv2-acl-arn": acl, "load-balancer-attributes": attributes } });
    const { arn } = await eventually(() => only(stackIn(world, `${space.name}/web`).balancers));
    await answers(world, arn, {}, "web-web");
    await space.event(ingresses, "web", /Warning.*Access Denied for bucket/);
    await space.event(ingresses, "web", /Warning.*WAFUnavailableEntity.*Ballast keeps trying/);
    expect((await space.get(ingresses, "web")).status?.loadBalancer?.ingress).toBeUndefined();
    for (const fault of faults) fault.remove();
    await space.hostname("web");
    expect(world.aws.waf.associations.get(arn)).toBe(acl);
  });
});

test("orphans and drift can be reported only, and a burst of deletions waits for confirmation", async () => {
  const [orphan, drifted, first, second] = await Promise.all([ingress(), ingress(), ingress(), ingress()]);
  await world.controller.stop();
  await orphan.space.patch(ingresses, "web", { metadata: { finalizers: null } });
  await orphan.space.delete(ingresses, "web");
  await someoneElse(world).elb.deleteRule({ RuleArn: only(drifted.now().rules).arn });
  await world.controller.start({ flags: [...flags, "--drift-repair=report", "--max-deletion-burst=1"] });

  await world.logged(new RegExp(`Ingress ${orphan.space.name}/web is gone, but its resources.*--delete-orphans`));
  await drifted.space.event(ingresses, "web", /Warning DriftDetected.*create rule/);
  await first.space.delete(ingresses, "web");
  await first.space.gone(ingresses, "web");
  await second.space.delete(ingresses, "web");
  await second.space.event(ingresses, "web", /Warning DeletionHeld.*ballast\/confirm-deletion/);
  await driftChecks(world, only(orphan.now().balancers).arn, 1);
  expect(drifted.now().rules).toEqual([]);

  await world.controller.restart({ flags: [...flags, "--delete-orphans"] });
  await eventually(() => expect(orphan.now()).toEqual(nothing));
  await answers(world, drifted.hostname, {}, "web-web");
  expect(answerOf(world, second.hostname)).toBe("web-web");
  await annotate(second.space, "web", { "ballast/confirm-deletion": "true" });
  await second.space.gone(ingresses, "web");
});

test("under a mistyped cluster name nothing is made again, emptied or released", async () => {
  const [kept, deleted] = await Promise.all([ingress(), ingress()]);
  await world.controller.stop();
  await deleted.space.delete(ingresses, "web");
  const mark = world.mark();
  await world.controller.start({ flags: [...flags, "--cluster-name=sandbx"] });
  for (const { space } of [kept, deleted]) {
    await space.event(ingresses, "web", /Warning OwnedElsewhere.*cluster sandbox and not for sandbx.*--cluster-name/);
  }
  expect(mark.writes().filter(({ operation }) => operation !== "RegisterTargets")).toEqual([]);
  expect([await kept.space.hostname("web"), await deleted.space.hostname("web")]).toEqual([
    kept.hostname,
    deleted.hostname,
  ]);
});

test("two controllers that share a target group keep each other's targets through restarts and a deletion", async () => {
  const input = { Name: "shared", VpcId: world.network.vpc.id, Port: 80, Protocol: "HTTP", TargetType: "ip" } as const;
  const { arn } = world.aws.elb.addTargetGroup(input);
  await world.controller.stop();
  // Each sees one namespace, as it would see one cluster.
  const sideOf = async (name: string) => {
    const space = await world.namespace({ name });
    await space.app("web");
    const spec = { targetGroupARN: arn, serviceRef: { name: "web", port: 80 }, multiClusterTargetGroup: true };
    await space.apply({ apiVersion: "elbv2.k8s.aws/v1beta1", kind: "TargetGroupBinding", metadata: { name }, spec });
    const controller = await world.newController({
      flags: [...flags, `--watch-namespace=${name}`, `--leader-election-id=${name}`],
    });
    await controller.start();
    return { space, controller, addresses: (await space.readyPods("web")).map(({ status }) => status?.podIP) };
  };
  const [blue, green] = await Promise.all([sideOf("blue"), sideOf("green")]);
  const targets = () =>
    world.aws.elb
      .targetsOf(arn)
      .map(({ id }) => id)
      .sort();
  await eventually(() => expect(targets()).toEqual([...blue.addresses, ...green.addresses].sort()));
  const mark = world.mark();
  await Promise.all([blue.controller.restart(), green.controller.restart()]);
  await blue.space.delete(targetGroupBindings, "blue");
  await blue.space.gone(targetGroupBindings, "blue");
  await green.space.patch(deployments, "web", { spec: { replicas: 3 } });
  await eventually(() => expect(targets()).toHaveLength(3));
  expect(targets()).toEqual(expect.arrayContaining(green.addresses));
  const writes = mark.writes().filter(({ input }) => input.TargetGroupArn === arn);
  expect(writes.map(({ operation }) => operation)).toEqual(["DeregisterTargets", "RegisterTargets"]);
  await Promise.all([blue.controller.stop(), green.controller.stop()]);
});

test("the Lease is not taken while upstream serves a GlobalAccelerator", async () => {
  await world.controller.stop();
  const group = "aga.k8s.aws";
  const versions = [{ name: "v1beta1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  await world.root.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `globalaccelerators.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: "GlobalAccelerator", plural: "globalaccelerators" }, versions },
  });
  await eventually(() =>
    world.root.apply({
      apiVersion: `${group}/v1beta1`,
      kind: "GlobalAccelerator",
      metadata: { name: "edge", finalizers: ["aga.k8s.aws/resources"] },
    }),
  );
  const mark = world.mark();
  await world.controller.start({ flags });
  await world.logged(/serves GlobalAccelerator default\/edge, which Ballast cannot/);
  expect(mark.calls().filter(({ service }) => service === "elasticloadbalancing")).toEqual([]);
});
