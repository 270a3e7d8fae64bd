import { describe, expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingressClasses, ingresses, namespaces, pods, services } from "../../../src/api/resources.ts";
import {
  annotate,
  answerOf,
  answers,
  driftChecks,
  nothing,
  only,
  serving,
  settled,
  someoneElse,
  stackIn,
} from "../../support/balancers.ts";
import { eventually, useWorld } from "../../support/world.ts";

const flags = ["--controllers=load-balancers"];
const world = useWorld({ controller: { flags } });
const nodeRules = () => world.aws.ec2.securityGroups.get(world.network.nodeSecurityGroup.id)?.ingress ?? [];

const hasBothPods = (stack: string) =>
  eventually(() => expect(world.aws.elb.targetsOf(only(stackIn(world, stack).groups).arn)).toHaveLength(2));

test("an Ingress becomes a load balancer that serves its pods and nodes, and leaves nothing when it is deleted", async () => {
  const before = { groups: [...world.aws.ec2.securityGroups.keys()], nodeRules: [...nodeRules()] };
  const mark = world.mark();
  const shop = await world.namespace({ name: "shop", gates: true });
  await shop.service("web");
  await shop.service("api", {
    serviceType: "NodePort",
    serviceAnnotations: { "alb.ingress.kubernetes.io/target-type": "instance" },
  });
  await shop.ingress("store", {
    annotations: { scheme: "internet-facing", "healthcheck-path": "/ready" },
    host: "shop.example.com",
    paths: { "/": "web", "/api": "api" },
  });
  const hostname = await shop.hostname("store");
  await Promise.all([shop.deployment("web"), shop.deployment("api")]);
  const pods = await shop.readyPods("web");
  const host = "shop.example.com";
  await answers(world, hostname, { host }, "store-web");
  await answers(world, hostname, { host, path: "/api/cart" }, "store-api");
  expect(answerOf(world, hostname, { host: "other.example.com" })).toBe("404");

  const { balancers, groups, securityGroups } = stackIn(world, "shop/store");
  const balancer = only(balancers);
  expect(balancer).toMatchObject({
    scheme: "internet-facing",
    name: expect.stringMatching(/^k8s-shop-store-[0-9a-f]{10}$/),
  });
  expect(balancer.tags).toEqual({
    "elbv2.k8s.aws/cluster": "sandbox",
    "ingress.k8s.aws/stack": "shop/store",
    "ingress.k8s.aws/resource": "LoadBalancer",
  });
  expect(balancer.zones.map(({ subnetId }) => subnetId).sort()).toEqual(
    world.network.publicSubnets.map(({ id }) => id).sort(),
  );
  expect(only(securityGroups).ingress).toMatchObject([
    { protocol: "tcp", fromPort: 80, toPort: 80, peer: "0.0.0.0/0" },
  ]);
  const byType = Object.fromEntries(groups.map((group) => [group.targetType, group]));
  expect(byType.ip?.healthCheck.path).toBe("/ready");
  expect(
    world.aws.elb
      .targetsOf(byType.ip?.arn ?? "")
      .map(({ id }) => id)
      .sort(),
  ).toEqual(pods.map(({ status }) => status?.podIP).sort());
  expect(world.aws.elb.targetsOf(byType.instance?.arn ?? "")).toHaveLength(3);
  expect(pods.map(({ spec }) => spec?.readinessGates?.[0]?.conditionType)).toEqual(
    Array(2).fill(`target-health.elbv2.k8s.aws/${byType.ip?.name}`),
  );
  const backendGroup = only(balancer.securityGroupIds.filter((id) => id !== only(securityGroups).id));
  const nodePort = (await shop.get(services, "api")).spec?.ports?.[0]?.nodePort;
  await eventually(() =>
    expect(nodeRules()).toContainEqual(
      expect.objectContaining({ peer: backendGroup, fromPort: 8080, toPort: nodePort }),
    ),
  );
  expect((await shop.get(ingresses, "store")).metadata.finalizers).toEqual(["ingress.k8s.aws/resources"]);

  const dimension = byType.ip?.arn.split(":").at(-1) ?? "";
  expect(await world.controller.metric("aws_target_group_info", { service: "web", target_group: dimension })).toBe(1);
  expect(await world.controller.metric("awslbc_controller_top_talkers", { name: "store" })).toBeGreaterThan(0);

  await shop.delete(ingresses, "store");
  await shop.gone(ingresses, "store");
  expect(stackIn(world, "shop/store")).toEqual(nothing);
  expect(await shop.list(targetGroupBindings)).toEqual([]);
  expect({ groups: [...world.aws.ec2.securityGroups.keys()], nodeRules: nodeRules() }).toEqual(before);
  expect(mark.writes().filter(({ error }) => error)).toEqual([]);
  await eventually(() =>
    expect(
      mark
        .changes()
        .map(({ operation }) => operation)
        .sort(),
    ).toEqual(
      mark
        .writes()
        .map(({ operation }) => operation)
        .sort(),
    ),
  );
});

