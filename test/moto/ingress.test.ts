// The controller against an AWS that we did not write. The sandbox supplies the cluster and its kubelets only.
// Moto's targets are healthy at once and never drain, so health and timing are not tested here.
import { afterAll, beforeAll, expect, test } from "vitest";
import { isWrite } from "../../sandbox/aws/wire/calls.ts";
import { ingresses, pods, services } from "../../src/api/resources.ts";
import { forThisFile } from "../support/cluster.ts";
import { behaviourAnnotations, eventually, type Space, useWorld } from "../support/world.ts";
import { createAccount, region } from "./account.ts";
import { startMoto } from "./moto.ts";

const moto = forThisFile(startMoto);
const world = useWorld({ controller: false, nodes: 0, aws: { region } });
let account: Awaited<ReturnType<typeof createAccount>>;
let shop: Space;

beforeAll(async () => {
  account = await createAccount(moto.endpoint, world.clusterName);
  for (const id of account.instanceIds) await world.addNodes(1, { id });
  const flags = ["--controllers=load-balancers", `--aws-vpc-id=${account.vpcId}`];
  await world.controller.start({ flags, env: { AWS_ENDPOINT_URL: moto.endpoint } });
  shop = await world.namespace({ name: "shop", gates: true });
});

afterAll(() => expect(world.aws.calls).toEqual([]));

async function addPod(name: string, address: string) {
  await account.addPodAddress(address);
  return shop.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels: { app: "web" }, annotations: { [behaviourAnnotations.address]: address } },
    spec: { containers: [{ name: "web", image: "web", ports: [{ containerPort: 8080 }] }] },
  });
}

async function loadBalancerOf(ingress: string) {
  const hostname = await shop.hostname(ingress);
  const { LoadBalancers = [] } = await account.elb.describeLoadBalancers({});
  const found = LoadBalancers.filter(({ DNSName }) => DNSName === hostname);
  expect(found).toHaveLength(1);
  return found[0];
}

async function routeOf(ingress: string) {
  const { LoadBalancerArn } = await loadBalancerOf(ingress);
  const { Listeners = [] } = await account.elb.describeListeners({ LoadBalancerArn });
  expect(Listeners).toMatchObject([{ Protocol: "HTTP", Port: 80 }]);
  const { Rules = [] } = await account.elb.describeRules({ ListenerArn: Listeners[0].ListenerArn });
  const rules = Rules.filter(({ IsDefault }) => !IsDefault);
  expect(rules).toHaveLength(1);
  const [action] = rules[0].Actions ?? [];
  const TargetGroupArn = action.TargetGroupArn ?? action.ForwardConfig?.TargetGroups?.[0].TargetGroupArn;
  return { conditions: rules[0].Conditions, TargetGroupArn };
}

async function targetsOf(ingress: string) {
  const { TargetGroupArn } = await routeOf(ingress);
  const { TargetHealthDescriptions = [] } = await account.elb.describeTargetHealth({ TargetGroupArn });
  return TargetHealthDescriptions.map(({ Target }) => `${Target?.Id}:${Target?.Port}`).sort();
}

async function permissionsOf(groupId: string | undefined) {
  return (await account.securityGroups()).find(({ GroupId }) => GroupId === groupId)?.IpPermissions ?? [];
}

async function expectNodesToAdmit(ingress: string, port: number) {
  const { SecurityGroups = [] } = await loadBalancerOf(ingress);
  const permissions = await permissionsOf(account.nodeGroupId);
  expect(permissions).toHaveLength(1);
  const sources = permissions
    .filter(({ FromPort = 0, ToPort = 0 }) => FromPort <= port && port <= ToPort)
    .flatMap(({ UserIdGroupPairs = [] }) => UserIdGroupPairs.map(({ GroupId }) => GroupId));
  expect(SecurityGroups.filter((id) => sources.includes(id))).toHaveLength(1);
}

