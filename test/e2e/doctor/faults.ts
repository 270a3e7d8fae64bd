// One way to bring about each finding, in a cluster where no controller runs to mend it.

import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { expect } from "vitest";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { toTagList } from "../../../src/aws/tags.ts";
import { ownershipTags } from "../../../src/balancing/model/stack-id.ts";
import { candidateTaint } from "../../../src/scaling/fit/taints.ts";
import { cel, claim, deviceClass, slice } from "../../support/devices.ts";
import { addKind } from "../../support/kinds.ts";
import { discoveryTag, type Scaling, stockPolicy, templateTag } from "../../support/scaling.ts";
import { eventually, type Space, type World } from "../../support/world.ts";

export const discovery = `--node-group-auto-discovery=asg:tag=${discoveryTag}`;
export const hostileGroup = "it's $(id) \u001b[2J";
const dayMs = 86_400_000;
const base64 = (text: string) => Buffer.from(text).toString("base64");

function targetGroup({ aws, network }: World, Name: string, tags = {}) {
  const input = { Name, VpcId: network.vpc.id, Port: 80, Protocol: "HTTP", TargetType: "ip" } as const;
  return aws.elb.addTargetGroup({ ...input, ...(Object.keys(tags).length > 0 && { Tags: toTagList(tags) }) }).arn;
}

function servedGroup({ aws, network }: World, Name: string) {
  const { arn } = aws.elb.addTargetGroup({ Name, VpcId: network.vpc.id, Port: 80, Protocol: "TCP", TargetType: "ip" });
  const balancer = aws.elb.addLoadBalancer({
    Name,
    Type: "network",
    Scheme: "internal",
    Subnets: [network.privateSubnets[1].id],
  });
  const DefaultActions = [{ Type: "forward", TargetGroupArn: arn }];
  aws.elb.addListener({ LoadBalancerArn: balancer.arn, Port: 80, Protocol: "TCP", DefaultActions });
  return arn;
}

function bind(space: Space, name: string, targetGroupARN: string, more = {}) {
  const spec = { serviceRef: { name: "web", port: 80 }, targetGroupARN, targetType: "ip", ...more };
  return space.apply({
    apiVersion: targetGroupBindings.apiVersion,
    kind: targetGroupBindings.kind,
    metadata: { name },
    spec,
  });
}

export async function breakBindings(world: World) {
  const space = await world.namespace({ name: "bound", gates: true });
  const gates = ["gone", "idle", "never"].map((name) => ({ conditionType: `target-health.elbv2.k8s.aws/${name}` }));
  await space.app("web", { replicas: 1, podSpec: { readinessGates: gates } });
  const gone = targetGroup(world, "gone");
  world.aws.elb.targetGroups.delete(gone);
  const idle = targetGroup(world, "idle");
  await bind(space, "gone", gone);
  await bind(space, "idle", idle);
  await bind(space, "twin", idle);
  await bind(space, "lost", targetGroup(world, "lost"), { serviceRef: { name: "nothing", port: 80 } });
  await space.app("plain", { replicas: 1 });
  await bind(space, "ungated", targetGroup(world, "ungated"), { serviceRef: { name: "plain", port: 80 } });
  await space.service("hollow");
  await bind(space, "hollow", servedGroup(world, "hollow"), { serviceRef: { name: "hollow", port: 80 } });
  await eventually(async () => {
    const slices = await space.list(kinds.endpointSlices);
    expect(slices.length).toBeGreaterThanOrEqual(3);
    const endpoints = slices.flatMap((slice) => slice.endpoints ?? []);
    expect(endpoints.map(({ conditions }) => conditions?.ready).sort()).toEqual([false, true]);
  });
}

export async function breakManifests(world: World) {
  const space = await world.namespace({ name: "typed" });
  await space.service("web");
  await space.ingress("typo", { annotations: { "healthcheck-pth": "/" }, paths: { "/": "web" } });
  await space.ingress("invalid", { annotations: { scheme: "sideways" }, paths: { "/": "web" } });
  await space.ingress("first", { annotations: { "group.name": "edge", "group.order": "1" }, paths: { "/": "web" } });
  await space.ingress("second", {
    annotations: { "group.name": "edge", "group.order": "2" },
    paths: { "/api": "web" },
  });
  await space.ingress("narrow", {
    annotations: { subnets: world.network.privateSubnets[0].id },
    paths: { "/": "web" },
  });
  await space.ingress("classic", { annotations: { "waf-acl-id": "0a1b" }, paths: { "/": "web" } });
  await space.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "chart", annotations: { "service.beta.kubernetes.io/aws-load-balancer-type": "nlb" } },
    spec: { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ports: [{ port: 80 }] },
  });
  await space.ingress("leaving", { paths: { "/": "web" } });
  await space.patch(kinds.ingresses, "leaving", { metadata: { finalizers: ["ingress.k8s.aws/resources"] } });
  await space.delete(kinds.ingresses, "leaving");
  const metadata = { annotations: { "alb.ingress.kubernetes.io/scheme": null } };
  await world.kube.patch(kinds.ingresses, { namespace: "shop", name: "web" }, { metadata });
}