test("an edit that leaves the model alone makes no call, and one that changes it logs its diff and cause", async () => {
  const space = await world.namespace();
  const key = `ingress:${space.name}/web`;
  await space.app("web");
  await space.readyPods("web");
  await space.ingress("web");
  await serving(world, space, "web");
  await settled(world, key);
  const { arn } = only(stackIn(world, `${space.name}/web`).groups);
  await eventually(() => expect(world.aws.elb.targetsOf(arn)).toHaveLength(2));
  await eventually(async () => expect(only(await space.list(targetGroupBindings)).status?.observedGeneration).toBe(1));

  const mark = world.mark();
  await space.patch(ingresses, "web", {
    metadata: { labels: { team: "a" }, annotations: { "example.com/owner": "b" } },
  });
  await annotate(space, "web", { "healthcheck-path": "/" });
  await settled(world, key, (inputs) => inputs.includes("healthcheck-path"));
  expect(mark.calls()).toEqual([]);

  await annotate(space, "web", { "healthcheck-path": "/ready" });
  expect(await eventually(() => only(mark.changes()))).toMatchObject({
    operation: "ModifyTargetGroup",
    differences: [{ field: "health check path", from: "/", to: "/ready" }],
    cause: { kind: "edit", detail: `Ingress ${space.name}/web changed healthcheck-path` },
    subject: { kind: "Ingress", name: "web" },
  });
  expect(mark.calls().map(({ operation }) => operation)).toEqual(["ModifyTargetGroup"]);
});

test("sweeps and restarts write nothing, raise no Event and log nothing, and a rotated secret is sent once", async () => {
  const space = await world.namespace();
  const certificate = world.aws.acm.addCertificate({ domains: ["*.quiet.example"] }).arn;
  const secret = (clientSecret: string) =>
    space.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "login" },
      stringData: { clientID: "id\n", clientSecret },
    });
  await secret("first-secret");
  await space.app("web");
  const endpoints = ["issuer", "authorizationEndpoint", "tokenEndpoint", "userInfoEndpoint"].map((name) => [
    name,
    `https://id.example/${name}`,
  ]);
  await space.ingress("web", {
    host: "www.quiet.example",
    annotations: {
      "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]',
      "ssl-redirect": "443",
      "inbound-cidrs": "10.1.2.3/16",
      "auth-type": "oidc",
      "auth-idp-oidc": JSON.stringify({ ...Object.fromEntries(endpoints), secretName: "login" }),
      "conditions.web":
        '[{"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-A", "regexValues": ["^b", "^a"]}}]',
      "load-balancer-attributes": "idle_timeout.timeout_seconds=120",
      tags: "team=quiet",
    },
  });
  await space.hostname("web");
  await settled(world, `ingress:${space.name}/web`);
  const { balancers, listeners, rules, groups } = stackIn(world, `${space.name}/web`);
  await eventually(() => expect(world.aws.elb.targetsOf(only(groups).arn)).toHaveLength(2));
  await eventually(async () => expect(only(await space.list(targetGroupBindings)).status?.observedGeneration).toBe(1));
  expect(listeners.map(({ defaultCertificate }) => defaultCertificate).filter(Boolean)).toEqual([certificate]);

  await world.controller.stop();
  const ours = async () => (await world.events()).filter(({ source }) => source?.component === "ballast");
  const [restart, eventsBefore] = [world.mark(), await ours()];
  await world.controller.start({ flags: [...flags, "--drift-interval=500ms"] });
  await driftChecks(world, only(balancers).arn, 1);
  const running = world.mark();
  await driftChecks(world, only(balancers).arn);
  expect(restart.writes()).toEqual([]);
  expect(running.logs()).toEqual([]);
  expect(await ours()).toEqual(eventsBefore);

  await secret("second-secret");
  await eventually(() =>
    expect(world.aws.elb.rules.get(only(rules).arn)?.actions[0]?.AuthenticateOidcConfig?.ClientSecret).toBe(
      "second-secret",
    ),
  );
  await driftChecks(world, only(balancers).arn);
  expect(running.writes().map(({ operation }) => operation)).toEqual(["ModifyRule"]);
  const stored = await world.cluster.kubectl(["get", "configmaps,events", "-A", "-o", "json"]);
  expect(`${stored}${JSON.stringify(world.controller.logs)}`).not.toMatch(/(first|second)-secret/);
});