test("an Ingress becomes an ALB that sends its host and path to the pods", async () => {
  await shop.service("web");
  await addPod("web-1", "10.0.2.101");
  await shop.ingress("web", {
    host: "shop.example.com",
    paths: { "/cart": "web" },
    annotations: { scheme: "internet-facing" },
  });

  const balancer = await loadBalancerOf("web");
  expect(balancer).toMatchObject({ Type: "application", Scheme: "internet-facing", VpcId: account.vpcId });
  expect(balancer.AvailabilityZones?.map(({ SubnetId }) => SubnetId).sort()).toEqual(
    account.publicSubnetIds.toSorted(),
  );
  const { TagDescriptions } = await account.elb.describeTags({ ResourceArns: [balancer.LoadBalancerArn ?? ""] });
  expect(TagDescriptions?.[0].Tags).toContainEqual({ Key: "ingress.k8s.aws/stack", Value: "shop/web" });
  expect((await routeOf("web")).conditions).toMatchObject([
    { HostHeaderConfig: { Values: ["shop.example.com"] } },
    { PathPatternConfig: { Values: ["/cart", "/cart/*"] } },
  ]);
  await eventually(async () => expect(await targetsOf("web")).toEqual(["10.0.2.101:8080"]));
});

test("the world may reach the ALB, and the ALB may reach the pods", async () => {
  const { SecurityGroups = [] } = await loadBalancerOf("web");
  expect(SecurityGroups).toHaveLength(2);
  expect((await Promise.all(SecurityGroups.map(permissionsOf))).flat()).toMatchObject([
    { IpProtocol: "tcp", FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: "0.0.0.0/0" }] },
  ]);
  await eventually(() => expectNodesToAdmit("web", 8080));
});

test("targets follow the pods, and a new pod's gate opens", async () => {
  await addPod("web-2", "10.0.2.102");
  expect((await shop.get(pods, "web-2")).spec?.readinessGates).toHaveLength(1);
  await shop.readyPods("web", 2);
  await shop.delete(pods, "web-1");
  await eventually(async () => expect(await targetsOf("web")).toEqual(["10.0.2.102:8080"]));
});

test("instance targets are the nodes, on the Service's node port", async () => {
  await shop.service("legacy", { serviceType: "NodePort" });
  await shop.ingress("legacy", { annotations: { "target-type": "instance" } });
  const nodePort = (await shop.get(services, "legacy")).spec?.ports?.[0].nodePort ?? 0;
  expect((await loadBalancerOf("legacy")).Scheme).toBe("internal");
  const wanted = account.instanceIds.map((id) => `${id}:${nodePort}`).sort();
  await eventually(async () => expect(await targetsOf("legacy")).toEqual(wanted));
  await eventually(() => expectNodesToAdmit("legacy", nodePort));
});

test("a restart reads everything and writes nothing", async () => {
  await world.controller.stop();
  const operations = await moto.record();
  await world.controller.start();
  await eventually(async () => {
    const called = await operations();
    for (const read of ["DescribeRules", "DescribeTargetHealth"]) {
      expect(called.filter((operation) => operation === read).length).toBeGreaterThanOrEqual(2);
    }
    expect(await world.controller.metric("workqueue_depth")).toBe(0);
    expect(await world.controller.metric("workqueue_unfinished_work_seconds")).toBe(0);
  });
  expect((await operations()).filter(isWrite)).toEqual([]);
});

test("deleting the Ingresses leaves nothing behind", async () => {
  for (const name of ["web", "legacy"]) await shop.delete(ingresses, name);
  for (const name of ["web", "legacy"]) await shop.gone(ingresses, name);
  expect((await account.elb.describeLoadBalancers({})).LoadBalancers).toEqual([]);
  expect((await account.elb.describeTargetGroups({})).TargetGroups).toEqual([]);
  await eventually(async () => {
    expect((await account.securityGroups()).map(({ GroupName }) => GroupName).sort()).toEqual(["default", "nodes"]);
    expect(await permissionsOf(account.nodeGroupId)).toEqual([]);
  });
});