export function breakAccount(world: World) {
  const { aws, network, clusterName } = world;
  const tagsOf = (id: string) => ownershipTags(clusterName, { source: "ingress", name: "old/site" }, id);
  const Subnets = network.privateSubnets.map(({ id }) => id);
  aws.elb.addLoadBalancer({
    Name: "k8s-old-site",
    Scheme: "internal",
    Subnets,
    Tags: toTagList(tagsOf("LoadBalancer")),
  });
  targetGroup(world, "k8s-old-web", tagsOf("old/site-web:80"));
  aws.ec2.addSecurityGroup({ vpcId: network.vpc.id, name: "k8s-old-sg", tags: tagsOf("ManagedLBSecurityGroup") });
  aws.quotas.applicationLoadBalancers = 2;
  aws.quotas.rulesPerLoadBalancer = 1;
  aws.quotas.rulesPerSecurityGroup = 1;
  aws.vcpuQuotas.delete("L-1216C47A");

  delete network.publicSubnets[2].tags["kubernetes.io/role/elb"];
  const second = aws.ec2.addSecurityGroup({
    vpcId: network.vpc.id,
    name: "second",
    tags: network.nodeSecurityGroup.tags,
  });
  for (const eni of aws.ec2.interfaces.values()) if (eni.instanceId) eni.groupIds = [...eni.groupIds, second.id];
  const small = aws.ec2.addSubnet({ vpcId: network.vpc.id, zone: `${aws.region}a`, cidr: "10.0.32.0/28" });
  const taint = { key: "small", effect: "NoSchedule" };
  return world.addNodes(4, { subnetId: small.id, node: { taints: [taint] } });
}

function hook(name: string, service: string, caBundle: string, failurePolicy: string) {
  const rules = [{ apiGroups: ["example.com"], apiVersions: ["v1"], resources: ["widgets"], operations: ["CREATE"] }];
  const clientConfig = { service: { namespace: "kube-system", name: service }, caBundle: base64(caBundle) };
  const webhooks = [
    {
      name: `${name}.example.com`,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy,
      rules,
      clientConfig,
    },
  ];
  return { metadata: { name }, webhooks };
}

export async function breakWebhooks({ kube }: World) {
  const issue = (fromDays: number, untilDays: number) =>
    createServingCertificate(["hook.example.com"], {
      now: Date.now() + fromDays * dayMs,
      validityMs: (untilDays - fromDays) * dayMs,
    });
  const [expired, ageing, fresh, other] = (
    await Promise.all([issue(-400, -1), issue(-360, 5), issue(-1, 300), issue(-1, 300)])
  ).map(({ certificate }) => certificate);
  const hooks = [
    hook("closed", "nothing", expired + fresh, "Fail"),
    hook("expired", "nothing", expired, "Ignore"),
    hook("ageing", "nothing", ageing, "Ignore"),
    hook("distrusting", "served", other, "Ignore"),
    hook("trusting", "served", fresh, "Ignore"),
  ];
  for (const one of hooks) await kube.create(kinds.validatingWebhookConfigurations, one);
  const namespace = "kube-system";
  await kube.create(kinds.services, {
    metadata: { namespace, name: "served" },
    spec: { selector: { "app.kubernetes.io/name": "ballast" }, ports: [{ port: 443 }] },
  });
  await kube.create(kinds.secrets, {
    metadata: { namespace, name: "tls" },
    data: { "tls.crt": base64(fresh), "ca.crt": base64(fresh) },
  });
  const volumeMounts = [{ name: "cert", mountPath: "/tmp/k8s-webhook-server/serving-certs" }];
  const spec = {
    volumes: [{ name: "cert", secret: { secretName: "tls" } }],
    containers: [{ name: "ballast", volumeMounts }],
  };
  await kube.patch(
    kinds.deployments,
    { namespace, name: "ballast" },
    { spec: { template: { spec } } },
    { type: "strategic" },
  );
}

async function churn({ world }: Scaling, AutoScalingGroupName: string) {
  const { aws } = world;
  const client = new AutoScaling(aws.clientConfig());
  for (let round = 0; round < 3; round++) {
    await client.setDesiredCapacity({ AutoScalingGroupName, DesiredCapacity: 1 });
    const InstanceId = await eventually(() => aws.autoScaling.membersOf(AutoScalingGroupName)[0].id);
    await client.terminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity: true });
  }
  client.destroy();
}