describe.concurrent("with a short drift interval", () => {
  async function converged(annotations = {}) {
    const space = await world.namespace();
    await space.app("web");
    await space.ingress("web", { annotations });
    const hostname = await serving(world, space, "web");
    await settled(world, `ingress:${space.name}/web`);
    await hasBothPods(`${space.name}/web`);
    const now = () => stackIn(world, `${space.name}/web`);
    await driftChecks(world, only(now().balancers).arn, 1);
    return { space, hostname, now, ...someoneElse(world) };
  }

  test("a deleted rule and a revoked port come back, with an Event that says what differed", async () => {
    const { space, hostname, now, elb, ec2 } = await converged();
    await elb.deleteRule({ RuleArn: only(now().rules).arn });
    await space.event(ingresses, "web", /DriftRepaired.*create rule for path \/\* on HTTP:80/);
    await answers(world, hostname, {}, "web-web");
    const IpPermissions = [{ IpProtocol: "tcp", FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: "0.0.0.0/0" }] }];
    await ec2.revokeSecurityGroupIngress({ GroupId: only(now().securityGroups).id, IpPermissions });
    await space.event(ingresses, "web", /DriftRepaired.*tcp 80 from 0.0.0.0\/0/);
    expect(only(now().securityGroups).ingress).toHaveLength(1);
  });

  test("a deleted target group and a deleted binding come back under their names", async () => {
    const { space, hostname, now, elb } = await converged();
    const { name, arn } = only(now().groups);
    await Promise.all([
      elb.deleteRule({ RuleArn: only(now().rules).arn }).then(() => elb.deleteTargetGroup({ TargetGroupArn: arn })),
    ]);
    await answers(world, hostname, {}, "web-web");
    expect(only(now().groups)).toMatchObject({ name, arn: expect.not.stringMatching(arn) });
    const { uid } = (await space.get(targetGroupBindings, name)).metadata;
    await space.delete(targetGroupBindings, name);
    await eventually(async () => expect((await space.get(targetGroupBindings, name)).metadata.uid).not.toBe(uid));
    await answers(world, hostname, {}, "web-web");
  });

  test("what others attach stays, what Ballast set is undone, and a foreign listener is deleted with an Event", async () => {
    const attributes = "idle_timeout.timeout_seconds=120";
    const { space, now, elb } = await converged({ tags: "team=a", "load-balancer-attributes": attributes });
    const { arn } = only(now().balancers);
    const acl = world.aws.waf.addWebAcl("central").arn;
    world.aws.waf.associations.set(arn, acl);
    await elb.addTags({ ResourceArns: [arn], Tags: [{ Key: "cost-centre", Value: "42" }] });
    await elb.modifyLoadBalancerAttributes({
      LoadBalancerArn: arn,
      Attributes: [{ Key: "routing.http2.enabled", Value: "false" }],
    });
    const DefaultActions = [{ Type: "fixed-response" as const, FixedResponseConfig: { StatusCode: "200" } }];
    const addListener = () => elb.createListener({ LoadBalancerArn: arn, Port: 81, Protocol: "HTTP", DefaultActions });
    await addListener();
    await space.event(ingresses, "web", /ForeignListenerRemoved.*HTTP:81.*ballast\/keep-foreign-listeners/);

    await annotate(space, "web", {
      tags: null,
      "load-balancer-attributes": null,
      "ballast/keep-foreign-listeners": "true",
    });
    await eventually(() => expect(only(now().balancers).tags).not.toHaveProperty("team"));
    await addListener();
    await driftChecks(world, arn, 3);
    expect(only(now().balancers)).toMatchObject({
      tags: { "cost-centre": "42" },
      attributes: { "idle_timeout.timeout_seconds": "60", "routing.http2.enabled": "false" },
    });
    expect(world.aws.waf.associations.get(arn)).toBe(acl);
    expect(now().listeners.map(({ port }) => port)).toEqual([80, 81]);
  });

  test("a bad annotation gives a Warning and changes nothing, and undoing it heals", async () => {
    const { space, hostname, now } = await converged();
    const before = structuredClone(now());
    await annotate(space, "web", { scheme: "public", "healthcheck-path": "/new" });
    await space.event(ingresses, "web", /Warning.*scheme.*public.*internet-facing/);
    await driftChecks(world, only(before.balancers).arn);
    expect(now()).toEqual(before);
    await space.delete(targetGroupBindings, only(before.groups).name);
    await space.event(ingresses, "web", /DriftRepaired.*TargetGroupBinding.*is back/);
    await answers(world, hostname, {}, "web-web");
    await annotate(space, "web", { scheme: null });
    await eventually(() => expect(only(now().groups).healthCheck.path).toBe("/new"));
    expect(answerOf(world, hostname)).toBe("web-web");
  });

  test("a target group that one read misses is not made again", async () => {
    const { space, now } = await converged();
    const [{ arn }, mark] = [only(now().groups), world.mark()];
    const match = ({ TargetGroupArns }: { TargetGroupArns?: unknown }) => String(TargetGroupArns) === arn;
    const effect = { error: "TargetGroupNotFound" };
    const fault = world.aws.faults.inject({ operation: "DescribeTargetGroups", match, times: 1, effect });
    await eventually(() => expect(fault.hits).toBe(1));
    await driftChecks(world, only(now().balancers).arn);
    expect(
      mark.changes().filter(({ subject, action }) => subject.namespace === space.name && action === "create"),
    ).toEqual([]);
  });

  test("a namespace or pod that specifies what only upstream injects gets an Event", async () => {
    const space = await world.namespace({ labels: { "elbv2.k8s.aws/quic-server-id-inject": "enabled" } });
    const metadata = { name: "agent", labels: { "elbv2.k8s.aws/alb-target-control-agent-inject": "true" } };
    await space.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata,
      spec: { containers: [{ name: "app", image: "app" }] },
    });
    await space.event(namespaces, space.name, /Warning Unsupported.*QUIC server IDs/);
    await space.event(pods, "agent", /Warning Unsupported.*target control sidecar/);
  });

  test("a denied call names the permission, and the work continues once it is given", async () => {
    const space = await world.namespace();
    const match = ({ Name }: { Name?: unknown }) => String(Name).includes("-denied-");
    const fault = world.aws.faults.inject({ operation: "CreateLoadBalancer", match, effect: "deny" });
    await space.app("denied");
    await space.ingress("denied");
    await space.event(ingresses, "denied", /Warning FailedDeployModel.*Allow elasticloadbalancing:CreateLoadBalancer/);
    fault.remove();
    await serving(world, space, "denied");
  });

  test("an absent Service answers 503 until it exists, and another class's Ingress is left alone", async () => {
    const space = await world.namespace();
    await space.ingress("theirs", { annotations: { "kubernetes.io/ingress.class": "alb" } });
    await space.ingress("web");
    await answers(world, await space.hostname("web"), {}, "503");
    await space.event(ingresses, "web", /Warning.*Service.*web/);
    await space.hostname("theirs");
    await world.kube.create(ingressClasses, { metadata: { name: "nginx" }, spec: { controller: "k8s.io/nginx" } });
    await annotate(space, "theirs", { "kubernetes.io/ingress.class": "nginx" });
    await space.app("web");
    await serving(world, space, "web");
    await eventually(async () => expect((await space.get(ingresses, "theirs")).metadata.finalizers).toBeUndefined());
    expect(stackIn(world, `${space.name}/theirs`)).toEqual(nothing);
    expect((await space.get(ingresses, "theirs")).status?.loadBalancer?.ingress).toBeUndefined();
  });
});

test("after a restart a new Ingress and its targets go ahead of the backlog, and another class's stack is left alone", async () => {
  const [shard, urgent] = await Promise.all([world.namespace(), world.namespace()]);
  await shard.app("web");
  await shard.ingress("web");
  await serving(world, shard, "web");
  await hasBothPods(`${shard.name}/web`);
  await world.controller.stop();
  await annotate(shard, "web", { "kubernetes.io/ingress.class": "another-shard" });
  const before = structuredClone(stackIn(world, `${shard.name}/web`));
  const backlog = new Set<unknown>(world.aws.elb.loadBalancers.keys());
  expect(backlog.size).toBeGreaterThan(5);
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const match = ({ LoadBalancerArn }: { LoadBalancerArn?: unknown }) => backlog.has(LoadBalancerArn);
  world.aws.faults.inject({ operation: "DescribeListeners", match, effect: { before: () => opened } });
  await world.controller.start({
    flags: [...flags, "--drift-interval=500ms", "--leader-election-id=new", "--delete-orphans"],
  });
  await urgent.app("web");
  await urgent.ingress("web");
  await serving(world, urgent, "web");
  open();
  await driftChecks(world, only(before.balancers).arn);
  expect(stackIn(world, `${shard.name}/web`)).toEqual(before);
  expect(await shard.warnings(ingresses, "web")).toEqual([]);
});