export async function breakGroups(s: Scaling) {
  const { world } = s;
  const quiet = { suspended: ["AZRebalance"], node: { neverJoins: true } };
  await s.group("bursty", { ...quiet });
  await churn(s, "bursty");
  // A pod's age is kept to the second.
  const churnedAt = Date.now();
  await eventually(() => expect(Date.now()).toBeGreaterThan(churnedAt + 1000));

  const space = await world.namespace({ name: "pending" });
  await s.group("pinned", { ...quiet, warmPoolSize: 1 });
  await s.volume(space, "data", "c");
  await s.pods(space, "pinned", { group: "pinned", claim: "data" });
  await s.pods(space, "huge", { requests: { cpu: "999" } });
  await eventually(async () => {
    const reasons = (await space.list(kinds.pods)).map(({ status }) => status?.conditions?.[0]?.reason);
    expect(reasons).toEqual(["Unschedulable", "Unschedulable"]);
    expect((await space.get(kinds.persistentVolumeClaims, "data")).status?.phase).toBe("Bound");
  });
  await churn(s, "pinned");

  await s.group(hostileGroup, {
    // Uneven, and AWS cannot even it out yet.
    counts: [2, 0, 0],
    suspended: ["Launch"],
    node: { neverJoins: true },
    tags: {
      [`${templateTag}label/group`]: "hostile",
      [`${templateTag}taint/bad`]: "true:Never",
      [`${templateTag}autoscaling-options/scaledownunneededtime`]: "soon",
    },
  });
  world.aws.autoScaling.failLaunches({ group: "full", code: "VcpuLimitExceeded" });
  await s.group("full", { ...quiet, max: 1, desired: 1 });
  await s.group("capped", { ...quiet, desired: 2 });
  const patch = [{ op: "add", path: "/spec/template/spec/containers/0/args/-", value: "--nodes=0:2:capped" }];
  await world.kube.patch(kinds.deployments, { namespace: "kube-system", name: "ballast" }, patch, { type: "json" });
}

export async function addKarpenter(world: World) {
  await addKind(world, "karpenter.sh/v1", "NodePool", "nodepools", false);
  const pool = (name: string, taints: object[]) => ({
    apiVersion: "karpenter.sh/v1",
    kind: "NodePool",
    metadata: { name },
    spec: { template: { spec: { taints } } },
  });
  await eventually(() => world.root.apply(pool("open", []), pool("fenced", [{ key: "gpu", effect: "NoSchedule" }])));
}

/** Takes one right of each scope from the chart's roles. */
export async function breakRoles({ cluster }: World) {
  await cluster.kubectl(["delete", "rolebinding", "ballast-autoscaler-leader", "-nkube-system"]);
  const role = JSON.parse(await cluster.kubectl(["get", "clusterrole", "ballast-autoscaler", "-ojson"]));
  const rules = role.rules.filter(({ resources }) => !/^(pods\/eviction|leases)$/.test(resources[0]));
  await cluster.kubectl(["patch", "clusterrole", "ballast-autoscaler", "-p", JSON.stringify({ rules })]);
}

/** An idle node that upstream has not marked, a busy one that it has, and a pod that claims a device. */
export async function disagreeWithUpstream(s: Scaling) {
  const space = await s.world.namespace({ name: "devices" });
  const quiet = { zones: "a", desired: 1 };
  await Promise.all([s.group("idle", quiet), s.group("marked", quiet)]);
  await s.pods(space, "busy", { group: "marked" });
  await space.readyPods("busy", 1);
  const [node] = await s.nodes("marked", 1);
  await s.world.root.patch(kinds.nodes, node.metadata.name, { spec: { taints: [{ ...candidateTaint, value: "1" }] } });
  // Ballast's CEL has no functions for URLs.
  await s.world.root.apply(deviceClass("gpu", { selectors: cel("isURL(device.driver)") }));
  await s.world.root.apply(slice(undefined, 1, { name: "network", allNodes: true }));
  await space.apply(claim("gpu", undefined, space.name));
  const resourceClaims = [{ name: "gpu", resourceClaimName: "gpu" }];
  const spec = { resourceClaims, containers: [{ name: "train", image: "train" }] };
  await space.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "train" }, spec });
}

export async function addUpstream(world: World) {
  await addStandIn(world, "aws-load-balancer-controller", []);
  const flags = [discovery, "--leader-elect=false", "--enable-proactive-scaleup=true"];
  await addStandIn(world, "cluster-autoscaler", flags, stockPolicy());
}
